/** Runs a shard of a light step on the spot. Sending it to a worker, through Temporal, would take longer than its work. */
import { Context } from '@temporalio/activity';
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
  const result = await runAndStore(job, { ...(await openContext(job.phase)), tasks, signal });
  return record(home, job, { ...result, ...attemptOf(info), devices: [] });
}
