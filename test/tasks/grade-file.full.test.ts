import { readFileSync } from 'node:fs';
import { expect, it } from 'vitest';
import { loadProblems } from '../../tasks/data/load.js';
import { gradeFile, gradeOutput } from '../../tasks/grade-file.js';
import { sharedData } from '../support/shared-data.js';

it('agrees with the labels of the answer cases', async () => {
  const path = sharedData('answer-cases.jsonl');
  const graded = await gradeFile(path);
  const cases = readFileSync(path, 'utf8')
    .trim()
    .split('\n')
    .map((line, row) => ({
      ...(JSON.parse(line) as { equal: boolean; source: string }),
      got: graded[row].equal,
    }));
  const agreement = (prefix: string) => {
    const chosen = cases.filter(({ source }) => source.startsWith(prefix));
    return chosen.filter(({ equal, got }) => equal === got).length / chosen.length;
  };

  expect(agreement('')).toBeGreaterThanOrEqual(0.998);
  for (const prefix of ['gsm8k/', 'qwen2.5-math/', 'reasoning-from-scratch/', 'math-verify/']) {
    expect(agreement(prefix), prefix).toBeGreaterThanOrEqual(0.97);
  }
  expect(cases.filter(({ equal, got }) => got && !equal)).toEqual([]);
  expect(cases.filter(({ equal, got }) => equal && !got).length).toBeLessThanOrEqual(1);
});

/** The last figure is how many the rule for hedges refuses. docs/performance.md gives it as that rule's cost. */
it.each([
  ['math/math500.jsonl', 'solution', 1],
  ['math/train.jsonl', 'solution', 35],
  ['gsm8k/test.jsonl', 'answer', 0],
])('calls no worked solution of %s wrong, and takes few for hedges', async (file, column, refused) => {
  const { rows } = await loadProblems({ path: sharedData(file) });
  const outcomes = [...rows].flatMap(({ problem, gold }) =>
    gold.answer === null ? [] : gradeOutput(gold.answer, String(gold.columns[column]), problem.text).outcome,
  );
  expect(outcomes.filter((outcome) => outcome !== 'right')).toEqual(Array(refused).fill('no-answer'));
});
