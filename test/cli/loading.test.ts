/** A short command's time goes on loading code, so this bounds what each loads. */
import { readFileSync } from 'node:fs';
import { pathToFileURL } from 'node:url';
import { afterAll, expect, test } from 'vitest';
import { createProgram } from '../../cli/program.js';
import { openOrCreateWorkspace } from '../../runtime/workspace.js';
import { packageFile } from '../../system/installation.js';
import { Project } from '../support/project.js';

const SLOW = /node_modules\/(@temporalio|@aws-sdk|undici|jiti|onnxruntime-node|hyparquet)/;

const project = new Project();
openOrCreateWorkspace(project.home).db.$client.close();
afterAll(() => project.remove());

test.each([
  { args: ['--version'], megabytes: 0.25 },
  { args: ['ls'], megabytes: 1.9 },
  { args: ['--home', project.home, 'query', 'select 1'], megabytes: 1.9 },
  { args: ['plan', project.experiment('tiny')], megabytes: 4 },
  { args: ['--help'], megabytes: 5 },
])('$args loads no slow library, and under $megabytes MB of code', async ({ args, megabytes }) => {
  const { code, stderr } = await project.start(args, {
    NODE_OPTIONS: `--import ${pathToFileURL(packageFile('test', 'support', 'list-loaded.js'))}`,
    LOADED_FILES: project.path('loaded.json'),
  }).ended;
  expect(code, stderr).toBe(0);
  const files = JSON.parse(readFileSync(project.path('loaded.json'), 'utf8'));
  const urls = files.map(({ url }) => url);
  expect(urls).toContain(pathToFileURL(project.program).href);
  expect(urls.filter((url) => SLOW.test(url))).toEqual([]);
  expect(files.reduce((sum, { length }) => sum + length, 0)).toBeLessThan(megabytes * 1e6);
});

test('each command is loaded alone by its own name', async () => {
  for (const command of (await createProgram()).commands) {
    const { commands } = await createProgram([command.name(), '--json']);
    expect(commands.map((each) => each.name())).toEqual([command.name()]);
  }
});
