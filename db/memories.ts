/** What stages keep from round to round. A round that leaves a memory as it was has no row. */
import { and, desc, eq, lte, sql } from 'drizzle-orm';
import type { Db } from './connection.js';
import { preparedOnce } from './prepared.js';
import { memories } from './schema.js';

/** A new run, which starts from its parent's state after `round`. */
export interface Inheritance {
  parentId: number;
  runId: number;
  round: number;
}

type StoredMemory = typeof memories.$inferSelect;

export function insertMemory(db: Db, memory: StoredMemory): void {
  db.insert(memories).values(memory).run();
}

/** As JSON, by stage: what those that have a memory held after `round`. */
export function memoriesAfter(
  db: Db,
  runId: number,
  round: number,
  stages: string[],
): Record<string, string> {
  const rows = stages.flatMap((stage) => lastMemory(db, runId, stage, round) ?? []);
  return Object.fromEntries(rows.map(({ stage, memory }) => [stage, memory]));
}

export function inheritMemory(db: Db, { parentId, runId, round }: Inheritance, stage: string): void {
  const last = lastMemory(db, parentId, stage, round);
  if (last) insertMemory(db, { ...last, runId });
}

const selectLast = preparedOnce((db) =>
  db
    .select()
    .from(memories)
    .where(
      and(
        eq(memories.runId, sql.placeholder('runId')),
        eq(memories.stage, sql.placeholder('stage')),
        lte(memories.round, sql.placeholder('round')),
      ),
    )
    .orderBy(desc(memories.round))
    .limit(1)
    .prepare(),
);

function lastMemory(db: Db, runId: number, stage: string, round: number): StoredMemory | undefined {
  return selectLast(db).get({ runId, stage, round });
}
