/** Reads a server's reply in text as the completion that a local engine would have given. */
import * as z from 'zod';
import { InputError } from '../../system/errors.js';
import type { Completion, StopReason } from '../../methods/vocabulary.js';
import { UNKNOWN_TOKEN } from '../engine.js';
import type { ServerClient } from './client.js';
import type { Draw } from './sampler.js';

/** How APIs say that they withheld a reply, as a reason for finishing or as the code of an error. */
const FILTERED = /^(content_filter|content_policy|invalid_prompt|refusal|safety|recitation)/i;

/** A proxy may count tokens with another tokenizer, so a reply with this share of the cap has had its room. */
const SHARE_OF_CAP = 0.9;

const count = z.int().min(0).nullish();
const remark = z.string().nullish().catch(null).optional();
const choiceSchema = z.object({
  text: z.string().optional(),
  message: z
    .object({ content: z.string().nullish(), reasoning: remark, reasoning_content: remark, refusal: remark })
    .nullish(),
  finish_reason: z.string().nullish(),
});
export const replySchema = z.object({
  choices: z.array(choiceSchema).min(1),
  usage: z.object({ completion_tokens: count, prompt_tokens: count, total_tokens: count }).nullish(),
});
export type Reply = z.output<typeof replySchema>;
type Choice = z.output<typeof choiceSchema>;
type Ending = Pick<Completion, 'text' | 'stop'>;

export function isFilterCode(code: string | null | undefined): boolean {
  return FILTERED.test(code ?? '');
}

export function isRefusal({ message, finish_reason }: Choice): boolean {
  return Boolean(message?.refusal) || isFilterCode(finish_reason);
}

export function stopOf(client: ServerClient, reason: string | null | undefined): StopReason {
  if (reason === 'abort' || reason === 'error') throw new Error(`${client.title} broke off a completion.`);
  return reason === 'length' || reason === 'model_length' ? 'length' : 'end';
}

export function completionOf(
  client: ServerClient,
  draw: Draw,
  { choices: [choice], usage }: Reply,
): Completion {
  const ending: Ending = isRefusal(choice)
    ? { text: '', stop: 'refusal' }
    : withThought(choice, atStopString(replyOf(choice), stopOf(client, choice.finish_reason), draw.stop));
  const spent = tokensSpent(usage) ?? draw.maxTokens;
  // It would be scored as a rollout that failed to finish, though it was never given its room.
  if (ending.stop === 'length' && spent < SHARE_OF_CAP * draw.maxTokens) {
    throw new InputError(
      `${client.title} cut off a reply after ${spent} of its ${draw.maxTokens} tokens. ` +
        'Give the server a longer context, or lower `sampling.maxTokens`.',
    );
  }
  const tokens = Math.min(usage?.completion_tokens ?? 0, draw.maxTokens);
  return {
    ...ending,
    tokenIds: new Int32Array(tokens).fill(UNKNOWN_TOKEN),
    logProbs: new Float32Array(tokens).fill(NaN),
    entropy: null,
    certainty: null,
  };
}

/** Some APIs count reasoning in the total alone. */
function tokensSpent(usage: Reply['usage']): number | null | undefined {
  const { completion_tokens, prompt_tokens, total_tokens } = usage ?? {};
  return prompt_tokens && total_tokens ? total_tokens - prompt_tokens : completion_tokens;
}

function replyOf({ text, message }: Choice): string {
  return text ?? message?.content ?? '';
}

/**
 * A server that takes no stop strings writes past them. Most others strip the one that they met, without saying so:
 * that can be undone where it matters, when the string closes a tag that the text leaves open.
 */
function atStopString(text: string, stop: StopReason, strings: string[] = []): Ending {
  const ends = strings.filter((each) => text.includes(each)).map((each) => text.indexOf(each) + each.length);
  if (ends.length > 0) return { text: text.slice(0, Math.min(...ends)), stop: 'end' };
  const closing = strings.find((each) => each.startsWith('</') && text.includes(each.replace('/', '')));
  return { text: stop === 'end' ? text + (closing ?? '') : text, stop };
}

/** A server may return a think block apart from the reply. It is put back. */
function withThought({ message }: Choice, { text, stop }: Ending): Ending {
  const thought = message?.reasoning_content || message?.reasoning;
  if (!thought) return { text, stop };
  const isUnfinished = text === '' && stop === 'length';
  return { text: isUnfinished ? `<think>${thought}` : `<think>${thought}</think>${text}`, stop };
}
