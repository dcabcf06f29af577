import { readFileSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { SpareEngines } from '../../engines/child/spares.js';
import { enginesOf, openPool, scratchFolder, specOf, twoRollouts } from '../support/engines.js';
import { Project } from '../support/project.js';
import { writeTinyModel } from '../support/tiny-model.js';

test('a process outlives its pool only if it has loaded no weights, and serves only its own model', async () => {
  const [one, other] = await Promise.all(
    [1, 2].map((seed) => specOf(writeTinyModel(scratchFolder(), { seed }))),
  );
  const spares = new SpareEngines();
  onTestFinished(() => spares.close());

  const checks = openPool({ spares });
  await checks.engine(one).describe();
  await checks.close();
  const kept = enginesOf();
  expect(kept).toHaveLength(1);

  const training = openPool({ spares });
  await training.engine(other).sample(twoRollouts());
  expect(enginesOf()).toHaveLength(2);
  await training.close();
  expect(enginesOf()).toEqual(kept);

  await spares.close();
  expect(enginesOf()).toEqual([]);
});

test("a run starts each policy's engine once, for its checks and its training", async () => {
  const project = new Project();
  onTestFinished(() => project.remove());
  const log = project.path('started');
  project.write(
    'note.cjs',
    `require('node:fs').appendFileSync(${JSON.stringify(log)}, process.argv[1] + '\\n');`,
  );
  project.environment = { NODE_OPTIONS: `--require ${project.path('note.cjs')}` };

  await project.succeed('run', project.experiment('tiny', { rounds: 1 }));
  expect(readFileSync(log, 'utf8').match(/engines.child.main/g)).toHaveLength(2);
});
