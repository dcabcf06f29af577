/** Options and arguments that several commands share. */
import { InvalidArgumentError, Option, type CommandUnknownOpts } from '@commander-js/extra-typings';
import { runNamed, type Run } from '../db/runs.js';
import { requireSameBuildAsHost } from '../runtime/lock.js';
import type { RoundChoice } from '../runtime/runs/rounds.js';
import {
  openWorkspace,
  readWorkspace,
  workspaceRoot,
  type OpenOptions,
  type Workspace,
} from '../runtime/workspace.js';

export const jsonOption = new Option('--json', 'print JSON');
export const nameOption = new Option(
  '--name <name>',
  'the name of the new run (default: derived from the experiment or the parent)',
);
export const detachOption = new Option('--detach', "train in the background, and print the run's name");
export const gpusOption = new Option('--gpus <list>', 'place the policies on these GPUs, such as 0,1 or all');

export const setOption = new Option('--set <key=value>', 'change a setting; may be repeated')
  .argParser((assignment, earlier: string[]) => [...earlier, assignment])
  .default([] as string[], 'none');

export function wholeNumber(least: number, most = 1e9): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
    throw new InvalidArgumentError(`Give a whole number from ${least} to ${most}.`);
  };
}

/** For a round, or a point of comparison. */
export function wholeNumberOrBest(most = 1e9): (text: string) => RoundChoice {
  return (text) => {
    if (text === 'best') return text;
    if (/^\d+$/.test(text) && Number(text) <= most) return Number(text);
    throw new InvalidArgumentError(`Give a whole number from 0 to ${most}, or "best".`);
  };
}

export const roundOrBest = wholeNumberOrBest();

export function rootOf(command: CommandUnknownOpts): string {
  return workspaceRoot((command.optsWithGlobals() as { home?: string }).home);
}

/** For commands that only read. */
export function readRun(command: CommandUnknownOpts, name: string): { workspace: Workspace; run: Run } {
  const workspace = readWorkspace(rootOf(command));
  return { workspace, run: runNamed(workspace.db, name) };
}

/** For commands that go on to train the run, or one derived from it. */
export function openRun(
  command: CommandUnknownOpts,
  name: string,
  options?: OpenOptions,
): { workspace: Workspace; run: Run } {
  requireSameBuildAsHost(rootOf(command));
  const workspace = openWorkspace(rootOf(command), options);
  return { workspace, run: runNamed(workspace.db, name) };
}
