/** Compiles the source into dist/. Types are checked apart, by `npm run typecheck`. */
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { chmodSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { bundleWorkflowCode, DefaultLogger } from '@temporalio/worker';
import { build } from 'esbuild';
import { globSync } from 'tinyglobby';

const inProject = (path) => fileURLToPath(new URL(`../${path}`, import.meta.url));
const readJson = (path) => JSON.parse(readFileSync(inProject(path), 'utf8'));

const { include, exclude } = readJson('tsconfig.json');
const SOURCES = globSync(include, { cwd: inProject(''), ignore: exclude })
  .filter((file) => file.endsWith('.ts'))
  .toSorted();

/** The package's exports, and the files that are started by their path as a process or a thread. */
const ENTRY_POINT = /^index\.ts$|(\/main|thread)\.ts$/;
/** Most commands need these, and Node takes longer to load their many files than a short command takes to run. */
const INLINED_LIBRARIES = [
  '@commander-js/extra-typings',
  'commander',
  'drizzle-orm',
  'ml-matrix',
  'yaml',
  'zod',
];
/** Some of those are CommonJS. */
const DEFINE_REQUIRE =
  "import { createRequire as requireFrom } from 'node:module'; const require = requireFrom(import.meta.url);";

const OLD_CHUNKS_KEPT_MS = 14 * 24 * 3600 * 1000;

const PAGE = inProject('dashboard/page/');
const PAGE_LIBRARIES = ['preact', 'uplot'];

/** The code is split at each `import()`, so a process loads a few files, and only the code that it can reach. */
async function bundleProgram() {
  const { dependencies, optionalDependencies } = readJson('package.json');
  const libraries = Object.keys({ ...dependencies, ...optionalDependencies });
  const { metafile } = await build({
    absWorkingDir: inProject(''),
    entryPoints: SOURCES.filter((file) => ENTRY_POINT.test(file)),
    outdir: 'dist',
    chunkNames: 'chunks/[name]-[hash]',
    bundle: true,
    splitting: true,
    external: libraries.filter((name) => !INLINED_LIBRARIES.includes(name)),
    banner: { js: DEFINE_REQUIRE },
    platform: 'node',
    format: 'esm',
    target: 'node20',
    metafile: true,
  });
  chmodSync(inProject('dist/cli/main.js'), 0o755);
  writeLicences(Object.keys(metafile.inputs));
  removeAllBut(Object.keys(metafile.outputs));
}

function writeLicences(inputs) {
  const folders = new Set(
    inputs.flatMap((file) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(file)?.[0] ?? []),
  );
  const notices = [...folders].toSorted().map((folder) => {
    const cwd = resolve(inProject(''), folder);
    const { name, version, license } = JSON.parse(readFileSync(join(cwd, 'package.json'), 'utf8'));
    const files = globSync('{licen[cs]e,notice}*', { cwd, absolute: true, caseSensitiveMatch: false });
    // Apache's text names no owner, so some packages leave it out. It is the same as this project's.
    if (files.length === 0 && license === 'Apache-2.0') files.push(inProject('LICENSE'));
    if (files.length === 0) throw new Error(`${name} has no licence file, so it cannot be inlined.`);
    return [`=== ${name} ${version} (${license}) ===`, ...files.map((file) => readFileSync(file, 'utf8'))];
  });
  writeFileSync(inProject('dist/LICENSES.txt'), notices.flat().join('\n\n'));
}

/** A run that is going on from this folder may yet import a chunk of its own build, so those stay for a while. */
function removeAllBut(outputs) {
  const ignore = [...outputs, 'dist/dashboard/assets', 'dist/workflows'];
  const isPacking = ['pack', 'publish'].includes(process.env.npm_command);
  for (const file of globSync('dist/**/*.js', { cwd: inProject(''), ignore, absolute: true })) {
    if (isPacking || Date.now() - statSync(file).mtimeMs > OLD_CHUNKS_KEPT_MS) rmSync(file);
  }
}

/** For the build's id. The bundle cannot serve, since it differs between two installs of one commit. */
function hashSources() {
  const hash = createHash('sha256');
  for (const file of SOURCES) hash.update(`\0${file}\0`).update(readFileSync(inProject(file)));
  writeFileSync(inProject('dist/sources.sha256'), hash.digest('hex'));
}

/** The dashboard's page, with its libraries and their licences inside, so that it asks no other host for anything. */
async function bundlePage() {
  const licences = PAGE_LIBRARIES.map(
    (name) => `/*! ${name}\n${readFileSync(inProject(`node_modules/${name}/LICENSE`), 'utf8')}*/`,
  );
  await build({
    entryPoints: ['main.tsx', 'main.css', 'index.html', 'icon.svg'].map((file) => join(PAGE, file)),
    outdir: inProject('dist/dashboard/assets'),
    bundle: true,
    minify: true,
    format: 'esm',
    loader: { '.html': 'copy', '.svg': 'copy' },
    footer: { js: licences.join('\n') },
  });
}

function declareExports() {
  const tsc = createRequire(import.meta.url).resolve('typescript/bin/tsc');
  execFileSync(process.execPath, [tsc, '--project', inProject('tsconfig.exports.json')], {
    stdio: 'inherit',
  });
}

/** A worker that had to bundle the workflow itself would start four seconds later. */
async function bundleWorkflow() {
  const entryPoints = SOURCES.filter((file) => file.startsWith('workflows/')).map(inProject);
  await build({ entryPoints, outdir: inProject('dist/workflows'), target: 'node20' });
  const workflowsPath = inProject('dist/workflows/run.js');
  const failureConverterPath = inProject('dist/workflows/failure-converter.js');
  const logger = new DefaultLogger('ERROR');
  const { code } = await bundleWorkflowCode({ workflowsPath, failureConverterPath, logger });
  writeFileSync(inProject('dist/workflows/bundle.js'), code);
}

await bundleProgram();
hashSources();
await bundlePage();
declareExports();
await bundleWorkflow();
