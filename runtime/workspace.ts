/** The folder that holds the database and, by default, the artifacts. It may be read-only, or on a full disk. */
import { createHash } from 'node:crypto';
import {
  accessSync,
  chmodSync,
  constants,
  copyFileSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import type { Home } from '../activities/coordinator/home.js';
import {
  DATABASE,
  isOutdated,
  isUnwritable,
  openDatabase,
  openReadOnly,
  unlessDiskFull,
  type Db,
} from '../db/connection.js';
import { idsWithStatus, interruptRunning } from '../db/runs.js';
import { codeOf, InputError, isDiskFull, messageOf } from '../system/errors.js';
import { ifUnhosted, requireLocksReachHost } from './lock.js';
import { makePrivate } from './privacy.js';

export interface Workspace extends Home {
  root: string;
  databaseFile: string;
}

export interface OpenOptions {
  /** For a process that is about to host: its run is not marked as interrupted on the way. */
  willHost?: boolean;
}

const RESERVE = 'reserve';
const RESERVE_BYTES = 2 * 2 ** 20;

export function workspaceRoot(home?: string): string {
  return resolve(home ?? (process.env.COHORT_HOME || '.cohort'));
}

export function workspaceExists(root: string): boolean {
  if (existsSync(root) && !statSync(root).isDirectory()) {
    throw new InputError(
      `${root} is a file, and a workspace is a folder. To read a database's backup, put it in a folder as ${DATABASE}.`,
    );
  }
  return existsSync(join(root, DATABASE));
}

export function openWorkspace(root: string, options?: OpenOptions): Workspace {
  requireWorkspace(root);
  return openOrCreateWorkspace(root, options);
}

export function openOrCreateWorkspace(root: string, options?: OpenOptions): Workspace {
  const existed = workspaceExists(root);
  try {
    requireLocksReachHost(root);
    return openForWriting(root, options);
  } catch (error) {
    if (codeOf(error) === undefined || isDiskFull(error)) throw error;
    throw new InputError(
      existed && isUnwritable(error)
        ? `The workspace ${root} is read-only (${messageOf(error)}). To change it, copy it to a folder that you may write.`
        : `${root} cannot be a workspace (${messageOf(error)}). Choose another with --home.`,
    );
  }
}

/** For commands that only read. */
export function readWorkspace(root: string): Workspace {
  requireWorkspace(root);
  try {
    return openForWriting(root);
  } catch (error) {
    if (!isUnwritable(error)) throw error;
    const workspace = readInPlace(root) ?? readPrivateCopy(root);
    noticeDeadHost(workspace);
    return workspace;
  }
}

/** Without a host, the runs that say they are running have been interrupted. */
export function noticeDeadHost({ db, root }: Workspace): void {
  if (idsWithStatus(db, 'running').length === 0) return;
  ifUnhosted(root, () => {
    // A temporary table hides the real one from this connection alone, and can be written.
    if (db.$client.readonly)
      db.$client.exec('PRAGMA temp_store = MEMORY; CREATE TEMP TABLE runs AS SELECT * FROM main.runs');
    interruptRunning(db);
  });
}

/** Sets some disk space aside, since even deleting rows needs room for the database's log. */
export function keepReserve(root: string): void {
  const file = join(root, RESERVE);
  if (statSync(file, { throwIfNoEntry: false })?.size === RESERVE_BYTES) return;
  // Zeros would take no room on a file system that compresses.
  const noise = createHash('shake128', { outputLength: RESERVE_BYTES }).digest();
  unlessDiskFull(() => writeFileSync(file, noise));
}

/** If `work` fails on a full disk, it is tried once more with the reserve's room. */
export async function withReserve<T>(root: string, work: () => T | Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    if (!isDiskFull(error)) throw error;
  }
  rmSync(join(root, RESERVE), { force: true });
  try {
    return await work();
  } finally {
    keepReserve(root);
  }
}

function requireWorkspace(root: string): void {
  if (workspaceExists(root)) return;
  throw new InputError(
    `There is no workspace in ${root}. Start one with \`cohort run\`, or name one with --home.`,
  );
}

function openForWriting(root: string, { willHost }: OpenOptions = {}): Workspace {
  const databaseFile = join(root, DATABASE);
  mkdirSync(root, { recursive: true });
  // SQLite would open these for reading without a word, and fail at the first write.
  for (const path of [root, databaseFile].filter(existsSync)) accessSync(path, constants.W_OK);
  makePrivate(root);
  const db = openDatabase(databaseFile, () => {
    if (ifUnhosted(root)) return;
    throw new InputError(
      `An older cohort is hosting ${root}. Stop it first, since this one upgrades the workspace.`,
    );
  });
  const workspace = workspaceOf(root, db, databaseFile);
  try {
    if (!willHost) noticeDeadHost(workspace);
    return workspace;
  } catch (error) {
    db.$client.close();
    throw error;
  }
}

/** Null if reading takes a write first: an upgrade, or the recovery of a log that a killed process left. */
function readInPlace(root: string): Workspace | null {
  const databaseFile = join(root, DATABASE);
  try {
    const db = openReadOnly(databaseFile);
    if (!isOutdated(db.$client)) return workspaceOf(root, db, databaseFile);
    db.$client.close();
  } catch (error) {
    if (!isUnwritable(error)) throw error;
  }
  return null;
}

function readPrivateCopy(root: string): Workspace {
  try {
    const folder = mkdtempSync(join(tmpdir(), 'cohort-reading-'));
    process.on('exit', () => rmSync(folder, { recursive: true, force: true }));
    for (const name of [DATABASE, `${DATABASE}-wal`, `${DATABASE}-journal`]) {
      if (!existsSync(join(root, name))) continue;
      copyFileSync(join(root, name), join(folder, name));
      chmodSync(join(folder, name), 0o600);
    }
    return workspaceOf(root, openDatabase(join(folder, DATABASE)), join(folder, DATABASE));
  } catch (error) {
    if (!isUnwritable(error)) throw error;
    throw new InputError(
      `${root} cannot be written, and can be read only from a copy, which could not be made (${messageOf(error)}). ` +
        'Check that you may read it, and that TMPDIR names a folder with room for its database.',
    );
  }
}

function workspaceOf(root: string, db: Db, databaseFile: string): Workspace {
  return { root, db, databaseFile, artifacts: join(root, 'artifacts') };
}
