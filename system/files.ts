/** What caches do with files. */
import { createHash, randomUUID } from 'node:crypto';
import { mkdir, open, rename } from 'node:fs/promises';
import { dirname } from 'node:path';

const CHUNK_BYTES = 2 ** 22;

/** Readers see the old file or the new one, never a part of either. */
export async function replace(path: string, create: (aside: string) => Promise<void>): Promise<void> {
  const aside = `${path}.${randomUUID()}.tmp`;
  await mkdir(dirname(path), { recursive: true });
  await create(aside);
  await rename(aside, path);
}

export async function hashFile(path: string): Promise<string> {
  const hash = createHash('sha256');
  const file = await open(path);
  try {
    // A stream would allocate a buffer for each chunk, which takes longer than hashing it.
    const buffer = Buffer.allocUnsafeSlow(CHUNK_BYTES);
    for (let read = await file.read(buffer); read.bytesRead > 0; read = await file.read(buffer))
      hash.update(buffer.subarray(0, read.bytesRead));
  } finally {
    await file.close();
  }
  return hash.digest('hex');
}
