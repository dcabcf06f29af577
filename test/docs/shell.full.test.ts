/**
 * Runs the shell commands of each page as they stand, in a folder that is like a clone after `npm start`. The hub's
 * cache holds tiny random models under the names that the pages use.
 */
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { delimiter } from 'node:path';
import { createInterface } from 'node:readline';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { ModelCache } from '../../engines/hub/cache.js';
import { packageFile } from '../../system/installation.js';
import { Project } from '../support/project.js';
import { HUB_COMMIT } from '../support/stand-in-hub.js';
import { writeTinyEncoder } from '../support/tiny-encoder.js';
import { writeTinyModel } from '../support/tiny-model.js';
import { COHORT, environmentOf } from '../support/workspaces.js';
import { blocksOf, filesOf, PAGES, read } from './pages.js';

const MODELS = [
  'HuggingFaceTB/SmolLM2-135M-Instruct',
  'HuggingFaceTB/SmolLM2-360M-Instruct',
  'openai-community/gpt2',
];

/** Flags that shrink a long command. */
const SMALLER = {
  'npx cohort run requests.yaml': '--set rounds=2',
  'cohort sweep examples/sweep.yaml': '--set rounds=1 --set data.eval.held-out.limit=4',
  'cohort run planted/experiment.yaml': '--set rounds=2',
  'npm run bench -- --rounds 2': '--only short --engine onnx',
  'npm run bench:features': '--only query --scale 0.01',
  'npm run bench:paper -- --only shared,ahead,apart,nodes': '--only shared --scale 0.01 --encoder none',
  'npx jiti bench/scale.ts long': '100',
};

/** These are run up to the point where they find no GPU. */
const NEEDS_GPUS = /--gpus all/;

/** `.ci/run` calls the first itself, and test/system/installation.full.test.ts installs the package. */
const RUN_ELSEWHERE = ['npm test', 'npm install ../cohort'];

/** These pages tell their reader to begin in an empty folder. */
const FROM_SCRATCH = ['docs/tutorial.md', 'docs/custom.md'];

/** What a page says that its commands lead to. */
const OUTCOMES = {
  'docs/tutorial.md'(project) {
    expect(read('docs/tutorial.md')).toContain(read('examples/labels/requests.yaml'));
    const [header, ...rows] = readFileSync(project.path('labelled.csv'), 'utf8').trim().split(/\r?\n/);
    expect(header).toBe('text,answer,confidence');
    expect(rows).toHaveLength(50);
    for (const row of rows) expect(row).toMatch(/,(banking|food|cars|travel|work),[\d.]+$/);
  },
  'docs/custom.md'(project, printed) {
    expect(project.history('base-replay').rollouts).toEqual(project.history('base').rollouts);
    expect(project.history('careful').rollouts).not.toEqual(project.history('base').rollouts);
    expect(project.query("SELECT 1 FROM metric_history WHERE name = 'train/custom/lead'")).not.toEqual([]);
    expect(printed.at(-1)).toMatch(/co-rl[^]*careful/);
  },
};

const clone = new Project();
afterAll(() => clone.remove());

function commandsOf(page) {
  const lines = blocksOf(page, 'sh').flatMap((block) => block.trim().split('\n'));
  return lines.map((line) => line.replace(/ +# .*/, ''));
}

/** An npm script's own set-up is left out, since it would build again under the other tests. */
function scriptOf(command) {
  const { scripts } = JSON.parse(read('package.json'));
  const line = command
    .replace(/^npm (?:run )?([\w:]+)(?: --(?= ))?/, (_, name) =>
      scripts[name].replace('node scripts/set-up.js && ', ''),
    )
    .replace(/^npx /, '');
  return `${line} ${SMALLER[command] ?? ''}`;
}

function optionsOf(project) {
  const PATH = [clone.path('bin'), packageFile('node_modules', '.bin'), process.env.PATH].join(delimiter);
  const hub = { HF_HUB_CACHE: clone.path('hub'), HF_HUB_OFFLINE: '1' };
  return { cwd: project.folder, env: { ...environmentOf(project), ...hub, PATH, CUDA_VISIBLE_DEVICES: '' } };
}

function run(project, command) {
  const options = { ...optionsOf(project), ...(command.includes('bench') && { cwd: packageFile() }) };
  return new Promise((resolve) =>
    execFile('sh', ['-c', scriptOf(command)], options, (error, stdout, stderr) =>
      resolve({ code: error?.code ?? 0, stdout, stderr }),
    ),
  );
}

async function expectDashboard(project, command) {
  const server = spawn('sh', ['-c', `exec ${scriptOf(command)} 2>&1`], optionsOf(project));
  onTestFinished(() => void server.kill('SIGKILL'));
  const [line] = await once(createInterface(server.stdout), 'line');
  const reply = await fetch(/http\S+/.exec(line)[0], { redirect: 'manual' });
  expect(reply.status).toBeLessThan(400);
}

function linkSource(project) {
  for (const name of ['experiments', 'examples', 'dist']) symlinkSync(packageFile(name), project.path(name));
}

async function cache(name, write) {
  const model = new ModelCache(clone.path('hub'), name);
  write(model.snapshot(HUB_COMMIT));
  await model.saveCommit('main', HUB_COMMIT);
}

beforeAll(async () => {
  for (const [seed, name] of MODELS.entries())
    await cache(name, (folder) => writeTinyModel(folder, { seed }));
  await cache('Xenova/all-MiniLM-L6-v2', writeTinyEncoder);
  mkdirSync(clone.path('bin'));
  const program = COHORT.map((part) => `'${part}'`).join(' ');
  writeFileSync(clone.path('bin', 'cohort'), `#!/bin/sh\nexec ${program} "$@"\n`, { mode: 0o755 });
  linkSource(clone);
  const { code, stderr } = await run(clone, 'npm start');
  expect(code, stderr).toBe(0);
});

test.each(PAGES.filter((page) => commandsOf(page).length > 0))('the commands of %s work', async (page) => {
  const project = new Project();
  onTestFinished(() => project.remove());
  if (FROM_SCRATCH.includes(page)) {
    mkdirSync(project.path('node_modules'));
    symlinkSync(packageFile(), project.path('node_modules', 'cohort-rl'));
  } else {
    linkSource(project);
    cpSync(clone.home, project.home, { recursive: true });
  }
  for (const [name, text] of Object.entries(filesOf(page))) project.write(name, text);

  const printed = [];
  for (const command of commandsOf(page)) {
    if (command === 'npm start' || RUN_ELSEWHERE.includes(command)) continue;
    if (command.endsWith('cohort ui')) {
      await expectDashboard(project, command);
      continue;
    }
    const { code, stdout, stderr } = await run(project, command);
    if (NEEDS_GPUS.test(command)) expect([code, stderr], command).toEqual([2, expect.stringMatching(/GPU/)]);
    else expect(code, `${command}\n${stderr}`).toBe(0);
    printed.push(stdout);
  }
  OUTCOMES[page]?.(project, printed);
});
