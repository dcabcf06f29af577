/** Faults in an experiment, each tied to the key that causes it so that the reader can name the line. */
import { distance } from 'fastest-levenshtein';
import * as z from 'zod';
import { InputError } from '../system/errors.js';
import { AGGREGATIONS, OBJECTIVES } from '../methods/loss.js';
import { LOSSES, TRANSLATIONS } from './foreign-keys.js';

export type KeyPath = readonly PropertyKey[];

export interface Fault {
  path: KeyPath;
  message: string;
}

export class SettingsError extends InputError {
  constructor(readonly faults: Fault[]) {
    super(faults.map(describeFault).join('\n'));
  }
}

export function describeFault({ path, message }: Fault): string {
  return path.length === 0 ? message : `${path.join('.')}: ${message}`;
}

export function refuse(path: KeyPath, message: string): never {
  throw new SettingsError([{ path, message }]);
}

/** "Did you mean …?" when one of the choices is near, and otherwise the choices. */
export function suggest(given: string, choices: readonly string[]): string {
  const gap = (choice: string): number => distance(plain(given.slice(0, 100)), plain(choice));
  const nearest = choices.toSorted((a, b) => gap(a) - gap(b)).at(0);
  if (nearest === undefined) return 'There are none to choose from.';
  const isNear = gap(nearest) <= Math.max(2, nearest.length / 3);
  return isNear ? `Did you mean "${nearest}"?` : `Choose from ${choices.join(', ')}.`;
}

/** Another trainer's name for a setting goes before a near spelling: TRL's `beta` is not our `beta1`. */
function suggestKey(given: string, keys: string[]): string {
  const isGiven = (name: string): boolean => plain(name) === plain(given);
  if (keys.some((key) => isGiven(key) || key === `${given}s`)) return suggest(given, keys);
  const found =
    TRANSLATIONS.find(({ trl = [], verl = [], others = [] }) => [...trl, ...verl, ...others].some(isGiven)) ??
    TRANSLATIONS.find(({ key }) => key !== undefined && isGiven(key.slice(key.lastIndexOf('.') + 1)));
  if (found === undefined) return suggest(given, keys);
  if (found.key === given) return 'It belongs at the top level of an experiment.';
  const lead = found.key === undefined ? 'Cohort has no setting like it.' : `Did you mean "${found.key}"?`;
  return found.note === undefined ? lead : `${lead} ${found.note}`;
}

/** TRL's `grpo` is not a misspelling of our `gspo`. */
function suggestValue(given: string, values: string[]): string {
  const isOfLoss = [OBJECTIVES[0], AGGREGATIONS[0]].some((value) => values.includes(value));
  const loss = isOfLoss ? LOSSES.find(({ trl, verl }) => given === trl || given === verl) : undefined;
  return loss ? `Write ${loss.settings}` : suggest(given, values);
}

function plain(word: string): string {
  return word.toLowerCase().replace(/[-_]/g, '');
}

/** Parses a section that lies at `path` in the experiment. */
export function parseSection<Schema extends z.ZodType>(
  schema: Schema,
  value: unknown,
  path: KeyPath = [],
): z.output<Schema> {
  const result = schema.safeParse(value, { error: explain });
  if (result.success) return result.data;
  const faults = result.error.issues.map((issue) => ({
    path: [...path, ...issue.path, ...(issue.code === 'unrecognized_keys' ? issue.keys.slice(0, 1) : [])],
    message: asSentence(issue.code === 'invalid_key' ? issue.issues[0].message : issue.message),
  }));
  throw new SettingsError(faults);
}

const TYPE_NAMES: Record<string, string> = {
  string: 'text',
  number: 'a number',
  int: 'a whole number',
  boolean: 'true or false',
  array: 'a list, such as [a, b]',
  object: 'a mapping of keys to values',
  record: 'a mapping of names to settings',
};

function explain(issue: z.core.$ZodRawIssue): string | undefined {
  switch (issue.code) {
    case 'unrecognized_keys':
      return `There is no such key. ${suggestKey(issue.keys[0], keysOf(issue.inst))}`;
    case 'invalid_type': {
      const expected = TYPE_NAMES[issue.expected] ?? issue.expected;
      if (issue.input === undefined) return `This key is missing. Add it, with ${expected}`;
      const needsQuotes = issue.expected === 'string' && issue.input !== null;
      return `It must be ${expected}, not ${quote(issue.input)}${needsQuotes ? '. Put it in quotes' : ''}`;
    }
    case 'invalid_value': {
      const values = issue.values.map(String);
      if (issue.input === undefined) return `This key is missing. Add it, with one of ${values.join(', ')}`;
      const given = typeof issue.input === 'string' ? issue.input : quote(issue.input);
      return `It cannot be ${quote(issue.input)}. ${suggestValue(given, values)}`;
    }
    case 'too_small':
      if (issue.origin === 'array') return `The list needs at least ${issue.minimum}`;
      if (issue.origin === 'string') return 'It cannot be empty';
      return `It must be ${issue.inclusive ? 'at least' : 'above'} ${issue.minimum}, not ${quote(issue.input)}`;
    case 'too_big':
      if (issue.origin !== 'number') return undefined;
      return `It must be ${issue.inclusive ? 'at most' : 'below'} ${issue.maximum}, not ${quote(issue.input)}`;
    default:
      return undefined;
  }
}

function keysOf(schema: unknown): string[] {
  if (schema instanceof z.ZodObject) return Object.keys(schema.shape);
  const keys = schema instanceof z.ZodRecord ? schema.keyType : undefined;
  return keys instanceof z.ZodEnum ? keys.options.map(String) : [];
}

function quote(value: unknown): string {
  const text = typeof value === 'number' ? String(value) : JSON.stringify(value);
  return text.length > 60 ? `${text.slice(0, 60)}…` : text;
}

function asSentence(text: string): string {
  return /[.?]$/.test(text) ? text : `${text}.`;
}
