import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { beforeAll, describe, expect, it } from 'vitest';
import { packageFile } from '../../../system/installation.js';
import { requirePython } from '../../support/python.js';

describe("the torch engine's kernels for a CPU", () => {
  /** What cpu_kernels_cases.py prints. */
  let cases;
  beforeAll(async () => {
    const script = packageFile('test', 'engines', 'torch', 'cpu_kernels_cases.py');
    const { stdout } = await promisify(execFile)(requirePython(), [script]);
    cases = JSON.parse(stdout.trim().split('\n').at(-1));
  }, 300_000);

  it("give a packed row the states and gradients of transformers' own rows", () => {
    expect(cases.gradients).toHaveLength(2);
    for (const { states, gradient } of cases.gradients) {
      expect(states).toBeLessThan(1e-5);
      expect(gradient).toBeLessThan(1e-4);
    }
  });

  it('read once what the prompts begin with, and what the completions of a block begin with', () => {
    const prompts = 8 + (1 + 5) + (1 + 20) + 1;
    const completions = 30 + 90 + 100 + 140 + (300 + 3) + 4;
    expect(cases.gradients[0].tokens).toBe(prompts + completions);
  });

  it('sample from a packed copy that follows the adapter and the weights', () => {
    expect(cases.float32).toHaveLength(2);
    for (const { errors, warnings, isPacked } of cases.float32) {
      expect({ warnings, isPacked }).toEqual({ warnings: [], isPacked: cases.hasOnednn });
      expect(Math.max(...errors)).toBeLessThan(1e-4);
    }
    expect(cases.bfloat16.warnings).toEqual([]);
    expect(Math.max(...cases.bfloat16.errors)).toBeLessThan(0.05);
  });

  it('multiply as PyTorch does, with a single row, input or output too', () => {
    expect(cases.products).toHaveLength(5);
    expect(Math.max(...cases.products)).toBeLessThan(1e-4);
  });

  it('keep the decimals of high attention scores in bfloat16', () => {
    expect(Math.max(...cases.attention)).toBeLessThan(0.02);
  });

  it("give log-probabilities and entropies autograd's gradient", () => {
    expect(cases.tokenMeasures).toBeLessThan(1e-5);
  });
});
