/** `pause`, `cancel` and `rm`. They work on a full disk, since that is when they are needed most. */
import { Command, type CommandUnknownOpts } from '@commander-js/extra-typings';
import { latestOf } from '../../db/rollbacks.js';
import { runNamed, type Run } from '../../db/runs.js';
import { InputError } from '../../system/errors.js';
import { ifUnhosted } from '../../runtime/lock.js';
import { notifyFor } from '../../runtime/notify.js';
import { cancelRun, pauseRun, waitUntilSaved } from '../../runtime/runs/control.js';
import { removeRun } from '../../runtime/runs/remove.js';
import { openWorkspace, withReserve, type Workspace } from '../../runtime/workspace.js';
import { jsonOption, rootOf } from '../options.js';
import { reporter } from '../output/reporter.js';
import { suggestion } from '../output/suggestion.js';
import { print, printJson, say } from '../output/terminal.js';

export const pause = new Command('pause')
  .summary('stop a run for now')
  .description('Stops a run so that it can be resumed.')
  .argument('<run>', "the run's name")
  .addOption(jsonOption)
  .action(async (given, { json }, command) => {
    const { workspace, run: named } = await openRunToStop(command, given);
    const run = latestOf(workspace.db, named.id);
    const { name } = run;
    const wasUnderWay = await withReserve(workspace.root, () => pauseRun(workspace.db, run.id));
    if (!wasUnderWay && run.status !== 'paused') {
      throw new InputError(`${name} is ${run.status}, so there is nothing to pause.`);
    }
    await waitUntilSaved(workspace, run.id, say);
    if (ifUnhosted(workspace.root)) await notifyFor(workspace, () => [run.id], reporter, AbortSignal.abort());
    if (json) printJson({ run: name, status: 'paused' });
    else print(`${name} is paused. Go on with: ${suggestion(workspace, 'resume', name)}`);
  });

export const cancel = new Command('cancel')
  .summary('stop a run for good, and keep its history')
  .description('Stops a run for good. Its history stays, and it can be forked.')
  .argument('<run>', "the run's name")
  .addOption(jsonOption)
  .action(async (given, { json }, command) => {
    const { workspace, run: named } = await openRunToStop(command, given);
    const run = latestOf(workspace.db, named.id);
    const { name } = run;
    const wasUnfinished = await withReserve(workspace.root, () => cancelRun(workspace.db, run.id));
    if (!wasUnfinished && run.status !== 'cancelled') {
      throw new InputError(`${name} has completed, so there is nothing to cancel.`);
    }
    await waitUntilSaved(workspace, run.id, say);
    if (json) printJson({ run: name, status: 'cancelled' });
    else print(`${name} is cancelled. Its history stays, and it can still be forked.`);
  });

export const rm = new Command('rm')
  .summary('delete a run, with its history and checkpoints')
  .description(
    'Deletes a run with its history and checkpoints. Its forks stay. It refuses if checkpoints outside ' +
      'the workspace cannot be found, unless you give `--force`.',
  )
  .argument('<run>', "the run's name")
  .option('--force', 'delete its history even if its checkpoints cannot be found')
  .addOption(jsonOption)
  .action(async (name, { force, json }, command) => {
    const { workspace, run } = await openRunToStop(command, name);
    for (const note of await removeRun(workspace, run, { force })) say(note);
    if (json) printJson({ run: name, removed: true });
    else print(`Removed ${name}.`);
  });

async function openRunToStop(
  command: CommandUnknownOpts,
  name: string,
): Promise<{ workspace: Workspace; run: Run }> {
  const root = rootOf(command);
  const workspace = await withReserve(root, () => openWorkspace(root));
  return { workspace, run: runNamed(workspace.db, name) };
}
