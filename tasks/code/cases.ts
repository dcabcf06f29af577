/** Tests that are pairs of an input and an output, in the layouts of LiveCodeBench, APPS, CodeContests and Open-R1. */
import { inflateSync } from 'node:zlib';
import * as z from 'zod';
import { InputError, messageOf } from '../../system/errors.js';
import type { Columns, Json } from '../../methods/vocabulary.js';
import { isBlank, quoted, valueAt } from '../data/columns.js';

export interface Cases {
  /** The function that is called. Null for a whole program, which reads stdin and writes stdout. */
  entry: string | null;
  /** For a function: its arguments as a JSON list, and its result as JSON. An output is null where gold is withheld. */
  pairs: { input: string; output: string | null }[];
}

const MAX_INFLATED_BYTES = 256 * 2 ** 20;

const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;
const QUOTED_INTEGER = /"\\u0000(-?\d+)"/g;

const pairsSchema = z.array(z.object({ input: z.string(), output: z.string().nullable().default(null) }));
const listsSchema = z.object({ input: z.array(z.string()), output: z.array(z.string()).optional() });
const appsSchema = z.object({
  inputs: z.array(z.custom<Json>()),
  outputs: z.array(z.custom<Json>()),
  fn_name: z.string().nullish(),
});

/** By the column that tells the layout. */
const LAYOUTS: Record<string, (column: (name: string) => Json | undefined) => Cases> = {
  public_test_cases(column) {
    const { func_name: entry = null } = z
      .object({ func_name: z.string().nullish() })
      .parse(decoded(column('metadata') ?? {}));
    const pairs = ['public_test_cases', 'private_test_cases'].flatMap((name) =>
      pairsSchema.parse(decoded(column(name) ?? [])),
    );
    // A function's arguments stand one on each line.
    const asList = (input: string): string => `[${input.trim().split('\n').join(',')}]`;
    return {
      entry,
      pairs: entry === null ? pairs : pairs.map((pair) => ({ ...pair, input: asList(pair.input) })),
    };
  },

  input_output(column) {
    const given = column('input_output');
    const exact = typeof given === 'string' ? withLongIntegersQuoted(given) : given;
    const { inputs, outputs, fn_name: entry = null } = appsSchema.parse(decoded(exact));
    const asJson = (value: Json): string => JSON.stringify(value).replace(QUOTED_INTEGER, '$1');
    const asLine = (line: Json): string =>
      typeof line === 'string' ? line.replace(/^\0/, '') : asJson(line);
    const textOf = (value: Json): string =>
      entry === null ? [value].flat().map(asLine).join('\n') : asJson(value);
    return {
      entry,
      pairs: inputs.map((input, at) => ({ input: textOf(input), output: textOf(outputs[at] ?? null) })),
    };
  },

  public_tests(column) {
    const pairs = ['public_tests', 'private_tests', 'generated_tests'].flatMap((name) => {
      const { input, output } = listsSchema.parse(column(name) ?? { input: [] });
      return input.map((text, at) => ({ input: text, output: output?.[at] ?? null }));
    });
    return { entry: null, pairs };
  },

  verification_info(column) {
    const cases = z.array(z.object({ fn_name: z.string().nullish() }).and(pairsSchema.element));
    const { test_cases: pairs } = z.object({ test_cases: cases }).parse(decoded(column('verification_info')));
    if (pairs.some(({ fn_name: entry }) => entry))
      throw new Error('only tests by stdin and stdout are read there');
    return { entry: null, pairs };
  },
};

/** Null if the row has none of these layouts. */
export function casesOf(id: string, columns: Columns): Cases | null {
  const column = (name: string): Json | undefined => {
    const value = valueAt(columns, name);
    return isBlank(value) ? undefined : value;
  };
  const layout = Object.keys(LAYOUTS).find((name) => column(name) !== undefined);
  if (layout === undefined) return null;
  try {
    return LAYOUTS[layout](column);
  } catch (error) {
    const cause =
      error instanceof z.ZodError ? 'they are not pairs of an input and an output' : messageOf(error);
    throw new InputError(
      `The tests of problem ${quoted(id)} cannot be read from ${layout} (${cause}). Correct the row, or leave it out with \`where\`.`,
    );
  }
}

/** JavaScript would round them. */
function withLongIntegersQuoted(json: string): string {
  return json.replace(STRING_OR_NUMBER, (token) => (/^-?\d{16,}$/.test(token) ? `"\\u0000${token}"` : token));
}

/** A column may hold JSON as text. LiveCodeBench also pickles that text, deflates it, and writes it in base64. */
function decoded(value: Json | undefined): unknown {
  if (typeof value !== 'string') return value;
  if (/^\s*[[{]/.test(value)) return JSON.parse(value);
  return JSON.parse(
    pickledText(inflateSync(Buffer.from(value, 'base64'), { maxOutputLength: MAX_INFLATED_BYTES })),
  );
}

/** The opcodes that may come before a pickled string, and those of the string, with the bytes of their arguments. */
const PICKLE_HEADERS: Record<number, number> = { 0x80: 1, 0x95: 8 };
const PICKLE_STRINGS: Record<number, number> = { 0x8c: 1, 0x58: 4 };

/** Reads a pickle of one string without unpickling it, which could run code. */
function pickledText(pickle: Buffer): string {
  let at = 0;
  while (pickle[at] in PICKLE_HEADERS) at += 1 + PICKLE_HEADERS[pickle[at]];
  if (!(pickle[at] in PICKLE_STRINGS)) throw new Error('they are a pickle of something other than text');
  const width = PICKLE_STRINGS[pickle[at]];
  const start = at + 1 + width;
  return pickle.toString('utf8', start, start + pickle.readUIntLE(at + 1, width));
}
