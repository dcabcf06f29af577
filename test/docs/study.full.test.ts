/** Runs a study of docs/findings.md from its testbed to its table, with fewer seeds and rounds. */
import { execFile } from 'node:child_process';
import { cpSync, readFileSync } from 'node:fs';
import { promisify } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import { parse, stringify } from 'yaml';
import { packageFile } from '../../system/installation.js';
import { Project } from '../support/project.js';

test('a study makes its models, runs its sweep and compares the arms', async () => {
  const project = new Project();
  onTestFinished(() => project.remove());
  cpSync(packageFile('experiments'), project.path('experiments'), { recursive: true });
  const file = 'experiments/studies/rollback.yaml';
  const sweep = parse(readFileSync(project.path(file), 'utf8'));
  project.write(file, stringify({ ...sweep, seeds: [1, 2], set: { ...sweep.set, rounds: 1 } }));

  const { stdout } = await promisify(execFile)(
    packageFile('node_modules', '.bin', 'jiti'),
    [packageFile('bench', 'studies', 'index.ts'), 'rollback'],
    { cwd: project.folder },
  );
  // Each row has its arm, the round, the seeds and the mean.
  for (const arm of ['unguarded', 'guarded'])
    expect(stdout).toMatch(new RegExp(`^eval/held-out/pass@1 +a +${arm}\\D+1 +2 +0\\.\\d+ `, 'm'));
});
