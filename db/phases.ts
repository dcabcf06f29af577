/** How far a run has come: the phases that are closed, and the layouts, results and spares of those that are not. */
import { and, eq, gt } from 'drizzle-orm';
import type { SQL } from 'drizzle-orm';
import { now, type Db } from './connection.js';
import { inserterOf, preparedOnce } from './prepared.js';
import { layouts, phases, results, spares } from './schema.js';

/** A round's work on one split: training, or one evaluation set. */
export interface PhaseKey {
  runId: number;
  round: number;
  split: string;
}

export type Result = typeof results.$inferSelect;

export type Layout = (typeof layouts.$inferSelect)['ranges'];

function inPhase(
  table: typeof phases | typeof layouts | typeof results | typeof spares,
  key: PhaseKey,
): SQL | undefined {
  return and(eq(table.runId, key.runId), eq(table.round, key.round), eq(table.split, key.split));
}

export function isClosed(db: Db, phase: PhaseKey): boolean {
  return db.select().from(phases).where(inPhase(phases, phase)).get() !== undefined;
}

export function markClosed(db: Db, { runId, round, split }: PhaseKey): void {
  db.insert(phases).values({ runId, round, split, closedAt: now() }).run();
}

/** By step. */
export function layoutsOf(db: Db, phase: PhaseKey): Map<string, Layout> {
  const rows = db.select().from(layouts).where(inPhase(layouts, phase)).all();
  return new Map(rows.map(({ step, ranges }) => [step, ranges]));
}

const insertLayoutRow = inserterOf(layouts, { firstWins: true });

export function insertLayout(db: Db, { runId, round, split }: PhaseKey, step: string, ranges: Layout): void {
  insertLayoutRow(db, { runId, round, split, step, ranges });
}

export function resultsOf(db: Db, phase: PhaseKey): Result[] {
  return db.select().from(results).where(inPhase(results, phase)).orderBy(results.step, results.shard).all();
}

const selectArtifact = preparedOnce((db) =>
  db.$client
    .prepare<unknown[], string>(
      'SELECT artifact FROM results WHERE run_id = ? AND round = ? AND split = ? AND step = ? AND shard = ?',
    )
    .pluck(),
);

export function recordedArtifact(db: Db, phase: PhaseKey, step: string, shard: number): string | undefined {
  return selectArtifact(db).get(phase.runId, phase.round, phase.split, step, shard);
}

const insertResultRow = inserterOf(results);

export function insertResult(db: Db, result: Omit<Result, 'recordedAt'>): void {
  insertResultRow(db, { ...result, recordedAt: now() });
}

/** The stage will be done again. */
export function forgetResults(db: Db, phase: PhaseKey, stage: string): void {
  db.delete(results)
    .where(and(inPhase(results, phase), eq(results.stage, stage)))
    .run();
}

/** For the same output in other bytes. */
export function replaceArtifact(db: Db, phase: PhaseKey, before: string, artifact: string): void {
  db.update(results)
    .set({ artifact })
    .where(and(inPhase(results, phase), eq(results.artifact, before)))
    .run();
}

export const insertSpare = inserterOf(spares, { firstWins: true });

/** The bytes of each artifact, by its id. */
export function sparesOf(db: Db, phase: PhaseKey): Map<string, Uint8Array> {
  const rows = db.select().from(spares).where(inPhase(spares, phase)).all();
  return new Map(rows.map(({ artifact, bytes }) => [artifact, bytes]));
}

export function dropSpares(db: Db, phase: PhaseKey): void {
  db.delete(spares).where(inPhase(spares, phase)).run();
}

export interface ClosedPhase {
  /** Grows in the order of closing. */
  id: number;
  round: number;
  split: string;
  closedAt: string;
}

export function closedPhasesOf(db: Db, runId: number, afterId = 0): ClosedPhase[] {
  const { id, round, split, closedAt } = phases;
  return db
    .select({ id, round, split, closedAt })
    .from(phases)
    .where(and(eq(phases.runId, runId), gt(id, afterId)))
    .orderBy(id)
    .all();
}
