/** What the stages that write rewards share: settings, the parts that rules add, their explanation and their metrics. */
import * as z from 'zod';
import { NonRetryableError } from '../system/errors.js';
import { meanOfKnown, type Values } from '../methods/metrics.js';
import { CORRECTNESS, MAX_REWARD, totalReward, type GradedGroup } from '../methods/outputs.js';
import { randomStream } from '../methods/random.js';
import { REWARD_RULES, RULE_NAMES, type RuleName } from '../methods/rules/index.js';
import { sampleDeviation } from '../methods/statistics.js';
import type { Problem, Reward, RewardParts, Rollout } from '../methods/vocabulary.js';
import type { PhaseResults } from './definition.js';
import type { Explanation, Records, Term } from './explanation.js';
import { measurementsOf } from './reads.js';
import type { StageContext, Tools } from './tools.js';

type RuleWeights = Partial<Record<RuleName, number>>;

const NEARLY_ALL = 0.9;

export const ruleName = z.enum(RULE_NAMES);

export const grading = {
  rollouts: z.string().describe('The rollouts to grade.'),
  weight: z.number().positive().default(1).describe('The reward for a right answer.'),
  add: z
    .partialRecord(ruleName, z.number())
    .default({})
    .describe('Further parts of the reward, as rule: weight.'),
};

export const partSetting = z
  .string()
  .min(1)
  .default(CORRECTNESS)
  .describe('The part of the reward that is above 0 when a rollout is right.');

/** In the order written, which is the order in which a reward's parts are summed. */
function entriesOf(weights: RuleWeights): [RuleName, number][] {
  return Object.entries(weights).map(([rule, weight]) => [ruleName.parse(rule), weight]);
}

export function withRuleParts(
  rewards: Reward[],
  weights: RuleWeights,
  { problem, rollouts }: { problem: Problem; rollouts: Rollout[] },
  { name, sampling, seed }: StageContext,
): Reward[] {
  const context = { maxTokens: sampling.maxTokens, random: randomStream(seed(problem.id)) };
  const scored = entriesOf(weights).map(([rule, weight]) => ({
    rule,
    values: REWARD_RULES[rule].score(rollouts, context).map((score) => weight * score),
  }));
  return rewards.map((reward, sample) => {
    if (rollouts[sample].stop === 'refusal') return { parts: {}, ungraded: true };
    if (reward.ungraded) return reward;
    const parts = { ...reward.parts };
    for (const { rule, values } of scored) parts[rule] = (parts[rule] ?? 0) + values[sample];
    requireBounded({ parts }, name, problem.id);
    return { ...reward, parts };
  });
}

/** The rules speak for their parts, and `reasonOf` for the others. */
export function explainReward(
  records: Records,
  weights: RuleWeights,
  reasonOf: (part: string) => string,
  notes: string[] = [],
): Explanation {
  const { rollout, maxTokens } = records;
  const { parts, verdict } = records.reward();
  const terms = Object.entries(parts).map(([name, value]): Term => {
    if (!Object.hasOwn(weights, name)) return { name, value, reason: reasonOf(name) };
    const rule = name as RuleName;
    const reason = REWARD_RULES[rule].explain?.({ ...rollout, maxTokens }) ?? `The rule ${rule} gave it.`;
    return { name, value, reason: `${reason} The rule's weight is ${weights[rule]}.` };
  });
  const remarks = verdict?.detail ? [...notes, verdict.detail] : notes;
  if (terms.length > 0) return { terms, notes: remarks };
  const cause =
    rollout.stop === 'refusal' ? ['The server refused to reply, so there is nothing to grade.'] : remarks;
  return { terms, notes: [...cause, 'It gave this rollout no reward.'] };
}

export function labelNotes(records: Records): string[] {
  const cast = records.label();
  if (!cast) return [];
  const { voters, label, support, correct } = cast;
  if (label === null) return [`The vote of ${voters} gave no pseudo-label: ${support}.`];
  const truth = correct === null ? '' : ` By gold, that is ${correct ? 'right' : 'wrong'}.`;
  return [`The vote of ${voters} chose "${label}": ${support}.${truth}`];
}

/** The user's functions are held to the limit too, but weights multiply what they return. */
export function requireBounded(reward: Reward, stage: string, problem: string): void {
  const excess = [...Object.values(reward.parts), totalReward(reward)].find(isBeyondLimit);
  if (excess === undefined) return;
  throw new NonRetryableError(
    `${stage} gave a reward of ${excess} on problem ${problem}, and the limit is ±${MAX_REWARD}. Lower its weights.`,
  );
}

