/** The `sampling` section. */
import * as z from 'zod';

/** What a policy or an evaluation set may set for itself. */
export const decodingSchema = z.strictObject({
  temperature: z.number().min(0).max(100).default(1).describe('0 is greedy, for evaluation only.'),
  topP: z
    .number()
    .gt(0)
    .max(1)
    .default(1)
    .describe('Sample from the likeliest tokens that make up this share.'),
  topK: z.int().min(1).optional().describe('Sample from this many of the likeliest tokens.'),
  maxTokens: z
    .int()
    .min(1)
    .max(1_000_000)
    .default(256)
    .describe('The cap on a completion, with all its turns.'),
  stop: z
    .array(z.string().min(1).max(200))
    .min(1)
    .max(16)
    .optional()
    .describe('A completion ends with the token that completes one of these strings.'),
});

export const policySamplingSchema = decodingSchema.extend({
  group: z.int().min(1).max(1024).default(8).describe('Rollouts for each problem.'),
});

export const samplingSchema = policySamplingSchema.extend({
  problems: z.int().min(1).max(100_000).default(8).describe('Problems in each round.'),
  ahead: z
    .int()
    .min(0)
    .max(1)
    .default(0)
    .describe('With 1, the next round is sampled while this one is trained, from weights one update older.'),
  shardSize: z
    .int()
    .min(1)
    .default(64)
    .describe(
      'Rollouts in one shard: the batch that a worker takes, and the most that a crash can cost it. On a GPU or vLLM, by default each device gets about one shard.',
    ),
});

export type Decoding = z.output<typeof decodingSchema>;
export type PolicySampling = z.output<typeof policySamplingSchema>;
export type Sampling = z.output<typeof samplingSchema>;
