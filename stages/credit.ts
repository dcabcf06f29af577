/** Turns a round's rewards into advantages: each for itself (GRPO), or by contribution to coverage (GCPO). */
import * as z from 'zod';
import { NonRetryableError } from '../system/errors.js';
import { advantages, baselineOf, isFlat, MAX_ADVANTAGE, SCALES } from '../methods/advantage.js';
import { coverageShares } from '../methods/coverage.js';
import { meanOfKnown } from '../methods/metrics.js';
import { isRight, knownReward, totalReward, type GradedGroup } from '../methods/outputs.js';
import { randomStream } from '../methods/random.js';
import { sum } from '../methods/statistics.js';
import type { Reward } from '../methods/vocabulary.js';
import { defineStage, unusedIf } from './definition.js';
import { numeral, type Records, type Term } from './explanation.js';
import { missingPart, partSetting, requireBounded, rewardMetrics } from './grading.js';
import { embeddingsOf, optional, rewardsOf } from './reads.js';

const COVERAGE_KEYS = ['eta', 'normalise', 'exactUpTo', 'orderings', 'embeddings'];

export const scaleSetting = z
  .enum(SCALES)
  .default('group')
  .describe("Whose deviation divides an advantage: its group's, that of all the round's rewards, or none.");

const settings = z.strictObject({
  do: z.literal('credit'),
  rewards: z.string().describe('The rewards to turn into advantages.'),
  share: z
    .enum(['individual', 'coverage', 'uniform'])
    .default('individual')
    .describe('How the right rollouts share their correctness: not at all, by Shapley value, or equally.'),
  scale: scaleSetting,
  epsilon: z.number().min(0).default(1e-4).describe('Added to the deviation.'),
  floor: z.number().min(0).default(0).describe('The least deviation, so that tiny differences stay tiny.'),
  oversample: z
    .int()
    .min(1)
    .max(16)
    .default(1)
    .describe(
      'Draw this many times the problems, and keep the first groups that are neither all right nor all wrong.',
    ),
  part: partSetting,
  embeddings: z.string().optional().describe('For coverage: an embed stage. By default one is added.'),
  eta: z.number().positive().default(1).describe('For coverage: η in ln det(I + η·L).'),
  normalise: z.boolean().default(true).describe('For coverage: scale embeddings to unit length.'),
  exactUpTo: z
    .int()
    .min(0)
    .max(16)
    .default(12)
    .describe('For coverage: the most right rollouts shared exactly.'),
  orderings: z
    .int()
    .min(1)
    .max(100_000)
    .default(500)
    .describe('For coverage: orderings sampled beyond that.'),
});

type Settings = z.output<typeof settings>;

export const credit = defineStage({
  settings,
  reads: ({ rewards, embeddings }) => ({
    rewards: rewardsOf(rewards),
    embeddings: optional(embeddingsOf, embeddings),
  }),
  writes: 'advantages',
  // Oversampling keeps the round's first groups that can teach.
  wholeRound: true,

  check({ rewards, embeddings, share, part }, graph) {
    const parts = graph.partsOf(rewards);
    if (share !== 'individual' && parts && !parts.includes(part)) {
      const message = `It shares out the part "${part}", but "${rewards}" gives only ${parts.join(', ')}. Name one under \`part\`.`;
      return { key: 'share', message };
    }
    const rollouts = graph.rolloutsBehind(rewards);
    if (embeddings === undefined || graph.rolloutsBehind(embeddings) === rollouts) return undefined;
    return { key: 'embeddings', message: `The rewards are for "${rollouts}". Name embeddings of the same.` };
  },

  unused: ({ share, scale, oversample }) => ({
    ...unusedIf(scale === 'none', ['epsilon', 'floor'], 'it does not scale'),
    ...unusedIf(share !== 'coverage', COVERAGE_KEYS, `its share is ${share}, not coverage`),
    ...unusedIf(share === 'individual' && oversample === 1, ['part'], 'it neither shares nor oversamples'),
  }),

  async all(inputs, stage, { name, round, seed, problemsPerUpdate, oneByOne, warn }) {
    const { share, part, oversample } = stage;
    const graded = inputs.map(({ rewards }) => rewards);
    for (const { problem, rewards: group } of inputs)
      for (const reward of group.rewards) requireBounded(reward, stage.rewards, problem.id);
    const missing = missingPart(graded, part);
    if (missing && share !== 'individual') {
      // A reward may name the part only when a rollout is right, and one bad round must not end a long run.
      if (round === 1) throw new NonRetryableError(`${name} has nothing to share out. ${missing}`);
      warn(`${name} had nothing to share out in some rounds. ${missing}`);
    }
    if (missing && oversample > 1) warn(`${name} keeps the groups whose total rewards differ. ${missing}`);

    const shared = await oneByOne(inputs, ({ problem, rewards: { rewards }, embeddings }) => {
      if (share === 'individual') return rewards.map(knownReward);
      const right = rewards.map((reward) => isRight(reward, part));
      if (share === 'uniform') return shareOut(rewards, part, right.map(Number));
      const random = randomStream(seed(problem.id));
      return shareOut(rewards, part, coverageShares(right, embeddings?.vectors ?? [], stage, random));
    });

    const canTeach = ({ rewards }: GradedGroup): boolean => {
      const known = rewards.filter(({ ungraded }) => !ungraded);
      return !isFlat(known.map((reward) => (missing ? totalReward(reward) : (reward.parts[part] ?? 0))));
    };
    const drawn = [...graded.keys()].slice(0, oversample * problemsPerUpdate);
    const useful = oversample === 1 ? drawn : drawn.filter((index) => canTeach(graded[index]));
    const kept = new Set(useful.slice(0, problemsPerUpdate));
    const batch = shared.filter((_, index) => kept.has(index)).flat();
    return shared.map((rewards, index) => ({
      rewards,
      advantages: kept.has(index) ? trainable(advantages(rewards, stage, batch), name) : rewards.map(() => 0),
      leftOut: !kept.has(index),
      label: graded[index].label?.answer ?? null,
    }));
  },

  explain: (records, stage) => ({ terms: arithmeticOf(records, stage) }),

  metrics: (credited, { rewards }, { read }) => ({
    ...rewardMetrics(read(rewardsOf(rewards))),
    'flat-groups': meanOfKnown(credited.map((group) => isFlat(group.rewards))),
    'left-out': meanOfKnown(credited.map(({ leftOut }) => leftOut)),
  }),
});

