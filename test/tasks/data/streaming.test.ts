import { gzipSync } from 'node:zlib';
import { parquetWriteBuffer } from 'hyparquet-writer';
import { describe, expect, it } from 'vitest';
import type { OpenFile } from '../../../tasks/data/dataset.js';
import { delimitedRecords } from '../../../tasks/data/formats/delimited.js';
import { jsonRecords } from '../../../tasks/data/formats/json.js';
import { TextWindow } from '../../../tasks/data/formats/text.js';
import { MAX_ROWS } from '../../../tasks/data/limits.js';
import { CHUNK_BYTES } from '../../../tasks/data/records.js';
import { golds, jsonLines, load, texts } from './load-content.js';

const rowsOf = <T>(length: number, row: (at: number) => T) => Array.from({ length }, (_, at) => row(at));

describe('`limit` and `where` apply while reading', () => {
  it('so a Parquet file of more rows than the limit gives its first', async () => {
    const data = new Int32Array(MAX_ROWS + 1).map((_, at) => at);
    const file = parquetWriteBuffer({
      columnData: [{ name: 'problem', data, type: 'INT32', encoding: 'PLAIN' }],
      codec: 'UNCOMPRESSED',
      statistics: false,
    });
    expect(texts(await load(new Uint8Array(file), { limit: 100 }))).toEqual(rowsOf(100, String));
  });

  it('so the far end of a file is never read', async () => {
    const rows = rowsOf(3000, (at) => ({ problem: `Q${at}`, part: at % 1000, pad: 'x'.repeat(1000) }));
    const cutShort = gzipSync(jsonLines(rows).repeat(4)).subarray(0, -10);
    expect(texts(await load(cutShort, { where: { part: 7 }, limit: 2 }))).toEqual(['Q7', 'Q1007']);
    await expect(load(cutShort, { where: { part: 7 } })).rejects.toThrow('cut short');
  });

  it('but the held-out problems do not depend on `limit`', async () => {
    const rows = rowsOf(1500, (at) => ({ problem: `Q${at}` }));
    const [few, all] = [await load(rows, { holdout: 20, limit: 5 }), await load(rows, { holdout: 20 })];
    expect([few.rows.length, all.rows.length, all.heldOut.rows.length]).toEqual([5, 1480, 20]);
    expect(texts(few.heldOut)).toEqual(texts(all.heldOut));
  });
});

describe('a late row changes how the early ones are read', () => {
  it('by a column that gives the answer away, or holds options', async () => {
    const rows = [
      ...rowsOf(200, (at) => ({ problem: `Q${at}` })),
      { problem: 'Z', choices: ['x', 'y'], answer: 'y' },
    ];
    const last = [...(await load(rows)).rows].at(-1);
    expect(last).toMatchObject({ gold: { answer: 'B' } });
    expect(last.problem.columns).toEqual({ problem: 'Z', options: ['x', 'y'] });
  });

  it('by showing that positions count from 1', async () => {
    const rows = rowsOf(200, (at) => ({ problem: `Q${at}`, choices: ['x', 'y'], answer: at < 199 ? 1 : 2 }));
    expect(golds(await load(rows, { limit: 1 }))).toEqual(['A']);
  });

  it('by repeating an id', async () => {
    const data = await load(rowsOf(200, (at) => ({ id: at % 199, problem: `Q${at}` })));
    expect([...data.rows][0].problem.id).toMatch(/^[\da-f]{12}$/);
    expect(data.warnings).toEqual([expect.stringContaining('"id" is repeated on line 200')]);
  });

  it('by having a column that `fields` and `columns` name', async () => {
    const rows = [...rowsOf(200, (at) => ({ problem: `Q${at}` })), { problem: 'Z', key: 4 }];
    expect(golds(await load(rows, { fields: { gold: 'key' }, columns: ['problem', 'key'] })).at(-1)).toBe(
      '4',
    );
    await expect(load(rows, { fields: { gold: 'kye' } })).rejects.toThrow('Correct `fields.gold`');
    await expect(load(rows, { columns: ['problem', 'kye'] })).rejects.toThrow('has no column "kye"');
    await expect(load(rows, { columns: ['problme', 'key'] })).rejects.toThrow('has no column "problme"');
  });
});

describe('wherever the chunks of a file end', () => {
  const ROWS = [
    { problem: 'Zoë pays €5,\nthen "7" \\ 😀', answer: '12345678901234567891' },
    { problem: '{[', answer: '2' },
    { problem: 'é', answer: '3' },
  ];
  const json = (text: string) => text.replace(/"(\d{20})"/, '$1');
  const csv = `problem,answer\n${ROWS.map((row) => `"${row.problem.replaceAll('"', '""')}",${row.answer}\n`).join('')}`;

  async function read(bytes: Buffer, size: number, isCsv: boolean) {
    const parts = rowsOf(Math.ceil(bytes.length / size), (at) =>
      bytes.subarray(at * size, (at + 1) * size),
    ).values();
    const window = new TextWindow({ next: () => Promise.resolve(parts.next()) }, {
      name: 'data',
    } as OpenFile);
    while (isCsv && !window.text.includes('\n')) await window.extend();
    const records = [];
    for await (const batch of isCsv ? delimitedRecords(window, []) : jsonRecords(window))
      records.push(...batch);
    return [records.map(({ fields }) => fields), records.map(({ line }) => line)];
  }

  it.each<[string, Buffer, number[]]>([
    ['JSON Lines', Buffer.from(json(jsonLines(ROWS)).replaceAll('\n', '\r\n')), [1, 2, 3]],
    ['a JSON list', Buffer.from(json(JSON.stringify(ROWS, null, 1))), [2, 6, 10]],
    [
      'a list in an object',
      Buffer.from(`\n${json(JSON.stringify({ data: ROWS }, null, 1))}\n\n`),
      [4, 8, 12],
    ],
    ['CSV', Buffer.from(`\uFEFF${csv.replaceAll('\n', '\r\n')}`), [2, 4, 5]],
    ['CSV in UTF-16', Buffer.from(`\uFEFF${csv}`, 'utf16le'), [2, 4, 5]],
  ])('%s gives the same rows and lines', async (name, bytes, lines) => {
    for (let size = 2; size < 40; size++)
      expect(await read(bytes, size, name.includes('CSV'))).toEqual([ROWS, lines]);
  });

  const filler = `${'x'.repeat(1023)}\n`.repeat((2 * CHUNK_BYTES) / 1024);

  it('Windows-1252 may first show late', async () => {
    const data = await load(Buffer.from(`problem\n${filler}\x80 5\n`, 'latin1'));
    expect([texts(data).at(-1), data.layout.encoding]).toEqual(['€ 5', 'Windows-1252']);
  });

  it('two encodings in one file are refused', async () => {
    const joined = (first: BufferEncoding, last: BufferEncoding) =>
      Buffer.concat([Buffer.from(`problem\né\n${filler}`, first), Buffer.from('é\n', last)]);
    await expect(load(joined('utf8', 'latin1'))).rejects.toThrow('line 2051: a byte is not UTF-8');
    await expect(load(joined('latin1', 'utf8'))).rejects.toThrow('line 2051: the text is UTF-8 here');
    const oneBadByte = Buffer.concat([Buffer.from('problem\né\n'), Buffer.from('é\n', 'latin1')]);
    await expect(load(oneBadByte)).rejects.toThrow('line 2: the text is UTF-8 here');
  });
});
