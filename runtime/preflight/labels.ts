/** Checks a task's labels against its data and its models. */
import type { CompiledPhase } from '../../activities/compile-phase.js';
import { prefilledThinking } from '../../methods/reasoning.js';
import { labelTokens } from '../../stages/choose-labels.js';
import { InputError, messageOf } from '../../system/errors.js';
import type { Row } from '../../tasks/data/split.js';
import type { Task } from '../../tasks/task.js';
import type { CheckedPolicy } from './models.js';
import type { PromptSizes, Reading } from './prompts.js';

/** Also in a run that trains without gold, whose metrics would be wrong. `isNeeded` refuses a row without any. */
export async function requireGoldLabel(
  set: string,
  task: Task,
  { problem, gold }: Row,
  isNeeded: boolean,
): Promise<void> {
  if (gold.answer === null && isNeeded) {
    throw new InputError(
      `Problem ${problem.id} of ${set} has no gold label to learn. Fill it in, or choose a method that needs none, such as co-rl.`,
    );
  }
  await task
    .check(problem, gold, { text: '', stop: 'end', answer: null, formatted: false })
    .catch((error: unknown) => {
      throw new InputError(`In ${set}: ${messageOf(error)}`);
    });
}

export async function requireScorableLabels(
  { labels = [], dialogue }: Task,
  readings: (Omit<Reading, 'promptOf'> & PromptSizes)[],
  { graph }: CompiledPhase,
  policies: Record<string, CheckedPolicy>,
): Promise<void> {
  if (dialogue)
    throw new InputError(
      'A label is the whole reply, so it takes no turns. Remove `respond` from task.module.',
    );
  for (const { stage, policy, first, maxTokens } of readings) {
    if (graph[stage].do !== 'generate') continue;
    if (prefilledThinking(first.text) === 'open') {
      throw new InputError(
        `The chat template of ${policy} opens a think block, so no label can come next. Set \`task.chatTemplate: false\`.`,
      );
    }
    const { spaced, bare } = await labelTokens(labels, policies[policy].sampler);
    const long = labels.find((_, at) => Math.max(spaced[at].length, bare[at].length) > maxTokens);
    if (long === undefined) continue;
    throw new InputError(
      `The label "${long}" has over ${maxTokens} of ${policy}'s tokens. Shorten it, or raise sampling.maxTokens.`,
    );
  }
}
