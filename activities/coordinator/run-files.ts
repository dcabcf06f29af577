/** Checks that a run's files are there, and are this workspace's own, before anything is built on them. */
import { posix } from 'node:path';
import { artifactsOf } from '../../artifacts/checkpoints.js';
import { ownKeyFor, ownsArtifacts } from '../../artifacts/ownership.js';
import { DamagedArtifact, type ArtifactFolder } from '../../artifacts/store.js';
import { checkpointRowsAt, isKept, keptCheckpoints, type CheckpointRow } from '../../db/checkpoints.js';
import { atomically } from '../../db/connection.js';
import { noteEvent } from '../../db/events.js';
import { runWithId, updateRun, type Run } from '../../db/runs.js';
import { InputError } from '../../system/errors.js';
import { folderOf, rootOf, storeAddressOf, storeOf, type Home } from './home.js';

const ARTIFACT_PATH = /\/[\da-f]{64}$/;

/** Of the rounds that should have files, in order: those that have them all, and those that do not. */
export async function surveyCheckpoints(
  home: Home,
  run: Run,
): Promise<{ whole: number[]; lacking: number[] }> {
  const rows = keptCheckpoints(home.db, run.id);
  const present = new Set(rows.length === 0 ? [] : await (await storeOf(home, run)).checkpoints.list());
  const roundsOf = (some: CheckpointRow[]): Set<number> => new Set(some.map(({ round }) => round));
  const lacking = roundsOf(rows.filter((row) => !artifactsOf(row).every((id) => present.has(id))));
  return { whole: [...roundsOf(rows)].filter((round) => !lacking.has(round)), lacking: [...lacking] };
}

export async function requireFilesOfRound(home: Home, run: Run, round: number): Promise<void> {
  const { whole, lacking } = await surveyCheckpoints(home, run);
  if (lacking.includes(round)) throw missingFiles(home, run, round, whole);
}

/** The latest checkpoint may lack a file, as long as it can be rebuilt from the one before. */
export async function requireFilesToResume(home: Home, run: Run): Promise<void> {
  if (await hasLatestAdapters(home, run)) return;
  const { whole, lacking } = await surveyCheckpoints(home, run);
  const latest = lacking.at(-1);
  if (latest === undefined) return;
  const rows = keptCheckpoints(home.db, run.id);
  const present = new Set(await (await storeOf(home, run)).checkpoints.list());
  // Full weights are rebuilt from any earlier save. The first checkpoint's files, which rounds share if their updates
  // were all skipped, are made without any other.
  const first = new Set(rows.filter(({ round }) => round === run.firstRound).flatMap(artifactsOf));
  const needed = rows.filter(({ round, full }) => round === latest && !full).flatMap(artifactsOf);
  // Under `sampling.ahead`, two rounds share each file of weights.
  const canRemake =
    (whole.at(-1) ?? -Infinity) >= latest - 1 - run.experiment.sampling.ahead ||
    needed.every((id) => present.has(id) || first.has(id));
  // With no file at all, the likely cause is a disk that is not mounted.
  if (present.size > 0 && canRemake) return;
  throw missingFiles(home, run, latest, whole);
}

/** Every phase asks, and a survey takes longer with each checkpoint. Saves of full weights are few. */
async function hasLatestAdapters(home: Home, run: Run): Promise<boolean> {
  const rows = checkpointRowsAt(home.db, run.id, run.roundsDone);
  if (rows.length === 0 || rows.some((row) => row.full || !isKept(row))) return false;
  const { checkpoints } = await storeOf(home, run);
  return (await Promise.all(rows.flatMap(artifactsOf).map((id) => checkpoints.has(id)))).every(Boolean);
}

/**
 * Returns the run, ready to be trained. If its folder belongs to the workspace that this one was copied from, it gets a
 * folder of its own first, since training deletes files.
 */
export async function withOwnFiles(home: Home, run: Run): Promise<Run> {
  await requireFilesToResume(home, run);
  if (ownsArtifacts(rootOf(home), storeAddressOf(home, run), run.createdAt)) return run;
  const own = { ...run, key: ownKeyFor(rootOf(home), run.key) };
  await copyArtifacts((await storeOf(home, run)).all, (await storeOf(home, own)).all);
  const message =
    `This workspace is a copy, or has moved to another disk, so the run's files were copied to ${folderOf(home, own)}. ` +
    `Delete ${folderOf(home, run)} if no other workspace uses it.`;
  return atomically(home.db, () => {
    updateRun(home.db, run.id, { key: own.key });
    noteEvent(home.db, { runId: run.id, key: own.key, round: run.roundsDone, kind: 'warning', message });
    return runWithId(home.db, run.id);
  });
}

async function copyArtifacts(source: ArtifactFolder, target: ArtifactFolder): Promise<void> {
  const copied = new Set(await target.list());
  for (const path of await source.list()) {
    if (!ARTIFACT_PATH.test(path) || copied.has(path)) continue;
    const { dir, base: id } = posix.parse(path);
    try {
      await source.within(dir).copy(id, target.within(dir));
    } catch (error) {
      // The original may be pruning meanwhile. If this run needs the file, it is repaired or refused when it is read.
      if (!(error instanceof DamagedArtifact)) throw error;
    }
  }
}

function missingFiles(home: Home, run: Run, round: number, whole: number[]): InputError {
  const earlier = whole.findLast((other) => other < round);
  const advice =
    earlier === undefined
      ? `Mount their disk or restore them. If they have moved: cohort resume ${run.name} --set storage.artifacts=FOLDER`
      : `Restore them, or train on from an earlier round: cohort fork ${run.name} --round ${earlier}`;
  return new InputError(
    `The checkpoint files of round ${round} of ${run.name} are missing from ${folderOf(home, run)}. ${advice}`,
  );
}
