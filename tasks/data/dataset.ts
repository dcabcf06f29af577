/** What loading a source gives, and the shapes that its rows take on the way. */
import type { Columns, Gold } from '../../methods/vocabulary.js';
import type { Split } from './split.js';

export type Format = 'JSON Lines' | 'JSON' | 'CSV' | 'TSV' | 'Parquet' | 'Arrow';
export type Encoding = 'UTF-8' | 'UTF-16LE' | 'UTF-16BE' | 'Windows-1252';

export interface DataFile {
  path: string;
  /** What messages call it. */
  name: string;
  /** What the paths of images are relative to. Null for a download. */
  folder: string | null;
  /** Whether its source has other files too. */
  isShard: boolean;
}

/** Gives a file, and downloads it first if need be. */
export type FileGetter = () => Promise<DataFile>;

export interface OpenFile extends DataFile {
  format: Format;
  /** Null for Parquet and Arrow. Text counts as UTF-8 until a byte shows otherwise. */
  encoding: Encoding | null;
  /** What parts the cells of CSV or TSV. */
  delimiter?: string;
  /** The header of CSV or TSV, in its order. */
  columns?: string[];
}

/** One row of a file, before any column has a meaning. */
export interface DataRecord {
  file: OpenFile;
  /** The line on which it starts, from 1. In Parquet and Arrow, the number of the row. */
  line: number;
  /** The same for messages, such as "train.jsonl, line 7". */
  place: string;
  fields: Columns;
}

/**
 * Rows come in batches, since an `await` for each would cost more than reading it. A batch reads a row only when that is
 * asked for, so no fault is reported beyond where the caller stops. It must be used up before the next is asked for.
 */
export type Batches<Row> = AsyncGenerator<Iterable<Row>>;

/** For a warning that has already named the source. */
export function lineOf({ file, line }: DataRecord): string {
  return file.isShard ? `line ${line} of ${file.name}` : `line ${line}`;
}

/** The columns, as dotted paths, that each part of a row comes from. */
export interface Roles {
  /** Null when ids derive from the problems. */
  id: string | null;
  problem: string[];
  gold: string | null;
  options: string[];
  /** The wrong options, where gold is the right one. */
  distractors: string[];
  images: string[];
  /** The columns that give the answer away, and so travel with gold. */
  withheld: string[];
}

export interface Layout extends Roles {
  format: Format | 'built-in';
  encoding: Encoding | null;
}

export interface DataSet extends Split {
  heldOut: Split;
  layout: Layout;
  warnings: string[];
}

/** A row that may yet be left out. What takes time is worked out only on request. */
export interface Candidate {
  text: string;
  columns: Columns;
  gold: Gold;
  /** Where the source has a column of ids. */
  ownId?: { column: string; value: string; record: DataRecord };
  /** A hash of what is asked: the text, and any options and images. */
  fingerprint(): string;
  readImages?(): Promise<Uint8Array[]>;
}

/** The rows of a source, which can be read any number of times. */
export interface Pool {
  /** In the source's own order. The caller may stop early. */
  candidates(): Batches<Candidate> | Candidate[][];
  /** Describes the latest pass. Null if its later rows showed that the earlier ones must be read again. */
  conclude(): { layout: Layout; warnings: string[] } | null;
}
