/** The typed values of Parquet and Arrow as JSON. Bytes that are not text become data URIs. */
import { isUtf8 } from 'node:buffer';
import type { Columns, Json } from '../../../methods/vocabulary.js';
import { setColumn } from '../columns.js';
import type { DataRecord, OpenFile } from '../dataset.js';

/** For each column or nested field that is less precise than a double, by name: its significant digits. */
export type Precisions = Map<string, number>;

export const FLOAT_DIGITS = 7;
export const DECIMAL_DIGITS = 15;

/** `line` counts the rows from 1. */
export function typedRecord(file: OpenFile, line: number, row: unknown, precisions: Precisions): DataRecord {
  return { file, line, place: `${file.name}, row ${line}`, fields: asJson(row, '', precisions) as Columns };
}

function asJson(value: unknown, column: string, precisions: Precisions): Json {
  if (typeof value === 'string' || typeof value === 'boolean') return value;
  if (typeof value === 'number') return asWritten(value, precisions.get(column));
  if (typeof value === 'bigint') return Number.isSafeInteger(Number(value)) ? Number(value) : String(value);
  if (typeof value !== 'object' || value === null) return null;
  if (value instanceof Uint8Array) return bytesAsText(value);
  if (value instanceof Date) return value.toJSON();
  if (Symbol.iterator in value) {
    return Array.from(value as Iterable<unknown>, (item) => asJson(item, column, precisions));
  }
  const columns: Columns = {};
  for (const [key, item] of Object.entries(value)) setColumn(columns, key, asJson(item, key, precisions));
  return columns;
}

/** Widened to a double, a 32-bit 0.1 reads 0.10000000149. NaN is how pandas marks a missing value. */
function asWritten(number: number, digits: number | undefined): Json {
  if (!Number.isFinite(number)) return Number.isNaN(number) ? null : String(number);
  return digits && !Number.isInteger(number) ? Number(number.toPrecision(digits)) : number;
}

function bytesAsText(bytes: Uint8Array): string {
  const buffer = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  const isText = isUtf8(buffer) && !buffer.includes(0);
  return isText ? buffer.toString() : `data:application/octet-stream;base64,${buffer.toString('base64')}`;
}
