/** Checks what a custom stage's function returns, before it can reach a gradient, a draw or the database. */
import * as z from 'zod';
import { MAX_MEMORY_BYTES } from '../../methods/memory.js';
import type { CreditedGroup } from '../../methods/outputs.js';
import type { Json, RewardParts } from '../../methods/vocabulary.js';
import { asCredit, asProblemText, asRewards, parsed, type Blame } from './results.js';
import type { StageRollout } from './stage-module.js';

/** For one problem, by what the stage writes. */
export interface StageResults {
  rewards: RewardParts[];
  advantages: Pick<CreditedGroup, 'advantages' | 'byToken'>;
  problems: string;
  weights: number;
}

type Check<Result> = (result: unknown, rollouts: StageRollout[], blame: Blame) => Result;

/** Below this, the weights of any number of problems have a finite sum. */
const MAX_WEIGHT = 1e100;
const MAX_MEMORY_DEPTH = 64;

const weight = z.number().min(0).max(MAX_WEIGHT);
const roundResult = z.strictObject({ values: z.array(z.unknown()), memory: z.unknown().optional() });

export const CHECKS: { [Kind in keyof StageResults]: Check<StageResults[Kind]> } = {
  rewards: (result, rollouts, blame) => asRewards(result, rollouts.length, blame),
  advantages: (result, rollouts, blame) =>
    asCredit(
      result,
      rollouts.map(({ tokenIds }) => tokenIds.length),
      blame,
    ),
  problems: (result, _, blame) => asProblemText(result, blame),
  weights: (result, _, blame) => parsed(weight, result, `one weight, from 0 to ${MAX_WEIGHT}`, blame),
};

/** The values are not checked yet. Without a memory, the earlier one stands. */
export function asRoundResult(
  result: unknown,
  problems: number,
  blame: Blame,
): { values: unknown[]; memory?: Json } {
  const wanted = '{ values, memory }, with one value for each problem; the memory may be left out';
  const { values, memory } = parsed(roundResult, result, wanted, blame);
  if (values.length !== problems)
    throw blame(
      `returned ${values.length} values for ${problems} problems. Return one for each, in their order.`,
    );
  return { values, memory: memory === undefined ? undefined : asMemory(memory, blame) };
}

/** JSON.stringify would turn a NaN into null and a Map into {}, and the stage would find that out a round later. */
function asMemory(memory: unknown, blame: Blame): Json {
  const path: string[] = [];
  let count = 0;
  const visit = (value: unknown): void => {
    // Each value takes at least a byte.
    if (++count > MAX_MEMORY_BYTES)
      throw blame(`returned a memory of over ${MAX_MEMORY_BYTES} bytes as JSON.`);
    if (path.length > MAX_MEMORY_DEPTH)
      throw blame(`returned a memory that holds itself, or is nested over ${MAX_MEMORY_DEPTH} deep.`);
    if (value === null || ['string', 'boolean'].includes(typeof value) || Number.isFinite(value)) return;
    const type = Object.prototype.toString.call(value).slice('[object '.length, -1);
    if (type !== 'Object' && type !== 'Array') {
      const place = ['memory', ...path].join('.').slice(0, 200);
      throw blame(
        `returned ${typeof value === 'number' ? value : `a value of type ${type}`} as ${place}. A memory is JSON: ` +
          'finite numbers, text, booleans, null, lists and plain objects.',
      );
    }
    for (const [key, item] of Array.isArray(value) ? value.entries() : Object.entries(value as object)) {
      path.push(String(key));
      visit(item);
      path.pop();
    }
  };
  visit(memory);
  return memory as Json;
}
