/** Sweeps whose settings hold secrets, which are not stored. Their runs are queued, and nothing trains. */
import { eq } from 'drizzle-orm';
import { afterAll, expect, it, onTestFinished, vi } from 'vitest';
import { runs } from '../../db/schema.js';
import { launchSweep } from '../../runtime/sweeps/launch.js';
import { planSweep } from '../../runtime/sweeps/plan.js';
import { openOrCreateWorkspace } from '../../runtime/workspace.js';
import { startLocalServer } from '../support/local-server.js';
import { PROBLEMS, Project } from '../support/project.js';

const project = new Project();
afterAll(() => project.remove());
const workspace = openOrCreateWorkspace(project.home);
project.experiment('tiny', {});
vi.stubEnv('COHORT_CACHE', project.path('cache'));

function launch(name, grid) {
  const file = project.write(`${name}.yaml`, JSON.stringify({ experiment: 'tiny.yaml', grid }));
  const plan = planSweep(project.home, project.path(file), { set: [] });
  return launchSweep(workspace, plan, { say() {}, onProgress() {} });
}

it('starts on a signed link, and finds its run again under a new signature', async () => {
  const rows = PROBLEMS.map((row) => JSON.stringify(row)).join('\n');
  const server = await startLocalServer((_, response) => response.end(rows));
  onTestFinished(() => server.close());
  const signed = (signature) => ({ 'data.train.path': [`${server.url}/sums.jsonl?sig=${signature}`] });

  const [first] = await launch('links', signed('SECRET1'));
  expect(first.status).toBe('queued');
  expect(JSON.stringify(first)).not.toContain('SECRET');
  expect(await launch('links', signed('SECRET2'))).toMatchObject([{ id: first.id }]);
});

it('goes on with the runs of a release that spelled the secret out in their variant', async () => {
  const grid = { notify: ['echo SECRET'] };
  const [{ id }] = await launch('told', grid);
  workspace.db.update(runs).set({ variant: 'notify=echo SECRET' }).where(eq(runs.id, id)).run();
  expect(await launch('told', grid)).toMatchObject([{ id, variant: 'notify=#1' }]);
});
