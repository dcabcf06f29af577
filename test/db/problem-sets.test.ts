import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import Database from 'better-sqlite3';
import { expect, onTestFinished, test } from 'vitest';
import { openDatabase } from '../../db/connection.js';
import { deleteUnusedSets, withProblemSets } from '../../db/problem-sets.js';
import { inheritRewrites, insertRewrites, problemsAt, problemsOf, rewritesOf } from '../../db/problems.js';
import { deleteLeftovers, unlistRun } from '../../db/removal.js';
import { insertRun, runNamed } from '../../db/runs.js';
import { packageFile } from '../../system/installation.js';
import { resolved } from '../spec/written.js';
import { userFiles } from '../support/user-files.js';

/** More than one transaction writes. */
const MANY = 41_000;

const sums = (length, hash = 'sums') => ({
  hash,
  rows: Array.from({ length }, (_, at) => ({
    problem: { id: `p${at}`, text: `${hash} ${at}`, columns: {} },
    gold: { answer: String(at), columns: {} },
  })),
});

function open(file = userFiles()('cohort.db')) {
  const db = openDatabase(file);
  onTestFinished(() => void db.$client.close());
  const settings = {
    kind: 'training',
    status: 'paused',
    firstRound: 0,
    written: {},
    experiment: resolved({ method: 'grpo' }),
    pins: {},
  };
  return {
    db,
    file,
    count: (rows) => db.$client.prepare(`SELECT count(*) FROM ${rows}`).pluck().get(),
    create: (name, sets) =>
      withProblemSets(db, sets, (useSets) => {
        const run = insertRun(db, { name, key: name, ...settings });
        useSets(run.id);
        return run;
      }),
    remove(name) {
      unlistRun(db, runNamed(db, name).id, () => undefined);
      return deleteLeftovers(db);
    },
  };
}

test('runs with the same problems share one copy, which goes with the last of them', async () => {
  const { count, create, remove } = open();
  await create('a', { train: sums(5) });
  await create('b', { train: sums(5), test: sums(2, 'other') });
  expect([count('problems'), count('problem_history')]).toEqual([7, 12]);
  await remove('b');
  expect([count('problems'), count("problem_history WHERE run = 'a'")]).toEqual([5, 5]);
  await remove('a');
  expect([count('problems'), count('problem_sets')]).toEqual([0, 0]);
});

test('another connection can write while a large set is being stored, and sees no run until it is whole', async () => {
  const { file, count, create } = open();
  const creating = create('a', { train: sums(MANY) });
  const other = new Database(file, { timeout: 0 });
  other.exec("INSERT INTO sweeps (name, concurrency) VALUES ('between', 1)").close();
  expect(count('problems')).toBeGreaterThan(0);
  expect(count('problems')).toBeLessThan(MANY);
  expect(count('runs')).toBe(0);
  await creating;
  expect(count('problem_history')).toBe(MANY);
});

test('a set is whole though two runs store it at once, and a removal deletes it under them', async () => {
  const { db, count, create } = open();
  const creating = ['a', 'b'].map((name) => create(name, { train: sums(MANY) }));
  while (deleteUnusedSets(db, 4000) > 0);
  const [, b] = await Promise.all(creating);
  expect(count('problems')).toBe(MANY);
  expect(problemsAt(db, b.id, 'train', [MANY - 1, 3]).map(({ problem }) => problem.id)).toEqual([
    'p40999',
    'p3',
  ]);
});

test("a rewrite belongs to its run, and to the run's forks from that round on", async () => {
  const { db, create } = open();
  const [parent, early, late] = await Promise.all(
    ['a', 'b', 'c'].map((name) => create(name, { train: sums(2) })),
  );
  const rows = problemsOf(db, parent.id, 'train');
  insertRewrites(db, [
    { runId: parent.id, problemId: rows[1].rowId, stage: 'r', round: 2, text: 'Reworded' },
  ]);
  inheritRewrites(db, { parentId: parent.id, runId: early.id, stage: 'r', round: 1 });
  inheritRewrites(db, { parentId: parent.id, runId: late.id, stage: 'r', round: 2 });
  const textsOf = (run) =>
    rewritesOf(db, { runId: run.id, stage: 'r', round: 9 }, rows).map((row) => row?.text);
  expect([early, late].map(textsOf)).toEqual([
    [undefined, undefined],
    [undefined, 'Reworded'],
  ]);
});

test('a new run shares the problems of a run from format 2', async () => {
  const path = userFiles();
  execFileSync('tar', ['-xzf', packageFile('test', 'fixtures', 'format-2.tar.gz')], { cwd: path() });
  const { db, count, create } = open(path('.cohort/cohort.db'));
  const recorded = JSON.parse(readFileSync(path('views.json'), 'utf8'));
  for (const view of ['problem_history', 'rewrite_history', 'advantage_history']) {
    expect(db.$client.prepare(`SELECT * FROM ${view}`).all()).toEqual(recorded[view]);
  }
  expect(db.$client.pragma('foreign_key_check')).toEqual([]);

  const old = runNamed(db, 'kept');
  const rows = problemsOf(db, old.id, 'train');
  const fork = await create('fork', { train: { hash: old.pins.data.train, rows } });
  expect(problemsOf(db, fork.id, 'train')).toEqual(rows);
  expect(count('problems')).toBe(recorded.problem_history.length);
});
