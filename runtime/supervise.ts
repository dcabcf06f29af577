/**
 * Stays with runs until they end, and with the forks that go on in their place after a rollback. This process hosts
 * the workspace if no other does, or when the other one ends.
 */
import { atomically } from '../db/connection.js';
import { latestOf, latestReader, rollbacksFrom } from '../db/rollbacks.js';
import { interruptRunning, type Run } from '../db/runs.js';
import { isDiskFull } from '../system/errors.js';
import type { HostOptions } from './host/host.js';
import { requireSameBuildAsHost, tryLock, type Lock } from './lock.js';
import { notifyFor } from './notify.js';
import type { Reporter } from './reporter.js';
import { markResumed, pauseRun, waitUntilSaved } from './runs/control.js';
import type { Listening } from './temporal/server.js';
import { waitUnlessAborted } from './wait.js';
import { keepReserve, noticeDeadHost, withReserve, type Workspace } from './workspace.js';

export interface SuperviseOptions {
  reporter: Reporter;
  /** Called a few times a second, and once more at the end. */
  onPoll(runs: Run[]): void;
  /** Called whenever the runs have a host, be it this process or another. */
  onHosted?(): void;
  /** Where workers reach this process if it hosts. */
  listening?: Partial<Listening>;
  /** Aborting it pauses the runs. */
  signal: AbortSignal;
}

interface Hosting {
  /** Set if the host has ended by itself. */
  failure?: Error;
  stop(): Promise<void>;
}

const POLL_MS = 200;
const UNDER_WAY: Run['status'][] = ['queued', 'running', 'interrupted'];

export async function superviseRuns(
  workspace: Workspace,
  runIds: number[],
  options: SuperviseOptions,
): Promise<Run[]> {
  const { db, root } = workspace;
  const { reporter, signal } = options;
  const poll = (read: () => Run[]): Run[] => {
    const runs = read();
    options.onPoll(runs);
    return runs;
  };

  const ending = new AbortController();
  const followed = (): number[] => runIds.flatMap((id) => rollbacksFrom(db, id).map((run) => run.id));
  const notified = notifyFor(workspace, followed, reporter, ending.signal);

  let hosting: Hosting | null = null;
  try {
    const readChanged = latestReader(db, runIds);
    while (!signal.aborted) {
      const runs = poll(readChanged);
      if (!runs.some(({ status }) => UNDER_WAY.includes(status))) break;
      if (hosting?.failure) throw hosting.failure;
      hosting ??= takeOver(workspace, runs, { reporter, ...options.listening });
      if (!hosting) requireSameBuildAsHost(root);
      for (const { id, status } of runs) if (status === 'interrupted') markResumed(db, id, ['interrupted']);
      options.onHosted?.();
      await waitUnlessAborted(POLL_MS, signal);
    }
  } finally {
    try {
      if (!hosting?.failure) await pauseAll(workspace, runIds, reporter);
      await hosting?.stop();
      for (const id of runIds) await waitUntilSaved(workspace, latestOf(db, id).id, reporter.say);
    } finally {
      ending.abort();
      await notified;
    }
  }
  // If the disk was too full to record the pause, the runs still say that they are running.
  const stopped = (run: Run): Run =>
    hosting && run.status === 'running' ? { ...run, status: 'interrupted' } : run;
  return poll(() => runIds.map((id) => latestOf(db, id))).map(stopped);
}

/** Only looks on. It ends when the run does, when its host dies, or at the signal. */
export async function watchRun(
  workspace: Workspace,
  runId: number,
  { onPoll, signal }: Omit<SuperviseOptions, 'reporter'>,
): Promise<Run> {
  const waitsFor: Run['status'][] = ['queued', 'running'];
  for (;;) {
    noticeDeadHost(workspace);
    const run = latestOf(workspace.db, runId);
    onPoll([run]);
    if (signal.aborted || !waitsFor.includes(run.status)) return run;
    await waitUnlessAborted(POLL_MS, signal);
  }
}

async function pauseAll({ db, root }: Workspace, runIds: number[], reporter: Reporter): Promise<void> {
  try {
    await withReserve(root, () =>
      atomically(db, () => runIds.forEach((id) => pauseRun(db, latestOf(db, id).id))),
    );
  } catch (error) {
    if (!isDiskFull(error)) throw error;
    reporter.say('The disk is too full to record the pause. Nothing that was recorded is lost.');
  }
}

/** A dead host's other runs become interrupted, and stay so unless a process supervises them. */
function takeOver(workspace: Workspace, own: Run[], options: HostOptions): Hosting | null {
  const lock = tryLock(workspace.root);
  if (!lock) return null;
  keepReserve(workspace.root);
  interruptRunning(workspace.db, { except: own.map(({ id }) => id) });
  return startHosting(workspace, lock, options);
}

function startHosting(workspace: Workspace, lock: Lock, options: HostOptions): Hosting {
  const stopping = new AbortController();
  // Temporal's worker is slow to load, and a process that joins another host never needs it.
  const ended = import('./host/host.js')
    .then(({ hostWorkspace }) => hostWorkspace(workspace, options, stopping.signal))
    .catch((error: Error) => void (hosting.failure = error))
    .finally(() => lock.release());
  const hosting: Hosting = {
    stop() {
      stopping.abort();
      return ended;
    },
  };
  return hosting;
}
