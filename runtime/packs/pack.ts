/** Writes one run, with all its history and some or all of its checkpoints, to a file for another workspace. */
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { eq } from 'drizzle-orm';
import { storeOf } from '../../activities/coordinator/home.js';
import { artifactsOf } from '../../artifacts/checkpoints.js';
import { keptCheckpoints, keptRounds, updateCheckpoint } from '../../db/checkpoints.js';
import { openDatabase, openReadOnly, type Db } from '../../db/connection.js';
import { copyRun } from '../../db/copy-run.js';
import { runWithId, type Run } from '../../db/runs.js';
import { sweeps } from '../../db/schema.js';
import { inTemporaryFolder } from '../../system/temporary-folder.js';
import type { Workspace } from '../workspace.js';
import { ARTIFACT_ID, PackWriter, type Manifest } from './file.js';
import { withoutNotify } from './settings.js';

export const CHECKPOINT_CHOICES = ['all', 'last', 'none'] as const;
type CheckpointChoice = (typeof CHECKPOINT_CHOICES)[number];

/** Returns the rounds whose checkpoints it has. */
export function packRun(
  workspace: Workspace,
  run: Run,
  out: string,
  choice: CheckpointChoice,
): Promise<number[]> {
  return inTemporaryFolder(async (folder) => {
    const [database, artifact] = [join(folder, 'cohort.db'), join(folder, 'artifact')];
    const { rounds, checkpoints } = await writeDatabase(workspace, run, database, choice);
    const writer = await PackWriter.create(out);
    await writer.add('database', database);

    const store = await storeOf(workspace, run);
    const images = (await store.images.list()).filter((id) => ARTIFACT_ID.test(id));
    for (const [kind, ids] of [
      ['checkpoints', checkpoints],
      ['images', images],
    ] as const) {
      for (const id of ids) {
        await store[kind].getFile(id, artifact);
        await writer.add(kind, artifact);
        await rm(artifact);
      }
    }
    await writer.finish(relationsOf(workspace.db, run));
    return rounds;
  });
}

/** From one moment of the workspace, though the run may be training. */
async function writeDatabase(
  workspace: Workspace,
  { id }: Run,
  file: string,
  choice: CheckpointChoice,
): Promise<{ rounds: number[]; checkpoints: Set<string> }> {
  const [source, target] = [openReadOnly(workspace.databaseFile), openDatabase(file)];
  try {
    source.$client.exec('BEGIN');
    // A file that is left unfinished is thrown away, so it needs no journal on disk.
    target.$client.exec('PRAGMA journal_mode = MEMORY; PRAGMA synchronous = OFF');
    // The copy writes the run's row once as it is, and deletes it.
    target.$client.pragma('secure_delete = ON');
    const copy = await withoutSearchIndex(target, () =>
      copyRun(source, runWithId(source, id), target, withoutNotify, { isLive: true }),
    );
    const kept = keptRounds(target, copy.id);
    const rounds = { all: kept, last: kept.slice(-1), none: [] as number[] }[choice];
    for (const row of keptCheckpoints(target, copy.id)) {
      const isLeftOut = choice !== 'all' && !rounds.includes(row.round) && artifactsOf(row).length > 0;
      if (isLeftOut) updateCheckpoint(target, row, { pruned: true });
    }
    return { rounds, checkpoints: new Set(keptCheckpoints(target, copy.id).flatMap(artifactsOf)) };
  } finally {
    source.$client.close();
    target.$client.close();
  }
}

/** Nothing searches a pack, and the workspace that unpacks it indexes the rollouts for itself. */
async function withoutSearchIndex<T>({ $client: client }: Db, write: () => Promise<T>): Promise<T> {
  const trigger = client.prepare<[], string>(
    "SELECT sql FROM sqlite_schema WHERE name = 'rollout_search_insert'",
  );
  const definition = trigger.pluck().get() ?? '';
  client.exec('DROP TRIGGER rollout_search_insert');
  const written = await write();
  client.exec(definition);
  return written;
}

function relationsOf(db: Db, { parentId, sweepId }: Run): Pick<Manifest, 'parent' | 'sweep'> {
  const parent = parentId === null ? null : runWithId(db, parentId);
  const sweep = sweepId === null ? undefined : db.select().from(sweeps).where(eq(sweeps.id, sweepId)).get();
  return {
    parent: parent && { name: parent.name, createdAt: parent.createdAt },
    sweep: sweep ? { name: sweep.name, concurrency: sweep.concurrency } : null,
  };
}
