/** Supervised training: the data's completions stand in for rollouts, and each is given an advantage of 1. */
import * as z from 'zod';
import type { Gold, Problem, Prompt, Turn } from '../methods/vocabulary.js';
import { InputError } from '../system/errors.js';
import { batched } from './batched-tokenizer.js';
import type { Unread } from './conversation.js';
import { defineStage } from './definition.js';
import { explainAdvantage } from './explanation.js';
import { rolloutsOf } from './reads.js';
import type { StageContext, Tools } from './tools.js';
import { transcriptsOf, type Transcript } from './transcript.js';

export const completionSetting = z
  .string()
  .min(1)
  .optional()
  .describe(
    "The text to learn, with {gold} and any {column} filled in. By default, the row's own completion.",
  );

export const imitate = defineStage({
  settings: z.strictObject({
    do: z.literal('imitate'),
    rollouts: z.string().describe('The rollouts to make more likely, each as much as any other.'),
  }),
  reads: ({ rollouts }) => ({ rollouts: rolloutsOf(rollouts) }),
  writes: 'advantages',
  each: ({ rollouts }) => ({
    rewards: rollouts.map(() => null),
    advantages: rollouts.map(() => 1),
    leftOut: false,
    label: null,
  }),
  explain: (records) =>
    explainAdvantage(records, 'Supervised training imitates every completion alike, and has no reward.'),
});

/** One for each problem. Its text is all that follows its prompt, and its turns say which parts of that are learned. */
export async function demonstrations(
  rows: { problem: Problem; gold: Gold; prompt: Prompt }[],
  template: string | undefined,
  { taskOf, tokenizer, sampling: { maxTokens }, warn }: StageContext & Pick<Tools, 'taskOf' | 'tokenizer'>,
): Promise<Unread[]> {
  if (rows.some(({ prompt }) => prompt.prefill !== undefined))
    throw new InputError(
      "A prompt to imitate a reply to cannot end with the assistant's message. Remove it.",
    );
  const examples = rows.map(({ problem, gold, prompt }) => ({
    id: problem.id,
    prompt,
    demonstration: taskOf(problem).demonstration(problem, gold, template),
  }));
  const transcripts = await transcriptsOf(examples, tokenizer);
  const decode = batched((sequences: Int32Array[]) => tokenizer.decode(sequences));
  const { endTokens } = await tokenizer.tokenize([]);
  const textOf = (ids: Int32Array): Promise<string> =>
    decode(endTokens.includes(ids[ids.length - 1]) ? ids.slice(0, -1) : ids);

  return Promise.all(
    transcripts.map(async (transcript): Promise<Unread> => {
      const { start } = transcript.replies[0];
      const parts = partsOf(transcript, start + maxTokens);
      const ids = Int32Array.from(transcript.ids.slice(0, parts[parts.length - 1].end));
      const isCut = ids.length < transcript.ids.length;
      if (isCut)
        warn(
          'Some completions are longer than sampling.maxTokens, and only their opening is learned. Raise it.',
        );
      const [promptIds, tokenIds] = [ids.slice(0, start), ids.slice(start)];
      const turnOf = async ({ role, start, end }: Part): Promise<Turn> => ({
        role,
        content: await textOf(ids.slice(start, end)),
        tokens: end - start,
      });
      return {
        text: await textOf(tokenIds),
        tokenIds,
        logProbs: new Float32Array(tokenIds.length).fill(NaN),
        stop: isCut ? 'length' : 'end',
        entropy: null,
        certainty: null,
        prompt: await decode(promptIds),
        promptIds,
        ...(parts.length > 1 && { turns: await Promise.all(parts.map(turnOf)) }),
      };
    }),
  );
}

interface Part {
  role: Turn['role'];
  start: number;
  end: number;
}

/** The replies that start before the token at `limit`, and what stands between them. */
function partsOf({ replies }: Transcript, limit: number): Part[] {
  return replies
    .filter(({ start }) => start < limit)
    .flatMap(({ start, end, follows }, at): Part[] => {
      const reply: Part = { role: 'assistant', start, end: Math.min(end, limit) };
      return at === 0
        ? [reply]
        : [{ role: follows === 'tool' ? 'tool' : 'user', start: replies[at - 1].end, end: start }, reply];
    });
}
