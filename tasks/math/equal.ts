/** Whether an answer equals gold. docs/data.md lists the conventions. */
import { type Answer, ascending, type Collection, type Relation, type Tuple } from './answer.js';
import { MAX_ANSWER_CHARACTERS } from './limits.js';
import { normalise } from './normalise.js';
import { withDecimalPoint } from './numerals.js';
import { parseAnswer } from './parse.js';
import { equalQuantities, isRounding } from './quantities.js';
import {
  asInterval,
  isConstant,
  isEquation,
  isRearrangement,
  resultsOf,
  statesValue,
  subjectOf,
} from './relations.js';

const MAX_CACHED_CHARACTERS = 60;
const MAX_CACHED_TEXTS = 2_000;
const cache = new Map<string, Answer[]>();

/** Nearly symmetric: an answer may say more than gold, as `a + b = 5` does of `5`, but not less. */
export function equalsGold(gold: string, answer: string): boolean {
  return comparerTo(gold)(answer);
}

/** For two answers, of which neither is gold. */
export function areEquivalent(answer: string, other: string): boolean {
  return equalsGold(answer, other) || equalsGold(other, answer);
}

/** Whether `decimal` is `exact`, correctly rounded. */
export function isRounded(decimal: string, exact: string): boolean {
  const [a, b] = [decimal, exact].map((text) => readingsOf(text).at(0));
  return a?.form === 'quantity' && b?.form === 'quantity' && isRounding(a, b);
}

/** Whether the normalised text after an option's letter has a second letter, as in "(A) or (B)" and "A) 12 B) 15". */
export function namesAnotherOption(rest: string): boolean {
  return /(?:^|[,/] ?|\b(?:or|and|maybe|perhaps|possibly|option) )\(?[A-Z](?:[).,]|$| or )|(?:^| )(?:\([a-jA-J]\)|[A-J]\))/.test(
    rest,
  );
}

/** Reads gold once, for many answers. */
export function comparerTo(gold: string): (answer: string) => boolean {
  const golds = readingsOf(gold);
  return (answer) =>
    gold === answer || readingsOf(answer).some((reading) => golds.some((other) => equal(other, reading)));
}

/** Votes compare each answer many times, and a summary compares every number of a draft, so short texts are parsed once. */
export function readingsOf(written: string): Answer[] {
  if (written.length > MAX_CACHED_CHARACTERS) return parseReadings(written);
  if (cache.size >= MAX_CACHED_TEXTS) cache.clear();
  const readings = cache.get(written) ?? parseReadings(written);
  cache.set(written, readings);
  return readings;
}

/**
 * Each thing that a text may mean. "2,5" may be 2.5, "30, 150" may be 30,150, and the m of "4 m" may be a variable.
 * "(C) 12" means both C and 12.
 */
function parseReadings(written: string): Answer[] {
  if (written.length > MAX_ANSWER_CHARACTERS) return [];
  const text = normalise(written);
  const option = /^\(?([A-E])\) (?![-+*/^] )(.+)$/.exec(text)?.slice(1);
  if (option && !namesAnotherOption(option[1])) return option.map(parseAnswer);
  const closedUp = /^\d{1,3}(?:, \d{3})+$/.test(text) ? text.replaceAll(' ', '') : null;
  const product = /^[\d.]+ m$/.test(text) ? text.replace(' ', '') : null;
  const readings = [text, withDecimalPoint(text), closedUp, product];
  return readings.filter((reading) => reading !== null).map(parseAnswer);
}

function equal(gold: Answer, answer: Answer): boolean {
  if (gold.form === 'relation' && answer.form === 'relation') return equalRelations(gold, answer);
  if (gold.form === 'relation') return meaningsOf(gold, 'gold').some((meaning) => equal(meaning, answer));
  if (answer.form === 'relation') return meaningsOf(answer, 'answer').some((meaning) => equal(gold, meaning));
  if (gold.form === 'quantity' && answer.form === 'quantity') {
    return (
      equalQuantities(gold, answer) || (gold.unit === answer.unit && sameWriting(gold.text, answer.text))
    );
  }
  if ('text' in gold && 'text' in answer) return sameWriting(gold.text, answer.text);
  if (gold.form === 'matrix' && answer.form === 'matrix') {
    return pairwise(gold.rows, answer.rows, (row, other) => pairwise(row, other, equal));
  }
  const [golds, answers] = [asItems(gold), asItems(answer)];
  return golds !== null && answers !== null && equalItems(golds, answers);
}

