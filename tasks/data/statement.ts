/** The text of a problem, from the columns that hold it. */
import { isBlank, quoted, sameName, scalarText, valueAt } from './columns.js';
import { isConversation, lastQuestion } from './conversation.js';
import type { DataRecord } from './dataset.js';
import { composed } from './fingerprint.js';
import { MAX_PROBLEM_CHARACTERS } from './limits.js';
import { badField } from './roles.js';

/** Columns that are often empty beside the one that asks the question. */
const OPTIONAL_PARTS = ['body', 'input', 'context', 'passage', 'hint'];

/** A program's prompt keeps its spacing, since the solution continues it. */
export function statementOf(record: DataRecord, paths: string[], isCode: boolean): string {
  const parts = paths.map((path) => partOf(record, path));
  if (parts.some(isBlank)) requireParts(record, paths, parts);

  const text = isCode && parts.length === 1 ? parts[0] : joined(parts, paths);
  if (text.length > MAX_PROBLEM_CHARACTERS) {
    const limit = MAX_PROBLEM_CHARACTERS.toLocaleString('en');
    throw badField(
      record,
      `the problem is longer than ${limit} characters, which is the limit`,
      'Shorten it.',
    );
  }
  return composed(withNumbers(text, record).replaceAll('\r\n', '\n'));
}

function partOf(record: DataRecord, path: string): string {
  const value = valueAt(record.fields, path);
  if (isConversation(value)) return lastQuestion(value);
  if (typeof value !== 'object' || value === null) return scalarText(value) ?? '';
  throw badField(
    record,
    `the field ${quoted(path)} holds neither text nor messages`,
    `Name the text inside it, as in \`fields: { problem: outer.inner }\`.`,
  );
}

function requireParts(record: DataRecord, paths: string[], parts: string[]): void {
  const isNeeded = (path: string): boolean => !OPTIONAL_PARTS.some((name) => sameName(name, path));
  const path = parts.every(isBlank)
    ? paths[0]
    : paths.find((each, at) => isNeeded(each) && isBlank(parts[at]));
  if (path === undefined) return;
  const state = valueAt(record.fields, path) === undefined ? 'missing' : 'empty';
  throw badField(record, `the field ${quoted(path)} is ${state}`, 'Fill it in, or remove the row.');
}

/** SVAMP's Body and Question are sentences of one paragraph, and Body often lacks its full stop. */
function joined(parts: string[], paths: string[]): string {
  if (parts.length === 1) return parts[0].trim();
  const filled = parts.map((part) => part.trim()).filter(Boolean);
  if (filled.length !== 2 || !sameName(paths[0], 'body')) return filled.join('\n\n');
  return filled.join(/[.?!]$/.test(filled[0]) ? ' ' : '. ');
}

/** Word problems in the MAWPS layout say `number0`, `number1` and list the values in a column. */
function withNumbers(text: string, record: DataRecord): string {
  const placeholder = /\bnumber(\d+)\b/g;
  const listed = placeholder.test(text) ? valueAt(record.fields, 'numbers') : undefined;
  if (listed === undefined) return text;
  const numbers = JSON.stringify(listed).match(/-?[\d.]+(e[+-]?\d+)?/g) ?? [];
  return text.replace(placeholder, (name, index: string) => {
    const number = numbers.at(Number(index));
    if (number === undefined) throw badField(record, `"Numbers" has no value for ${quoted(name)}`, 'Add it.');
    return number.replace(/\.0+$/, '');
  });
}
