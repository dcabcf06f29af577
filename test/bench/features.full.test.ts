import { expect, test } from 'vitest';
import { packageFile } from '../../system/installation.js';
import { execute } from '../support/workspaces.js';

function bench(flags, env) {
  const program = [packageFile('node_modules', '.bin', 'jiti'), 'bench/features/index.ts'];
  return execute({ folder: packageFile(), home: '' }, [...program, '--scale', '0.01', ...flags], env);
}

test('it times a command, a server, a function and a page at both sizes, and a peer beside them', async () => {
  const { code, stdout, stderr } = await bench(['--only', 'pack,ui,query(),page problems', '--json']);
  expect(code, stderr).toBe(0);
  const results = JSON.parse(stdout);
  expect(results.map(({ name }) => name)).toEqual(['ui: until ready', 'pack', 'query()', 'page problems']);
  for (const { sizes, small, large, growth } of results) {
    expect(sizes).toEqual([200, 2000]);
    expect(growth).toBeGreaterThan(0);
    expect(growth).toBe(large.seconds / small.seconds);
  }
  const compared = results.filter(({ peer }) => peer);
  expect(compared.map(({ peer }) => peer.name)).toEqual(['tar', "Python's sqlite3"]);
  for (const { large, peer, ratio } of compared) expect(ratio).toBe(large.seconds / peer.large.seconds);
});

test('the table says that a peer is missing, and still has our own times', async () => {
  const { code, stdout, stderr } = await bench(['--only', 'grade'], { COHORT_PYTHON: '/no/python' });
  expect(code, stderr).toBe(0);
  expect(stdout).toMatch(
    /^grade +50 outputs +[\d.]+ +[\d.]+ .*Math-Verify \(math_verify is missing\)[ -]+$/m,
  );
});
