/**
 * On-policy distillation. A token's advantage is the teacher's log-probability less the sampler's, which in
 * expectation descends the reverse KL divergence from the teacher, one token at a time.
 */
import * as z from 'zod';
import { ratio } from '../methods/metrics.js';
import { creditOfGroup } from '../methods/advantage.js';
import { sum } from '../methods/statistics.js';
import { ownValues } from '../methods/turns.js';
import { NonRetryableError } from '../system/errors.js';
import { defineStage } from './definition.js';
import { explainAdvantage } from './explanation.js';
import { outputOf, rolloutsBehind } from './reads.js';

export const distill = defineStage({
  settings: z.strictObject({
    do: z.literal('distill'),
    scores: z.string().describe("A score stage: the teacher's log-probabilities of the student's rollouts."),
  }),
  reads: ({ scores }) => ({ scores: outputOf('scores')(scores), rollouts: rolloutsBehind(scores) }),
  writes: 'advantages',

  each({ problem, scores, rollouts }, _, { name }) {
    const gaps = rollouts.map((rollout, sample) =>
      ownValues(rollout, rollout.logProbs).map((sampled, at) => scores.logProbs[sample][at] - sampled),
    );
    if (!gaps.flat().every(Number.isFinite)) {
      throw new NonRetryableError(
        `${name} lacks a finite log-probability for a token of problem ${problem.id}. ` +
          "The student must sample its own rollouts, with a sampler that reports each token's log-probability.",
      );
    }
    return { rewards: rollouts.map(() => null), ...creditOfGroup(gaps), leftOut: false, label: null };
  },

  explain: (records, { scores }) =>
    explainAdvantage(
      records,
      `For each token, the teacher's log-probability (from ${scores}) less the sampler's.`,
    ),

  metrics(credited) {
    const gaps = credited.flatMap(({ byToken = [] }) => byToken.flatMap((own) => Array.from(own ?? [])));
    return { 'teacher-kl': ratio(-sum(gaps), gaps.length) };
  },
});
