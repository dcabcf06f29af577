/**
 * Stores and deletes the sets of problems that runs share. A set can take a minute to write, so both happen in short
 * transactions, and other commands can write in between. A set that was left half written is finished by the next run
 * that needs it, or deleted with the next run that is removed.
 */
import { setTimeout as sleep } from 'node:timers/promises';
import { and, eq, inArray, isNull, notInArray } from 'drizzle-orm';
import { atomically, type Db } from './connection.js';
import { countWhere, type ProblemWithGold } from './problems.js';
import { problems, problemSets, splits } from './schema.js';

export interface SetContents {
  /** Of the problems and their gold. */
  hash: string;
  rows: Iterable<ProblemWithGold> & { length: number };
}

/** The values of a row of `problems`, from `name` on. */
type Values = (string | null)[];

/**
 * A transaction ends at whichever of these it reaches first. Ids come in no order, so each transaction writes most of
 * their index again, and smaller ones would spend their time on that.
 */
const ROWS_PER_TRANSACTION = 20_000;
const CHARACTERS_PER_TRANSACTION = 16_000_000;

/** SQLite has no queue for its lock: those who wait poll for it, so it must be free for a part of the time. */
const PAUSE_MS = 20;

/**
 * Stores each split's set unless the workspace has it, and then runs `insertRun` in one transaction with the rows that
 * tie the new run to its sets.
 */
export async function withProblemSets<Run extends { id: number }>(
  db: Db,
  sets: Record<string, SetContents>,
  insertRun: (useSets: (runId: number) => void) => Run,
): Promise<Run> {
  const entries = Object.entries(sets);
  // Until its run exists a set is unused, so removing another run may delete it. It is then stored again.
  for (;;) {
    for (const [split, contents] of entries) await storeSet(db, split, contents);
    const run = atomically(db, () => {
      const rows = entries.map(([split, { hash }]) => ({ split, setId: setIdOf(db, split, hash) }));
      if (rows.some(({ split, setId }) => sizeOf(db, setId) < sets[split].rows.length)) return undefined;
      return insertRun((runId) => {
        for (const row of rows)
          db.insert(splits)
            .values({ runId, ...row })
            .run();
      });
    });
    if (run) return run;
  }
}

/** Gives up if the set is deleted meanwhile. Two processes that store the same set share the work. */
async function storeSet(db: Db, split: string, { hash, rows }: SetContents): Promise<void> {
  const setId = atomically(db, () => setIdOf(db, split, hash));
  if (sizeOf(db, setId) === rows.length) return;
  const insert = db.$client.prepare(`
    INSERT INTO problems (set_id, position, name, text, columns, images, gold, gold_columns)
    VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (set_id, position) DO NOTHING`);
  let position = 0;
  let pause: Promise<void> | undefined;
  for (const batch of transactionsOf(rows)) {
    if (pause) await pause;
    const isWanted = atomically(db, () => {
      if (setIdOf(db, split, hash) !== setId) return false;
      for (const values of batch) insert.run(setId, position++, ...values);
      return true;
    });
    if (!isWanted) return;
    // The next batch is read meanwhile.
    if (position < rows.length) pause = sleep(PAUSE_MS);
  }
  if (position !== rows.length)
    throw new Error(`The problems of ${split} were removed while they were read.`);
}

function* transactionsOf(rows: Iterable<ProblemWithGold>): Generator<Values[]> {
  let batch: Values[] = [];
  let characters = 0;
  for (const { problem, gold } of rows) {
    const images = problem.images ? JSON.stringify(problem.images) : null;
    const [columns, goldColumns] = [JSON.stringify(problem.columns), JSON.stringify(gold.columns)];
    batch.push([problem.id, problem.text, columns, images, gold.answer, goldColumns]);
    characters += problem.text.length + columns.length + goldColumns.length;
    if (batch.length < ROWS_PER_TRANSACTION && characters < CHARACTERS_PER_TRANSACTION) continue;
    yield batch;
    batch = [];
    characters = 0;
  }
  yield batch;
}

/** Adds an empty set if there is none. */
function setIdOf(db: Db, split: string, hash: string): number {
  const { id } = problemSets;
  const same = and(eq(problemSets.split, split), eq(problemSets.hash, hash));
  const found = db.select({ id }).from(problemSets).where(same).get();
  return (found ?? db.insert(problemSets).values({ split, hash }).returning({ id }).get()).id;
}

function sizeOf(db: Db, setId: number): number {
  return countWhere(db, eq(problems.setId, setId));
}

/** Deletes up to `limit` rows of the sets that no run uses, in one transaction. Returns 0 when none is left. */
export function deleteUnusedSets(db: Db, limit: number): number {
  return atomically(db, () => {
    const used = db.select({ id: splits.setId }).from(splits);
    db.update(problemSets).set({ hash: null }).where(notInArray(problemSets.id, used)).run();
    const isUnused = and(isNull(problemSets.hash), notInArray(problemSets.id, used));
    const unused = db.select({ id: problemSets.id }).from(problemSets).where(isUnused);
    const some = db.select({ id: problems.id }).from(problems).where(inArray(problems.setId, unused));
    const { changes } = db
      .delete(problems)
      .where(inArray(problems.id, some.limit(limit)))
      .run();
    return changes > 0 ? changes : db.delete(problemSets).where(isUnused).run().changes;
  });
}
