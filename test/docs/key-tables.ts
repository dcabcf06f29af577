/** Writes the manual's tables of keys from the experiment's JSON Schema. */
import type { z } from 'zod';
import { experimentJsonSchema } from '../../spec/json-schema.js';

type Schema = z.core.JSONSchema.JSONSchema;

interface Key {
  path: string;
  schema: Schema;
  required: boolean;
}

/** A marker, and the table under it if there is one yet. */
const TABLE = /<!-- keys: ?(\S*) -->\n(?:\n(?:\|.*\n)+)?/g;

/** These sections repeat the keys of another. */
const REPEATS =
  /^(policies\.NAME|data\.eval\.NAME|data\.train\.mix\.NAME|evaluation)\.(sampler|sampling|training|task)\./;

const OF_A_SET = /^data\.(eval|train\.mix)\.NAME\./;
/** Every method has it, and the manual says so once. */
const SHARED_OPTION = /^method\.[\w-]+\.scale$/;

/** A file may inherit these, so the JSON Schema does not require them. */
const REQUIRED = ['policies', 'data', 'data.train'];

/** Each key goes under the longest marker that its path starts with. A row that an earlier table has is only named. */
export function withKeyTables(page: string): string {
  const sections = [...page.matchAll(TABLE)].map(([, section]) => section);
  const longestFirst = sections.toSorted((a, b) => b.length - a.length);
  const sectionOf = ({ path }: Key) => longestFirst.find((section) => path.startsWith(`${section}.`)) ?? '';
  const keys = documentedKeys();
  const firstSeen = new Map<string, string>();
  return page.replace(TABLE, (marked: string, section: string) => {
    const rows = keys.filter((key) => sectionOf(key) === section).map((key) => rowOf(key, section));
    const own = rows.filter((row) => !firstSeen.has(row));
    const repeats = [...new Set(rows.flatMap((row) => firstSeen.get(row) ?? []))].map((earlier) => {
      const names = rows.filter((row) => firstSeen.get(row) === earlier).map((row) => row.split(' ')[1]);
      return `| ${names.join(', ')} | | | As in \`${earlier.replace(/^(stages|method)\./, '')}\`. |`;
    });
    for (const row of own) firstSeen.set(row, section);
    const head = [marked.split('\n')[0], '', '| Key | Values | Default | Meaning |', '|-|-|-|-|'];
    return `${[...head, ...own, ...repeats].join('\n')}\n`;
  });
}

export function documentedKeys(): Key[] {
  const keys = keysUnder(experimentJsonSchema(), '');
  const ofTrainingSource = ({ path, schema }: Key) =>
    keys.some(
      (other) =>
        OF_A_SET.test(path) &&
        other.path === path.replace(OF_A_SET, 'data.train.') &&
        other.schema.description === schema.description,
    );
  return keys.filter(
    (key) => !REPEATS.test(key.path) && !SHARED_OPTION.test(key.path) && !ofTrainingSource(key),
  );
}

function keysUnder(schema: Schema, prefix: string): Key[] {
  const { properties = {}, additionalProperties: named, required = [] } = schema;
  const own = Object.entries(properties as Record<string, Schema>).flatMap(([name, inner]) => {
    if (isTag(name, inner)) return [];
    const path = prefix + name;
    const key = { path, schema: inner, required: required.includes(name) || REQUIRED.includes(path) };
    return [key, ...keysUnder(inner, `${path}.`)];
  });
  const tagged = alternativesOf(schema).flatMap((option) => {
    const tag = Object.entries((option.properties ?? {}) as Record<string, Schema>).find((entry) =>
      isTag(...entry),
    );
    if (tag) return keysUnder(option, `${prefix.replace('NAME.', '')}${tag[1].const}.`);
    return prefix === 'stages.' ? keysUnder(option, prefix) : [];
  });
  return [...own, ...tagged, ...(typeof named === 'object' ? keysUnder(named, `${prefix}NAME.`) : [])];
}

/** `do` tells stages apart, and `name` methods. */
function isTag(name: string, schema: Schema): boolean {
  return ['do', 'name'].includes(name) && schema.const !== undefined;
}

function alternativesOf(schema: Schema): Schema[] {
  return (schema.anyOf ?? schema.oneOf ?? []) as Schema[];
}

function rowOf({ path, schema, required }: Key, section: string): string {
  const name = section === '' ? path : path.slice(section.length + 1);
  const fallback = required ? 'required' : defaultOf(schema);
  return `| \`${name}\` | ${valuesOf(schema)} | ${fallback} | ${schema.description ?? ''} |`;
}

function defaultOf({ default: value }: Schema): string {
  if (value === undefined || (typeof value === 'object' && Object.keys(value ?? {}).length === 0)) return '';
  return typeof value === 'string' && value.includes(' ') ? `"${value}"` : `\`${value}\``;
}

function valuesOf(schema: Schema): string {
  const alternatives = alternativesOf(schema);
  if (alternatives.length > 0) return [...new Set(alternatives.map(valuesOf))].join(', or ');
  const choices = schema.enum ?? (schema.const === undefined ? undefined : [schema.const]);
  if (choices) return choices.map((choice) => `\`${choice}\``).join(', ');
  if (schema.type === 'number' || schema.type === 'integer')
    return [schema.type, ...boundsOf(schema)].join(' ');
  const items = schema.items as Schema | undefined;
  if (items?.properties) return `list of \`{ ${Object.keys(items.properties).join(', ')} }\``;
  const names: Record<string, string> = { string: 'text', array: 'list', object: 'mapping' };
  return names[String(schema.type)] ?? String(schema.type);
}

function boundsOf({ minimum, exclusiveMinimum, maximum, exclusiveMaximum }: Schema): string[] {
  const bounds = Object.entries({ '≥': minimum, '>': exclusiveMinimum, '≤': maximum, '<': exclusiveMaximum });
  const stated = bounds.filter(([, bound]) => bound !== undefined && bound !== Number.MAX_SAFE_INTEGER);
  return [stated.map(([sign, bound]) => `${sign} ${bound}`).join(', ')];
}
