/** Records from Parquet, a part of a row group at a time. */
import {
  type AsyncBuffer,
  asyncBufferFromFile,
  cachedAsyncBuffer,
  type FileMetaData,
  parquetMetadataAsync,
  parquetReadObjects,
  parquetSchema,
  type RowGroup,
} from 'hyparquet';
import { compressors } from 'hyparquet-compressors';
import { InputError } from '../../../system/errors.js';
import { chooseColumns } from '../columns.js';
import type { Batches, DataRecord, OpenFile } from '../dataset.js';
import { checkColumns, checkNesting, MAX_BLOCK_BYTES, mebibytes } from '../limits.js';
import { DECIMAL_DIGITS, FLOAT_DIGITS, type Precisions, typedRecord } from './typed-values.js';

/** What a value takes in memory at the least, however few bits it takes in the file. */
const BYTES_PER_VALUE = 8;

/** Each slice of a row group passes over the pages before it, so slices are large. */
const SLICE_BYTES = 32 * 2 ** 20;
const SLICE_ROWS = 100_000;

/** `content` stands in for the file if that is gzipped. With `wanted`, the other columns are never decoded. */
export async function* parquetRecords(
  file: OpenFile,
  content: Buffer | undefined,
  wanted?: string[],
): Batches<DataRecord> {
  const bytes = content ? inMemory(content) : await asyncBufferFromFile(file.path);
  const metadata = await parquetMetadataAsync(bytes);
  const present = parquetSchema(metadata).children.map(({ element }) => element.name);
  const columns = wanted ? chooseColumns(present, wanted, file.name) : present;
  checkColumns(metadata.schema.filter((element) => element.type).length, file.name);
  const precisions = precisionsOf(metadata);

  let line = 0;
  function* recordsOf(rows: unknown[]): Generator<DataRecord> {
    for (const row of rows) yield typedRecord(file, ++line, row, precisions);
  }

  let groupStart = 0;
  for (const group of metadata.row_groups) {
    const groupRows = Number(group.num_rows);
    const groupEnd = groupStart + groupRows;
    const slices = Math.max(1, checkedSize(group, columns, file.name) / SLICE_BYTES);
    const step = Math.min(SLICE_ROWS, Math.ceil(groupRows / slices));
    const reading = { file: cachedAsyncBuffer(bytes), metadata, columns, compressors, utf8: false };
    for (let rowStart = groupStart; rowStart < groupEnd; rowStart += step) {
      const rowEnd = Math.min(rowStart + step, groupEnd);
      yield recordsOf(await parquetReadObjects({ ...reading, rowStart, rowEnd }));
    }
    groupStart = groupEnd;
  }
}

function inMemory(content: Buffer): AsyncBuffer {
  return {
    byteLength: content.length,
    slice: (start, end) => new Uint8Array(content.subarray(start, end)).buffer,
  };
}

/** The footer says how large a row group is once decoded, so one too large is refused before any page is read. */
function checkedSize(group: RowGroup, columns: string[], name: string): number {
  let size = 0;
  for (const { meta_data: chunk } of group.columns) {
    if (!chunk || !columns.includes(chunk.path_in_schema[0])) continue;
    checkNesting(chunk.path_in_schema.length, name);
    size += Math.max(Number(chunk.total_uncompressed_size), Number(chunk.num_values) * BYTES_PER_VALUE);
  }
  if (size <= MAX_BLOCK_BYTES) return size;
  throw new InputError(
    `${name} has a row group of more than ${mebibytes(MAX_BLOCK_BYTES)}, which is the limit. ` +
      'Name the `columns` that you need, or write the file with smaller row groups.',
  );
}

function precisionsOf({ schema }: FileMetaData): Precisions {
  const precisions: Precisions = new Map();
  for (const element of schema) {
    if (element.type === 'FLOAT') precisions.set(element.name, FLOAT_DIGITS);
    if (element.converted_type === 'DECIMAL') precisions.set(element.name, DECIMAL_DIGITS);
  }
  return precisions;
}
