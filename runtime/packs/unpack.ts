/** Adds a packed run to a workspace. It writes only there, and never leaves the run in a state that a host would train. */
import { mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { artifactsOf } from '../../artifacts/checkpoints.js';
import { newRunKey } from '../../artifacts/ownership.js';
import { openStore } from '../../artifacts/store.js';
import { checkpointRowsOf } from '../../db/checkpoints.js';
import { openDatabase, type Db } from '../../db/connection.js';
import { copyRun } from '../../db/copy-run.js';
import { imageIdsOf } from '../../db/problems.js';
import { allRuns, findRun, type Run } from '../../db/runs.js';
import { saveSweep } from '../../db/sweeps.js';
import { InputError, isDiskFull, messageOf } from '../../system/errors.js';
import { runNameSchema } from '../../spec/names.js';
import { requireFreeName } from '../runs/create.js';
import { openOrCreateWorkspace, type Workspace } from '../workspace.js';
import { ARTIFACT_ID, damaged, extract, readManifest, type Manifest } from './file.js';
import { withoutNotify, withoutStore } from './settings.js';

const UNDER_WAY = ['queued', 'running', 'interrupted'];

export async function unpackRun(
  root: string,
  file: string,
  name?: string,
): Promise<{ workspace: Workspace; run: Run }> {
  const manifest = readManifest(file);
  const workspace = openOrCreateWorkspace(root);
  const key = newRunKey(root);
  const store = await openStore({ location: workspace.artifacts, run: key });
  mkdirSync(workspace.artifacts, { recursive: true });
  const folder = mkdtempSync(join(workspace.artifacts, '.unpacking-'));
  let packed: Db | undefined;
  try {
    const [database] = manifest.entries;
    await extract(file, database, join(folder, 'cohort.db'));
    packed = openDatabase(join(folder, 'cohort.db'));
    const [original] = allRuns(packed);
    requireSound(packed, original, manifest);
    const chosen = name ?? original.name;
    requireFreeName(workspace.db, chosen);

    for (const entry of manifest.entries) {
      if (entry.kind === 'database') continue;
      await extract(file, entry, join(folder, entry.hash));
      await store[entry.kind].putFile(join(folder, entry.hash));
      rmSync(join(folder, entry.hash), { force: true });
    }
    const run = await copyRun(packed, original, workspace.db, (row) => {
      requireFreeName(workspace.db, chosen);
      return { ...inNewHome(row), ...linksOf(workspace.db, manifest), name: chosen, key };
    });
    return { workspace, run };
  } catch (error) {
    await store.all.remove();
    throw error instanceof InputError || isDiskFull(error) ? error : damaged(file, messageOf(error));
  } finally {
    packed?.$client.close();
    rmSync(folder, { recursive: true, force: true });
  }
}

/** Ids and names become the names of files later. */
function requireSound(packed: Db, run: Run, { sweep }: Manifest): void {
  const ofPhases = packed.$client.prepare<[], string>(
    'SELECT artifact FROM results UNION SELECT artifact FROM spares',
  );
  const ids = [
    ...checkpointRowsOf(packed, run.id).flatMap(artifactsOf),
    ...Object.keys(run.pins.data).flatMap((split) => imageIdsOf(packed, run.id, split)),
    ...ofPhases.pluck().all(),
  ];
  if (!ids.every((id) => ARTIFACT_ID.test(id)))
    throw new Error('it names an artifact by something other than a hash');
  const names = [run.name, ...Object.keys(run.experiment.data.eval), ...(sweep ? [sweep.name] : [])];
  if (!names.every((name) => runNameSchema.safeParse(name).success))
    throw new Error('it has a name that no run could have');
}

function inNewHome(row: Record<string, unknown>): Record<string, unknown> {
  return {
    status: UNDER_WAY.includes(String(row.status)) ? 'paused' : row.status,
    ...withoutStore(withoutNotify(row)),
  };
}

function linksOf(db: Db, { parent, sweep }: Manifest): Record<string, unknown> {
  const namesake = parent ? findRun(db, parent.name) : undefined;
  return {
    parent_id: namesake && namesake.createdAt === parent?.createdAt ? namesake.id : null,
    sweep_id: sweep && saveSweep(db, sweep).id,
  };
}
