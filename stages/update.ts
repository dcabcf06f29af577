/** Trains a policy on a round's advantages: one batch for each of the optimiser's steps. */
import * as z from 'zod';
import type { Batch, TrainingSequence, UpdateRequest } from '../engines/engine.js';
import { hasAdvantage } from '../methods/advantage.js';
import { isUsersLoss, shareOfBatch } from '../methods/loss.js';
import { meanOfKnown, ratio } from '../methods/metrics.js';
import { addTotals, NO_TOTALS, type CreditedGroup } from '../methods/outputs.js';
import { learningRate } from '../methods/schedule.js';
import { forAllTokens, lossMask, ownValues } from '../methods/turns.js';
import type { Rollout } from '../methods/vocabulary.js';
import { defineStage } from './definition.js';
import { advantagesOf, rolloutsBehind } from './reads.js';
import type { UpdateSettings } from './tools.js';

/** One problem of the round. Both lists have an item for each of the update's `advantages`. */
export interface TrainingProblem {
  groups: Rollout[][];
  advantages: Pick<CreditedGroup, 'advantages' | 'byToken' | 'leftOut'>[];
  images?: Uint8Array[];
}

export const update = defineStage({
  settings: z.strictObject({
    do: z.literal('update'),
    advantages: z.array(z.string()).min(1).describe('The advantages to learn from, all of one policy.'),
  }),
  reads: ({ advantages }) => ({
    advantages: advantages.map(advantagesOf),
    groups: advantages.map(rolloutsBehind),
  }),
  writes: 'checkpoint',
  uses: ['trainer', 'imagesOf'],
  wholeRound: true,

  async all(inputs, _, { trainer, imagesOf, oneByOne }) {
    const problems = await oneByOne(inputs, async ({ problem, groups, advantages }) => ({
      groups,
      advantages,
      images: await imagesOf(problem),
    }));
    return [await trainer.update(updateRequest(problems, trainer.settings))];
  },

  metrics([{ steps }]) {
    const totals = steps.map((step) => step.totals).reduce(addTotals, NO_TOTALS);
    return {
      loss: ratio(totals.loss, totals.count),
      'gradient-norm': meanOfKnown(steps.map(({ gradientNorm }) => gradientNorm)),
      'learning-rate': meanOfKnown(steps.map((step) => step.learningRate)),
      clipped: ratio(totals.clipped, totals.tokens),
      kl: ratio(totals.kl, totals.tokens),
      'sampler-gap': ratio(totals.samplerGap, totals.tokens),
      'skipped-steps': meanOfKnown(steps.map(({ skipped }) => skipped !== null)),
      'cost/trained-tokens': totals.tokens,
    };
  },
});

/** A pure function of what is stored, so that an update can be made again from the database. */
export function updateRequest(problems: TrainingProblem[], settings: UpdateSettings): UpdateRequest {
  const { training, sampling, samplerCorrection, round, scheduledRounds } = settings;
  const { clipLow, clipHigh, dualClip = null, kl, entropyBonus } = training;
  const { beta1, beta2, epsilon, weightDecay, maxGradientNorm } = training;
  const pass = Array.from({ length: training.steps }, (_, step) => batchOf(problems, step, settings));
  const batches = Array.from({ length: training.passes }, () => pass).flat();
  const rateOf = (step: number): number =>
    learningRate((round - 1) * batches.length + step, scheduledRounds * batches.length, training);
  // Supervised learning has no sampler, whose temperature or errors the loss would have to follow.
  const isSampled = training.loss !== 'likelihood';
  return {
    batches: batches.map((batch, step) => ({ ...batch, rate: rateOf(step) })),
    temperature: isSampled ? sampling.temperature : 1,
    loss: { objective: training.loss, clipLow, clipHigh, dualClip, kl, entropyBonus },
    optimiser: { beta1, beta2, epsilon, weightDecay, maxGradientNorm },
    samplerCorrection: samplerCorrection && isSampled,
    microBatchTokens: training.microBatchTokens,
    labels: settings.labels,
  };
}

/** The groups that are not left out are dealt to the optimiser's steps in order, in equal shares. */
function batchOf(problems: TrainingProblem[], step: number, settings: UpdateSettings): Omit<Batch, 'rate'> {
  const { training, sampling } = settings;
  // A rollout with no advantage counts in the divisor, but needs the engine only for the loss's other terms.
  const hasOtherTerms = training.kl > 0 || training.entropyBonus > 0 || isUsersLoss(training.loss);
  const sequences: TrainingSequence[] = [];
  let divisor = 0;

  for (const credit of problems[0].advantages.keys()) {
    const kept = problems.filter(({ advantages }) => !advantages[credit].leftOut);
    const own = kept.filter((_, rank) => Math.floor((rank * training.steps) / kept.length) === step);
    for (const { groups, advantages, images } of own) {
      for (const [sample, rollout] of groups[credit].entries()) {
        const { promptIds, tokenIds, logProbs, stop } = rollout;
        const tokens = training.maskTruncated && stop === 'length' ? 0 : ownValues(rollout, tokenIds).length;
        // A label is one choice, however many tokens it has.
        const { weight, count } = settings.labels
          ? { weight: 1, count: 1 }
          : shareOfBatch(training.aggregation, tokens, sampling.maxTokens);
        divisor += count;
        if (tokens === 0 || !(hasAdvantage(advantages[credit], sample) || hasOtherTerms)) continue;
        const byToken = advantages[credit].byToken?.[sample];
        sequences.push({
          promptIds,
          tokenIds,
          sampledLogProbs: logProbs,
          mask: lossMask(rollout),
          advantage: advantages[credit].advantages[sample],
          ...(byToken && { tokenAdvantages: forAllTokens(rollout, byToken) }),
          weight,
          images,
        });
      }
    }
  }
  return { divisor, sequences };
}
