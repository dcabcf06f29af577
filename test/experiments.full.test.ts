/** The shipped recipes, on the real models. One short round of each shows that its parts fit and that it trains. */
import { readdirSync } from 'node:fs';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { packageFile } from '../system/installation.js';
import { Project } from './support/project.js';

const project = new Project();
const recipesIn = (folder) =>
  readdirSync(packageFile('experiments', folder)).map((file) => `${folder}/${file}`);

// One host keeps the two models loaded for all of them.
beforeAll(() => void project.start(['serve']));
afterAll(() => project.remove());

test.each([...recipesIn('small'), ...recipesIn('mixtures')])('%s moves the weights', async (recipe) => {
  const shorter = ['rounds=1', 'sampling.problems=4', 'data.eval=null'].flatMap((setting) => [
    '--set',
    setting,
  ]);
  const { run, checkpoints } = await project.json('run', packageFile('experiments', recipe), ...shorter);
  const initial = project.digests(run).flatMap(({ round, digest }) => (round === 0 ? digest : []));
  expect(checkpoints.some(({ digest }) => !initial.includes(digest))).toBe(true);
});
