/** A model in a folder of the user's. Its revision is a hash of the files that an engine reads. */
import { createHash } from 'node:crypto';
import { statSync } from 'node:fs';
import { readFile, stat, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { InputError } from '../../system/errors.js';
import { hashFile, replace } from '../../system/files.js';
import { cacheFolder } from '../../system/installation.js';
import { filesIn, shortcoming, smallFiles, TOOL_TEMPLATE, weightFiles, type ModelUse } from './files.js';

/** Smaller files are quicker to hash than to look up. */
const REMEMBER_FROM_BYTES = 2 ** 24;

export async function folderRevision(folder: string, use: ModelUse): Promise<string> {
  const revision = createHash('sha256');
  // The revisions that stored runs hold do not cover that template.
  for (const path of checkedFiles(folder, use).filter((file) => file !== TOOL_TEMPLATE)) {
    revision.update(`${path} ${await contentHash(join(folder, path))}\n`);
  }
  return revision.digest('hex');
}

function checkedFiles(folder: string, use: ModelUse): string[] {
  const has = filesIn(folder);
  if (!has('.') || !statSync(folder).isDirectory()) {
    throw new InputError(`There is no model folder at ${folder}. Give the folder that holds config.json.`);
  }
  const problem = shortcoming(has, use);
  if (problem) throw new InputError(`The model in ${folder} ${problem}`);
  const files = [...smallFiles(has, use), ...weightFiles(has, use, folder)];
  const lost = files.find((path) => !has(path));
  if (lost)
    throw new InputError(`The model in ${folder} lacks its shard ${lost}. Copy the whole model again.`);
  return files;
}

/** The hash of a large file is remembered until the file is touched, so checking a model again takes no time. */
async function contentHash(path: string): Promise<string> {
  const { ino, size, mtimeNs, ctimeNs } = await stat(path, { bigint: true });
  if (size < REMEMBER_FROM_BYTES) return hashFile(path);
  const identity = createHash('sha256').update([path, ino, size, mtimeNs, ctimeNs].join('\0')).digest('hex');
  const note = cacheFolder('hashes', identity);
  const remembered = await readFile(note, 'utf8').catch(() => '');
  if (remembered) return remembered;
  const hash = await hashFile(path);
  // Without a writable cache the next check is slower, and as sound.
  await replace(note, (aside) => writeFile(aside, hash)).catch(() => undefined);
  return hash;
}
