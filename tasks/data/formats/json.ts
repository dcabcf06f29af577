/**
 * Records from JSON and JSON Lines. `JSON.parse` alone gives no line numbers, has no limit on nesting and rounds
 * big integers, so a scan first finds where each record lies and which of its numbers need protecting.
 */
import type { Columns } from '../../../methods/vocabulary.js';
import { isObject, valueAt } from '../columns.js';
import type { Batches, DataRecord } from '../dataset.js';
import { checkNesting, MAX_NESTING } from '../limits.js';
import { PROBLEM_NAMES } from '../names.js';
import type { TextWindow } from './text.js';

/** Where a file that is one object, such as `{"data": [{…}, {…}]}`, may keep its rows. */
const WRAPPER_NAMES = ['data', 'rows', 'records', 'items', 'examples', 'problems', 'questions', 'instances'];

const NUMBER = /-?\d[\d.eE+-]*|NaN|-?Infinity/y;

interface Parsed {
  fields: Columns;
  /** How many characters of the window it takes. */
  length: number;
}

export async function* jsonRecords(window: TextWindow): Batches<DataRecord> {
  const { file } = window;
  const first = await peek(window);
  if (first === '[') window.drop(1);
  const isList = first === '[' || (first === '{' && (await enterWrapper(window)));
  file.format = isList ? 'JSON' : 'JSON Lines';

  const end = isList ? ']' : undefined;
  for (let next = await peek(window); next !== end; next = await peek(window)) {
    if (next === undefined) throw window.fault('the list of rows is never closed. Is the file cut short?');
    if (next !== '{') throw window.fault('each row must be a JSON object, such as {"problem": "…"}.');
    yield wholeRecords(window, await readObject(window));
  }
  if (first !== '[') return;
  window.drop(1);
  if (await peek(window)) throw window.fault('more text follows the list of rows. Remove it.');
}

/** The object with which the window begins, and those that follow it without more of the file being read. */
function* wholeRecords(window: TextWindow, first: Parsed): Generator<DataRecord> {
  let object: Parsed | undefined = first;
  while (object) {
    yield { file: window.file, line: window.line, place: window.place, fields: object.fields };
    window.drop(endOfGap(window.text, object.length));
    object = window.text.startsWith('{') ? parseObject(window) : undefined;
  }
}

const GAP = /[\s,]*/y;

/** Passes over spaces and the commas between rows. */
function endOfGap(text: string, start: number): number {
  GAP.lastIndex = start;
  GAP.test(text);
  return GAP.lastIndex;
}

/** Drops a gap, and gives the character that follows. */
async function peek(window: TextWindow): Promise<string | undefined> {
  for (;;) {
    window.drop(endOfGap(window.text, 0));
    if (window.text || window.isLast) return window.text.at(0);
    await window.extend();
  }
}

/** If the file is one object that keeps its rows in a list, moves into that list. Otherwise stays. */
async function enterWrapper(window: TextWindow): Promise<boolean> {
  const { fields, length } = await readObject(window);
  const key = wrapperOf(fields);
  if (key === undefined) return false;
  const isAlone = (): boolean => endOfGap(window.text, length) === window.text.length;
  while (isAlone() && !window.isLast) await window.extend();
  if (!isAlone()) return false;
  window.drop(startOfList(window.text, key));
  return true;
}

/** Just inside the list that the object `text` has under `key`. */
function startOfList(text: string, key: string): number {
  let depth = 0;
  let latestString = '';
  for (let at = 0; at < text.length; at++) {
    if (text[at] === '[' && depth === 1 && JSON.parse(latestString) === key) return at + 1;
    depth += depthChange(text[at]);
    if (text[at] !== '"') continue;
    latestString = text.slice(at, closingQuote(text, at) + 1);
    at += latestString.length - 1;
  }
  return 0;
}

/** The object with which the window begins. */
async function readObject(window: TextWindow): Promise<Parsed> {
  for (;;) {
    const object = parseObject(window);
    if (object) return object;
    if (window.isLast) throw window.fault('the row that starts here is never closed. Is a } missing?');
    await window.extend();
  }
}

/** Undefined if the window ends before the object does. */
function parseObject(window: TextWindow): Parsed | undefined {
  const object = scanObject(window);
  try {
    return object && { fields: JSON.parse(object.source) as Columns, length: object.length };
  } catch {
    throw window.fault(
      'the row that starts here is not valid JSON. Check its commas and quotes, and write each backslash as \\\\.',
    );
  }
}

/** `source` has the numbers protected. */
function scanObject(window: TextWindow): { source: string; length: number } | undefined {
  const { text } = window;
  let source = '';
  let copied = 0;
  let depth = 0;
  for (let at = 0; at < text.length; at++) {
    const character = text[at];
    if (character === '"') {
      const end = closingQuote(text, at);
      if (end < 0 && !window.isLast && !text.includes('\n', at)) return undefined;
      if (end < 0) {
        window.drop(at);
        throw window.fault('a string is never closed. Check its quotes, and write a line break as \\n.');
      }
      at = end;
    } else if (startsNumber(character)) {
      NUMBER.lastIndex = at;
      const token = NUMBER.exec(text)?.[0] ?? character;
      const literal = protect(token);
      if (literal !== token) {
        source += text.slice(copied, at) + literal;
        copied = at + token.length;
      }
      at += token.length - 1;
    } else {
      depth += depthChange(character);
      if (depth > MAX_NESTING) checkNesting(depth, window.place);
      if (depth === 0) return { source: source + text.slice(copied, at + 1), length: at + 1 };
    }
  }
  return undefined;
}

/** The first quote after an even number of backslashes, or -1 if the line has none. */
function closingQuote(text: string, opening: number): number {
  for (let at = text.indexOf('"', opening + 1); at >= 0; at = text.indexOf('"', at + 1)) {
    let backslashes = 0;
    while (text[at - backslashes - 1] === '\\') backslashes++;
    if (backslashes % 2 === 0) return text.slice(opening, at).includes('\n') ? -1 : at;
  }
  return -1;
}

function startsNumber(character: string): boolean {
  return (
    (character >= '0' && character <= '9') || character === '-' || character === 'N' || character === 'I'
  );
}

function wrapperOf(fields: Columns): string | undefined {
  if (PROBLEM_NAMES.some((name) => valueAt(fields, name) !== undefined)) return undefined;
  return Object.keys(fields).find((key) => {
    const value = fields[key];
    return WRAPPER_NAMES.includes(key.toLowerCase()) && Array.isArray(value) && value.every(isObject);
  });
}

/** A double holds any 15 digits, so longer numbers become strings. Python writes NaN for a missing value. */
function protect(literal: string): string {
  if (literal === 'NaN') return 'null';
  if (literal.endsWith('Infinity')) return `"${literal}"`;
  if (literal.length <= 15) return literal;
  const exact = String(Number(literal)) === literal && Math.abs(Number(literal)) <= Number.MAX_SAFE_INTEGER;
  return exact || !/^-?\d+(\.\d+)?$/.test(literal) ? literal : `"${literal}"`;
}

function depthChange(character: string): number {
  if (character === '{' || character === '[') return 1;
  return character === '}' || character === ']' ? -1 : 0;
}
