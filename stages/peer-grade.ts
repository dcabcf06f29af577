/** Grades rollouts against the vote of other rollouts: a peer's (Co-RL), or their own (TTRL). */
import * as z from 'zod';
import { NonRetryableError } from '../system/errors.js';
import type { SummedShares } from '../methods/calibration.js';
import { CORRECTNESS, type CastLabel, type GradedGroup } from '../methods/outputs.js';
import type { Gold, Problem, Reward, Rollout, Verdict } from '../methods/vocabulary.js';
import { leaderOf, PoolIndex, sameAnswerIn, shareOf, type Pool } from '../methods/vote.js';
import { countVotes, tallyNotes, type Ballot, type Count, type Election } from './count-votes.js';
import { defineStage, unusedIf, type Remembering } from './definition.js';
import { noAnswerReason, type Records } from './explanation.js';
import {
  explainReward,
  grading,
  labelMetrics,
  labelNotes,
  rulesNeedConfidence,
  withRuleParts,
} from './grading.js';
import { drawnGold, GOLD, rolloutsOf } from './reads.js';
import type { StageContext, Tools } from './tools.js';

const share = z.number().min(0).max(1);

/** The settings of a vote, which every method that votes offers as options. */
export const voting = {
  threshold: share
    .default(0)
    .describe(
      'The voters abstain when the winner has a smaller share. With `calibrate` and `goldProblems` the default is 0.9.',
    ),
  calibrate: z
    .boolean()
    .default(false)
    .describe("Divide each answer's votes by its usual share. With `kind: label` the default is true."),
  goldProblems: z
    .int()
    .min(0)
    .default(0)
    .describe("Draw this many of each round's problems from the rows that have gold, and grade them by it."),
  weighting: z
    .enum(['equal', 'probability', 'certainty'])
    .default('equal')
    .describe(
      "What a vote weighs: 1, the geometric mean of its tokens' probabilities, or its self-certainty.",
    ),
  soft: z.boolean().default(false).describe('Pay each answer its share of the votes, in place of 1 or 0.'),
  label: z
    .enum(['majority', 'majority-wrong'])
    .default('majority')
    .describe('`majority-wrong` is a control that reads gold: the commonest wrong answer wins.'),
};

const settings = z.strictObject({
  do: z.literal('peer-grade'),
  ...grading,
  by: z.array(z.string()).min(1).describe('The rollouts whose pooled vote gives the pseudo-label.'),
  ...voting,
  agreement: share
    .default(0)
    .describe('The voters abstain unless this share of their groups, each voting alone, choose the winner.'),
});

type Settings = z.output<typeof settings>;

type Given = StageContext & Remembering & Pick<Tools, 'taskOf'>;

interface Input {
  problem: Problem;
  rollouts: Rollout[];
  by: Rollout[][];
  gold?: Gold;
}

export const peerGrade = defineStage({
  settings,
  reads: ({ rollouts, by, label, goldProblems }) => ({
    rollouts: rolloutsOf(rollouts),
    by: by.map(rolloutsOf),
    gold: label === 'majority-wrong' ? GOLD : undefined,
    goldProblems: goldProblems > 0 ? drawnGold(goldProblems) : undefined,
  }),
  writes: 'rewards',
  uses: ['taskOf'],
  wholeRound: ({ calibrate }) => calibrate,
  parts: ({ add }) => [CORRECTNESS, ...Object.keys(add)],
  needsConfidenceOf: ({ rollouts, by, add, weighting }) => [
    ...(rulesNeedConfidence(add) ? [rollouts] : []),
    ...(weighting === 'certainty' ? by : []),
  ],
  unused: ({ by }) => unusedIf(by.length === 1, ['agreement'], 'only one group votes'),

  async all(inputs, stage, tools) {
    const elections = await tools.oneByOne(inputs, (input) => electionOf(input, stage, tools));
    const [together, ...alone] = await countsOf(elections, stage, tools);
    return tools.oneByOne([...inputs.entries()], async ([at, input]) => {
      if (input.goldProblems) return gradeByGold(input, input.goldProblems, stage, tools);
      const choices = alone.map((counts) => leaderOf(counts[at].pools));
      const label = castLabel(input, elections[at], together[at], choices, stage);
      return gradeByLabel(input, label, together[at].pools, stage, tools);
    });
  },

  explain(records, stage) {
    const cast = records.label();
    if (!cast) return explainReward(records, stage.add, () => goldReasonOf(records, stage));
    const notes = [...labelNotes(records), ...tallyNotes(cast.tally ?? {}, cast.label !== null)];
    const explanation = explainReward(records, stage.add, () => reasonOf(records, stage), notes);
    return { ...explanation, calibration: cast.tally?.calibrated };
  },
  metrics: (graded, _, phase) => labelMetrics(graded, phase),
});

function ballotsOf(group: Rollout[], stage: string): Ballot[] {
  return group.map((rollout, sample) => ({ rollout, stage, sample }));
}

async function electionOf({ problem, by, gold }: Input, stage: Settings, tools: Given): Promise<Election> {
  const task = tools.taskOf(problem);
  const ballots = by.flatMap((group, at) => ballotsOf(group, stage.by[at]));
  if (!gold) return { task, ballots };
  const verdicts = await verdictsOn(by.flat(), problem, gold, 'label majority-wrong', tools);
  return { task, ballots: ballots.filter((_, at) => verdicts[at].outcome === 'wrong') };
}

