/** What every command that starts a run does next: stay with it and report, or leave it to a background process. */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, openSync } from 'node:fs';
import { join } from 'node:path';
import { latestOf } from '../db/rollbacks.js';
import type { Run } from '../db/runs.js';
import { packageFile } from '../system/installation.js';
import { isHaltedByGuard } from '../runtime/runs/control.js';
import { superviseRuns } from '../runtime/supervise.js';
import type { Listening } from '../runtime/temporal/server.js';
import type { Workspace } from '../runtime/workspace.js';
import { exitCodeOf } from './exit-codes.js';
import { interruption } from './interruption.js';
import { RunProgress } from './output/progress.js';
import { reporter } from './output/reporter.js';
import { suggestion } from './output/suggestion.js';
import { printOutcome } from './output/summary.js';
import { print, printJson, say } from './output/terminal.js';

/** Shows progress until the runs end, and sets the exit code by the worst of them. */
export async function followRuns(
  workspace: Workspace,
  runs: Run[],
  listening?: Partial<Listening>,
): Promise<Run[]> {
  const progress = new RunProgress(
    workspace.db,
    runs.map(({ id }) => latestOf(workspace.db, id)),
  );
  const ended = await superviseRuns(
    workspace,
    runs.map(({ id }) => id),
    {
      reporter,
      listening,
      signal: interruption(),
      onPoll: (current) => progress.show(current),
      onHosted: releaseParent,
    },
  );
  progress.end();
  process.exitCode = Math.max(...ended.map(exitCodeOf));
  return ended;
}

export async function follow(
  workspace: Workspace,
  run: Run,
  options: { detach?: true; json?: true; listen?: string; port?: number },
): Promise<void> {
  if (options.detach && !isHaltedByGuard(latestOf(workspace.db, run.id)))
    return detach(workspace, run, options);
  const [ended] = await followRuns(workspace, [run], { ip: options.listen, port: options.port });
  printOutcome(workspace, ended, options);
}

/** Returns once the run has a host, so that the next command does not take it for interrupted. */
async function detach(workspace: Workspace, { name }: Run, { json }: { json?: true }): Promise<void> {
  const { root } = workspace;
  const log = join(root, 'logs', `${name}.log`);
  mkdirSync(join(root, 'logs'), { recursive: true });
  const output = openSync(log, 'a');
  const args = [packageFile('dist', 'cli', 'main.js'), '--home', root, 'watch', '--supervise', name];
  const child = spawn(process.execPath, args, { detached: true, stdio: ['ignore', output, output, 'ipc'] });
  await once(child, 'disconnect');

  say(
    `It goes on in the background and logs to ${log}. Watch it with: ${suggestion(workspace, 'watch', name)}`,
  );
  if (json) printJson({ run: name, pid: child.pid, log });
  else print(name);
}

function releaseParent(): void {
  if (process.connected) process.disconnect();
}
