/** No reply of the dashboard holds the text of a setting that an export would leave out. */
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { saveSweep } from '../../db/sweeps.js';
import { describeChanges } from '../../runtime/runs/changes.js';
import { noteChanges } from '../../runtime/runs/extend.js';
import { openOrCreateWorkspace } from '../../runtime/workspace.js';
import { openDashboard } from '../support/browser.js';
import { startSyntheticRun } from '../support/synthetic-run.js';

const settingsWith = (secret, others) => ({
  description: secret,
  notify: `curl -H "Authorization: ${secret}"`,
  policies: { a: { model: `/${secret}/a` } },
  data: { train: { module: `/${secret}/rows.js`, options: { key: secret, pin: 987654 } } },
  sampling: { stop: [secret] },
  ...others,
});

const workspace = openOrCreateWorkspace(mkdtempSync(join(tmpdir(), 'cohort-secrets-')));
let dashboard;

beforeAll(async () => {
  const { db } = workspace;
  const { id: sweepId } = saveSweep(db, { name: 'pair', concurrency: 1 });
  const start = (name, settings, row) =>
    startSyntheticRun(db, { name, rounds: 1, settings, row: { sweepId, variant: name, ...row } });
  const parent = start('first', settingsWith('secret-1'));
  const changes = { method: { name: 'co-rl', weighting: 'probability' }, training: { kl: 0.5 } };
  const fork = start('second', settingsWith('secret-2', changes), { parentId: parent.id });
  noteChanges(
    db,
    fork,
    describeChanges(
      { guard: 'stop', remedies: [] },
      { guard: 'warn', remedies: [{ 'task.system': 'a "secret-3"' }] },
    ),
  );
  dashboard = await openDashboard(workspace.root);
});

afterAll(async () => {
  await dashboard?.close();
  workspace.db.$client.close();
  rmSync(workspace.root, { recursive: true });
});

const ask = async (path) => (await dashboard.visit(`/api${path}`)).json();

it.each(['/runs', '/runs/first', '/runs/second', '/sweeps/pair'])('keeps them out of %s', async (path) => {
  expect(JSON.stringify(await ask(path))).not.toMatch(/secret-\d|987654/);
});

it('still names what changed, with the values that are harmless', async () => {
  const { changes, events } = await ask('/runs/second');
  expect(changes).toEqual(
    expect.arrayContaining(['notify=(hidden)', 'method.weighting=probability', 'training.kl=0.5']),
  );
  expect(events[0].message).toBe('remedies changed from [] to [{"task.system":(hidden)}].');
});
