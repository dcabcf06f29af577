/** The options of a multiple-choice problem, and its gold as a letter. */
import type { Json } from '../../methods/vocabulary.js';
import { isBlank, isObject, quoted, scalarText, valueAt } from './columns.js';
import type { DataRecord, Roles } from './dataset.js';
import { fingerprintOf } from './fingerprint.js';
import { listIn } from './lists.js';
import { badField } from './roles.js';

const LETTERS = [...'ABCDEFGHIJKLMNOPQRSTUVWXYZ'];

/** "A)", "(A)", "A." or "A:", with something after it. */
const LETTER_PREFIX = /^(?:\(?([A-Z])\s?\)|([A-Z])[.:])\s*(?=\S)/i;

/** The options without their letters. The list is empty for a problem that has none. */
export function optionsIn(record: DataRecord, paths: string[]): string[] {
  const values = paths.map((path) => valueAt(record.fields, path));
  if (values.every(isBlank)) return [];
  const items =
    paths.length > 1
      ? values.slice(0, values.findLastIndex((value) => !isBlank(value)) + 1)
      : itemsIn(values[0]);
  const texts = items?.map((item) => scalarText(isObject(item) ? item.text : (item ?? ''))?.trim());
  if (!texts?.every((text) => text !== undefined) || texts.length > LETTERS.length) {
    throw badField(
      record,
      `the field ${quoted(paths[0])} is not a list of up to ${LETTERS.length} options`,
      'Write it as ["first", "second"].',
    );
  }
  // AQuA has options that are lettered twice, as in "A)A)59".
  return withoutLetters(withoutLetters(texts));
}

/** A list, ARC's `{ text: [], label: [] }`, or `{ A: …, B: … }`. */
function itemsIn(value: Json | undefined): Json[] | undefined {
  if (!isObject(value)) return listIn(value);
  if (Array.isArray(value.text)) return value.text;
  const keys = Object.keys(value).filter((key) => value[key] !== null);
  return keys.every((key) => key.length === 1) ? keys.sort().map((key) => value[key]) : undefined;
}

/** Only when every option has its own letter, so that "A. Lincoln" among other names stays whole. */
function withoutLetters(options: string[]): string[] {
  const lettered = options.every((option, index) => {
    const prefix = LETTER_PREFIX.exec(option);
    return (prefix?.[1] ?? prefix?.[2])?.toUpperCase() === LETTERS[index];
  });
  return lettered ? options.map((option) => option.replace(LETTER_PREFIX, '')) : options;
}

/** The task lists the options itself, so a list of them at the end of the text goes. */
export function withoutOptionList(text: string, options: string[]): string {
  if (options.length === 0) return text;
  let rest = text;
  for (const [index, option] of [...options.entries()].reverse()) {
    if (!rest.endsWith(option)) return text;
    rest = rest.slice(0, rest.length - option.length).trimEnd();
    const letter = new RegExp(`\\s\\(?${LETTERS[index]}[).:]$`, 'i').exec(rest.slice(-4));
    if (!letter) return text;
    rest = rest.slice(0, -letter[0].length).trimEnd();
  }
  return rest.replace(/\s(options|(answer )?choices):$/i, '').trimEnd();
}

/**
 * The right answer among the wrong ones, in an order that looks random but depends only on the texts, so that it is
 * the same on every load and does not tell which is right.
 */
export function shuffledOptions(
  record: DataRecord,
  { gold, distractors }: Roles,
  statement: string,
): { options: string[]; letter: string } {
  const right = gold === null ? undefined : scalarText(valueAt(record.fields, gold))?.trim();
  if (!right) {
    throw badField(
      record,
      'the right answer is missing',
      'Fill it in, or name its column under `fields.gold`.',
    );
  }
  const cells = distractors.map((path) => valueAt(record.fields, path));
  const wrong = (cells.length === 1 ? (listIn(cells[0]) ?? cells) : cells).map(
    (cell) => scalarText(cell)?.trim() ?? '',
  );
  const texts = [...new Set([right, ...wrong.filter(Boolean)])];
  if (texts.length < 2 || texts.length > LETTERS.length) {
    const fault = `there must be 1 to ${LETTERS.length - 1} wrong answers`;
    throw badField(record, fault, 'Correct the row, or `fields.distractors`.');
  }
  const byHash = new Map(texts.map((text) => [fingerprintOf(statement, [text]), text]));
  const options = [...byHash.keys()].sort().flatMap((hash) => byHash.get(hash) ?? []);
  return { options, letter: LETTERS[options.indexOf(right)] };
}

export interface Choice {
  answer: string | null;
  options: string[];
}

/** An answer of "1" could be an option's text or a position from 0 or 1, so the column is judged as a whole. */
export class PositionSurvey {
  private allAreInRange = true;
  private someIsNoOption = false;
  private someIsLast = false;

  add({ answer, options }: Choice): void {
    if (answer === null || options.length === 0) return;
    this.allAreInRange &&= /^\d+$/.test(answer) && Number(answer) <= options.length;
    this.someIsNoOption ||= !options.includes(answer);
    this.someIsLast ||= Number(answer) === options.length;
  }

  /** The number that stands for A, or null if the answers are not positions. */
  get first(): number | null {
    return this.allAreInRange && this.someIsNoOption ? Number(this.someIsLast) : null;
  }
}

/** Gold as the option's letter, whether the file gives the letter, the option's text or its position. */
export function letterOf({ answer, options }: Choice, firstPosition: number | null): string | null {
  if (answer === null || options.length === 0) return answer;
  if (firstPosition !== null) return LETTERS[Number(answer) - firstPosition] ?? answer;
  const letter = /^\(?([A-Z])[).]?$/i.exec(answer)?.[1].toUpperCase();
  if (letter && LETTERS.indexOf(letter) < options.length) return letter;
  return LETTERS[options.indexOf(answer)] ?? answer;
}
