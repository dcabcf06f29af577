import { hash } from 'node:crypto';
import { expect, test } from 'vitest';
import { overlapOf } from '../../../tasks/data/overlap.js';
import { partOf, rowsAt, SplitWriter } from '../../../tasks/data/split.js';
import { load } from './load-content.js';

const rowOf = (text, columns = { problem: text }) => ({
  problem: { id: 'id', text, columns },
  gold: { answer: null, columns: { solution: text } },
});

function splitOf(rows) {
  const writer = new SplitWriter();
  for (const row of rows) writer.add(row);
  return writer.finish();
}

const MANY = Array.from({ length: 1500 }, (_, at) => rowOf(`Is ${at} café?`));

test('rows come back as they were written, and hash as their JSON Lines', () => {
  const rows = [
    ...MANY,
    rowOf('half a pair \ud83d, 😀, "\\\n'),
    rowOf('x'.repeat(400_000)),
    rowOf('Q', { empty: '', first: 'Q', second: 'Q' }),
    rowOf('Q', JSON.parse('{"__proto__": "Q"}')),
    rowOf('Q', {}),
  ];
  const linesOf = (all) => Array.from(all, ({ problem, gold }) => JSON.stringify([problem, gold])).join('\n');
  const split = splitOf(rows);
  expect(linesOf(split.rows)).toBe(linesOf(rows));
  expect(split.hash).toBe(hash('sha256', linesOf(rows)));
});

test('a part of a split is like a copy of those rows', () => {
  const positions = [1, 255, 256, 1024, 1499];
  const copy = splitOf(positions.map((at) => MANY[at]));
  const whole = splitOf(MANY);
  for (const split of [whole, { rows: whole.rows, images: whole.images }]) {
    const part = partOf(split, positions);
    expect([part.hash, part.rows.length]).toEqual([copy.hash, 5]);
    expect([...rowsAt(part, [0, 3])]).toEqual([MANY[1], MANY[1024]]);
  }
});

test('overlap is found in any block, whatever the spacing and the form of Unicode', () => {
  const wanted = [0, 255, 256, 1499];
  const other = splitOf([...wanted, 1500].map((at) => rowOf(` Is\n${at}  cafe\u0301?`)));
  const train = splitOf(MANY);
  for (const split of [train, { rows: train.rows }])
    expect(overlapOf(split, [other])).toEqual({ positions: new Set(wanted), counts: [4] });
});

test('copies of a problem are numbered, however far apart', async () => {
  const rows = MANY.map(({ problem }) => problem.columns);
  const ids = Array.from((await load([...rows, ...rows])).rows, ({ problem }) => problem.id);
  expect(ids.slice(rows.length)).toEqual(ids.slice(0, rows.length).map((id) => `${id}-2`));
});
