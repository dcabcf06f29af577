import { buildSync } from 'esbuild';
import { packageFile } from '../../system/installation.js';

/** A module for another Node process, which may import the source by paths from the project's root. */
export function compiled(contents) {
  const { outputFiles } = buildSync({
    stdin: { contents, resolveDir: packageFile() },
    bundle: true,
    packages: 'external',
    platform: 'node',
    format: 'esm',
    write: false,
  });
  return outputFiles[0].text;
}
