/** What a replay changed, for each policy, against the run whose rollouts it graded again. */
import type { Db } from '../db/connection.js';
import { labelCounts, regradedRollouts, type Regraded } from '../db/replayed.js';
import type { Run } from '../db/runs.js';
import { rankCorrelation, sum } from '../methods/statistics.js';
import { authorOf } from '../spec/graph.js';
import { ratio } from '../methods/metrics.js';

/** The fields are those of `replay --json`. */
export interface AdvantageChanges {
  rollouts: number;
  rewards_changed: number;
  advantages_changed: number;
  /** From pushing the policy towards the rollout to pushing it away, or the reverse. */
  flipped: number;
  to_zero: number;
  from_zero: number;
  /** Spearman's, of the advantages before and after. */
  rank_correlation: number | null;
}

export interface PolicyChanges extends AdvantageChanges {
  policy: string;
  /** Of the pseudo-labels that graded this policy. Null without those or without gold. */
  label_accuracy_before: number | null;
  label_accuracy_after: number | null;
}

/** A reward that equals its group's mean can leave an advantage of mere rounding error. */
const NEGLIGIBLE = 1e-9;

export function replayChanges(db: Db, replay: Run, parent: Run): PolicyChanges[] {
  const all = [...regradedRollouts(db, replay)];
  return Object.keys(replay.experiment.policies).flatMap((policy) => {
    const own = all.filter((rollout) => rollout.policy === policy);
    if (own.length === 0) return [];
    return {
      policy,
      ...advantageChanges(own),
      label_accuracy_before: labelAccuracy(db, parent, policy, replay.roundsDone),
      label_accuracy_after: labelAccuracy(db, replay, policy, replay.roundsDone),
    };
  });
}

export function advantageChanges(rollouts: Omit<Regraded, 'policy'>[]): AdvantageChanges {
  const howMany = (holds: (rollout: (typeof rollouts)[number]) => boolean): number =>
    rollouts.filter(holds).length;
  return {
    rollouts: rollouts.length,
    rewards_changed: howMany(({ rewardBefore, rewardAfter }) => rewardBefore !== rewardAfter),
    advantages_changed: howMany(({ before, after }) => before !== after),
    flipped: howMany(({ before, after }) => signOf(before) * signOf(after) < 0),
    to_zero: howMany(({ before, after }) => signOf(before) !== 0 && signOf(after) === 0),
    from_zero: howMany(({ before, after }) => signOf(before) === 0 && signOf(after) !== 0),
    rank_correlation: rankCorrelation(
      rollouts.map(({ before }) => before),
      rollouts.map(({ after }) => after),
    ),
  };
}

function signOf(advantage: number): number {
  return Math.abs(advantage) < NEGLIGIBLE ? 0 : Math.sign(advantage);
}

function labelAccuracy(db: Db, { id, experiment }: Run, policy: string, lastRound: number): number | null {
  const counts = labelCounts(db, id, lastRound).filter(
    ({ stage, round }) => authorOf(experiment.stages, stage, round) === policy,
  );
  return ratio(sum(counts.map(({ correct }) => correct)), sum(counts.map(({ judged }) => judged)));
}