async function verdictsOn(
  rollouts: Rollout[],
  problem: Problem,
  gold: Gold,
  setting: string,
  { name, taskOf }: Given,
): Promise<Verdict[]> {
  const verdicts = await Promise.all(
    rollouts.map((rollout) => taskOf(problem).check(problem, gold, rollout)),
  );
  if (verdicts.every((verdict) => verdict !== null)) return verdicts;
  throw new NonRetryableError(
    `The ${setting} of ${name} needs to know which answers are wrong, and the task cannot check those of ` +
      `problem ${problem.id}. Give it a gold answer, and a custom kind \`extract\` or \`same\`.`,
  );
}

/** The counts of all voters together and then, if `agreement` asks for them, of each group alone. */
async function countsOf(elections: Election[], stage: Settings, tools: Given): Promise<Count[][]> {
  const alone = (stage.agreement > 0 ? stage.by : []).map((voter) =>
    elections.map(({ task, ballots }) => ({ task, ballots: ballots.filter(({ stage }) => stage === voter) })),
  );
  const earlier = stage.calibrate ? (tools.memory.value as (SummedShares | null)[] | null) : null;
  const counted = await tools.oneByOne([...[elections, ...alone].entries()], ([at, held]) =>
    countVotes(held, stage, earlier?.[at] ?? null),
  );
  const carried = counted.map((result) => result.carried);
  if (stage.calibrate) tools.memory.keep(carried.some(Boolean) ? carried : null);
  return counted.map(({ counts }) => counts);
}

/** `choices` are the winners of the groups that voted alone. */
function castLabel(
  { rollouts }: Input,
  { task, ballots }: Election,
  { pools, tally }: Count,
  choices: (Pool | undefined)[],
  stage: Settings,
): CastLabel {
  const same = sameAnswerIn(task);
  const winner = leaderOf(pools);
  const share = shareOf(winner, pools);
  const agreeing = choices.filter((choice) => choice && winner && same(choice.answer, winner.answer));
  if (!winner || share < stage.threshold || agreeing.length / stage.by.length < stage.agreement)
    return { answer: null, share, source: null, ...(tally && { tally }) };

  // A label that won by its probability may be one that no voter drew.
  const given = [...ballots, ...ballotsOf(rollouts, stage.rollouts)].find(
    ({ rollout }) => rollout.answer === winner.answer,
  );
  const source = given ? { stage: given.stage, sample: given.sample } : null;
  return { answer: winner.answer, share, source, ...(tally && { tally }) };
}

function gradeByLabel(
  input: Input,
  label: CastLabel,
  pools: Pool[],
  stage: Settings,
  tools: Given,
): GradedGroup {
  const { answer: chosen } = label;
  // Under abstention the whole group gets 0, extra parts included, and so teaches nothing.
  if (chosen === null) {
    const zeros = input.rollouts.map(() => ({ parts: { correctness: 0 } }));
    return { label, rewards: withRuleParts(zeros, {}, input, tools) };
  }

  const same = sameAnswerIn(tools.taskOf(input.problem));
  const index = stage.soft ? new PoolIndex(pools, same) : null;
  const rewards = input.rollouts.map(({ answer }): Reward => {
    if (answer === null) return { parts: { correctness: 0 }, verdict: { outcome: 'no-answer' } };
    const matches = same(answer, chosen);
    const earned = index ? shareOf(index.poolOf(answer), pools) : Number(matches);
    return {
      parts: { correctness: stage.weight * earned },
      verdict: { outcome: matches ? 'right' : 'wrong' },
    };
  });
  return { label, rewards: withRuleParts(rewards, stage.add, input, tools) };
}

/** Such a problem has no pseudo-label, so the vote's metrics are of the vote alone. */
async function gradeByGold(input: Input, gold: Gold, stage: Settings, tools: Given): Promise<GradedGroup> {
  const verdicts = await verdictsOn(input.rollouts, input.problem, gold, 'setting goldProblems', tools);
  const rewards = verdicts.map((verdict): Reward => {
    if (verdict.outcome === 'failed') return { parts: {}, ungraded: true, verdict };
    return { parts: { correctness: stage.weight * Number(verdict.outcome === 'right') }, verdict };
  });
  return { rewards: withRuleParts(rewards, stage.add, input, tools) };
}

function goldReasonOf(records: Records, { weight }: Settings): string {
  const finding = records.reward().verdict?.outcome === 'right' ? 'right' : 'not right';
  return `This problem was drawn for its gold, by which its answer is ${finding}. A right answer earns ${weight}.`;
}

function reasonOf(records: Records, { weight, soft, calibrate }: Settings): string {
  const label = records.label()?.label ?? null;
  const { answer } = records.rollout;
  const { parts, verdict } = records.reward();
  if (label === null) return 'The voters abstained, so the whole group gets 0.';
  if (answer === null) return noAnswerReason(records.rollout);
  if (soft) {
    const percent = Math.round((100 * parts.correctness) / weight);
    return `Its answer "${answer}" had ${percent}% of the ${calibrate ? 'calibrated' : 'counted'} votes, and earns that share of ${weight}.`;
  }
  const relation = verdict?.outcome === 'right' ? 'matches' : 'does not match';
  return `Its answer "${answer}" ${relation} the pseudo-label, "${label}". A match earns ${weight}.`;
}
