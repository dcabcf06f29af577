/** A policy's log-probability for each token of some rollouts, which another policy may have sampled. */
import * as z from 'zod';
import { ownValues } from '../methods/turns.js';
import { defineStage } from './definition.js';
import { rolloutsOf } from './reads.js';

export const score = defineStage({
  settings: z.strictObject({
    do: z.literal('score'),
    rollouts: z.string().describe('The rollouts whose tokens are scored.'),
    policy: z.string().describe('The policy that scores them. It must have the tokenizer of their author.'),
  }),
  reads: ({ rollouts }) => ({ rollouts: rolloutsOf(rollouts) }),
  writes: 'scores',
  uses: ['score', 'imagesOf'],
  policies: ({ policy }) => [policy],

  async all(inputs, _, { score, sampling, imagesOf, oneByOne }) {
    const groups = await oneByOne(inputs, async ({ problem, rollouts }) => {
      const images = await imagesOf(problem);
      return rollouts.map(({ promptIds, tokenIds }) => ({ promptIds, tokenIds, images }));
    });
    // At the rollouts' own temperature, so that equal models give equal log-probabilities.
    const scored = await score({ temperature: sampling.temperature, sequences: groups.flat() });
    let next = 0;
    return inputs.map(({ rollouts }) => ({
      logProbs: rollouts.map((rollout) => Float32Array.from(ownValues(rollout, scored[next++]))),
    }));
  },
});
