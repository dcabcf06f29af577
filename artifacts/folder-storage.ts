/** Storage in a local or shared folder. */
import { randomUUID } from 'node:crypto';
import {
  access,
  constants,
  copyFile,
  mkdir,
  open,
  readdir,
  readFile,
  rename,
  rm,
  writeFile,
} from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { codeOf } from '../system/errors.js';
import type { Durability, Storage } from './storage.js';

export class FolderStorage implements Storage {
  constructor(private readonly root: string) {}

  write(key: string, bytes: Uint8Array, durability: Durability): Promise<void> {
    return this.replace(key, durability, (draft) => writeFile(draft, bytes));
  }

  upload(key: string, file: string): Promise<void> {
    return this.replace(key, 'synced', (draft) => copyFile(file, draft, constants.COPYFILE_FICLONE));
  }

  move(key: string, file: string): Promise<void> {
    return this.replace(key, 'synced', (draft) => rename(file, draft));
  }

  pathOf(key: string): string {
    return resolve(this.root, key);
  }

  async download(key: string, file: string): Promise<boolean> {
    return (await unlessMissing(copyFile(join(this.root, key), file, constants.COPYFILE_FICLONE))) !== null;
  }

  read(key: string): Promise<Uint8Array | null> {
    return unlessMissing(readFile(join(this.root, key)));
  }

  async has(key: string): Promise<boolean> {
    return (await unlessMissing(access(join(this.root, key)))) !== null;
  }

  async list(folder: string): Promise<string[]> {
    const names = await unlessMissing(readdir(join(this.root, folder), { recursive: true }));
    return (names ?? []).map((name) => `${folder}/${name}`);
  }

  async remove(keys: string[]): Promise<void> {
    for (const key of keys) await rm(join(this.root, key), { recursive: true, force: true });
  }

  removeFolder(folder: string): Promise<void> {
    return rm(join(this.root, folder), { recursive: true, force: true, maxRetries: 3 });
  }

  /** Writes aside and renames, so that no reader finds half a file under the key. */
  private async replace(
    key: string,
    durability: Durability,
    fill: (draft: string) => Promise<void>,
  ): Promise<void> {
    const path = join(this.root, key);
    const draft = `${path}.${randomUUID()}.partial`;
    // The store may lie outside the workspace, whose own mode then does not protect it.
    await mkdir(dirname(path), { recursive: true, mode: 0o700 });
    try {
      await fill(draft);
      if (durability === 'synced') await sync(draft, 'r+');
      await rename(draft, path);
    } catch (error) {
      await rm(draft, { force: true });
      throw error;
    }
    // A rename lasts only once its folder is synced. Windows has no such call.
    if (durability === 'synced' && process.platform !== 'win32') await sync(dirname(path), 'r');
  }
}

async function unlessMissing<T>(reading: Promise<T>): Promise<T | null> {
  try {
    return await reading;
  } catch (error) {
    if (codeOf(error) === 'ENOENT') return null;
    throw error;
  }
}

async function sync(path: string, flags: string): Promise<void> {
  const handle = await open(path, flags);
  try {
    await handle.sync();
  } finally {
    await handle.close();
  }
}
