import { afterAll, describe, expect, it } from 'vitest';
import { latestReader, recordRollback } from '../../db/rollbacks.js';
import { moveRun, updateRun } from '../../db/runs.js';
import { admitQueued, firstOfVariant, runsOfSweep, saveSweep } from '../../db/sweeps.js';
import { openOrCreateWorkspace } from '../../runtime/workspace.js';
import { insertPlainRun } from '../support/plain-runs.js';
import { Project } from '../support/project.js';

const project = new Project();
afterAll(() => project.remove());
const { db } = openOrCreateWorkspace(project.home);

describe('admission', () => {
  it.each([
    [2, 'queued queued queued', 'running running queued'],
    [2, 'queued running queued', 'running running queued'],
    [1, 'completed failed paused cancelled queued', 'completed failed paused cancelled running'],
    [1, 'running running queued queued', 'running running queued queued'],
    [3, 'interrupted queued', 'interrupted queued'],
  ])('with room for %i turns "%s" into "%s"', (concurrency, before, after) => {
    const sweepId = saveSweep(db, { name: before, concurrency }).id;
    before
      .split(' ')
      .forEach((status, at) => insertPlainRun(db, `${sweepId}-${at}`, {}, { status, sweepId }));
    admitQueued(db);
    admitQueued(db);
    expect(runsOfSweep(db, before).map(({ status }) => status)).toEqual(after.split(' '));
  });
});

it("finds a variant's oldest run, in its own sweep", () => {
  const [other, own] = ['other', 'own'].map((name) => saveSweep(db, { name, concurrency: 1 }).id);
  const places = [
    [other, 'b'],
    [own, 'a'],
    [own, 'b'],
    [own, 'b'],
  ];
  places.forEach(([sweepId, variant], at) => insertPlainRun(db, `member-${at}`, {}, { sweepId, variant }));
  expect(firstOfVariant(db, 'own', 'b').name).toBe('member-2');
  expect(firstOfVariant(db, 'own', 'c')).toBeUndefined();
});

it('polling reads again only the runs that go or have moved, and follows a rollback', () => {
  const [going, next, last] = ['running', 'queued', 'queued'].map((status, at) =>
    insertPlainRun(db, `polled-${at}`, {}, { status }),
  );
  const poll = latestReader(db, [going.id, next.id, last.id]);
  const before = poll();
  updateRun(db, going.id, { roundsDone: 1 });
  moveRun(db, next.id, { from: ['queued'], to: 'completed' });
  const after = poll();
  expect(after).toMatchObject([{ roundsDone: 1 }, { status: 'completed' }, { status: 'queued' }]);
  expect(after[2]).toBe(before[2]);

  const fork = insertPlainRun(db, 'polled-fork', {}, { status: 'running', parentId: going.id });
  recordRollback(db, going, fork, 'half the rate');
  expect(poll().map(({ name }) => name)).toEqual(['polled-fork', 'polled-1', 'polled-2']);
});
