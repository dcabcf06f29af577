/** Whole runs of `kind: label`, on tiny models. */
import { afterAll, beforeAll, expect, test } from 'vitest';
import { range } from '../support/engine-requests.js';
import { Project } from '../support/project.js';
import { writeTinyModel } from '../support/tiny-model.js';

const project = new Project();
afterAll(() => project.remove());

const LABELS = ['red', 'red hot', 'blue'];
const rowsFrom = (start, count) =>
  range(count).map((at) => ({ text: `${start + at} ${'xyz'[at % 3].repeat(4)}`, label: LABELS[at % 3] }));

const JOB = {
  rounds: 4,
  data: { train: { path: 'texts.jsonl' }, eval: { sums: null, checked: { path: 'checked.jsonl' } } },
  task: {
    kind: 'label',
    labels: LABELS,
    chatTemplate: false,
    template: '{problem}',
    system: null,
    lastNumber: null,
  },
  sampling: { problems: 6, maxTokens: null, shardSize: null, temperature: 8 },
  training: { lora: { layers: 1 } },
};

beforeAll(() => {
  writeTinyModel(project.path('a'), { tied: true });
  project.writeLines('texts.jsonl', rowsFrom(10, 9));
  project.writeLines('checked.jsonl', rowsFrom(50, 6));
});

test('a killed run ends as an unbroken one does, though it lost what the engines had kept', async () => {
  const settings = { ...JOB, rounds: 12, policies: { b: { engine: 'torch' } }, guard: 'off' };
  await project.succeed('run', project.experiment('unbroken', settings));
  const killed = project.start(['run', project.experiment('killed', settings)]);
  await project.until("SELECT 1 FROM reward_history WHERE run = 'killed' AND round = 3");
  killed.child.kill('SIGKILL');
  await killed.ended;
  await project.succeed('run', 'killed.yaml', '--resume');

  const history = project.history('killed');
  expect(new Set(history.digests.map(({ digest }) => digest)).size).toBeGreaterThan(12);
  expect(history).toEqual(project.history('unbroken'));
});

test('sft learns the labels in several steps with a KL term, and reports greedy accuracy', async () => {
  const training = { learningRate: 0.03, steps: 2, kl: 0.001, lora: { rank: 8, layers: 'all' } };
  const settings = {
    method: 'sft',
    rounds: 15,
    policies: { b: null },
    training,
    sampling: { temperature: null },
  };
  const { scores } = await project.json('run', project.experiment('taught', JOB, settings));
  const [before, after] = scores.map(({ metrics }) => metrics.greedy);
  expect(before).toBeLessThan(0.5);
  expect(after).toBe(1);
});

test('plan names the row whose gold is not a label', async () => {
  project.write('slip.csv', 'id,text,label\nr1,one,RED\nr2,two,\nr3,three,bleu\n');
  const settings = { data: { train: { path: 'slip.csv' } }, sampling: { problems: 2 } };
  const { code, stderr } = await project.cohort('plan', project.experiment('slip', JOB, settings));
  expect(code).toBe(2);
  expect(stderr).toContain('"bleu" of problem r3 ("three") is not one of task.labels');
});
