/** Opens the workspace's database, in the journal mode that its file system can bear. */
import { statfsSync, statSync } from 'node:fs';
import { dirname } from 'node:path';
import { pathToFileURL } from 'node:url';
import Database from 'better-sqlite3';
import { drizzle, type BetterSQLite3Database } from 'drizzle-orm/better-sqlite3';
import { codeOf, InputError, isDiskFull } from '../system/errors.js';
import { migrate, MIGRATIONS, refuseIfNewer } from './migrate.js';

export type Db = BetterSQLite3Database & { $client: Database.Database };

// better-sqlite3 reads this when the first database opens. It lets `openReadOnly` name a file with options.
process.env.SQLITE_USE_URI = '1';

/** The file's name within a workspace. */
export const DATABASE = 'cohort.db';

const BUSY_TIMEOUT_MS = 30_000;
/** Emptying the log waits for readers, and holds up writers meanwhile. */
const FLUSH_TIMEOUT_MS = 1000;

/** Linux's magic numbers. On these, two machines cannot share the memory that a write-ahead log needs. */
const NETWORK_FILE_SYSTEMS = {
  nfs: 0x6969,
  cifs: 0xff534d42,
  smb2: 0xfe534d42,
  lustre: 0x0bd00bd0,
  gpfs: 0x47504653,
  beegfs: 0x19830326,
  ceph: 0x00c36400,
  panfs: 0xaad7aaea,
  weka: 0x18031977,
  fuse: 0x65735546,
};

const connections = new Set<Database.Database>();

// `process.exit` closes no database, which would leave the latest history in the `-wal` file alone.
process.on('exit', () => {
  for (const client of [...connections].reverse()) {
    try {
      if (hasWritten(client)) flushLog(client);
      client.close();
    } catch {
      // It is closed already, or the disk is full. The log then stays, and the next command reads it.
    }
  }
});

function hasWritten(client: Database.Database): boolean {
  return !client.readonly && client.prepare('SELECT total_changes()').pluck().get() !== 0;
}

/** `beforeUpgrade` is called if the file has an older format, and may refuse by throwing. */
export function openDatabase(file: string, beforeUpgrade?: () => void): Db {
  return connect(file, {}, (client) => {
    // This lets `rm` shrink the file. It can be chosen only before the first page is written.
    if (client.pragma('page_count', { simple: true }) === 0) client.pragma('auto_vacuum = INCREMENTAL');
    else if (isOutdated(client)) beforeUpgrade?.();
    client.pragma(`journal_mode = ${journalFor(statfsSync(dirname(file)).type)}`);
    client.pragma('synchronous = FULL');
    migrate(client);
    client.pragma('foreign_keys = ON');
  });
}

/** SQLite itself refuses every write. */
export function openReadOnly(file: string): Db {
  try {
    return connect(file, { readonly: true });
  } catch (error) {
    if (!isUnwritable(error)) throw error;
    // Even a reader makes the `-shm` file. A writer would have made it already, so the database is at rest.
    const hasLog = ['-wal', '-journal'].some((end) => statSync(file + end, { throwIfNoEntry: false })?.size);
    return connect(`${pathToFileURL(file).href}?${hasLog ? 'readonly_shm' : 'immutable'}=1`, {
      readonly: true,
    });
  }
}

export function isOutdated(client: Database.Database): boolean {
  return (client.pragma('user_version', { simple: true }) as number) < MIGRATIONS.length;
}

/** Moves the write-ahead log into the database file and empties it, unless a long query still reads it. */
export function flushLog(client: Database.Database): void {
  client.pragma(`busy_timeout = ${FLUSH_TIMEOUT_MS}`);
  try {
    client.pragma('wal_checkpoint(TRUNCATE)');
  } finally {
    client.pragma(`busy_timeout = ${BUSY_TIMEOUT_MS}`);
  }
}

/** For a write that can be done without. */
export function unlessDiskFull(write: () => void): void {
  try {
    write();
  } catch (error) {
    if (!isDiskFull(error)) throw error;
  }
}

export function isUnwritable(error: unknown): boolean {
  return (
    isDiskFull(error) || /^(EROFS|EACCES|EPERM|SQLITE_CANTOPEN|SQLITE_READONLY)/.test(codeOf(error) ?? '')
  );
}

export function journalFor(fileSystem: number, choice = process.env.COHORT_JOURNAL): 'wal' | 'truncate' {
  if (choice === 'wal' || choice === 'truncate') return choice;
  if (choice) throw new InputError(`COHORT_JOURNAL is "${choice}". Set it to wal or truncate, or unset it.`);
  return Object.values(NETWORK_FILE_SYSTEMS).includes(fileSystem >>> 0) ? 'truncate' : 'wal';
}

/** Takes the write lock first, so that what `work` reads still holds when it writes. */
export function atomically<T>(db: Db, work: () => T): T {
  return db.$client.transaction(work).immediate();
}

export function now(): string {
  return new Date().toISOString();
}

function connect(file: string, options: Database.Options, prepare?: (client: Database.Database) => void): Db {
  const client = new Database(file, { ...options, timeout: BUSY_TIMEOUT_MS });
  try {
    refuseIfNewer(client);
    prepare?.(client);
    connections.add(client);
    return drizzle({ client, casing: 'snake_case' });
  } catch (error) {
    client.close();
    if (!['SQLITE_NOTADB', 'SQLITE_CORRUPT'].includes(codeOf(error) ?? '')) throw error;
    throw new InputError(`${file} is damaged or is no database. Restore it, or choose another --home.`);
  }
}
