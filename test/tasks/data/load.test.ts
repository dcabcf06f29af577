import { describe, expect, it } from 'vitest';
import { overlapOf } from '../../../tasks/data/overlap.js';
import { loadProblems } from '../../../tasks/data/load.js';
import { encodePng } from '../../../tasks/data/built-in/png.js';
import { userFiles } from '../../support/user-files.js';
import { golds, jsonLines, load, texts } from './load-content.js';

describe('an unexpected column name shows before any model loads', () => {
  const rows = [{ aufgabe: { text: 'One?' }, loesung: 1 }];

  it('with the line, the missing field and the fields present', async () => {
    await expect(load(rows)).rejects.toThrow(
      /line 1: the field "problem".* missing.*"aufgabe", "loesung".*`fields/,
    );
  });

  it('also in a late row that `limit` leaves out', async () => {
    const content = '{"question":"a"}\n\n{"qestion":"b","answer":2}';
    await expect(load(content, { limit: 1 })).rejects.toThrow(
      /line 3: the field "question" is missing.*"qestion", "answer"/,
    );
  });

  it('and a mapping resolves it', async () => {
    const data = await load(rows, { fields: { problem: 'aufgabe.text', gold: 'loesung' } });
    expect([texts(data), golds(data)]).toEqual([['One?'], ['1']]);
    expect([...data.rows][0].problem.columns).not.toHaveProperty('loesung');
    await expect(load(rows, { fields: { problem: 'task' } })).rejects.toThrow('Correct `fields.problem`');
  });
});

describe('known layouts need no mapping', () => {
  const asked = { role: 'user', content: 'Q' };

  it.each([
    [{ question: 'Q', answer: 'Add them.\n#### 1,200' }, 'Q', '1200'],
    [{ problem: 'Q', solution: 'So $\\boxed{\\frac{1}{2}}$.' }, 'Q', '\\frac{1}{2}'],
    [{ problem: 'Q', solution: 'So $\\boxed{1}$ and $\\boxed{9}$.' }, 'Q', '1, 9'],
    [{ Body: 'Ann has 2', Question: 'How many?', Answer: '2.0' }, 'Ann has 2. How many?', '2'],
    [{ Question: 'Double number0 ?', Numbers: '4.0', Answer: 8 }, 'Double 4 ?', '8'],
    [{ prompt: [asked], reward_model: { ground_truth: '3', style: 'rule' } }, 'Q', '3'],
    [{ prompt: [asked], reward_model: { ground_truth: { question: 'Q', target: 3 } } }, 'Q', '3'],
    [{ messages: [asked, { role: 'assistant', content: '\\boxed{3}' }] }, 'Q', '3'],
    [{ question: 'Q', options: ['A)4', 'B)5'], correct: 'B' }, 'Q', 'B'],
    [{ question: 'Q', choices: ['x', 'y'], answer: 1 }, 'Q', 'B'],
    [{ question: 'Q\nA. x\nB. y', choices: ['x', 'y'], answer: 'x' }, 'Q', 'A'],
    [
      { prompt: 'def f():\n', entry_point: 'f', test: '', canonical_solution: '  pass' },
      'def f():\n',
      '  pass',
    ],
    [{ problem: 'Q' }, 'Q', null],
  ])('%j', async (row, text, gold) => {
    const data = await load([row]);
    expect([texts(data), golds(data)]).toEqual([[text], [gold]]);
  });

  it('reads images beside the file', async () => {
    const png = encodePng(2, 2, () => [0, 0, 0]);
    const row = (image: string) => jsonLines([{ question: 'Count.\n<image1>', image }]);
    const path = userFiles({ good: row('images/a.png'), bad: row('images/b.png'), 'images/a.png': png });
    const { rows, images } = await loadProblems({ path: path('good') });
    expect([...rows]).toMatchObject([{ problem: { text: 'Count.', images: [...images.keys()] } }]);
    expect([...images.values()].map((image) => [...image])).toEqual([[...png]]);
    await expect(loadProblems({ path: path('bad') })).rejects.toThrow(
      'line 1: the image "images/b.png" does not exist',
    );
  });
});

describe('gold', () => {
  const rowsWith = (answer: number) =>
    Array.from({ length: 10 }, (_, at) => ({
      problem: `Q${at}`,
      answer,
      extra: { at, solution: `${answer}` },
    }));

  it('has no say in problems, ids, order or the holdout', async () => {
    const problems = async (answer: number) => {
      const { rows, heldOut } = await load(rowsWith(answer), { holdout: 3 });
      return [rows, heldOut.rows].map((part) => Array.from(part, ({ problem }) => problem));
    };
    expect(await problems(1)).toEqual(await problems(2));
    expect((await problems(1)).map((part) => part.length)).toEqual([7, 3]);
  });

  it('cannot filter rows', async () => {
    await expect(load(rowsWith(1), { where: { answer: 1 } })).rejects.toThrow('gives the answer away');
  });

  it('may be missing from some rows, with a warning', async () => {
    const data = await load('problem,answer\na,1\nb,');
    expect(golds(data)).toEqual(['1', null]);
    expect(data.warnings).toEqual([expect.stringContaining('1 of 2 rows, first on line 3')]);
  });
});

describe('rows are chosen', () => {
  const rows = ['1', '3', '5', '?'].map((level) => ({ problem: level, level: `Level ${level}` }));

  it.each([
    [{ where: { level: { min: 3, max: 5 } } }, ['3', '5']],
    [{ where: { Level: [1, 5] } }, ['1', '5']],
    [{ where: { level: 'level ?' } }, ['?']],
    [{ where: { level: { min: 3 } }, limit: 1 }, ['3']],
  ])('by %j', async (source, kept) => expect(texts(await load(rows, source))).toEqual(kept));

  it('or the values that exist are named', async () => {
    await expect(load(rows, { where: { level: 9 } })).rejects.toThrow('"Level 1", "Level 3"');
  });
});

it('draws a different picture for each built-in shapes problem, with each count in turn', async () => {
  const data = await loadProblems({ builtin: 'shapes', limit: 6 });
  expect(golds(data).sort()).toEqual(['1', '2', '3', '4', '5', '6']);
  expect(data.images.size).toBe(6);
});

it('gives each built-in story the answer that its words lead to', async () => {
  const { rows } = await loadProblems({ builtin: 'stories', split: 'test' });
  expect(new Set(Array.from(rows, ({ problem }) => problem.text)).size).toBe(500);
  for (const { problem, gold } of rows) {
    const [start, change] = problem.text.match(/\d+/g).map(Number);
    const left = problem.text.includes('more') ? start + change : start - change;
    expect(left).toBeGreaterThan(0);
    expect(gold.answer).toBe(String(left));
  }
});

describe('overlap', () => {
  it('counts shared problems, whatever their spacing, but not those with other options', async () => {
    const train = await load([{ problem: 'a  b' }, { problem: 'Pick.', options: ['1', '2'] }]);
    const other = await load([{ problem: 'a b' }, { problem: 'Pick.', options: ['3', '4'] }]);
    expect(overlapOf(train, [other]).counts).toEqual([1]);
  });

  it.each([
    ['arithmetic', [3000, 1000]],
    ['stories', [2000, 500]],
  ])('is none between the splits of the built-in %s', async (builtin, sizes) => {
    const [train, test] = await Promise.all(
      ['train', 'test'].map((split) => loadProblems({ builtin, split })),
    );
    expect([train.rows.length, test.rows.length]).toEqual(sizes);
    expect(overlapOf(train, [test]).counts).toEqual([0]);
  });
});

it.each([
  ['text,label,answer,confidence\nhi,person,model,0.9', 'person'],
  ['text,answer,confidence,label\nhi,model,0.9,person', 'person'],
  ['text,input_answer,answer,confidence\nhi,person,model,0.9', 'person'],
  ['text,answer,confidence\nhi,model,0.9', 'model'],
  ['text,answer,label\nhi,first,second', 'first'],
])("a person's gold comes before the answers that predict wrote: %j", async (content, gold) => {
  expect(golds(await load(content))).toEqual([gold]);
});
