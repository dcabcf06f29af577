import { expect, test } from 'vitest';
import { openReadOnly } from '../../db/connection.js';
import { copyRun } from '../../db/copy-run.js';
import { runWithId, updateRun } from '../../db/runs.js';
import { openOrCreateWorkspace } from '../../runtime/workspace.js';
import { advanceSyntheticRun, startSyntheticRun } from '../support/synthetic-run.js';
import { userFiles } from '../support/user-files.js';

const newWorkspace = () => openOrCreateWorkspace(userFiles()());

/** Its first two rounds alternate with another run's, so that its ids have gaps. */
function workspaceWithRun(name) {
  const workspace = newWorkspace();
  const { db } = workspace;
  const runs = [`beside-${name}`, name].map((own) =>
    startSyntheticRun(db, { name: own, rounds: 3, problems: 2 }),
  );
  for (const until of [1, 2]) for (const run of runs) advanceSyntheticRun(db, run, { until });
  const { id, pins } = runs[1];
  updateRun(db, id, { pins: { ...pins, data: { train: name, 'held-out': name } } });
  return { ...workspace, run: runWithId(db, id) };
}

function historyOf({ $client: client }, run) {
  const rows = (sql) => client.prepare(sql).all(run);
  return {
    rounds: rows('SELECT rounds_done FROM run_history WHERE run = ?'),
    rollouts: rows(`
      SELECT round, stage, problem_id, sample, prompt, text, advantage FROM rollout_history WHERE run = ? ORDER BY id`),
    labels: rows('SELECT * FROM label_history WHERE run = ? ORDER BY round, stage, problem_id'),
    metrics: rows('SELECT * FROM metric_history WHERE run = ? ORDER BY round, stage, policy, name'),
    found: rows(`
      SELECT count(*) FROM rollout_search JOIN rollout_history ON id = rollout_search.rowid
      WHERE rollout_search MATCH 'answer' AND run = ?`),
  };
}

test('a copy beside other runs has its own problems and prompts, and can be searched', async () => {
  const [source, target] = [workspaceWithRun('copied'), workspaceWithRun('resident')];
  const resident = historyOf(target.db, 'resident');
  await copyRun(source.db, source.run, target.db, () => ({}));
  expect(historyOf(target.db, 'copied')).toEqual(historyOf(source.db, 'copied'));
  expect(historyOf(target.db, 'resident')).toEqual(resident);
  expect(target.db.$client.pragma('foreign_key_check')).toEqual([]);
});

test('a run that trains on during a live copy is copied as it was at the start', async () => {
  const [source, target] = [workspaceWithRun('live'), newWorkspace()];
  const before = historyOf(source.db, 'live');
  // It runs when the copy first pauses, after its first round.
  setImmediate(() => advanceSyntheticRun(source.db, source.run));
  await copyRun(openReadOnly(source.databaseFile), source.run, target.db, () => ({}), { isLive: true });
  expect(historyOf(source.db, 'live').rounds).toEqual([{ rounds_done: 3 }]);
  expect(historyOf(target.db, 'live')).toEqual(before);
});
