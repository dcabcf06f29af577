/** Settings come in layers: a method's defaults, a parent file, the file, a policy's own section, `--set`. */
import * as z from 'zod';

export type Mapping = Record<string, unknown>;

export function isMapping(value: unknown): value is Mapping {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

export const MAX_DEPTH = 32;

export function valueAt(root: unknown, path: string[]): unknown {
  return path.reduce((value, key) => (isMapping(value) ? value[key] : undefined), root);
}

export function nestedUnder(path: string[], value: unknown): Mapping {
  return path.reduceRight((inner, key) => ({ [key]: inner }), value) as Mapping;
}

/** The same keys with no defaults filled in, for a section that lies over another. */
export function overridesOf(schema: z.ZodObject): z.ZodType<Mapping> {
  const fields = Object.entries<z.ZodType>(schema.shape).map(([key, field]) => {
    const wrapped = field instanceof z.ZodDefault || field instanceof z.ZodPrefault;
    const bare = wrapped ? (field.unwrap() as z.ZodType) : field;
    const override = bare instanceof z.ZodObject ? overridesOf(bare) : bare;
    const fallback: unknown = field instanceof z.ZodDefault ? field.def.defaultValue : undefined;
    return [key, override.optional().meta({ description: field.description, default: fallback })] as const;
  });
  return z.strictObject(Object.fromEntries(fields));
}

/** Later layers win. Mappings merge key by key, anything else is replaced, and null removes a key. */
export function overlay(...layers: (Mapping | undefined)[]): Mapping {
  const merged = new Map<string, unknown>();
  for (const layer of layers) {
    // They are two spellings of one setting.
    if (layer?.device || layer?.devices) for (const key of ['device', 'devices']) merged.delete(key);
    for (const [key, value] of Object.entries(layer ?? {})) {
      const below = merged.get(key);
      if (value === null) merged.delete(key);
      else if (isMapping(value)) merged.set(key, overlay(mergesWith(key, below, value) ? below : {}, value));
      else if (value !== undefined) merged.set(key, value);
    }
  }
  return Object.fromEntries(merged);
}

const SOURCE_KINDS = ['builtin', 'path', 'hub', 'module', 'mix'];

function namesSource(settings: Mapping, kind: string): boolean {
  return kind === 'mix' ? isMapping(settings.mix) : typeof settings[kind] === 'string';
}

/** A mapping that names another method, stage kind or kind of source starts afresh: the old keys would not fit. */
function mergesWith(key: string, below: unknown, above: Mapping): below is Mapping {
  if (!isMapping(below)) return false;
  const changes = (tag: string): boolean => typeof above[tag] === 'string' && above[tag] !== below[tag];
  const changesSource = SOURCE_KINDS.some((kind) => namesSource(above, kind) && !(kind in below));
  const isSource =
    key !== 'eval' && key !== 'policies' && SOURCE_KINDS.some((kind) => namesSource(below, kind));
  return !(changes('do') || (key === 'method' && changes('name')) || (isSource && changesSource));
}

export function mapValues<From, To>(
  record: Record<string, From>,
  map: (value: From) => To,
): Record<string, To> {
  return Object.fromEntries(Object.entries(record).map(([name, value]) => [name, map(value)]));
}
