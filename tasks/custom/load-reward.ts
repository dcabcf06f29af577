/** `task.reward`: Python functions that are called as TRL or verl calls them, one group at a time. */
import * as z from 'zod';
import { InputError } from '../../system/errors.js';
import type { Columns, Gold, Problem, Prompt, RewardParts, Rollout, Turn } from '../../methods/vocabulary.js';
import type { TaskSettings } from '../../spec/task.js';
import type { Task } from '../task.js';
import { asRewards, MAX_METRICS, parsed } from './results.js';
import { wholeRow } from './row.js';
import { loadUserCode, type Closable } from './user-code.js';

const MAX_NAME = 200;
const MAX_EXTRA_CHARACTERS = 1_000_000;

const logsSchema = z.object({
  metrics: z
    .record(z.string().min(1).max(MAX_NAME), z.array(z.custom<number>()))
    .refine((named) => Object.keys(named).length <= MAX_METRICS),
  extras: z.array(z.custom<Columns>((extra) => JSON.stringify(extra).length <= MAX_EXTRA_CHARACTERS)),
});
const LOGS_WANTED =
  `logs of up to ${MAX_METRICS} metrics with names of up to ${MAX_NAME} characters, ` +
  `and up to ${MAX_EXTRA_CHARACTERS} characters of extras for a rollout`;

export function loadReward(
  reference: string,
  { rewardWeights, ...settings }: TaskSettings,
  promptOf: (problem: Problem) => Promise<Prompt>,
): Promise<Required<Pick<Task, 'reward'>> & Closable> {
  return loadUserCode('reward', reference, settings, (code, names) => {
    const { name } = code.source;
    const weighted = weigher(names as string[] | null, rewardWeights);
    const reward: Task['reward'] = async (problem, gold, group, progress) => {
      const keywords = keywordsOf(problem, gold, group, await promptOf(problem));
      const { rewards, ...logs } = (await code.call(name, keywords, progress)) as { rewards: unknown };
      const blame = code.blame(name, problem);
      const { metrics, extras } = parsed(logsSchema, logs, LOGS_WANTED, blame);
      // NaN is a reward function's way to say that it has no value.
      const known = Object.entries(metrics).map(
        ([metric, values]) => [`custom/${metric}`, values.filter((value) => !Number.isNaN(value))] as const,
      );
      return {
        parts: asRewards(rewards, group.length, blame).map(weighted),
        extras,
        metrics: Object.fromEntries(known),
      };
    };
    return { reward };
  });
}

/** `names` are the parts that a list of functions gives. A single function has one weight for all that it returns. */
function weigher(names: string[] | null, weights?: number[]): (parts: RewardParts) => RewardParts {
  if (weights === undefined) return (parts) => parts;
  const functions = names?.length ?? 1;
  if (weights.length !== functions) {
    throw new InputError(
      `task.rewardWeights has ${weights.length} weights, and task.reward has ${functions} functions. Give one for each.`,
    );
  }
  const weightOf = (part: string): number => weights[names?.indexOf(part) ?? 0];
  return (parts) =>
    Object.fromEntries(Object.entries(parts).map(([part, value]) => [part, weightOf(part) * value]));
}

/** A turn's calls stand apart from its content. rewards.py parses their arguments. */
function asInTrl({ tokens, calling, ...message }: Turn): object {
  if (!calling) return message;
  const { calls, preamble, reasoning } = calling;
  return {
    ...message,
    content: preamble,
    ...(reasoning && { reasoning_content: reasoning }),
    tool_calls: calls.map((call) => ({ type: 'function', function: call })),
  };
}

/** As in TRL, prompts and completions are messages just when the chat template is applied. */
function keywordsOf(
  problem: Problem,
  gold: Gold,
  group: Rollout[],
  { messages, chatTemplate }: Prompt,
): Record<string, unknown[]> {
  const columns = Object.entries({ gold: gold.answer, ...wholeRow(problem, gold) });
  const asMessages = ({ text, turns }: Rollout): object[] =>
    turns ? turns.map(asInTrl) : [{ role: 'assistant', content: text }];
  return {
    ...Object.fromEntries(columns.map(([column, value]) => [column, group.map(() => value)])),
    prompts: group.map(({ prompt }) => (chatTemplate ? messages : prompt)),
    completions: group.map((rollout) => (chatTemplate ? asMessages(rollout) : rollout.text)),
    completion_ids: group.map(({ tokenIds }) => [...tokenIds]),
  };
}
