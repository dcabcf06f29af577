/** Reads and writes the safetensors format: an 8-byte length, a JSON header of that length, then the tensors. */
import { closeSync, existsSync, openSync, readSync, statSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import * as z from 'zod';
import { InputError, messageOf } from '../system/errors.js';
import { BYTES_PER_VALUE, decodeFloats, encodeFloats, isFloatType, type FloatType } from './float-types.js';
import { readModelJson } from './model-files.js';

/** Where a tensor lies. Listing tensors reads none of their values. */
export interface StoredTensor {
  name: string;
  dtype: string;
  shape: number[];
  file: string;
  /** In bytes, from the start of the file. */
  offset: number;
  byteLength: number;
}

export interface TensorToWrite {
  name: string;
  dtype: FloatType;
  shape: number[];
  /** A function is called when its turn comes, so that only one tensor need be in memory. */
  values: Float32Array | (() => Float32Array);
}

const LENGTH_BYTES = 8;
/** The format's own limit. */
const MAX_HEADER_BYTES = 100_000_000;
/** Bounds each read and write: the system refuses more than 2 GB at once, and conversions need a copy. */
const VALUES_PER_PIECE = 1 << 20;

const size = z.int().nonnegative();
const entrySchema = z.object({
  dtype: z.string(),
  shape: z.array(size),
  data_offsets: z.tuple([size, size]),
});
const indexSchema = z.object({ weight_map: z.record(z.string(), z.string()) });

export function valueCount(shape: readonly number[]): number {
  return shape.reduce((count, length) => count * length, 1);
}

/** The tensors of a model folder, whether it has one file or shards and an index. */
export function listModelTensors(folder: string): Map<string, StoredTensor> {
  const single = join(folder, 'model.safetensors');
  if (existsSync(single)) return listTensors(single);
  const index = readModelJson(folder, 'model.safetensors.index.json', indexSchema);
  if (!index) {
    throw new InputError(`${folder} has no model.safetensors. Use a model saved in the safetensors format.`);
  }
  const shards = [...new Set(Object.values(index.weight_map))];
  return new Map(shards.flatMap((shard) => [...listTensors(join(folder, basename(shard)))]));
}

export function listTensors(file: string): Map<string, StoredTensor> {
  try {
    return new Map(readHeader(file).map((tensor) => [tensor.name, tensor]));
  } catch (error) {
    const reason = error instanceof z.ZodError ? 'its header is malformed' : messageOf(error);
    throw new InputError(`Cannot read ${file} as safetensors (${reason}). Download or save it again.`);
  }
}

function readHeader(file: string): StoredTensor[] {
  const fileBytes = statSync(file).size;
  const headerBytes = Number(readRange(file, 0, LENGTH_BYTES).readBigUInt64LE());
  if (headerBytes > MAX_HEADER_BYTES) throw new Error('its header is too long');
  const header: unknown = JSON.parse(readRange(file, LENGTH_BYTES, headerBytes).toString());
  const { __metadata__, ...entries } = z.record(z.string(), z.unknown()).parse(header);
  return Object.entries(entries).map(([name, entry]) => {
    const { dtype, shape, data_offsets } = entrySchema.parse(entry);
    const [start, end] = data_offsets.map((offset) => LENGTH_BYTES + headerBytes + offset);
    if (end > fileBytes) throw new Error('it is cut short');
    if (isFloatType(dtype) && end - start !== valueCount(shape) * BYTES_PER_VALUE[dtype]) {
      throw new Error(`the size of ${name} does not match its shape`);
    }
    return { name, dtype, shape, file, offset: start, byteLength: end - start };
  });
}

/** A tensor's values, widened to float32. */
export function readTensor(
  { name, dtype, shape, file, offset }: StoredTensor,
  into: Float32Array = new Float32Array(valueCount(shape)),
): Float32Array {
  if (!isFloatType(dtype)) {
    throw new InputError(`${name} in ${file} is stored as ${dtype}. Use a model in BF16, F16 or F32.`);
  }
  const width = BYTES_PER_VALUE[dtype];
  for (let start = 0; start < into.length; start += VALUES_PER_PIECE) {
    const piece = into.subarray(start, start + VALUES_PER_PIECE);
    decodeFloats(readRange(file, offset + start * width, piece.length * width), dtype, piece);
  }
  return into;
}

export function readRange(file: string, offset: number, length: number): Buffer {
  const bytes = Buffer.alloc(length);
  const descriptor = openSync(file, 'r');
  try {
    if (readSync(descriptor, bytes, 0, length, offset) < length) throw new Error('it is cut short');
    return bytes;
  } finally {
    closeSync(descriptor);
  }
}

/** Values are rounded to each tensor's `dtype`. The default metadata is what transformers expects. */
export function writeSafetensors(
  file: string,
  tensors: TensorToWrite[],
  metadata: Record<string, string> = { format: 'pt' },
): void {
  const descriptor = openSync(file, 'w');
  try {
    writeFileSync(descriptor, encodeHeader(tensors, metadata));
    for (const { name, dtype, shape, values: source } of tensors) {
      const values = typeof source === 'function' ? source() : source;
      if (values.length !== valueCount(shape))
        throw new Error(`The size of ${name} does not match its shape.`);
      for (let start = 0; start < values.length; start += VALUES_PER_PIECE) {
        writeFileSync(descriptor, encodeFloats(values.subarray(start, start + VALUES_PER_PIECE), dtype));
      }
    }
  } finally {
    closeSync(descriptor);
  }
}

function encodeHeader(tensors: TensorToWrite[], metadata: Record<string, string>): Buffer {
  const header: Record<string, unknown> = { __metadata__: metadata };
  let offset = 0;
  for (const { name, dtype, shape } of tensors) {
    const end = offset + valueCount(shape) * BYTES_PER_VALUE[dtype];
    header[name] = { dtype, shape, data_offsets: [offset, end] };
    offset = end;
  }
  const json = JSON.stringify(header);
  // Trailing spaces align the tensors for readers that map the file into memory.
  const paddedBytes = Math.ceil(Buffer.byteLength(json) / LENGTH_BYTES) * LENGTH_BYTES;
  const bytes = Buffer.alloc(LENGTH_BYTES + paddedBytes, ' ');
  bytes.writeBigUInt64LE(BigInt(paddedBytes));
  bytes.write(json, LENGTH_BYTES);
  return bytes;
}
