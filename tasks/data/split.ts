/** The chosen rows of a source. They wait on disk, so that a split of any size takes little memory. */
import { createHash } from 'node:crypto';
import { deserialize, serialize } from 'node:v8';
import Database from 'better-sqlite3';
import { codeOf, InputError } from '../../system/errors.js';
import type { Columns, Gold, Problem } from '../../methods/vocabulary.js';
import { textKeyOf } from './fingerprint.js';
import { MAX_KEPT_BYTES, MAX_TOTAL_IMAGE_BYTES, mebibytes } from './limits.js';

export interface Row {
  problem: Problem;
  gold: Gold;
}

export interface Split {
  /** Each iteration reads them afresh, in order. */
  rows: Iterable<Row> & { length: number };
  /** PNG, JPEG or WebP files, by artifact id. */
  images: Map<string, Uint8Array>;
  /**
   * Of the problems and their gold. A run pins it, and runs with the same hash share one stored copy.
   * Reading it for the first time takes a pass over the rows, so do not spread a split. */
  readonly hash: string;
  /** With their positions, the rows whose `textKeyOf` is among `keys`. It passes over the others without reading them. */
  rowsWithKeys?(keys: Set<number>): Iterable<[number, Row]>;
}

/** A block ends at whichever of these it reaches first. */
const BLOCK_ROWS = 256;
const BLOCK_CHARACTERS = 2 ** 18;

/**
 * A row as it is stored. Its text is most of it, and would be slow to escape as JSON, so that is kept apart and only once:
 * `textColumn` names the column that has the same text, and is left empty.
 */
type Packed = [
  id: string,
  columns: Columns,
  textColumn: string | null,
  images: string[] | null,
  answer: string | null,
  goldColumns: Columns,
];

/** JSON of its packed rows, and their texts. */
type Block = [packed: string, texts: string[]];

/**
 * Writes rows in blocks into a temporary SQLite database. SQLite keeps that in memory while it is small,
 * and deletes it when the split is garbage-collected or the process ends in any way.
 */
export class SplitWriter {
  length = 0;
  private readonly blocks = new Database('').exec(
    'PRAGMA page_size = 65536; PRAGMA journal_mode = OFF; CREATE TABLE blocks (start INTEGER PRIMARY KEY, block)',
  );
  private readonly insert = this.blocks.prepare('INSERT INTO blocks VALUES (?, ?)');
  private readonly images = new Map<string, Uint8Array>();
  private readonly keys: number[] = [];
  /** The position of each block's first row, and of the next block's. */
  private readonly starts = [0];
  private packed: string[] = [];
  private texts: string[] = [];
  private characters = 0;
  private storedBytes = 0;
  private imageBytes = 0;

  /** `name` is what messages call the source. */
  constructor(private readonly name = 'The data set') {}

  add(row: Row, images: Uint8Array[] = []): void {
    const { text } = row.problem;
    const ids = images.length > 0 ? images.map((image) => this.addImage(image)) : row.problem.images;
    const packed = JSON.stringify(pack(row, ids));
    this.packed.push(packed);
    this.texts.push(text);
    this.keys.push(textKeyOf(text));
    this.length++;
    this.characters += packed.length + text.length;
    if (this.texts.length === BLOCK_ROWS || this.characters >= BLOCK_CHARACTERS) this.flush();
  }

  finish(): Split {
    this.flush();
    const { length, images, keys, starts } = this;
    const select = this.blocks.prepare<[number], Buffer>('SELECT block FROM blocks WHERE start = ?').pluck();
    const blockAt = (start: number): Row[] => select.all(start).flatMap(unpack);
    const rows = {
      length,
      *[Symbol.iterator]() {
        for (const start of starts) yield* blockAt(start);
      },
    };
    let hash: string | undefined;
    return {
      rows,
      images,
      get hash() {
        return (hash ??= hashOf(rows));
      },
      *rowsWithKeys(wanted) {
        for (const [index, start] of starts.entries()) {
          if (!keys.slice(start, starts[index + 1]).some((key) => wanted.has(key))) continue;
          for (const [at, row] of blockAt(start).entries())
            if (wanted.has(keys[start + at])) yield [start + at, row];
        }
      },
    };
  }

  private addImage(image: Uint8Array): string {
    const id = createHash('sha256').update(image).digest('hex');
    this.images.set(id, image);
    this.imageBytes += image.length;
    if (this.imageBytes > MAX_TOTAL_IMAGE_BYTES) throw this.tooMuch(MAX_TOTAL_IMAGE_BYTES, 'images');
    return id;
  }

  private tooMuch(limit: number, what: string): InputError {
    return new InputError(
      `${this.name} has more than ${mebibytes(limit)} of ${what}, which is the limit. Set \`limit\` lower.`,
    );
  }

  private flush(): void {
    const { packed, texts } = this;
    if (texts.length === 0) return;
    const block = serialize([`[${packed.join()}]`, texts] satisfies Block);
    this.storedBytes += block.length;
    if (this.storedBytes > MAX_KEPT_BYTES) throw this.tooMuch(MAX_KEPT_BYTES, 'text');
    this.starts.push(this.length);
    this.packed = [];
    this.texts = [];
    this.characters = 0;
    try {
      this.insert.run(this.length - texts.length, block);
    } catch (error) {
      throw new InputError(
        `The rows of a data set could not be written to the temporary folder (${codeOf(error)}). ` +
          'Free some space there, or set TMPDIR to another folder.',
      );
    }
  }
}

function pack({ problem: { id, text, columns }, gold }: Row, images?: string[]): Packed {
  const textColumn = Object.keys(columns).find((name) => columns[name] === text) ?? null;
  const rest = { ...columns };
  if (textColumn !== null) rest[textColumn] = '';
  return [id, rest, textColumn, images ?? null, gold.answer, gold.columns];
}

function unpack(block: Buffer): Row[] {
  const [packed, texts] = deserialize(block) as Block;
  return (JSON.parse(packed) as Packed[]).map(
    ([id, columns, textColumn, images, answer, goldColumns], at) => {
      const text = texts[at];
      if (textColumn !== null) columns[textColumn] = text;
      const problem = images ? { id, text, columns, images } : { id, text, columns };
      return { problem, gold: { answer, columns: goldColumns } };
    },
  );
}

/** Stored runs pin it, so it must never change: that of the rows as JSON Lines, without a last line break. */
function hashOf(rows: Iterable<Row>): string {
  const hash = createHash('sha256');
  let separator = '';
  for (const { problem, gold } of rows) {
    hash.update(separator + JSON.stringify([problem, gold]));
    separator = '\n';
  }
  return hash.digest('hex');
}

/** The rows at `positions`, in that order, with their images. */
export function subsetOf({ rows, images }: Split, positions: number[]): Split {
  const wanted = new Set(positions);
  const found = new Map<number, Row>();
  let position = 0;
  for (const row of rows) {
    if (wanted.has(position)) found.set(position, row);
    if (found.size === wanted.size) break;
    position++;
  }
  const writer = new SplitWriter();
  for (const row of positions.flatMap((at) => found.get(at) ?? [])) {
    writer.add(
      row,
      row.problem.images?.flatMap((id) => images.get(id) ?? []),
    );
  }
  return writer.finish();
}
