/** Deletes a run's rows and gives their space back, in transactions short enough for other runs to go on. */
import { setTimeout } from 'node:timers/promises';
import { eq } from 'drizzle-orm';
import { atomically, flushLog, unlessDiskFull, type Db } from './connection.js';
import { isDiskFull } from '../system/errors.js';
import { deleteUnusedSets } from './problem-sets.js';
import { runs } from './schema.js';

const TRANSACTION_MS = 200;
const FIRST_BATCH = 16;
/** Rebuilding the search index takes time for every rollout that stays, so a few dead entries are left in it. */
const SHARE_WORTH_REINDEXING = 0.1;
const INCREMENTAL_VACUUM = 2;

const TABLES_OF_A_RUN = `
  SELECT tables.name FROM sqlite_schema AS tables, pragma_foreign_key_list(tables.name) AS keys
  WHERE keys."table" = 'runs' AND keys.on_delete = 'CASCADE'`;

/** Ids of runs are never used again, so the gaps among them are the removed runs. */
const REMOVED_IDS = `
  WITH RECURSIVE ids(id) AS (
    SELECT seq FROM sqlite_sequence WHERE name = 'runs' UNION ALL SELECT id - 1 FROM ids WHERE id > 1
  ) SELECT id FROM ids WHERE id NOT IN (SELECT id FROM runs)`;

/**
 * Deletes the run's own row, which takes it out of every view at once. Its other rows wait for `deleteLeftovers`.
 * `check` runs in the same transaction, and may refuse by throwing.
 */
export function unlistRun(db: Db, id: number, check?: () => void): void {
  db.$client.pragma('foreign_keys = OFF');
  try {
    atomically(db, () => {
      check?.();
      db.update(runs).set({ parentId: null }).where(eq(runs.parentId, id)).run();
      db.delete(runs).where(eq(runs.id, id)).run();
    });
  } finally {
    db.$client.pragma('foreign_keys = ON');
  }
}

/** Deletes the rows of every unlisted run and the problems that no run uses, so it also finishes a removal that was cut short. */
export async function deleteLeftovers(db: Db): Promise<void> {
  const countRollouts = db.$client.prepare<[], number>('SELECT count(*) FROM rollouts').pluck();
  const before = countRollouts.get() ?? 0;
  for (const table of db.$client.prepare<[], string>(TABLES_OF_A_RUN).pluck().all()) {
    const deletion = db.$client.prepare(`DELETE FROM "${table}" WHERE run_id IN (${REMOVED_IDS}) LIMIT ?`);
    await inBatches(db, (rows) => deletion.run(rows).changes < rows);
  }
  await inBatches(db, (rows) => deleteUnusedSets(db, rows) === 0);
  if ((countRollouts.get() ?? 0) < (1 - SHARE_WORTH_REINDEXING) * before) await compactSearchIndex(db);
}

/** False for a database that began in format 2, until `rebuildFile` has converted it. */
export function canShrink(db: Db): boolean {
  return db.$client.pragma('auto_vacuum', { simple: true }) === INCREMENTAL_VACUUM;
}

export async function shrinkFile(db: Db): Promise<void> {
  await inBatches(db, (pages) => {
    db.$client.exec(`PRAGMA incremental_vacuum(${pages})`);
    return db.$client.pragma('freelist_count', { simple: true }) === 0;
  });
  flushLog(db.$client);
}

/** Rewrites the whole file in one transaction. It does nothing if the disk lacks room for a second copy. */
export function rebuildFile(db: Db): void {
  unlessDiskFull(() => db.$client.exec('PRAGMA auto_vacuum = INCREMENTAL; VACUUM'));
  flushLog(db.$client);
}

/** FTS5 only marks deleted entries. A negative size starts a merge of the whole index, and a positive one goes on. */
async function compactSearchIndex(db: Db): Promise<void> {
  const merge = db.$client.prepare("INSERT INTO rollout_search (rollout_search, rank) VALUES ('merge', ?)");
  const changes = db.$client.prepare<[], number>('SELECT total_changes()').pluck();
  let sign = -1;
  await inBatches(db, (pages) => {
    const before = changes.get() ?? 0;
    merge.run(BigInt(sign * pages));
    sign = 1;
    return (changes.get() ?? 0) - before < 2;
  });
}

/** Calls `batch` until it returns true, with a size that fits both the time allowed and the room left on the disk. */
async function inBatches(db: Db, batch: (size: number) => boolean): Promise<void> {
  for (let size = FIRST_BATCH; ;) {
    const start = performance.now();
    try {
      if (atomically(db, () => batch(size))) return;
      size = performance.now() - start < TRANSACTION_MS ? 2 * size : Math.ceil(size / 2);
    } catch (error) {
      if (!isDiskFull(error) || size === 1) throw error;
      flushLog(db.$client);
      size = Math.ceil(size / 4);
    }
    // Other writers poll for the lock, and would never find it free without a pause.
    await setTimeout((performance.now() - start) / 2);
  }
}
