/** Records from CSV and TSV, as people and spreadsheets write them. Every cell stays text. */
import { CsvError, type Options, parse } from 'csv-parse/sync';
import type { Columns } from '../../../methods/vocabulary.js';
import { InputError } from '../../../system/errors.js';
import { plainName, quoted, setColumn } from '../columns.js';
import type { Batches, DataRecord, OpenFile } from '../dataset.js';
import { checkColumns, MAX_COLUMNS } from '../limits.js';
import { PROBLEM_NAMES } from '../names.js';
import type { TextWindow } from './text.js';

const DELIMITERS = [',', '\t', ';', '|'];
const LINES_ABOVE_HEADER = 30;
const MAX_HEADER_CHARACTERS = 100_000;

interface Header {
  line: number;
  /** Where in the text the rows begin. */
  end: number;
  delimiter: string;
  names: string[];
}

interface Row {
  line: number;
  cells: string[];
}

interface Parsed {
  rows: Row[];
  /** Where the first row that was not read begins. */
  nextLine: number;
  /** The parser's code for what is wrong with that row. */
  fault?: string;
}

/** `expected` are column names that, like the usual names of a problem, tell the header from a title above it. */
export async function* delimitedRecords(
  window: TextWindow,
  expected: string[],
  everyRow: boolean,
): Batches<DataRecord> {
  const { file } = window;
  const header = findHeader(window.text, [...expected, ...PROBLEM_NAMES, 'gold']);
  if (!header) return;
  const named = everyRow ? withAllNamed(header) : header;
  checkHeader(named, file.name);
  file.columns = named.names.filter(Boolean);
  file.format = header.delimiter === '\t' ? 'TSV' : 'CSV';
  file.delimiter = header.delimiter;
  window.drop(header.end);
  const recordsOf = function* (rows: Row[]): Generator<DataRecord> {
    for (const row of rows) if (isRecord(row, header, everyRow)) yield recordOf(row, named, file);
  };
  for await (const rows of blocksOfRows(window, header.delimiter)) yield recordsOf(rows);
}

/** In a file of one column, an empty line is an empty cell, and a cell may well repeat the column's name. */
function isRecord({ cells }: Row, { names }: Header, everyRow: boolean): boolean {
  if (everyRow && names.length === 1) return true;
  const isHeaderAgain = names.every((name, at) => cells[at]?.trim() === name);
  return !isHeaderAgain && ((everyRow && cells.length > 1) || cells.some((cell) => cell.trim()));
}

/** As pandas names them. It writes its own index without a name. */
function withAllNamed(header: Header): Header {
  const names = header.names.slice(0, header.names.findLastIndex(Boolean) + 1);
  return { ...header, names: names.map((name, at) => name || `Unnamed: ${at}`) };
}

/** The first line that names a known column, or failing that the first of the fullest lines. */
function findHeader(text: string, knownNames: string[]): Header | undefined {
  const known = new Set(knownNames.map(plainName));
  const width = ({ names }: Header): number => names.filter(Boolean).length;
  const readings = openingLines(text).filter((reading) => width(reading) > 0);
  const named = readings.filter(({ names }) => names.some((name) => known.has(plainName(name))));
  // A title such as "Problem" names a column too, so a line of several columns comes first.
  const first = named.find((reading) => width(reading) > 1) ?? named.at(0);
  const candidates = first ? named.filter(({ line }) => line === first.line) : readings;
  return candidates.toSorted((a, b) => width(b) - width(a)).at(0);
}

/** Each of the first lines, split by each delimiter. */
function openingLines(text: string): Header[] {
  let end = 0;
  return text.split('\n', LINES_ABOVE_HEADER + 1).flatMap((line, index) => {
    end += line.length + 1;
    const start = line.slice(0, MAX_HEADER_CHARACTERS);
    return DELIMITERS.map((delimiter) => ({
      line: index + 1,
      end,
      delimiter,
      names: splitLine(start, delimiter),
    }));
  });
}

function splitLine(line: string, delimiter: string): string[] {
  const rows = parse(line, {
    delimiter,
    relax_quotes: true,
    ltrim: delimiter !== '\t',
    skip_records_with_error: true,
  });
  return (rows.at(0) ?? []).map((cell) => cell.trim());
}

function checkHeader({ line, names }: Header, name: string): void {
  const place = `${name}, line ${line}`;
  checkColumns(names.length, place);
  const repeated = names.find((column, index) => column && names.indexOf(column) < index);
  if (repeated) throw new InputError(`${place}: two columns are named ${quoted(repeated)}. Rename one.`);
}

/** Reads by the standard while it can. Hand-made files leave quotes bare, and much TSV knows no quoting at all. */
async function* blocksOfRows(window: TextWindow, delimiter: string): AsyncGenerator<Row[]> {
  let leniency: Options | undefined;
  for (;;) {
    const { text, line, isLast } = window;
    const wholeLines = isLast ? text : text.slice(0, text.lastIndexOf('\n') + 1);
    const { rows, nextLine, fault } = parseRows(wholeLines, line, { ...leniency, delimiter });
    const goesOn = fault === 'CSV_QUOTE_NOT_CLOSED' && !isLast;
    if (fault && !goesOn) {
      if (leniency) {
        throw window.fault(
          'the quotes of this row do not pair up. Put the whole cell in double quotes, and double each quote inside it.',
          nextLine,
        );
      }
      leniency = delimiter === '\t' ? { quote: false } : { relax_quotes: fault === 'INVALID_OPENING_QUOTE' };
      continue;
    }
    yield rows;
    if (isLast) return;
    window.drop(goesOn ? startOfLine(text, nextLine - line) : wholeLines.length);
    await window.extend();
  }
}

function parseRows(text: string, firstLine: number, options: Options): Parsed {
  const rows: Row[] = [];
  let nextLine = firstLine;
  try {
    parse(text, {
      ...options,
      record_delimiter: '\n',
      relax_column_count: true,
      ignore_last_delimiters: MAX_COLUMNS + 1,
      on_record: (cells: string[], { lines }) => {
        rows.push({ line: nextLine, cells });
        nextLine = firstLine + lines;
        return null;
      },
    });
    return { rows, nextLine };
  } catch (error) {
    if (error instanceof CsvError) return { rows, nextLine, fault: error.code };
    throw error;
  }
}

function startOfLine(text: string, index: number): number {
  let start = 0;
  for (let line = 0; line < index; line++) start = text.indexOf('\n', start) + 1;
  return start;
}

function recordOf({ line, cells }: Row, { names, delimiter }: Header, file: OpenFile): DataRecord {
  const place = `${file.name}, line ${line}`;
  const width = names.findLastIndex(Boolean) + 1;
  if (cells.slice(width).some((cell) => cell.trim())) {
    throw new InputError(
      `${place}: the row has ${cells.length} cells, but the header names ${width}. ` +
        `Put double quotes around any cell that holds ${quoted(delimiter)}.`,
    );
  }
  const fields: Columns = {};
  for (const [index, cell] of cells.entries()) if (names[index]) setColumn(fields, names[index], cell);
  return { file, line, place, fields };
}
