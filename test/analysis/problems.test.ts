/** Runs in which even problems are learned and odd ones unlearned, against SQL on the public views. */
import { beforeAll, expect, it } from 'vitest';
import { changeOf } from '../../analysis/problems/change.js';
import { ProblemHistory, wholeHistoryOf } from '../../analysis/problems/history.js';
import { sliceRun } from '../../analysis/problems/slices.js';
import { openDatabase } from '../../db/connection.js';
import { meanInterval } from '../../methods/statistics.js';
import { advanceSyntheticRun, startSyntheticRun } from '../support/synthetic-run.js';

const db = openDatabase(':memory:');
const skillOf = (index, progress) => 0.5 + (index % 2 === 0 ? 0.5 : -0.5) * progress;
const train = (options) => advanceSyntheticRun(db, startSyntheticRun(db, options), { skillOf });
const sql = (text, ...parameters) => db.$client.prepare(text).all(...parameters);
const runs = {};

beforeAll(() => {
  runs.repeated = train({ name: 'repeated', rounds: 10, problems: 16, pool: 32 });
  runs.once = train({ name: 'once', rounds: 10, problems: 12, pool: 120 });
});

/** Each problem's accuracy in some rounds. */
function accuracies(run, split, { value, policy }, [from, to]) {
  return sql(
    `SELECT avg(correct) AS accuracy FROM rollout_history JOIN problem_history USING (run, split, problem_id)
     WHERE run = ? AND split = ? AND columns ->> 'topic' = ? AND policy = ? AND round BETWEEN ? AND ?
     GROUP BY problem_id ORDER BY problem_id`,
    ...[run, split, value, policy, from, to],
  ).map(({ accuracy }) => accuracy);
}

it.each(['repeated', 'once'])('tells the topic that gains from the one that loses, in %s', (name) => {
  const { splits } = sliceRun(db, runs[name], 'topic');
  expect(splits).toMatchObject([
    { split: 'train', early_rounds: [1, 2], late_rounds: [9, 10] },
    { split: 'held-out', early_rounds: [0, 0], late_rounds: [10, 10] },
  ]);
  for (const { split, early_rounds, late_rounds, slices } of splits) {
    expect(slices.map(({ value, policy }) => `${value} ${policy}`)).toEqual([
      'even a',
      'even b',
      'odd a',
      'odd b',
    ]);
    for (const slice of slices) {
      const meanIn = (rounds) => meanInterval(accuracies(name, split, slice, rounds)).mean;
      expect(slice.early).toBeCloseTo(meanIn(early_rounds), 12);
      expect(slice.late).toBeCloseTo(meanIn(late_rounds), 12);
      expect(slice.value === 'even' ? slice.gain_low : -slice.gain_high).toBeGreaterThan(0);
    }
  }
});

it('pairs the problems of an evaluation set', () => {
  const [slice] = sliceRun(db, runs.once, 'topic').splits[1].slices;
  const [first, last] = [0, 10].map((round) => accuracies('once', 'held-out', slice, [round, round]));
  const { low, high } = meanInterval(last.map((accuracy, at) => accuracy - first[at]));
  expect(slice).toMatchObject({ gain_low: expect.closeTo(low, 12), gain_high: expect.closeTo(high, 12) });
});

it('counts wrong labels against the policy that they graded', () => {
  for (const slice of sliceRun(db, runs.once, 'topic').splits[0].slices) {
    const [{ share }] = sql(
      `SELECT avg(NOT correct) AS share FROM label_history JOIN problem_history USING (run, problem_id)
       WHERE run = 'once' AND split = 'train' AND round >= 9 AND stage = ? AND columns ->> 'topic' = ?`,
      ...[`${slice.policy}-rewards`, slice.value],
    );
    expect(slice.late_wrong_labels).toBeCloseTo(share, 12);
  }
});

it('gives a problem a gain only once it has been drawn twice', () => {
  const gainsOf = (run) =>
    wholeHistoryOf(db, run, 'train').problems.map(({ draws }) => changeOf(draws, 'train').gain);
  expect(gainsOf(runs.once)).toEqual(Array(120).fill(null));
  expect(gainsOf(runs.repeated)).toEqual(Array(32).fill(expect.any(Number)));
});

it('follows a live run from where it last read', () => {
  const run = advanceSyntheticRun(db, startSyntheticRun(db, { name: 'live', rounds: 4 }), { until: 2 });
  const history = new ProblemHistory(db, run, 'train');
  while (history.readNextRound());
  expect(history.rounds).toEqual([1, 2]);
  advanceSyntheticRun(db, run);
  while (history.readNextRound());
  expect(history.problems).toEqual(wholeHistoryOf(db, run, 'train').problems);
});

it('puts empty cells and missing ones in one slice', () => {
  const cells = [{ level: '' }, { level: null }, {}, { level: 1 }];
  let made = 0;
  const changeProblem = (problem) => ({ ...problem, columns: cells[made++ % cells.length] });
  const run = train({ name: 'blanks', rounds: 2, problems: 8, pool: 8, changeProblem });
  const [{ slices }] = sliceRun(db, run, 'level').splits;
  expect(slices.filter(({ policy }) => policy === 'a')).toMatchObject([
    { value: '1', problems: 2 },
    { value: null, problems: 6 },
  ]);
});

it('says what is wrong with a column', () => {
  expect(() => sliceRun(db, runs.once, 'topc')).toThrow('no column "topc". Did you mean "topic"?');
  const changeProblem = (problem) => ({ ...problem, columns: { serial: problem.id } });
  const run = train({ name: 'serial', rounds: 2, problems: 52, changeProblem });
  expect(() => sliceRun(db, run, 'serial')).toThrow('104 values in train, and the limit is 100');
  expect(() => sliceRun(db, startSyntheticRun(db, { name: 'new', rounds: 1 }), 'topic')).toThrow(
    'no problem yet',
  );
});
