/** The options of a multiple-choice problem, and its gold as a letter. */
import type { Json } from '../../methods/vocabulary.js';
import { isBlank, isObject, quoted, scalarText, valueAt } from './columns.js';
import type { DataRecord } from './dataset.js';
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
  let rest = text;
  for (const [index, option] of [...options.entries()].reverse()) {
    if (!rest.endsWith(option)) return text;
    rest = rest.slice(0, rest.length - option.length).trimEnd();
    const letter = new RegExp(`\\s\\(?${LETTERS[index]}[).:]$`, 'i').exec(rest.slice(-4));
    if (!letter) return text;
    rest = rest.slice(0, -letter[0].length).trimEnd();
  }
  return options.length > 0 ? rest.replace(/\s(options|(answer )?choices):$/i, '').trimEnd() : text;
}

interface Choice {
  answer: string | null;
  options: string[];
}

/**
 * Gold as the option's letter, whether the file gives the letter, the option's text or its position.
 * "1" could be either of the last two, so the column is read as a whole.
 */
export function answersAsLetters(rows: Choice[]): { answers: (string | null)[]; warnings: string[] } {
  const answered = rows.filter(({ answer, options }) => answer !== null && options.length > 0);
  const arePositions =
    answered.every(({ answer, options }) => /^\d+$/.test(answer ?? '') && Number(answer) <= options.length) &&
    answered.some(({ answer, options }) => !options.includes(answer ?? ''));
  if (!arePositions) return { answers: rows.map(letterOf), warnings: [] };

  const first = answered.some(({ answer, options }) => Number(answer) === options.length) ? 1 : 0;
  const answers = rows.map(({ answer, options }) =>
    answer === null || options.length === 0 ? answer : (LETTERS[Number(answer) - first] ?? answer),
  );
  return { answers, warnings: [`the answers are read as positions among the options, with ${first} for A.`] };
}

function letterOf({ answer, options }: Choice): string | null {
  if (answer === null || options.length === 0) return answer;
  const letter = /^\(?([A-Z])[).]?$/i.exec(answer)?.[1].toUpperCase();
  if (letter && LETTERS.indexOf(letter) < options.length) return letter;
  return LETTERS[options.indexOf(answer)] ?? answer;
}
