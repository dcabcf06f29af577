/** Gives each problem one rewrite, from a data column or an untrained model (Co-RL's rephrased view). */
import * as z from 'zod';
import { meanOfKnown } from '../methods/metrics.js';
import type { Rewrite } from '../methods/outputs.js';
import { acceptRewrite } from '../methods/rewrite.js';
import type { Problem, Prompt } from '../methods/vocabulary.js';
import { defineStage, unusedIf, type StageFault } from './definition.js';
import { STORED_REWRITE } from './reads.js';

const settings = z.strictObject({
  do: z.literal('rephrase'),
  policy: z.string().optional().describe('The policy whose untrained model rewrites each problem.'),
  column: z.string().optional().describe('The data column that already holds the rewrite.'),
  instruction: z
    .string()
    .default('Rewrite this problem in other words. Keep every number and the question. Do not solve it.')
    .describe('The system prompt for rewriting.'),
  examples: z
    .array(z.strictObject({ problem: z.string(), rewrite: z.string() }))
    .default([])
    .describe('Few-shot turns for rewriting.'),
  maxTokens: z.int().min(1).default(256).describe('The cap on a rewrite.'),
});

type Settings = z.output<typeof settings>;

export const rephrase = defineStage({
  settings,
  reads: () => ({ known: STORED_REWRITE }),
  writes: 'problems',
  uses: ({ policy }) => (policy === undefined ? [] : ['sample']),
  policies: ({ policy }) => (policy === undefined ? [] : [policy]),
  check: rewriterFault,
  unused: ({ policy }) =>
    unusedIf(
      policy === undefined,
      ['instruction', 'examples', 'maxTokens'],
      'the rewrites come from a column',
    ),

  async all(inputs, stage, { sample, sampling, seedForRun }) {
    const { policy, column, maxTokens } = stage;
    if (policy === undefined) return inputs.map(({ problem }) => fromColumn(problem, column));

    const fresh = inputs.filter(({ known }) => known === null).map(({ problem }) => problem);
    const prompts = fresh.map((problem) => ({
      prompt: rephrasePrompt(stage, problem),
      // Without the round, so that it does not matter when a problem is first drawn.
      seeds: [seedForRun(policy, problem.id)],
    }));
    const { temperature, topP, topK = null } = sampling;
    const request = { prompts, temperature, topP, topK, maxTokens };
    const sampled = fresh.length === 0 ? [] : await sample(request, { untrained: true });
    return inputs.map(({ problem, known }) => {
      if (known) return known;
      const { prompt, completions } = sampled[fresh.indexOf(problem)];
      return acceptRewrite(problem, { ...completions[0], prompt: prompt.text });
    });
  },

  metrics: (rewrites) => ({
    'rewrite-fallbacks': meanOfKnown(rewrites.map(({ fallback }) => fallback !== undefined)),
  }),
});

export function rewriterFault({
  policy,
  column,
}: Pick<Settings, 'policy' | 'column'>): StageFault | undefined {
  if ((policy === undefined) !== (column === undefined)) return undefined;
  return { message: 'Give either the policy that rewrites, or the column that holds the rewrites.' };
}

export function rephrasePrompt({ instruction, examples }: Settings, problem: Problem): Prompt {
  const turns = examples.flatMap((example): Prompt['messages'] => [
    { role: 'user', content: example.problem },
    { role: 'assistant', content: example.rewrite },
  ]);
  return {
    messages: [{ role: 'system', content: instruction }, ...turns, { role: 'user', content: problem.text }],
    chatTemplate: true,
  };
}

function fromColumn(problem: Problem, column = ''): Rewrite {
  const text = problem.columns[column];
  return acceptRewrite(problem, { text: typeof text === 'string' ? text : '', stop: 'end' });
}
