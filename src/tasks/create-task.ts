/** Builds the task that the `task` section describes. */
import type { TaskSettings } from '../spec/task.js';
import { assembleTask } from './assemble-task.js';
import { choiceKind } from './choice.js';
import { codeKind } from './code/code-kind.js';
import { customise, customKind } from './custom/index.js';
import type { Kind } from './kind.js';
import { mathKind } from './math/math-kind.js';
import type { Task } from './task.js';

const KINDS: Record<TaskSettings['kind'], (settings: TaskSettings) => Kind | Promise<Kind>> = {
  math: mathKind,
  choice: choiceKind,
  code: codeKind,
  custom: customKind,
};

/** Loads the user's code and tries the sandbox, so that either's fault shows before any model loads. */
export async function createTask(settings: TaskSettings): Promise<Task> {
  return assembleTask(settings, await customise(settings, await KINDS[settings.kind](settings)));
}
