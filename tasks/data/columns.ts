/** Finding and reading columns by dotted path, whatever the case and spacing of their names. */
import { InputError } from '../../system/errors.js';
import type { Columns, Json } from '../../methods/vocabulary.js';

export function isObject(value: Json | undefined): value is Columns {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** Every row asks for the same few names. */
const plainNames = new Map<string, string>();
const NAMES_REMEMBERED = 10_000;

/** "Task ID", "taskId" and "task_id" are one name. */
export function plainName(name: string): string {
  const known = plainNames.get(name);
  if (known !== undefined) return known;
  const plain = name.toLowerCase().replace(/[\s_-]+/g, '');
  if (plainNames.size < NAMES_REMEMBERED) plainNames.set(name, plain);
  return plain;
}

export function sameName(name: string, other: string): boolean {
  return plainName(name) === plainName(other);
}

/** Whether `path` is `outer` or lies inside it. */
export function isWithin(path: string, outer: string): boolean {
  return `${plainName(path)}.`.startsWith(`${plainName(outer)}.`);
}

/** The `wanted` columns as the file `name` spells them. */
export function chooseColumns(present: string[], wanted: string[], name: string): string[] {
  const absent = wanted.find((column) => !present.some((other) => sameName(column, other)));
  if (absent === undefined)
    return present.filter((column) => wanted.some((other) => sameName(column, other)));
  throw new InputError(
    `${name} has no column ${quoted(absent)}. In \`columns\`, choose among ${listed(present)}.`,
  );
}

function childOf(value: Json | undefined, name: string): Json | undefined {
  if (Array.isArray(value)) return /^\d+$/.test(name) ? value[Number(name)] : undefined;
  if (!isObject(value)) return undefined;
  if (Object.hasOwn(value, name)) return value[name];
  const plain = plainName(name);
  for (const key in value) if (plainName(key) === plain) return value[key];
  return undefined;
}

/** A column whose own name holds dots, as in a flattened table, comes before a nested one. */
export function valueAt(fields: Columns, path: string): Json | undefined {
  const whole = childOf(fields, path);
  if (whole !== undefined || !path.includes('.')) return whole;
  return path.split('.').reduce<Json | undefined>(childOf, fields);
}

/** Plain assignment would take a column named `__proto__` for the prototype. */
export function setColumn(columns: Columns, name: string, value: Json): void {
  if (name !== '__proto__') columns[name] = value;
  else Object.defineProperty(columns, name, { value, enumerable: true, writable: true, configurable: true });
}

/** A string, number or boolean as text; anything else is undefined. */
export function scalarText(value: Json | undefined): string | undefined {
  return value === undefined || typeof value === 'object' ? undefined : String(value);
}

export function isBlank(value: Json | undefined): boolean {
  return value === undefined || value === null || (typeof value === 'string' && value.trim() === '');
}

/** Text from a file, made short and safe to print in a message. */
export function quoted(text: string): string {
  const shown = JSON.stringify(text.length > 60 ? `${text.slice(0, 60)}…` : text);
  return shown.replace(/[\p{Cc}\p{Cf}]/gu, '\uFFFD');
}

export function listed(names: string[]): string {
  const shown = names.slice(0, 30).map(quoted).join(', ');
  return names.length > 30 ? `${shown} and ${names.length - 30} more` : shown || 'none';
}
