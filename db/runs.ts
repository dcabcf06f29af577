/** Runs, and the status that says what the host should do with each. */
import { and, eq, inArray, notInArray, sql, type SQL } from 'drizzle-orm';
import { InputError } from '../system/errors.js';
import { VERSION } from '../system/installation.js';
import { suggest } from '../spec/faults.js';
import { withDefaultsOf } from '../spec/stored.js';
import { atomically, now, type Db } from './connection.js';
import { noteNotification } from './notifications.js';
import { preparedOnce } from './prepared.js';
import { runs, type RunStatus } from './schema.js';

export type Run = typeof runs.$inferSelect;
export type NewRun = Omit<typeof runs.$inferInsert, 'id' | 'roundsDone' | 'version' | 'createdAt' | 'seenAt'>;

export function insertRun(db: Db, run: NewRun): Run {
  if (run.parentId) requireParent(db, run.parentId);
  const bookkeeping = { roundsDone: run.firstRound, version: VERSION, createdAt: now(), seenAt: now() };
  return db
    .insert(runs)
    .values({ ...run, ...bookkeeping })
    .returning()
    .get();
}

/** Every whole row is read through this, so that its settings resolve to what the run began with. */
function asBegun(row: Run): Run {
  return { ...row, written: withDefaultsOf(row.experiment, row.written) };
}

export function runsWhere(db: Db, condition?: SQL): Run[] {
  return db.select().from(runs).where(condition).orderBy(runs.id).all().map(asBegun);
}

export function findRun(db: Db, name: string): Run | undefined {
  return runsWhere(db, eq(runs.name, name)).at(0);
}

export function runNamed(db: Db, name: string): Run {
  const run = findRun(db, name);
  if (run) return run;
  const names = db.select({ name: runs.name }).from(runs).all();
  const known = names.map((other) => other.name);
  const advice = known.length > 0 ? suggest(name, known) : 'This workspace has none yet.';
  throw new InputError(`No run is named "${name}". ${advice}`);
}

const selectRun = preparedOnce((db) =>
  db
    .select()
    .from(runs)
    .where(eq(runs.id, sql.placeholder('id')))
    .prepare(),
);

export function runWithId(db: Db, id: number): Run {
  const run = selectRun(db).get({ id });
  if (!run) throw new InputError('The run has been removed from the workspace.');
  return asBegun(run);
}

/** Checking a fork or a replay takes a while, and nothing keeps its parent from being removed meanwhile. */
export function requireParent(db: Db, id: number): void {
  if (db.select({ id: runs.id }).from(runs).where(eq(runs.id, id)).get()) return;
  throw new InputError(
    'The run that this one was to start from has just been removed, so nothing was created.',
  );
}

export function allRuns(db: Db): Run[] {
  return runsWhere(db);
}

export function evaluationRuns(db: Db): Run[] {
  return runsWhere(db, eq(runs.kind, 'evaluation'));
}

export function childrenOf(db: Db, runId: number): Run[] {
  return runsWhere(db, eq(runs.parentId, runId));
}

export function idsWithStatus(db: Db, status: RunStatus): number[] {
  const rows = db.select({ id: runs.id }).from(runs).where(eq(runs.status, status)).all();
  return rows.map(({ id }) => id);
}

/** `stem`, or else the first of `stem-2`, `stem-3`, … that is free. */
export function freeName(db: Db, stem: string): string {
  let name = stem;
  for (let suffix = 2; findRun(db, name); suffix++) name = `${stem}-${suffix}`;
  return name;
}

/** Changes nothing, and returns false, unless the run's status is one of `from`. */
export function moveRun(
  db: Db,
  id: number,
  { from, to, reason = null }: { from: RunStatus[]; to: RunStatus; reason?: string | null },
): boolean {
  const movable = and(eq(runs.id, id), inArray(runs.status, from));
  return atomically(db, () => {
    const run = db.select().from(runs).where(movable).get();
    if (!run) return false;
    db.update(runs).set({ status: to, reason, seenAt: now() }).where(movable).run();
    // Pausing a sweep is no news of the runs that were only waiting their turn.
    const isPause = to === 'paused' && (run.status === 'running' || run.status === 'interrupted');
    if (to === 'completed' || to === 'failed' || isPause)
      noteNotification(db, run, { round: run.roundsDone, status: to, reason });
    return true;
  });
}

export function updateRun(
  db: Db,
  id: number,
  changes: Partial<
    Pick<Run, 'key' | 'written' | 'experiment' | 'pins' | 'roundsDone' | 'progress' | 'build'>
  >,
): void {
  db.update(runs).set(changes).where(eq(runs.id, id)).run();
}

/** The host calls this every few seconds, so that any SQLite client can tell when it has died. */
export function recordHeartbeat(db: Db): void {
  db.update(runs).set({ seenAt: now() }).where(eq(runs.status, 'running')).run();
}

export function interruptRunning(db: Db, { except }: { except: number[] } = { except: [] }): void {
  const abandoned = and(eq(runs.status, 'running'), notInArray(runs.id, except));
  db.update(runs).set({ status: 'interrupted' }).where(abandoned).run();
}
