/** Embeds whole rollouts, with a frozen encoder, the policy itself, or one of two controls (GCPO). */
import * as z from 'zod';
import type { Embedding, EmbedRequest } from '../engines/engine.js';
import { ratio } from '../methods/metrics.js';
import { randomNormal, randomStream } from '../methods/random.js';
import { sum } from '../methods/statistics.js';
import type { Rollout } from '../methods/vocabulary.js';
import { defineStage, unusedIf } from './definition.js';
import { rolloutsOf } from './reads.js';
import type { Embed } from './tools.js';

export const DEFAULT_ENCODER = 'Xenova/all-MiniLM-L6-v2';

const CONTROLS = ['random', 'constant'];

/** Encoders that are no model of their own: the rollouts' policy, and two controls. */
export const BUILT_IN_ENCODERS = ['policy', ...CONTROLS];

/** The controls are as wide as the paper's encoder. */
const CONTROL_DIMENSIONS = 384;

export const embed = defineStage({
  settings: z.strictObject({
    do: z.literal('embed'),
    rollouts: z.string().describe('The rollouts to embed.'),
    encoder: z
      .string()
      .default(DEFAULT_ENCODER)
      .describe(
        "An ONNX encoder; `policy` for the policy's own last layer; or the controls `random` and `constant`.",
      ),
    dimensions: z.int().min(1).max(65_536).optional().describe('Keep only this many dimensions.'),
    longText: z
      .enum(['head', 'chunks'])
      .default('head')
      .describe('Of a text longer than the encoder reads: its opening, or the mean over all its chunks.'),
  }),
  reads: ({ rollouts }) => ({ rollouts: rolloutsOf(rollouts) }),
  writes: 'embeddings',
  uses: ({ encoder }) => (CONTROLS.includes(encoder) ? [] : [encoder === 'policy' ? 'embed' : 'encoder']),
  encoder: ({ encoder }) => (BUILT_IN_ENCODERS.includes(encoder) ? undefined : encoder),
  unused: ({ encoder }) =>
    unusedIf(CONTROLS.includes(encoder), ['longText'], `the ${encoder} encoder reads no text`),

  async all(inputs, { encoder, dimensions, longText }, tools) {
    if (CONTROLS.includes(encoder)) {
      return inputs.map(({ problem, rollouts }) => {
        const vectors = rollouts.map((_, sample) => {
          const random = randomStream(tools.seed(problem.id, sample));
          const length = dimensions ?? CONTROL_DIMENSIONS;
          return Float32Array.from({ length }, () => (encoder === 'random' ? randomNormal(random) : 1));
        });
        return { vectors, truncated: 0 };
      });
    }
    const groups = inputs.map(({ rollouts }) => rollouts);
    const embedded = await embedGroups(encoder === 'policy' ? tools.embed : tools.encoder, groups, longText);
    return embedded.map((group) => ({
      vectors: group.map(({ vector }) => vector.slice(0, dimensions)),
      truncated: group.filter(({ truncated }) => truncated).length,
    }));
  },

  metrics(groups) {
    const texts = sum(groups.map(({ vectors }) => vectors.length));
    return { 'embedding-truncated': ratio(sum(groups.map(({ truncated }) => truncated)), texts) };
  },
});

/** Equal texts are embedded once. */
export async function embedGroups(
  embedTexts: Embed,
  groups: Rollout[][],
  longText: EmbedRequest['longText'],
): Promise<Embedding[][]> {
  const texts = [...new Set(groups.flat().map(({ text }) => text))];
  const embeddings = await embedTexts({ texts, longText });
  const byText = new Map(texts.map((text, at) => [text, embeddings[at]]));
  return groups.map((group) => group.flatMap(({ text }) => byText.get(text) ?? []));
}
