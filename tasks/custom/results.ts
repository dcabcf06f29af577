/** Checks what the user's functions return, before it can reach a vote or a gradient. */
import { inspect } from 'node:util';
import * as z from 'zod';
import { creditOfGroup, MAX_ADVANTAGE } from '../../methods/advantage.js';
import { MAX_REWARD, type CreditedGroup } from '../../methods/outputs.js';
import type { Message, RewardParts } from '../../methods/vocabulary.js';

/** Makes the error for a fault, which completes a sentence about the function. */
export type Blame = (fault: string) => Error;

const MAX_PARTS = 64;
export const MAX_METRICS = 64;
const MAX_CHARACTERS = 1_000_000;

const message = z.object({ role: z.enum(['system', 'user', 'assistant']), content: z.string() });
const prompt = z.union([z.string().min(1), z.array(message).min(1)]);
const replies = z
  .array(z.object({ role: z.enum(['user', 'tool']), content: z.string().max(MAX_CHARACTERS) }))
  .nullish();
const answer = z.union([z.string(), z.number(), z.bigint()]).nullish();
const score = z.union([z.number().min(-MAX_REWARD).max(MAX_REWARD), z.boolean()]).nullable();
const parts = z.record(z.string().min(1), score).refine((named) => Object.keys(named).length <= MAX_PARTS);
const reward = z.union([score, parts]);
const advantage = z.number().min(-MAX_ADVANTAGE).max(MAX_ADVANTAGE);
const problemText = z.string().max(MAX_CHARACTERS).regex(/\S/);

export function asPrompt(result: unknown, blame: Blame): string | Message[] {
  return parsed(prompt, result, 'text, or a list of { role, content }', blame);
}

export function asReplies(result: unknown, blame: Blame): Message[] {
  return (
    parsed(replies, result, 'null, or a list of { role, content } whose roles are user or tool', blame) ?? []
  );
}

export function asAnswer(result: unknown, blame: Blame): string | null {
  return String(parsed(answer, result, 'a string, a number or null', blame) ?? '').trimEnd() || null;
}

export function asBoolean(result: unknown, blame: Blame): boolean {
  return parsed(z.boolean(), result, 'true or false', blame);
}

export function asRewards(result: unknown, rollouts: number, blame: Blame): RewardParts[] {
  return oneForEach('reward', result, rollouts, blame).map((item, sample) => {
    const wanted = `for rollout ${sample} a finite number within ±${MAX_REWARD}, up to ${MAX_PARTS} named ones, or null (None)`;
    const value = parsed(reward, item, wanted, blame);
    const named = typeof value === 'object' ? (value ?? {}) : { correctness: value };
    const given = Object.entries(named).filter(([, part]) => part !== null);
    return Object.fromEntries(given.map(([name, part]) => [name, Number(part)]));
  });
}

/** `tokens` has, for each rollout, how many its policy wrote. */
export function asCredit(
  result: unknown,
  tokens: number[],
  blame: Blame,
): Pick<CreditedGroup, 'advantages' | 'byToken'> {
  const given = oneForEach('advantage', result, tokens.length, blame).map((item, sample) => {
    const wanted = `for rollout ${sample} a finite number within ±${MAX_ADVANTAGE}, or a list with one for each of its ${tokens[sample]} tokens`;
    return parsed(z.union([advantage, z.array(advantage).length(tokens[sample])]), item, wanted, blame);
  });
  return creditOfGroup(given);
}

export function asProblemText(result: unknown, blame: Blame): string {
  return parsed(problemText, result, `the problem's text, of 1 to ${MAX_CHARACTERS} characters`, blame);
}

function oneForEach(what: string, result: unknown, rollouts: number, blame: Blame): unknown[] {
  const items = parsed(z.array(z.unknown()), result, `a list with one ${what} for each rollout`, blame);
  if (items.length === rollouts) return items;
  throw blame(`returned a list of ${items.length} for ${rollouts} rollouts. Return one ${what} for each.`);
}

export function parsed<T>(schema: z.ZodType<T>, result: unknown, wanted: string, blame: Blame): T {
  const outcome = schema.safeParse(result);
  if (outcome.success) return outcome.data;
  const shown = inspect(result, { breakLength: Infinity, maxArrayLength: 5, maxStringLength: 80 });
  throw blame(`returned ${shown.slice(0, 200)}. It must return ${wanted}.`);
}
