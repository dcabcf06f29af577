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
  /** Each row's `textKeyOf`, where that is known without reading the rows. */
  textKeys?: number[];
  /** Where it can pass over the other rows without reading them. Ask `rowsAt`. */
  seek?(positions: number[]): Generator<Row>;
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

/** Its packed rows as JSON, and their texts. */
type Block = [packed: string[], texts: string[]];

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
  private readonly textKeys: number[] = [];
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
    this.textKeys.push(textKeyOf(text));
    this.length++;
    this.characters += packed.length + text.length;
    if (this.texts.length === BLOCK_ROWS || this.characters >= BLOCK_CHARACTERS) this.flush();
  }

  finish(): Split {
    this.flush();
    const { length, images, textKeys, starts } = this;
    const select = this.blocks.prepare<[number], Buffer>('SELECT block FROM blocks WHERE start = ?').pluck();
    function* seek(positions: Iterable<number>): Generator<Row> {
      let next = 0;
      let block: Block = [[], []];
      for (const position of positions) {
        if (position >= starts[next]) {
          while (position >= starts[next]) next++;
          block = deserialize(select.all(starts[next - 1])[0]) as Block;
        }
        yield unpack(block, position - starts[next - 1]);
      }
    }
    const rows = { length, [Symbol.iterator]: () => seek(textKeys.keys()) };
    return withHash({ rows, images, textKeys, seek });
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
    const block = serialize([packed, texts] satisfies Block);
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

function unpack([packed, texts]: Block, at: number): Row {
  const [id, columns, textColumn, images, answer, goldColumns] = JSON.parse(packed[at]) as Packed;
  const text = texts[at];
  if (textColumn !== null) columns[textColumn] = text;
  const problem = images ? { id, text, columns, images } : { id, text, columns };
  return { problem, gold: { answer, columns: goldColumns } };
}

function withHash(split: Omit<Split, 'hash'>): Split {
  let hash: string | undefined;
  return {
    ...split,
    get hash() {
      return (hash ??= hashOf(split.rows));
    },
  };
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

/** `positions` must ascend. */
export function rowsAt(split: Split, positions: number[]): Generator<Row> {
  return split.seek?.(positions) ?? picked(split.rows, positions);
}

function* picked(rows: Iterable<Row>, positions: number[]): Generator<Row> {
  let [position, found] = [0, 0];
  for (const row of rows) {
    if (found === positions.length) return;
    if (position++ !== positions[found]) continue;
    found++;
    yield row;
  }
}

/** The rows at `positions`, which must ascend, with their images. It copies no row. */
export function partOf(split: Split, positions: number[]): Split {
  const rows = { length: positions.length, [Symbol.iterator]: () => rowsAt(split, positions) };
  const ids = new Set(
    split.images.size > 0 ? Array.from(rows).flatMap(({ problem }) => problem.images ?? []) : [],
  );
  return withHash({
    rows,
    images: new Map([...split.images].filter(([id]) => ids.has(id))),
    seek: (some) =>
      rowsAt(
        split,
        some.map((at) => positions[at]),
      ),
  });
}

/** The rows at `positions`, in that order, with their images. */
export function subsetOf(split: Split, positions: number[]): Split {
  const { images } = split;
  const wanted = [...new Set(positions)].sort((a, b) => a - b);
  const found = new Map(Array.from(rowsAt(split, wanted), (row, at) => [wanted[at], row]));
  const writer = new SplitWriter();
  for (const row of positions.flatMap((at) => found.get(at) ?? [])) {
    writer.add(
      row,
      row.problem.images?.flatMap((id) => images.get(id) ?? []),
    );
  }
  return writer.finish();
}
