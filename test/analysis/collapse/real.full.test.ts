/** The shipped collapses, on the real 135M model. Evaluation and embeddings are left out, to save time. */
import { afterAll, expect, it } from 'vitest';
import { packageFile } from '../../../system/installation.js';
import { Project } from '../../support/project.js';

const project = new Project();
afterAll(() => project.remove());

async function collapsesOf(name: string, ...flags): Promise<{ round: number; kind: string }[]> {
  const file = packageFile('experiments', 'collapses', `${name}.yaml`);
  await project.succeed('run', file, '--set', 'data.eval=null', '--set', 'metrics.encoder=none', ...flags);
  return (await project.json('analyze', name)).collapses;
}

it('reports a model that grows sure of wrong answers', async () => {
  expect((await collapsesOf('sure-and-wrong')).map(({ kind }) => kind)).toContain('misleading-reward');
});

it('dates the collapse at a ruinous rate to the first few rounds', async () => {
  const [first] = await collapsesOf('ruinous-rate', '--set', 'rounds=7');
  expect(first.round).toBeLessThanOrEqual(4);
});