export function requireBoundedMetrics(metrics: Record<string, number[]>, problem: string): void {
  for (const [metric, values] of Object.entries(metrics)) {
    const excess = values.find(isBeyondLimit);
    if (excess === undefined) continue;
    throw new NonRetryableError(
      `Your reward gave the metric ${metric} a value of ${excess} on problem ${problem}, and the limit is ±${MAX_REWARD}. Scale it down.`,
    );
  }
}

function isBeyondLimit(value: number): boolean {
  return !(Math.abs(value) <= MAX_REWARD);
}

export function rulesNeedConfidence(weights: RuleWeights): boolean {
  return entriesOf(weights).some(([rule]) => REWARD_RULES[rule].needsConfidence);
}

/** What the user's code returned for a rollout. With no parts it was null, which `task.ungraded` interprets. */
export function ownReward(parts: RewardParts, { taskSettings }: Pick<Tools, 'taskSettings'>): Reward {
  const isUngraded = Object.keys(parts).length === 0 && taskSettings.ungraded === 'skip';
  return isUngraded ? { parts, ungraded: true } : { parts };
}

/** Says what to do when rewards have parts, but none has the one that says whether a rollout is right. */
export function missingPart(graded: GradedGroup[], part: string): string | undefined {
  const names = new Set(graded.flatMap(({ rewards }) => rewards.flatMap(({ parts }) => Object.keys(parts))));
  if (names.size === 0 || names.has(part)) return undefined;
  return (
    `No reward has a part named "${part}"; they have ${[...names].sort().join(', ')}. ` +
    `Name the one that says whether a rollout is right, as the \`part\` of the method or stage, or return "${part}".`
  );
}

/** Throws before anything is recorded, so that a resume after the fix grades the shard again. */
export function refuseManyFailures(
  causes: (string | undefined)[],
  { of, what }: { of: number; what: string },
  stage: string,
  { maxFailures }: { maxFailures: number },
): void {
  if (causes.length <= maxFailures * of) return;
  throw new NonRetryableError(
    `The grader failed on ${causes.length} of ${of} ${what} in ${stage}, ` +
      `more than task.maxFailures allows. The first failure: ${causes[0]}`,
  );
}

export function labelMetrics(graded: GradedGroup[], { read }: PhaseResults): Values {
  const labels = graded.flatMap(({ label }) => label ?? []);
  const correct = graded.map(
    ({ label }, index) =>
      label?.source && read(measurementsOf(label.source.stage))[index].correct[label.source.sample],
  );
  const lockedIn = graded.map(({ rewards }, index) => {
    const matching = rewards.filter(({ verdict }) => verdict?.outcome === 'right');
    const isLabelRight = correct[index] ?? null;
    return isLabelRight === null ? null : !isLabelRight && matching.length >= NEARLY_ALL * rewards.length;
  });
  return {
    'label/coverage': meanOfKnown(labels.map(({ answer }) => answer !== null)),
    'label/share': meanOfKnown(labels.map(({ answer, share }) => (answer === null ? null : share))),
    'label/accuracy': meanOfKnown(correct),
    'label/locked-in': meanOfKnown(lockedIn),
  };
}

export function failureMetrics(graded: GradedGroup[]): Values {
  const outcomes = graded.flatMap(({ rewards }) => rewards.map(({ verdict }) => verdict?.outcome));
  return { 'grader-failures': meanOfKnown(outcomes.map((outcome) => outcome === 'failed')) };
}

export function rewardMetrics(graded: GradedGroup[]): Values {
  const all = graded.flatMap((group) => group.rewards);
  const rewards = all.filter(({ ungraded }) => !ungraded);
  const totals = rewards.map(totalReward);
  const values: Values = { reward: meanOfKnown(totals), 'reward-deviation': sampleDeviation(totals) };
  values.ungraded = meanOfKnown(all.map(({ ungraded = false }) => ungraded));
  for (const part of new Set(rewards.flatMap(({ parts }) => Object.keys(parts)))) {
    values[`reward/${part}`] = meanOfKnown(rewards.map(({ parts }) => parts[part] ?? 0));
  }
  return values;
}

/** The mean of each metric that the user's code reported. */
export function reportedMetrics(written: { metrics?: Record<string, number[]> }[]): Values {
  const names = new Set(written.flatMap(({ metrics = {} }) => Object.keys(metrics)));
  const meanOf = (name: string): number | null =>
    meanOfKnown(written.flatMap(({ metrics }) => metrics?.[name] ?? []));
  return Object.fromEntries([...names].map((name) => [name, meanOf(name)]));
}
