/** Reads a data file as a stream of records. Its content decides the format, as files are often misnamed. */
import { pipeline } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { codeOf, InputError, messageOf } from '../../system/errors.js';
import { isBlank, quoted } from './columns.js';
import type { Batches, DataFile, DataRecord, OpenFile } from './dataset.js';
import { openFile, readBounded, tooLarge } from './files.js';
import { jsonRecords } from './formats/json.js';
import { TextWindow } from './formats/text.js';
import { MAX_BLOCK_BYTES } from './limits.js';

export type { DataRecord } from './dataset.js';

export const CHUNK_BYTES = 2 ** 20;
const OPENING_BYTES = 100;

/** What people get by mistake, by how it begins. */
const IMPOSTORS: [RegExp, string][] = [
  [/^version https:\/\/git-lfs/, 'is a Git LFS pointer, not the data. Run `git lfs pull`'],
  [/^\s*<(!doctype|html)/i, 'is a web page. Use the address of the raw file'],
  [/^PK\p{Cc}{2}/u, 'is a workbook or a zip archive. Save it as CSV, or unpack it'],
];

export interface ReadOptions {
  /** Columns that the caller looks for. They help to find the header of a CSV file. */
  expected?: string[];
  /** The only columns that the caller needs. Parquet and Arrow skip the others. */
  columns?: string[];
  /** Keeps what CSV has besides problems: rows of empty cells, and columns without a name. */
  everyRow?: boolean;
}

export async function* recordsIn(file: DataFile, options: ReadOptions): Batches<DataRecord> {
  const isGzipped = (await openingOf(chunksOf(file, false, OPENING_BYTES))).startsWith('\x1f\x8b');
  const opening = await openingOf(chunksOf(file, isGzipped, OPENING_BYTES));
  const impostor = IMPOSTORS.find(([pattern]) => pattern.test(opening));
  if (impostor) throw new InputError(`${file.name} ${impostor[1]}.`);

  const chunks = chunksOf(file, isGzipped, CHUNK_BYTES);
  const isParquet = opening.startsWith('PAR1');
  if (isParquet || /^(ARROW1|\xff{4})/.test(opening)) {
    const format = isParquet ? 'Parquet' : 'Arrow';
    const unzipped = isGzipped ? await joined(chunks, file.name) : undefined;
    yield* typedRecords({ ...file, format, encoding: null }, unzipped, options.columns);
    return;
  }
  try {
    yield* await textRecords(new TextWindow(chunks, { ...file, format: 'CSV', encoding: 'UTF-8' }), options);
  } finally {
    await chunks.return(undefined);
  }
}

/** All the records of one local file that are not blank. There is at least one. */
export async function readRecords(path: string, options: ReadOptions = {}): Promise<DataRecord[]> {
  const records: DataRecord[] = [];
  for await (const batch of recordsIn({ path, name: path, folder: null, isShard: false }, options)) {
    for (const record of batch) if (!isBlankRecord(record)) records.push(record);
  }
  if (records.length === 0) throw noRows(path);
  return records;
}

/** For a caller that waits for each row anyway. */
export async function* oneByOne<Row>(batches: Batches<Row>): AsyncGenerator<Row> {
  for await (const batch of batches) for (const row of batch) yield row;
}

export function isBlankRecord({ fields }: DataRecord): boolean {
  for (const name in fields) if (!isBlank(fields[name])) return false;
  return true;
}

export function noRows(name: string): InputError {
  return new InputError(`${name} has no rows. Add some, or name another file.`);
}

async function* chunksOf({ path, name }: DataFile, isGzipped: boolean, size: number): AsyncGenerator<Buffer> {
  const raw = (await openFile(path, name)).createReadStream({ highWaterMark: size });
  // An error of either stream reaches the reader of the last.
  const stream = isGzipped ? pipeline(raw, createGunzip({ chunkSize: size }), () => undefined) : raw;
  try {
    yield* stream as AsyncIterable<Buffer>;
  } catch (error) {
    if (!codeOf(error)?.startsWith('Z_')) throw error;
    throw new InputError(`${name} is damaged or cut short. Download or compress it again.`);
  }
}

async function openingOf(chunks: AsyncIterable<Buffer>): Promise<string> {
  let opening = '';
  for await (const chunk of chunks) {
    opening += chunk.toString('latin1');
    if (opening.length >= OPENING_BYTES) break;
  }
  return opening;
}

async function joined(chunks: AsyncIterable<Buffer>, name: string): Promise<Buffer> {
  const parts: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of chunks) {
    bytes += chunk.length;
    if (bytes > MAX_BLOCK_BYTES) throw tooLarge(`${name}, unzipped,`, MAX_BLOCK_BYTES);
    parts.push(chunk);
  }
  return Buffer.concat(parts);
}

async function* typedRecords(
  file: OpenFile,
  unzipped: Buffer | undefined,
  columns?: string[],
): Batches<DataRecord> {
  try {
    if (file.format === 'Parquet') {
      const { parquetRecords } = await import('./formats/parquet.js');
      for await (const batch of parquetRecords(file, unzipped, columns)) yield explained(batch, file);
    } else {
      const { arrowRecords } = await import('./formats/arrow.js');
      const content = unzipped ?? (await readBounded(file.path, file.name, MAX_BLOCK_BYTES));
      yield explained(arrowRecords(file, content, columns), file);
    }
  } catch (error) {
    throw damageOf(file, error);
  }
}

function* explained(batch: Iterable<DataRecord>, file: OpenFile): Generator<DataRecord> {
  try {
    yield* batch;
  } catch (error) {
    throw damageOf(file, error);
  }
}

function damageOf({ name, format }: OpenFile, error: unknown): InputError {
  if (error instanceof InputError) return error;
  const doubt = format === 'Arrow' ? 'damaged, compressed or cut short' : 'damaged or cut short';
  return new InputError(
    `${name} is ${doubt} (${quoted(messageOf(error))}). Download or write the ${format} file again.`,
  );
}

async function textRecords(
  window: TextWindow,
  { expected = [], everyRow = false }: ReadOptions,
): Promise<Batches<DataRecord>> {
  while (!window.isLast && window.text.length < CHUNK_BYTES / 2) await window.extend();
  await removeFence(window);
  const isJson =
    /^\s*(\{|\[\s*[{\]])/.test(window.text) || /\.(jsonl?|ndjson)(\.gz)?$/i.test(window.file.name);
  if (isJson) return jsonRecords(window);
  const { delimitedRecords } = await import('./formats/delimited.js');
  return delimitedRecords(window, expected, everyRow);
}

/** Data copied from a chat comes in a Markdown code block. Its first line stays, empty, so that lines keep their numbers. */
async function removeFence(window: TextWindow): Promise<void> {
  const opening = /^```\w*(?=\n)/.exec(window.text);
  if (!opening) return;
  while (!window.isLast) await window.extend();
  const body = window.text.trimEnd();
  if (body.endsWith('\n```')) window.text = body.slice(opening[0].length, -'```'.length);
}
