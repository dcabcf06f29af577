/** Identifies the code that this process runs by its content. Two checkouts can differ and still share a version. */
import { createHash } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { join, sep } from 'node:path';
import { packageFile } from './installation.js';

let ownBuildId: string | undefined;

/** The first call fixes it. A process that stays up calls it at its start, since the files may be rebuilt later. */
export function buildId(): string {
  return (ownBuildId ??= buildIdOf(packageFile()));
}

export function buildIdOf(packageRoot: string): string {
  const python = readdirSync(join(packageRoot, 'python'), { recursive: true, encoding: 'utf8' })
    .filter((name) => name.endsWith('.py'))
    .map((name) => ['python', ...name.split(sep)].join('/'));
  const hash = createHash('sha256');
  // The build leaves a hash of the TypeScript. The Python runs as it is.
  for (const file of ['dist/sources.sha256', ...python.toSorted()])
    hash.update(`\0${file}\0`).update(readFileSync(join(packageRoot, file)));
  return hash.digest('hex').slice(0, 12);
}
