/** Grades rollouts against gold, or by the user's own reward. */
import { basename } from 'node:path';
import * as z from 'zod';
import { CORRECTNESS } from '../methods/outputs.js';
import type { Reward, RewardParts, Verdict } from '../methods/vocabulary.js';
import { defineStage } from './definition.js';
import { noAnswerReason, type Records } from './explanation.js';
import {
  explainReward,
  failureMetrics,
  grading,
  missingPart,
  ownReward,
  refuseManyFailures,
  reportedMetrics,
  requireBoundedMetrics,
  rewardMetrics,
  rulesNeedConfidence,
  withRuleParts,
} from './grading.js';
import { GOLD, rolloutsOf } from './reads.js';

export const verify = defineStage({
  settings: z.strictObject({ do: z.literal('verify'), ...grading }),
  reads: ({ rollouts }) => ({ rollouts: rolloutsOf(rollouts), gold: GOLD }),
  writes: 'rewards',
  uses: ['taskOf', 'taskSettings'],
  needsConfidenceOf: ({ rollouts, add }) => (rulesNeedConfidence(add) ? [rollouts] : []),

  async all(inputs, { weight, add }, tools) {
    const { taskOf, progress, name, taskSettings, warn } = tools;
    const graded = await tools.oneByOne(inputs, async (input) => {
      const { problem, rollouts, gold } = input;
      const task = taskOf(problem);
      const verdicts = await Promise.all(rollouts.map((rollout) => task.check(problem, gold, rollout)));
      const own = await task.reward?.(problem, gold, rollouts, progress);
      requireBoundedMetrics(own?.metrics ?? {}, problem.id);
      const rewards = verdicts.map((verdict, sample): Reward => {
        const reward = own ? ownReward(own.parts[sample], tools) : rewardOf(verdict);
        const extra = own?.extras?.[sample] ?? {};
        return {
          ...reward,
          parts: weighted(reward.parts, weight),
          verdict: verdict ?? undefined,
          ...(Object.keys(extra).length > 0 && { extra }),
        };
      });
      return { rewards: withRuleParts(rewards, add, input, tools), metrics: own?.metrics };
    });

    const rewards = graded.flatMap((group) => group.rewards);
    const failures = rewards.flatMap(({ verdict }) =>
      verdict?.outcome === 'failed' ? [verdict.detail] : [],
    );
    refuseManyFailures(failures, { of: rewards.length, what: 'rollouts' }, name, taskSettings);
    if (weight !== 1 && missingPart(graded, CORRECTNESS)) {
      warn(`The weight of ${name} multiplies the part "${CORRECTNESS}", which your reward did not give.`);
    }
    return graded;
  },

  explain(records, { weight, add }) {
    const { parts, verdict, extra } = records.reward();
    const finding = findingOf(verdict, records);
    const code = records.task.reward ?? records.task.module;
    if (code === undefined) {
      const unchecked = CORRECTNESS in parts ? [] : [finding];
      return explainReward(records, add, () => `${finding} A right answer earns ${weight}.`, unchecked);
    }
    // Whether a module exports a reward, or only reads answers, is not stored.
    const reasonOf = (part: string): string =>
      `The task gave it, with your code in ${basename(code)}.` +
      (part === CORRECTNESS && weight !== 1 ? ` The stage multiplied it by ${weight}.` : '');
    const reported = extra ? [`Your code also reported ${JSON.stringify(extra)}.`] : [];
    return explainReward(records, add, reasonOf, [...(verdict ? [finding] : []), ...reported]);
  },

  metrics: (graded, _, { trains }) => ({
    ...failureMetrics(graded),
    ...reportedMetrics(graded),
    // In training, the credit stage reports the rewards that it was given.
    ...(!trains && rewardMetrics(graded)),
  }),
});

function rewardOf(verdict: Verdict | null): Reward {
  if (verdict === null || verdict.outcome === 'failed') return { parts: {}, ungraded: true };
  return { parts: { correctness: Number(verdict.outcome === 'right') } };
}

function findingOf(verdict: Verdict | undefined, { rollout, gold, task }: Records): string {
  const { answer } = rollout;
  const outcome = verdict?.outcome ?? 'failed';
  if (outcome === 'failed') return 'It could not be checked.';
  if (outcome === 'no-answer') return noAnswerReason(rollout);
  if (task.kind === 'code' || gold === null || answer === null)
    return `The task's check found it ${outcome}.`;
  return `Its answer "${answer}" ${outcome === 'right' ? 'matches' : 'does not match'} gold, "${gold}".`;
}

function weighted(parts: RewardParts, weight: number): RewardParts {
  return CORRECTNESS in parts ? { ...parts, correctness: weight * parts.correctness } : parts;
}