/** What a relation stands for beside something that is not one. */
function meaningsOf(relation: Relation, role: 'gold' | 'answer'): Answer[] {
  const interval = asInterval(relation);
  if (interval) return [interval];
  if (!isEquation(relation)) return [];
  return role === 'answer' || statesValue(relation) ? resultsOf(relation) : [];
}

function equalRelations(gold: Relation, answer: Relation): boolean {
  const [a, b] = [ascending(gold), ascending(answer)];
  if (a.signs.join() === b.signs.join() && pairwise(a.sides, b.sides, equal)) return true;
  if (isRearrangement(a, b)) return true;
  if (!isEquation(a) || !isEquation(b)) return false;
  const [subject, other] = [subjectOf(a), subjectOf(b)];
  const isSameSubject =
    subject === null ? isConstant(a.sides[0]) : plainSubject(subject) === plainSubject(other);
  return isSameSubject && resultsOf(a).some((result) => resultsOf(b).some((given) => equal(result, given)));
}

/** y = 2x and f(x) = 2x are one function. */
function plainSubject(subject: string | null): string | null {
  return subject === 'f(x)' ? 'y' : subject;
}

/** A vector is a tuple, and so is [1, 2, 3], which cannot be an interval. */
function asItems(answer: Answer): Tuple | Collection | null {
  if (answer.form === 'matrix') {
    const isVector = answer.rows.length === 1 || answer.rows.every((row) => row.length === 1);
    return isVector ? { form: 'tuple', brackets: '()', items: answer.rows.flat() } : null;
  }
  if (answer.form === 'tuple' && answer.items.length > 2) return { ...answer, brackets: '()' };
  return 'items' in answer ? answer : null;
}

function equalItems(gold: Tuple | Collection, answer: Tuple | Collection): boolean {
  if (gold.form === 'tuple' || answer.form === 'tuple') {
    return bracketsOf(gold) === bracketsOf(answer) && pairwise(gold.items, answer.items, equal);
  }
  // Of x = 1, y = 2, only the order says which is which once the names are gone.
  if (namesSeveral(gold) !== namesSeveral(answer)) return pairwise(gold.items, answer.items, equal);
  const repeatsCount = gold.form === 'list' && answer.form === 'list';
  if (repeatsCount) return inAnyOrder(gold.items, answer.items);
  const matches = gold.items.map((item) => answer.items.map((other) => equal(item, other)));
  return (
    matches.every((row) => row.includes(true)) &&
    answer.items.every((_, at) => matches.some((row) => row[at]))
  );
}

function bracketsOf(items: Tuple | Collection): string {
  if (items.form === 'tuple') return items.brackets;
  return items.form === 'list' ? '()' : '{}';
}

/** x_1 and x_2 are the roots of one unknown. */
function namesSeveral({ items }: Collection): boolean {
  return new Set(items.flatMap((item) => subjectOf(item)?.replace(/_.*/, '') ?? [])).size > 1;
}

function inAnyOrder(golds: Answer[], answers: Answer[]): boolean {
  if (golds.length !== answers.length) return false;
  const unmatched = [...answers];
  return golds.every((gold) => {
    const at = unmatched.findIndex((answer) => equal(gold, answer));
    return at >= 0 && unmatched.splice(at, 1).length > 0;
  });
}

function pairwise<T>(golds: T[], answers: T[], test: (gold: T, answer: T) => boolean): boolean {
  return golds.length === answers.length && golds.every((gold, at) => test(gold, answers[at]));
}

/** Case matters in algebra, where R and r differ, but not in words or in an option's letter. */
function sameWriting(text: string, other: string): boolean {
  const plain = (written: string): string => {
    const compact = written.replace(/(?<!\d) | (?!\d)/g, '').replace(/\{(\w)\}/g, '$1');
    return /[\\^+*/]|^\d+\p{L}$/u.test(compact) ? compact : compact.toLowerCase();
  };
  return plain(text) === plain(other);
}
