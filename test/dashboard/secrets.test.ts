/** No reply of the dashboard holds a run's `notify` command, which may hold a secret. */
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

const settingsWith = (secret, system) => ({ notify: `curl -H "Authorization: ${secret}"`, task: { system } });

const workspace = openOrCreateWorkspace(mkdtempSync(join(tmpdir(), 'cohort-secrets-')));
let dashboard;

beforeAll(async () => {
  const { db } = workspace;
  const { id: sweepId } = saveSweep(db, { name: 'pair', concurrency: 1 });
  const start = (name, settings, row) =>
    startSyntheticRun(db, { name, rounds: 1, settings, row: { sweepId, variant: name, ...row } });
  const parent = start('first', settingsWith('secret-1', 'Be brief.'));
  const fork = start('second', settingsWith('secret-2', 'Think.'), { parentId: parent.id });
  noteChanges(db, fork, describeChanges(parent.experiment, fork.experiment));
  dashboard = await openDashboard(workspace.root);
});

afterAll(async () => {
  await dashboard?.close();
  workspace.db.$client.close();
  rmSync(workspace.root, { recursive: true });
});

const ask = async (path) => (await dashboard.visit(`/api${path}`)).json();

it.each(['/runs', '/runs/first', '/runs/second', '/sweeps/pair'])('keeps it out of %s', async (path) => {
  expect(JSON.stringify(await ask(path))).not.toMatch(/secret-\d/);
});

it('still says that it differs, and gives the other settings', async () => {
  expect((await ask('/runs/second')).changes).toEqual(['notify=(hidden)', 'task.system=Think.']);
  expect((await ask('/sweeps/pair')).settings).toEqual([
    { key: 'notify', values: ['(hidden)', '(hidden)'] },
    { key: 'task.system', values: ['Be brief.', 'Think.'] },
  ]);
});
