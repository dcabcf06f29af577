/** Each closed round has a row for every policy that learns or follows. The row outlives its artifacts. */
import { and, eq, inArray } from 'drizzle-orm';
import { isSaved, type Checkpoint } from '../methods/outputs.js';
import { batchesOf } from './batches.js';
import type { Db } from './connection.js';
import { checkpoints } from './schema.js';

export type CheckpointRow = typeof checkpoints.$inferSelect;

/** By policy. */
export type Checkpoints = Record<string, Checkpoint>;

export function insertCheckpoints(db: Db, runId: number, round: number, saved: Checkpoints): void {
  for (const [policy, checkpoint] of Object.entries(saved)) {
    db.insert(checkpoints)
      .values({ ...checkpoint, runId, round, policy })
      .onConflictDoNothing()
      .run();
  }
}

export function checkpointRowsAt(db: Db, runId: number, round: number): CheckpointRow[] {
  return db
    .select()
    .from(checkpoints)
    .where(and(eq(checkpoints.runId, runId), eq(checkpoints.round, round)))
    .all();
}

export function checkpointsAt(db: Db, runId: number, round: number): Checkpoints {
  const rows = checkpointRowsAt(db, runId, round);
  return Object.fromEntries(
    rows.map(({ policy, weights, optimiser, bytes, full, previous }) => [
      policy,
      { weights, optimiser, bytes, ...(full && { full }), ...(previous && { previous }) },
    ]),
  );
}

/** By round. */
export function checkpointRowsOf(db: Db, runId: number): CheckpointRow[] {
  return db.select().from(checkpoints).where(eq(checkpoints.runId, runId)).orderBy(checkpoints.round).all();
}

/** Those that were saved and are not pruned, by round. */
export function keptCheckpoints(db: Db, runId: number): CheckpointRow[] {
  const isUnpruned = and(eq(checkpoints.runId, runId), eq(checkpoints.pruned, false));
  return db.select().from(checkpoints).where(isUnpruned).orderBy(checkpoints.round).all().filter(isSaved);
}

/** The rounds that a fork can start from, in order: those in which every policy's checkpoint is kept. */
export function keptRounds(db: Db, runId: number): number[] {
  const rows = checkpointRowsOf(db, runId);
  const rounds = new Set(rows.map(({ round }) => round));
  for (const row of rows) if (!isKept(row)) rounds.delete(row.round);
  return [...rounds];
}

export function isKept(row: CheckpointRow): boolean {
  return isSaved(row) && !row.pruned;
}

export function updateCheckpoint(
  db: Db,
  { runId, round, policy }: CheckpointRow,
  changes: Partial<Checkpoint & { pruned: boolean }>,
): void {
  db.update(checkpoints)
    .set(changes)
    .where(and(eq(checkpoints.runId, runId), eq(checkpoints.round, round), eq(checkpoints.policy, policy)))
    .run();
}

export function markPruned(db: Db, runId: number, rounds: number[]): void {
  for (const batch of batchesOf(rounds)) {
    db.update(checkpoints)
      .set({ pruned: true })
      .where(and(eq(checkpoints.runId, runId), inArray(checkpoints.round, batch)))
      .run();
  }
}
