/** Runs a shard of a light step on the spot. Sending it to a worker, through Temporal, would take longer than its work. */
import { Context, type Info } from '@temporalio/activity';
import { noteEvent } from '../../db/events.js';
import { recordedArtifact } from '../../db/phases.js';
import { messageOf } from '../../system/errors.js';
import { willBeRetried } from '../failures.js';
import type { Job } from '../job.js';
import { attemptOf } from '../perform.js';
import { openContext, runAndStore } from '../run-job.js';
import { TaskCache } from '../task-cache.js';
import type { Home } from './home.js';
import { record } from './record.js';

/** A light step's task starts no process, so there is nothing to close. */
const tasks = new TaskCache();

export async function runAndRecord(home: Home, job: Job): Promise<string> {
  const { cancellationSignal: signal, info } = Context.current();
  try {
    // When Temporal retries a workflow task, it runs the task's local activities again. By then the phase may be
    // closed, and its files removed.
    const recorded = recordedArtifact(home.db, job.phase, job.step.name, job.index);
    if (recorded !== undefined) return recorded;
    const result = await runAndStore(job, { ...(await openContext(job.phase)), tasks, signal });
    return await record(home, job, { ...result, ...attemptOf(info), devices: [] });
  } catch (error) {
    if (!signal.aborted && willBeRetried(error)) noteRetry(home, job, info, error);
    throw error;
  }
}

/** Temporal lists no local activity as pending, so the host cannot see this retry as it does a worker's. */
function noteRetry({ db }: Home, { phase, step }: Job, info: Info, cause: unknown): void {
  const { attempt, attemptKey: key } = attemptOf({ ...info, attempt: info.attempt + 1 });
  const message = `Attempt ${attempt} at ${step.name}, after this: ${messageOf(cause)}`;
  noteEvent(db, { runId: phase.runId, round: phase.round, stage: step.stage, key, kind: 'retry', message });
}
