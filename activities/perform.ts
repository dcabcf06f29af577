/** The activities that workers run. A stage's is a function from artifacts to an artifact, safe to run twice or late. */
import { hostname } from 'node:os';
import { ApplicationFailure, Context, type Info } from '@temporalio/activity';
import { unpack } from '../artifacts/encoding.js';
import { openStore } from '../artifacts/store.js';
import { buildId } from '../system/build-id.js';
import { VERSION } from '../system/installation.js';
import { withSortedErrors } from './failures.js';
import {
  attemptKey,
  type Action,
  type TrainerContext,
  type TrainerJob,
  type TrainerReceipt,
  type Job,
  type Phase,
  type Receipt,
} from './job.js';
import { meetingAt } from './meeting.js';
import { ownerOf, type ModelCache } from './models/cache.js';
import { Models } from './models/index.js';
import type { LoggedUpdate } from './models/trainer.js';
import { openContext, runAndStore } from './run-job.js';
import { ACTIONS } from './steps.js';
import type { TaskCache } from './task-cache.js';
import { suitsThread, type StageThreads } from './threads/pool.js';

/** What a worker keeps between jobs. */
export interface WorkerCaches {
  models: ModelCache;
  tasks: TaskCache;
  threads: StageThreads;
}

export type StageActivities = Record<Action, (job: Job) => Promise<Receipt>>;
export type TrainerActivities = Record<TrainerJob['action'], (job: TrainerJob) => Promise<TrainerReceipt>>;
export interface WorkerActivities extends StageActivities, TrainerActivities {
  /** Gives the worker's own queue. One that is `taken` fails, so that Temporal asks another. */
  enlist(phase: Phase, taken: string[]): Promise<string>;
}

export const WORKER_NAME = `${hostname()}:${process.pid}`;
export const HEARTBEAT_MS = 1000;

/** `ownQueue` reaches this worker and no other. */
export function createWorkerActivities(caches: WorkerCaches, ownQueue: string): WorkerActivities {
  const stage = withHeartbeats(async (job: Job, { cancellationSignal, info }, onDone) => {
    return { ...(await perform(job, caches, cancellationSignal, onDone)), ...attemptOf(info) };
  });
  const trainerJob = withHeartbeats((job: TrainerJob, { cancellationSignal }) =>
    performTrainerJob(job, caches.models, cancellationSignal, ownQueue),
  );
  const stages = Object.fromEntries(ACTIONS.map((action) => [action, stage])) as StageActivities;
  const enlist: WorkerActivities['enlist'] = (phase, taken) => {
    requireSameBuild(phase);
    if (!taken.includes(ownQueue)) return Promise.resolve(ownQueue);
    throw ApplicationFailure.create({ message: 'This worker already takes part.', category: 'BENIGN' });
  };
  return { ...stages, rebuild: trainerJob, save: trainerJob, release: trainerJob, enlist };
}

export function attemptOf(info: Info): Pick<Receipt, 'worker' | 'attempt' | 'attemptKey'> {
  const { workflowExecution, activityId, attempt } = info;
  const key = attemptKey(workflowExecution?.runId ?? '', activityId, attempt);
  return { worker: WORKER_NAME, attempt, attemptKey: key };
}

/** A heartbeat carries the share of an update that is done. */
function withHeartbeats<Input, Result>(
  activity: (input: Input, context: Context, onDone: (share: number) => void) => Promise<Result>,
): (input: Input) => Promise<Result> {
  return withSortedErrors(async (input: Input) => {
    const context = Context.current();
    let done: number | undefined;
    const heartbeat = setInterval(() => context.heartbeat(done), HEARTBEAT_MS);
    try {
      return await activity(input, context, (share) => (done = share));
    } finally {
      clearInterval(heartbeat);
    }
  });
}

export async function perform(
  job: Job,
  caches: WorkerCaches,
  signal: AbortSignal,
  onDone?: (share: number) => void,
): Promise<Pick<Receipt, 'artifact' | 'seconds' | 'devices' | 'warnings'>> {
  requireSameBuild(job.phase);
  const opened = await openContext(job.phase);
  const { phase, step, seat } = job;
  const meeting = seat && meetingAt(seat, ownerOf(phase.store.run, step.policy ?? ''), caches.models);
  const models = new Models({ ...opened.context, phase, meeting }, caches.models, { signal, onDone });
  const { artifact, warnings, ...own } = suitsThread(job, opened.context)
    ? await caches.threads.run(job, models, signal)
    : await runAndStore(job, { ...opened, tasks: caches.tasks, signal, models });
  const { seconds, devices } = models.usage;
  return {
    artifact,
    seconds: seconds ?? own.seconds,
    devices: [...devices],
    warnings: [...models.usage.warnings, ...warnings],
  };
}

export async function performTrainerJob(
  { action, phase, policy, seat }: TrainerJob,
  cache: ModelCache,
  signal: AbortSignal,
  ownQueue: string,
): Promise<TrainerReceipt> {
  if (action === 'release') {
    await cache.release(phase.store.run, policy);
    return { action };
  }
  requireSameBuild(phase);
  const scratch = (await openStore(phase.store)).scratch(phase);
  const { rebuild, ...context } = unpack<TrainerContext>(await scratch.get(phase.context));
  const meeting = seat && meetingAt(seat, ownerOf(phase.store.run, policy), cache);
  const trainer = new Models({ ...context, phase, meeting }, cache, { signal }).trainer(policy);
  if (rebuild === null) return { action: 'save', ...(await trainer.save()) };

  try {
    const rebuilt = await trainer.rebuild(rebuild, async (id) => unpack<LoggedUpdate>(await scratch.get(id)));
    return { action: 'rebuild', queue: ownQueue, ...rebuilt };
  } catch (error) {
    // No row may name this worker, so nobody would come to free its memory.
    await cache.release(phase.store.run, policy);
    throw error;
  }
}

/** The error is a transient one, since the queue may have other workers that do fit. */
function requireSameBuild(phase: Phase): void {
  if (phase.build === buildId()) return;
  throw new Error(
    `The worker ${WORKER_NAME} runs other code than the run's host: cohort ${VERSION}, build ${buildId()}, against ` +
      `cohort ${phase.version}, build ${phase.build}. Install the host's build there, and start the worker again.`,
  );
}
