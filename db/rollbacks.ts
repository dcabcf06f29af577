/**
 * The state of `guard: rollback`, which is kept as events. The guard notes that a rollback is due. The host then
 * makes the fork and cancels its parent in one transaction, so no crash can lead to a second fork.
 */
import { and, eq } from 'drizzle-orm';
import type { Db } from './connection.js';
import { noteEvent } from './events.js';
import { moveRun, runWithId, type Run } from './runs.js';
import { events, runs } from './schema.js';

const DUE = 'rollback/due';
const START = 'rollback/start';

/** `round` is the first round whose update did harm. The run trains no further. */
export function noteRollbackDue(db: Db, runId: number, round: number, message: string): void {
  noteEvent(db, { runId, round, key: DUE, kind: 'rollback', message });
}

/** The round in which the run collapsed, if it is to be rolled back. */
export function rollbackDueAt(db: Db, runId: number): number | undefined {
  const isDue = and(eq(events.runId, runId), eq(events.key, DUE));
  return db.select({ round: events.round }).from(events).where(isDue).get()?.round;
}

/** For a run whose guard no longer rolls back. The event stays. */
export function callOffRollback(db: Db, runId: number): void {
  db.update(events)
    .set({ key: null })
    .where(and(eq(events.runId, runId), eq(events.key, DUE)))
    .run();
}

/** Call it in the transaction that inserts the fork, which also takes its parent's place in a sweep. */
export function recordRollback(db: Db, parent: Run, fork: Run, remedy: string): void {
  const round = fork.firstRound;
  const reason = `The guard rolled it back to round ${round}. It goes on as ${fork.name}, with ${remedy}.`;
  if (!moveRun(db, parent.id, { from: ['running'], to: 'cancelled', reason }))
    throw new Error(`${parent.name} was stopped before it could be rolled back.`);
  db.update(runs).set({ sweepId: null, variant: null }).where(eq(runs.id, parent.id)).run();
  noteEvent(db, { runId: parent.id, round, kind: 'rollback', message: reason });
  const message = `${fork.name} goes on from round ${round} of ${parent.name}, with ${remedy}.`;
  noteEvent(db, { runId: fork.id, round, key: START, kind: 'rollback', message });
}

/** The run, and then the fork that each rollback made from the one before. */
export function rollbacksFrom(db: Db, runId: number): Run[] {
  const run = runWithId(db, runId);
  if (run.status !== 'cancelled') return [run];
  const fork = db
    .select({ id: runs.id })
    .from(runs)
    .innerJoin(events, and(eq(events.runId, runs.id), eq(events.key, START)))
    .where(eq(runs.parentId, runId))
    .get();
  return [run, ...(fork ? rollbacksFrom(db, fork.id) : [])];
}

/** The run that goes on in this one's place: itself, unless it was rolled back. */
export function latestOf(db: Db, runId: number): Run {
  return rollbacksFrom(db, runId).at(-1) as Run;
}

/**
 * Each call gives `latestOf` each run. Most of a sweep waits or has ended, and polling it must stay cheap. So a run is
 * read again only if it is running or its status has changed, and is otherwise the same object as before.
 */
export function latestReader(db: Db, runIds: number[]): () => Run[] {
  const statuses = db.select({ id: runs.id, status: runs.status }).from(runs).prepare();
  let latest = runIds.map((id) => latestOf(db, id));
  return () => {
    const statusOf = new Map(statuses.all().map(({ id, status }) => [id, status]));
    const isAtRest = ({ id, status }: Run): boolean => status !== 'running' && status === statusOf.get(id);
    latest = latest.map((run) => (isAtRest(run) ? run : latestOf(db, run.id)));
    return latest;
  };
}

/** The run that the user started: this one, unless a rollback made it. */
export function originOf(db: Db, run: Run): Run {
  return startOf(db, run) && run.parentId !== null ? originOf(db, runWithId(db, run.parentId)) : run;
}

/** A sentence for each rollback that led to this run, with its round and remedy. The first comes first. */
export function rollbacksBehind(db: Db, run: Run): string[] {
  const start = startOf(db, run);
  if (start === undefined) return [];
  return [...(run.parentId === null ? [] : rollbacksBehind(db, runWithId(db, run.parentId))), start];
}

function startOf(db: Db, run: Run): string | undefined {
  const isStart = and(eq(events.runId, run.id), eq(events.key, START));
  return db.select({ message: events.message }).from(events).where(isStart).get()?.message;
}
