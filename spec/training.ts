/** The `training` section: the loss, the optimiser and the adapter. */
import * as z from 'zod';
import { AGGREGATIONS, OBJECTIVES } from '../methods/loss.js';

const share = z.number().min(0).max(1);
const decayRate = z.number().min(0).lt(1);

const lossSchema = z.union(
  [z.enum(OBJECTIVES), z.templateLiteral([z.string(), '.py:', z.string().regex(/^\w+$/)])],
  {
    error: ({ input, errors }) =>
      /[.:]/.test(String(input)) ? 'Write a loss of your own as FILE.py:NAME' : errors[0][0].message,
  },
);

const loraSchema = z.strictObject({
  rank: z.int().min(1).max(1024).default(8).describe('The rank of the adapter.'),
  alpha: z
    .number()
    .positive()
    .optional()
    .describe('The adapter is scaled by alpha ÷ rank. By default, the rank.'),
  modules: z
    .array(z.string().min(1))
    .min(1)
    .max(1000)
    .optional()
    .describe(
      'The projections to adapt, by the ends of their names, such as [q_proj, v_proj]. By default, all.',
    ),
  layers: z
    .union([z.int().min(1), z.literal('all')], { error: 'Give a number of layers, or all.' })
    .optional()
    .describe(
      'Adapt only this many of the last layers, which is faster. By default `all`, or 2 with `kind: label`.',
    ),
  noise: z.number().min(0).default(0).describe('The deviation of Gaussian noise in B at the start.'),
});

export const trainingSchema = z.strictObject({
  learningRate: z
    .number()
    .min(0)
    .default(1e-4)
    .describe("AdamW's peak rate. With full weights, by default 1e-6, or 2e-5 for `sft`."),
  warmup: share.default(0).describe('The share of all steps over which the rate climbs to its peak.'),
  decay: z
    .enum(['constant', 'linear', 'cosine'])
    .default('constant')
    .describe('How the rate falls after that.'),
  finalShare: share.default(0).describe('The share of the peak rate that the decay falls towards.'),
  beta1: decayRate.default(0.9).describe("AdamW's β₁."),
  beta2: decayRate.default(0.95).describe("AdamW's β₂."),
  epsilon: z.number().positive().default(1e-8).describe("AdamW's ε."),
  weightDecay: z.number().min(0).default(0).describe('Decoupled weight decay.'),
  maxGradientNorm: z.number().positive().default(1).describe('A longer gradient is scaled down to this.'),
  steps: z
    .int()
    .min(1)
    .default(1)
    .describe("Optimiser steps in a round, each on its share of the round's problems."),
  passes: z.int().min(1).max(64).default(1).describe("How often a round's steps are gone through."),
  loss: lossSchema
    .default('clip')
    .describe('The objective. `likelihood` is that of `sft`. On `torch`, also your own: FILE.py:NAME.'),
  aggregation: z.enum(AGGREGATIONS).default('token-mean').describe('How token losses add up to one.'),
  clipLow: share.default(0.2).describe('The ratio is clipped at 1 − clipLow.'),
  clipHigh: z.number().min(0).default(0.2).describe('The ratio is clipped at 1 + clipHigh.'),
  dualClip: z
    .number()
    .gt(1)
    .optional()
    .describe('Caps the ratio where the advantage is negative; usually 3.'),
  kl: z.number().min(0).default(0).describe('β, the weight of the divergence from the base model.'),
  entropyBonus: z.number().min(0).default(0).describe("The weight of a bonus for each token's entropy."),
  maskTruncated: z.boolean().default(false).describe('Leave rollouts that hit the cap out of the loss.'),
  samplerCorrection: z
    .boolean()
    .optional()
    .describe(
      "Weigh tokens by the trainer's probability over the sampler's. By default on, unless both are one engine in float32.",
    ),
  microBatchTokens: z
    .int()
    .min(16)
    .optional()
    .describe('Tokens in one forward and backward pass; bounds memory.'),
  weights: z
    .enum(['lora', 'full'])
    .default('lora')
    .describe('What is trained: an adapter, or on `torch` all weights.'),
  lora: loraSchema.prefault({}).describe('The adapter.'),
});

export type Training = z.output<typeof trainingSchema>;

export function stepsPerRound({ steps, passes }: Training): number {
  return steps * passes;
}
