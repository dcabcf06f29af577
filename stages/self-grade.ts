/** Grades rollouts by a rule alone, such as their own confidence (RENT, Intuitor). */
import * as z from 'zod';
import { defineStage } from './definition.js';
import { explainReward, grading, ruleName, rulesNeedConfidence, withRuleParts } from './grading.js';
import { rolloutsOf } from './reads.js';

export const selfGrade = defineStage({
  settings: z.strictObject({
    do: z.literal('self-grade'),
    rollouts: grading.rollouts,
    rule: ruleName.describe('The rule that gives the reward.'),
    add: grading.add,
  }),
  reads: ({ rollouts }) => ({ rollouts: rolloutsOf(rollouts) }),
  writes: 'rewards',
  needsConfidenceOf: ({ rollouts, rule, add }) =>
    rulesNeedConfidence({ [rule]: 1, ...add }) ? [rollouts] : [],
  parts: ({ rule, add }) => [rule, ...Object.keys(add)],

  each(input, { rule, add }, context) {
    const blank = input.rollouts.map(() => ({ parts: {} }));
    return { rewards: withRuleParts(blank, { [rule]: 1, ...add }, input, context) };
  },

  explain: (records, { rule, add }) => explainReward(records, { [rule]: 1, ...add }, () => ''),
});
