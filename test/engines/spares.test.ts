import { readFileSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { withSpareEngines } from '../../engines/child/spares.js';
import { enginesOf, openPool, scratchFolder, specOf, twoRollouts } from '../support/engines.js';
import { Project } from '../support/project.js';
import { writeTinyModel } from '../support/tiny-model.js';

test('a process outlives its pool only if it has loaded no weights, and serves only its own model', async () => {
  const [one, other] = await Promise.all(
    [1, 2].map((seed) => specOf(writeTinyModel(scratchFolder(), { seed }))),
  );
  await withSpareEngines(async () => {
    const checks = openPool();
    await checks.engine(one).describe();
    await checks.close();
    const kept = enginesOf();
    expect(kept).toHaveLength(1);

    const training = openPool();
    await training.engine(other).sample(twoRollouts());
    expect(enginesOf()).toHaveLength(2);
    await training.close();
    expect(enginesOf()).toEqual(kept);
  });
  expect(enginesOf()).toEqual([]);

  const outside = openPool();
  await outside.engine(one).describe();
  await outside.close();
  expect(enginesOf()).toEqual([]);
});

test('a spare does not serve a model whose files have changed', async () => {
  const folder = writeTinyModel(scratchFolder(), { seed: 1 });
  await withSpareEngines(async () => {
    const before = openPool();
    await before.engine(await specOf(folder)).describe();
    await before.close();

    writeTinyModel(folder, { seed: 1, config: { num_hidden_layers: 3 } });
    const after = openPool();
    const { projections } = await after.engine(await specOf(folder)).describe();
    await after.close();
    expect(projections.some(({ name }) => name.includes('layers.2.'))).toBe(true);
  });
});

test("a command starts each policy's engine once, for its checks and its work", async () => {
  const project = new Project();
  onTestFinished(() => project.remove());
  const log = project.path('started');
  project.write(
    'note.cjs',
    `require('node:fs').appendFileSync(${JSON.stringify(log)}, process.argv[1] + '\\n');`,
  );
  project.environment = { NODE_OPTIONS: `--require ${project.path('note.cjs')}` };

  project.write('rows.csv', 'problem\nWhat is 1 + 1?\n');
  project.write('forks.yaml', 'fork: { run: tiny, round: 0 }\nseeds: [1, 2]');

  for (const command of [
    ['run', project.experiment('tiny', { rounds: 1 })],
    ['eval', 'tiny'],
    ['predict', 'tiny', 'rows.csv'],
    ['screen', 'tiny.yaml', '--problems', '2', '--samples', '2'],
    ['sweep', 'forks.yaml'],
  ]) {
    project.write('started', '');
    await project.succeed(...command);
    expect(readFileSync(log, 'utf8').match(/engines.child.main/g), command[0]).toHaveLength(2);
  }
});
