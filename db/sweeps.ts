/** Sweeps. A sweep has no state of its own: it is its runs, and how many of them may go at once. */
import { and, eq, inArray, type SQL } from 'drizzle-orm';
import { atomically, type Db } from './connection.js';
import { moveRun, runsWhere, type Run } from './runs.js';
import { runs, sweeps } from './schema.js';

export type Sweep = typeof sweeps.$inferSelect;

/** A sweep of that name takes the new concurrency. */
export function saveSweep(db: Db, { name, concurrency }: Omit<Sweep, 'id'>): Sweep {
  return db
    .insert(sweeps)
    .values({ name, concurrency })
    .onConflictDoUpdate({ target: sweeps.name, set: { concurrency } })
    .returning()
    .get();
}

export function allSweeps(db: Db): Sweep[] {
  return db.select().from(sweeps).all();
}

/** Empty if no sweep has that name. */
export function runsOfSweep(db: Db, name: string): Run[] {
  return runsWhere(db, inSweep(db, name));
}

/** Its oldest run. */
export function firstOfVariant(db: Db, name: string, variant: string): Run | undefined {
  const ofVariant = and(inSweep(db, name), eq(runs.variant, variant));
  const first = db.select({ id: runs.id }).from(runs).where(ofVariant).orderBy(runs.id).limit(1);
  return runsWhere(db, inArray(runs.id, first)).at(0);
}

export function renameVariant(db: Db, name: string, from: string, to: string): void {
  db.update(runs)
    .set({ variant: to })
    .where(and(inSweep(db, name), eq(runs.variant, from)))
    .run();
}

function inSweep(db: Db, name: string): SQL {
  return inArray(runs.sweepId, db.select({ id: sweeps.id }).from(sweeps).where(eq(sweeps.name, name)));
}

/** Starts queued runs, oldest first, wherever a sweep has room. The write lock is taken only if one has. */
export function admitQueued(db: Db): void {
  if (admissible(db).length === 0) return;
  atomically(db, () => {
    for (const id of admissible(db)) moveRun(db, id, { from: ['queued'], to: 'running' });
  });
}

/** An interrupted run holds up its sweep, so that a host started for another run does not take the sweep on. */
function admissible(db: Db): number[] {
  const waiting = db
    .select({ id: runs.id, status: runs.status, sweep: sweeps })
    .from(runs)
    .innerJoin(sweeps, eq(sweeps.id, runs.sweepId))
    .where(inArray(runs.status, ['queued', 'running', 'interrupted']))
    .orderBy(runs.id)
    .all();
  const concurrencies = new Map(waiting.map(({ sweep }) => [sweep.id, sweep.concurrency]));
  return [...concurrencies].flatMap(([sweepId, concurrency]) => {
    const idsOf = (status: Run['status']): number[] =>
      waiting.filter((run) => run.sweep.id === sweepId && run.status === status).map(({ id }) => id);
    const room = idsOf('interrupted').length > 0 ? 0 : concurrency - idsOf('running').length;
    return idsOf('queued').slice(0, Math.max(0, room));
  });
}
