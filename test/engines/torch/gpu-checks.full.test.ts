import { spawnSync } from 'node:child_process';
import { describe, expect, it } from 'vitest';
import { packageFile } from '../../../system/installation.js';
import { requirePython } from '../../support/python.js';
import { customisePython } from './torch.js';

interface Result {
  model: string;
  check: string;
  status: string;
  note: string;
  figures: Record<string, number>;
}

/** Spoils the fast path's attention, by negating its sum of values. */
const WRONG_ATTENTION = `
import torch
weighted_sum = torch.nn.functional.embedding_bag
torch.nn.functional.embedding_bag = lambda *arguments, **options: -weighted_sum(*arguments, **options)
`;

function runChecks(seconds: number, isOnGpu = false) {
  const tiny = isOnGpu ? [] : ['--device', 'cpu', '--tiny'];
  const args = [packageFile('python', 'gpu_checks.py'), ...tiny, '--seconds', `${seconds}`];
  // On shapes so small, threads would only wait for each other.
  const env = { ...process.env, ...(!isOnGpu && { OMP_NUM_THREADS: '1' }) };
  const { status, stdout, stderr } = spawnSync(requirePython(), args, { env, encoding: 'utf8' });
  const lastLine = stdout.trim().split('\n').at(-1) ?? '';
  expect(lastLine, stderr).toMatch(/^\{/);
  return { status, stdout, results: (JSON.parse(lastLine) as { results: Result[] }).results };
}

// With COHORT_TEST_DEVICE=cuda the first runs at full size on the GPU, and prints its table.
describe("the sampler's GPU checks, with tiny shapes on the CPU", () => {
  it('pass, and time sampling', () => {
    const isOnGpu = process.env.COHORT_TEST_DEVICE === 'cuda';
    const { status, stdout, results } = runChecks(850, isOnGpu);
    if (isOnGpu) console.log(stdout);
    expect(results.filter((result) => result.status !== 'passed')).toEqual([]);
    expect(status).toBe(0);
    const timed = results.filter(({ figures }) => figures.tokensPerSecond > 0);
    const checks = ['48 x 1024', '256 x 1024', 'long-tailed'];
    for (const model of ['Qwen2.5-3B', 'Llama-3.2-3B']) {
      expect(timed.filter((result) => result.model === model).map(({ check }) => check)).toEqual(checks);
    }
    expect(stdout).toMatch(/^Qwen2.5-3B +48 x 1024 +passed .*limit .*generate /m);
  });

  it('exit with 1 when the fast path is wrong, and skip what the time does not allow', () => {
    customisePython(WRONG_ATTENTION);
    const { status, results } = runChecks(59);
    expect(status).toBe(1);
    expect(results[0]).toMatchObject({ status: 'failed', note: expect.stringContaining('differed from') });
    expect(results.at(-1)).toMatchObject({ status: 'skipped', note: 'There was not enough time left.' });
  });
});
