import { existsSync, readFileSync, rmSync, statSync, utimesSync } from 'node:fs';
import { afterAll, beforeEach, expect, test, vi } from 'vitest';
import { review } from '../../runtime/preflight/index.js';
import { LARGE_BYTES } from '../../runtime/preflight/remembered.js';
import { scan } from '../../runtime/preflight/scan.js';
import { loadExperiment } from '../../spec/file/load.js';
import { PROBLEMS, Project } from '../support/project.js';
import { writeTinyModel } from '../support/tiny-model.js';

vi.mock('../../runtime/preflight/scan.js', { spy: true });

const project = new Project();
afterAll(() => project.remove());

const note = 'x'.repeat(LARGE_BYTES / 10);
const ROWS = PROBLEMS.map((row, at) => ({ ...row, id: at % 11, note }));

beforeEach(() => {
  vi.stubEnv('COHORT_CACHE', project.path('cache'));
  rmSync(project.path('cache'), { recursive: true, force: true });
  project.writeLines('train.jsonl', ROWS);
  project.writeLines('test.jsonl', PROBLEMS.slice(0, 1));
});

const ONE_POLICY = {
  method: 'grpo',
  policies: { b: null },
  data: { eval: { sums: null, own: { path: 'test.jsonl' } } },
};

async function reviewed(changes = {}) {
  vi.mocked(scan).mockClear();
  const loaded = loadExperiment(project.path(project.experiment('large', ONE_POLICY, changes)));
  const { policies, ...found } = await review(loaded, { say() {} });
  return { ...found, wasScanned: vi.mocked(scan).mock.calls.length > 0 };
}

test('a large file is scanned once, whatever the learning rate', async () => {
  const first = await reviewed();
  expect(first).toMatchObject({ wasScanned: true, problems: { train: 11, own: 1 } });
  expect(first.warnings.join()).toMatch(/"id" is repeated.*left out of training/);
  expect(await reviewed()).toEqual({ ...first, wasScanned: false });
  expect(await reviewed({ training: { learningRate: 0.02 } })).toMatchObject({ wasScanned: false });
  await expect(reviewed({ sampling: { problems: 12 } })).rejects.toThrow('has only 11');
});

test('a change that keeps the size and the time of a file is seen', async () => {
  await reviewed();
  const path = project.path('train.jsonl');
  const { atime, mtime } = statSync(path);
  project.write('train.jsonl', readFileSync(path, 'utf8').replace('"answer":"8"', '"answer":" "'));
  utimesSync(path, atime, mtime);
  await expect(reviewed()).rejects.toThrow('has no gold answer');
});

test('so is a change of a small set, or of a model', async () => {
  await reviewed();
  project.writeLines('test.jsonl', PROBLEMS.slice(0, 2));
  expect(await reviewed()).toMatchObject({ problems: { train: 10, own: 2 } });
  writeTinyModel(project.path('a'), { seed: 3 });
  expect(await reviewed()).toMatchObject({ wasScanned: true });
});

test('nothing is kept of a file that changes during its scan, of a small one, or of rows from code', async () => {
  const actual = await vi.importActual('../../runtime/preflight/scan.js');
  vi.mocked(scan).mockImplementationOnce((...args) => {
    project.writeLines('train.jsonl', ROWS.slice(0, 11));
    return actual.scan(...args);
  });
  await reviewed();
  await reviewed({ data: { train: { prepare: project.write('same.mjs', 'export default (row) => row;') } } });
  project.writeLines('train.jsonl', PROBLEMS);
  await reviewed();
  expect(existsSync(project.path('cache', 'scans'))).toBe(false);
});