/** Beyond the limit a gradient overflows, and its step would be skipped. */
function trainable(values: number[], stage: string): number[] {
  const excess = values.find((advantage) => Math.abs(advantage) > MAX_ADVANTAGE);
  if (excess === undefined) return values;
  throw new NonRetryableError(
    `${stage} gave an advantage of ${excess}, and the limit is ±${MAX_ADVANTAGE}. Lower the rewards, or set \`scale: group\`.`,
  );
}

/** How many rollouts are right, and the sum of that part of their rewards. */
function poolOf(rewards: Reward[], part: string): { team: number; pool: number } {
  const right = rewards.filter((reward) => isRight(reward, part));
  return { team: right.length, pool: sum(right.map(({ parts }) => parts[part])) };
}

/** Pools one part of the right rollouts' rewards and deals it out by `shares`. The other parts stay as they are. */
function shareOut(rewards: Reward[], part: string, shares: number[]): (number | null)[] {
  const pooled = rewards.map((reward) => (isRight(reward, part) ? reward.parts[part] : 0));
  const { team, pool } = poolOf(rewards, part);
  const perShare = team === 0 ? 0 : pool / team;
  return rewards.map((reward, sample) =>
    reward.ungraded ? null : totalReward(reward) - pooled[sample] + perShare * shares[sample],
  );
}

/** The terms that lead from a rollout's reward to its advantage. */
function arithmeticOf(records: Records, stage: Settings): Term[] {
  const { scale, floor, epsilon } = stage;
  const credits = records.credits('group');
  const { reward, advantage, leftOut } = credits[records.rollout.sample];
  const result = (reason: string): Term => ({ name: 'advantage', value: advantage, reason });
  if (reward === null) return [result("It has no reward, and no place in its group's mean.")];
  const own = { name: 'reward', value: reward, reason: reasonOfReward(records, stage, reward) };
  if (leftOut) return [own, result('Its group was left out.')];
  const group = credits.flatMap((other) => other.reward ?? []);
  if (isFlat(group))
    return [own, result('No reward in its group differs from this one, so the group teaches nothing.')];

  const batch =
    scale === 'batch'
      ? records.credits('round').flatMap((other) => (other.leftOut ? [] : (other.reward ?? [])))
      : group;
  const { centre, deviation, divisor } = baselineOf(group, stage, batch);
  const mean = { name: 'mean', value: centre, reason: `Of the group's ${group.length} rewards.` };
  const gap = `${numeral(reward)} − ${centre < 0 ? `(${numeral(centre)})` : numeral(centre)}`;
  if (scale === 'none') return [own, mean, result(`${gap}, which is not scaled.`)];
  const whose = `the ${scale === 'batch' ? 'round' : 'group'}'s ${batch.length} rewards`;
  const raised = deviation < floor ? ` It is raised to the floor, ${floor}.` : '';
  const reason = `The sample deviation of ${whose} is ${numeral(deviation)}.${raised} ε adds ${epsilon}.`;
  return [own, mean, { name: 'divisor', value: divisor, reason }, result(`(${gap}) ÷ ${numeral(divisor)}.`)];
}

function reasonOfReward(records: Records, { rewards, share, part }: Settings, shared: number): string {
  const own = records.reward(rewards);
  const partCount = Object.keys(own.parts).length;
  if (partCount === 0)
    return `It has no reward from ${rewards}, which counts as 0, since task.ungraded is zero.`;
  const summed = `The sum of the parts from ${rewards}.`;
  if (share === 'individual') return summed;
  if (!isRight(own, part)) return `${summed} Only right rollouts have a share of the group's ${part}.`;

  const graded = records.groupBehind(rewards).map((rollout) => records.reward(rewards, rollout));
  const { team, pool } = poolOf(graded, part);
  if (team === 1) return `${summed} It is the only right rollout, so it keeps all of the group's ${part}.`;
  const others = totalReward(own) - own.parts[part];
  const rule =
    share === 'uniform'
      ? 'They share it equally.'
      : 'Each gets its Shapley value: what it adds to the ground that their embeddings cover, so an unusual solution gets more than a repeated one.';
  return (
    `The group's ${team} right rollouts pool their ${part}, ${numeral(pool)} in all. ${rule} ` +
    `This one gets ${numeral(shared - others)} in place of its ${numeral(own.parts[part])}` +
    (partCount > 1 ? `, and its other parts add ${numeral(others)}.` : '.')
  );
}
