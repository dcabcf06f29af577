/** How peer-grade counts its votes, and what it stores of a count so that the count can be explained. */
import { NonRetryableError } from '../system/errors.js';
import {
  calibrate,
  FLOOR_OF_DRAWS,
  FLOOR_OF_PROBABILITIES,
  type CalibratedPool,
  type SummedShares,
} from '../methods/calibration.js';
import { confidenceOf } from '../methods/rules/rule.js';
import { mean } from '../methods/statistics.js';
import { ownValues } from '../methods/turns.js';
import type { Rollout } from '../methods/vocabulary.js';
import {
  expectedVotes,
  leaderOf,
  poolAnswers,
  sameAnswerIn,
  sameText,
  type Pool,
  type SameAnswer,
  type Tally,
} from '../methods/vote.js';

export interface Ballot {
  rollout: Rollout;
  stage: string;
  sample: number;
}

/** One problem's ballots. */
export interface Election {
  ballots: Ballot[];
  task: { same: SameAnswer; labels?: readonly string[] };
}

interface Rules {
  weighting: 'equal' | 'probability' | 'certainty';
  label: 'majority' | 'majority-wrong';
  calibrate: boolean;
}

export interface Count {
  pools: Pool[];
  /** Absent when the ballots say it all. */
  tally?: Tally;
}

/** A calibrated count needs the whole round, and hands `carried` on to the next as `earlier`. */
export function countVotes(
  elections: Election[],
  rules: Rules,
  earlier: SummedShares | null,
): { counts: Count[]; carried: SummedShares | null } {
  const byProbability = rules.calibrate && countsProbabilities(elections[0].task, rules);
  const plain = elections.map(({ ballots, task }) => {
    const rollouts = ballots.map(({ rollout }) => rollout);
    if (byProbability) return expectedVotes(rollouts, task.labels ?? []);
    const answers = rollouts.map(({ answer }) => answer);
    const weights = ballots.map((ballot) => weightOf(ballot, rules));
    return poolAnswers(answers, sameAnswerIn(task), weights);
  });
  if (!rules.calibrate)
    return { counts: plain.map((pools) => ({ pools, tally: tieIn(pools) })), carried: null };

  const floor = byProbability ? FLOOR_OF_PROBABILITIES : FLOOR_OF_DRAWS;
  const of = byProbability ? 'probability' : 'votes';
  const { votes, carried } = calibrate(plain, { same: sameAcross(elections), floor, earlier });
  const counts = votes.map((pools): Count => ({
    pools,
    tally: { ...tieIn(pools), calibrated: { of, floor, leaders: leadersOf(pools) } },
  }));
  return { counts, carried };
}

/** A few draws show few of many labels, and the voters' probabilities show them all. */
function countsProbabilities(task: { labels?: readonly string[] }, rules: Rules): boolean {
  return task.labels !== undefined && rules.weighting === 'equal' && rules.label === 'majority';
}

/** Without keys every two answers of the round would be compared, and a mixture has no one notion of sameness. */
function sameAcross([{ task }, ...others]: Election[]): SameAnswer {
  const isUsable = !task.labels && task.same.keysOf && others.every((other) => other.task === task);
  return isUsable ? sameAnswerIn(task) : sameText;
}

function weightOf({ rollout, stage }: Ballot, { weighting }: Rules): number {
  if (weighting === 'equal') return 1;
  if (weighting === 'certainty') return confidenceOf(rollout, 'certainty');
  const probability = Math.exp(mean(ownValues(rollout, rollout.logProbs)) ?? -Infinity);
  if (!Number.isNaN(probability)) return probability;
  throw new NonRetryableError(
    `The sampler of ${stage} gives no log-probabilities to weigh its votes by. Use \`weighting: equal\`.`,
  );
}

function tieIn(pools: Pool[]): Tally | undefined {
  const most = leaderOf(pools)?.count;
  const tied = pools.filter(({ count }) => count === most).length;
  return tied > 1 ? { tied } : undefined;
}

function leadersOf(pools: CalibratedPool[]): NonNullable<Tally['calibrated']>['leaders'] {
  const ranked = pools.toSorted((a, b) => b.count - a.count);
  const commonest = ranked.toSorted((a, b) => b.share - a.share).slice(0, 1);
  return [...new Set([...ranked.slice(0, 2), ...commonest])].map(({ count, ...pool }) => ({
    ...pool,
    score: count,
  }));
}

export function tallyNotes({ tied, calibrated }: Tally, hasLabel: boolean): string[] {
  const notes = [];
  if (calibrated?.leaders.length) {
    const { of, leaders } = calibrated;
    const plain = leaders.reduce((most, leader) => (leader.share > most.share ? leader : most));
    const overturned = plain === leaders[0] ? '' : ` Without that, "${plain.answer}" would have led.`;
    notes.push(
      `The vote is calibrated: an answer's share of the ${of} is divided by its usual share on other problems.${overturned}`,
    );
  }
  if (tied) notes.push(`The vote was a tie of ${tied} answers${hasLabel ? ', and the earliest won' : ''}.`);
  return notes;
}
