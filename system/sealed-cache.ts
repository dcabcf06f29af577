/**
 * Small values in the user's cache, each encrypted with its own key. Only someone who knows a key can read its value,
 * and a damaged entry reads as none. A cache that cannot be read or written counts as empty.
 */
import { createCipheriv, createDecipheriv, hash, randomBytes } from 'node:crypto';
import { readdir, readFile, rm, stat, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { deserialize, serialize } from 'node:v8';
import { replace } from './files.js';
import { cacheFolder } from './installation.js';

const CIPHER = 'aes-256-gcm';
const NONCE_BYTES = 12;
const TAG_BYTES = 16;

/** Beyond this many, the oldest go. */
export const MAX_ENTRIES = 100;

export class SealedCache<Value> {
  constructor(private readonly name: string) {}

  async get(key: string): Promise<Value | undefined> {
    try {
      const entry = await readFile(this.pathOf(key));
      const decipher = createDecipheriv(CIPHER, secretOf(key), entry.subarray(0, NONCE_BYTES));
      decipher.setAuthTag(entry.subarray(-TAG_BYTES));
      const sealed = entry.subarray(NONCE_BYTES, -TAG_BYTES);
      return deserialize(Buffer.concat([decipher.update(sealed), decipher.final()])) as Value;
    } catch {
      return undefined;
    }
  }

  async set(key: string, value: Value): Promise<void> {
    const nonce = randomBytes(NONCE_BYTES);
    const cipher = createCipheriv(CIPHER, secretOf(key), nonce);
    const entry = Buffer.concat([
      nonce,
      cipher.update(serialize(value)),
      cipher.final(),
      cipher.getAuthTag(),
    ]);
    await replace(this.pathOf(key), (aside) => writeFile(aside, entry, { mode: 0o600 }))
      .then(() => this.removeOldest())
      .catch(() => undefined);
  }

  private pathOf(key: string): string {
    return cacheFolder(this.name, hash('sha256', secretOf(key)));
  }

  private async removeOldest(): Promise<void> {
    const folder = cacheFolder(this.name);
    const paths = (await readdir(folder)).map((name) => join(folder, name));
    const entries = await Promise.all(
      paths.map(async (path) => ({ path, time: (await stat(path)).mtimeMs })),
    );
    const oldest = entries.sort((a, b) => b.time - a.time).slice(MAX_ENTRIES);
    for (const { path } of oldest) await rm(path, { force: true });
  }
}

function secretOf(key: string): Buffer {
  return hash('sha256', key, 'buffer');
}
