/**
 * Artifacts are bytes named by their SHA-256 hash, so writing one twice, or late, harms nothing.
 * Each run has folders of its own, and no deletion has to ask who else uses an artifact.
 */
import { createHash } from 'node:crypto';
import { createReadStream, existsSync } from 'node:fs';
import { mkdir, mkdtemp, rm, symlink } from 'node:fs/promises';
import { join } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { NonRetryableError } from '../system/errors.js';
import { inTemporaryFolder } from '../system/temporary-folder.js';
import { FolderStorage } from './folder-storage.js';
import type { Durability, Storage } from './storage.js';

export interface ArtifactAddress {
  folder: string;
  id: string;
}

export class DamagedArtifact extends NonRetryableError {
  override name = 'DamagedArtifact';

  constructor(
    readonly address: ArtifactAddress,
    fault: 'missing' | 'damaged',
  ) {
    super(`The artifact ${address.folder}/${address.id} is ${fault}.`);
  }
}

/** Each read of a file allocates this much, however small the file is. */
const HASHED_AT_ONCE = 2 ** 19;
const DRAFT = 'partial.';

export class ArtifactFolder {
  constructor(
    private readonly storage: Storage,
    readonly name: string,
    private readonly durability: Durability = 'synced',
  ) {}

  /** Returns the artifact's id. It writes even over a file of that name, which may be damaged. */
  async put(bytes: Uint8Array): Promise<string> {
    const id = await hashOf(bytes);
    await this.storage.write(`${this.name}/${id}`, bytes, this.durability);
    return id;
  }

  async get(id: string): Promise<Uint8Array> {
    const bytes = await this.storage.read(`${this.name}/${id}`);
    if (bytes !== null && (await hashOf(bytes)) === id) return bytes;
    throw new DamagedArtifact({ folder: this.name, id }, bytes === null ? 'missing' : 'damaged');
  }

  /** As `put`, for a local file of any size. */
  async putFile(file: string): Promise<string> {
    const id = await hashOfFile(file);
    await this.storage.upload(`${this.name}/${id}`, file);
    return id;
  }

  /** As `putFile`, for a file of `inDraftFolder`, which it takes away. */
  async moveFile(file: string): Promise<string> {
    const id = await hashOfFile(file);
    await this.storage.move(`${this.name}/${id}`, file);
    return id;
  }

  /**
   * Lends a local folder for large files: within the store, or in TMPDIR if that is a bucket.
   * One that a killed process left under the same name is deleted first, since it takes the room.
   */
  async inDraftFolder<T>(name: string, work: (folder: string) => Promise<T>): Promise<T> {
    const path = this.storage.pathOf?.(this.name);
    if (path === undefined) return inTemporaryFolder(work);
    await this.deleteDrafts(`${name}.`);
    await mkdir(path, { recursive: true, mode: 0o700 });
    const folder = await mkdtemp(join(path, `${DRAFT}${name}.`));
    return work(folder).finally(() => rm(folder, { recursive: true, force: true, maxRetries: 3 }));
  }

  /** The folders of `inDraftFolder` whose names begin so. */
  async deleteDrafts(beginning = ''): Promise<void> {
    await this.delete((await this.list()).filter((entry) => entry.startsWith(DRAFT + beginning)));
  }

  /** As `get`, into a local file. */
  async getFile(id: string, file: string): Promise<void> {
    await this.check(id, file, await this.storage.download(`${this.name}/${id}`, file));
  }

  /** As `getFile`, but a file of a folder is only linked to. */
  async linkFile(id: string, file: string): Promise<void> {
    const path = this.storage.pathOf?.(`${this.name}/${id}`);
    if (path === undefined) return this.getFile(id, file);
    await symlink(path, file);
    await this.check(id, file, existsSync(path));
  }

  /** Checks it on the way, and holds none of it in memory. */
  copy(id: string, target: ArtifactFolder): Promise<void> {
    return this.withFile(id, async (file) => void (await target.putFile(file)));
  }

  /** It may still be damaged. */
  has(id: string): Promise<boolean> {
    return this.storage.has(`${this.name}/${id}`);
  }

  async isIntact(id: string): Promise<boolean> {
    try {
      return await this.withFile(id, () => Promise.resolve(true));
    } catch (error) {
      if (error instanceof DamagedArtifact) return false;
      throw error;
    }
  }

  /** What lies in it, at any depth, by its path within. For an artifact of its own, that is the id. */
  async list(): Promise<string[]> {
    return (await this.storage.list(this.name)).map((key) => key.slice(this.name.length + 1));
  }

  async keepOnly(ids: Set<string>): Promise<void> {
    await this.delete((await this.list()).filter((id) => !ids.has(id)));
  }

  delete(ids: string[]): Promise<void> {
    return this.storage.remove(ids.map((id) => `${this.name}/${id}`));
  }

  remove(): Promise<void> {
    return this.storage.removeFolder(this.name);
  }

  within(name: string, durability?: Durability): ArtifactFolder {
    return new ArtifactFolder(this.storage, `${this.name}/${name}`, durability);
  }

  private async check(id: string, file: string, exists: boolean): Promise<void> {
    if (exists && (await hashOfFile(file)) === id) return;
    throw new DamagedArtifact({ folder: this.name, id }, exists ? 'damaged' : 'missing');
  }

  private withFile<T>(id: string, work: (file: string) => Promise<T>): Promise<T> {
    return inTemporaryFolder(async (folder) => {
      await this.getFile(id, join(folder, id));
      return work(join(folder, id));
    });
  }
}

/** Where one run's artifacts are: a folder or an `s3://` address, and the run's key. */
export interface StoreAddress {
  location: string;
  run: string;
}

export interface RunStore {
  all: ArtifactFolder;
  checkpoints: ArtifactFolder;
  images: ArtifactFolder;
  /** What stages hand to each other. It is deleted as each phase closes, and repaired from the database. */
  scratch(phase: { round: number; split: string }): ArtifactFolder;
}

const storages = new Map<string, Promise<Storage>>();

export async function openStore({ location, run }: StoreAddress): Promise<RunStore> {
  const storage = storages.get(location) ?? openStorage(location);
  storages.set(location, storage);
  const all = new ArtifactFolder(await storage, run);
  return {
    all,
    checkpoints: all.within('checkpoints'),
    images: all.within('images'),
    scratch: ({ round, split }) => all.within(`scratch/${round}-${split}`, 'cached'),
  };
}

async function openStorage(location: string): Promise<Storage> {
  if (!location.startsWith('s3://')) return new FolderStorage(location);
  // The AWS client is slow to load, and most runs never need it.
  const { S3Storage } = await import('./s3-storage.js');
  return new S3Storage(location);
}

async function hashOfFile(file: string): Promise<string> {
  const hash = createHash('sha256');
  for await (const piece of createReadStream(file, { highWaterMark: HASHED_AT_ONCE }))
    hash.update(piece as Buffer);
  return hash.digest('hex');
}

/** In pieces, between which the thread is free to heartbeat. Web Crypto would copy the bytes first. */
export async function hashOf(bytes: Uint8Array): Promise<string> {
  const hash = createHash('sha256');
  for (let start = 0; start < bytes.length; start += HASHED_AT_ONCE) {
    if (start > 0) await setImmediate();
    hash.update(bytes.subarray(start, start + HASHED_AT_ONCE));
  }
  return hash.digest('hex');
}
