/** What each address accepts. A malformed parameter gets 400, with its name and what to give. */
import { HTTPException } from 'hono/http-exception';
import * as z from 'zod';
import { AXES } from '../analysis/compare/curves.js';
import { TRAIN } from '../spec/names.js';
import { MAX_CHARTED } from './links.js';
import { ORDERS } from './reads/problems.js';
import { wholeNumberOf, withPlainNumerals } from './typed.js';

/** Bounds that all must hold. */
export type Range = { operator: '=' | '<' | '<=' | '>' | '>='; number: number }[];

const MAX_SEARCH_CHARACTERS = 200;
const NUMBER = String.raw`[-+]?(?:\d+(?:\.\d+)?|\.\d+)(?:e[-+]?\d+)?`;
const COMPARISON = new RegExp(`^(<=|>=|<|>|=)? *(${NUMBER})$`, 'i');
const SPAN = new RegExp(`^(${NUMBER}) *\\.\\. *(${NUMBER})$`, 'i');

const whole = z.string().transform(wholeNumberOf).pipe(z.number('Give a whole number'));
const flag = z.enum(['0', '1'], 'Give 1 or 0').transform((digit) => digit === '1');
const oneOf = <const Choice extends string>(choices: readonly Choice[]): z.ZodType<Choice> =>
  z.enum(choices, `Choose from ${choices.join(', ')}`);
const query = z
  .string()
  .max(MAX_SEARCH_CHARACTERS, `Search for at most ${MAX_SEARCH_CHARACTERS} characters`)
  .default('');
const metrics = z.array(z.string()).max(MAX_CHARTED, `Chart at most ${MAX_CHARTED} metrics`);
const range = z
  .string()
  .transform((text) => rangeOf(withPlainNumerals(text)))
  .refine(
    (bounds) => bounds.length > 0,
    'Give a number such as 1, a bound such as >0, or a span such as 2..5',
  );

export const overlayParameters = z.object({
  run: z.array(z.string(), 'Name a run').max(MAX_CHARTED, `Overlay at most ${MAX_CHARTED} runs`),
  metric: metrics.optional(),
});

export const phaseParameters = z.object({ round: whole, split: z.string().optional() });
export const roundParameters = phaseParameters.extend({
  problem: z.string().optional(),
  page: whole.default(1),
});
export const indexParameters = phaseParameters.extend({ q: query });

export const answersParameters = z.object({
  split: z.string().optional(),
  from: whole.optional(),
  to: whole.optional(),
  round: whole.optional(),
  answer: z.string().optional(),
});

export const problemParameters = z.object({
  id: z.string('Name a problem'),
  split: z.string().default(TRAIN),
  round: whole.optional(),
});

export const problemsParameters = z
  .object({
    split: z.string().optional(),
    q: query,
    sort: oneOf(ORDERS).default('drawn'),
    policy: z.string().optional(),
    by: z.string().optional(),
    value: z.string().optional(),
    page: whole.default(1),
  })
  .refine(({ by, value }) => by !== undefined || value === undefined, {
    path: ['value'],
    error: 'Name its column as "by"',
  });

export const comparisonParameters = z.object({
  metric: metrics.default([]),
  by: oneOf(AXES).default('round'),
  policy: z.string().optional(),
  baseline: z.string().optional(),
  at: whole.optional(),
  completed: flag.optional(),
  gain: flag.optional(),
});

export const searchParameters = z
  .object({
    q: query,
    exact: flag.default(false),
    run: z.string().optional(),
    policy: z.string().optional(),
    round: range.optional(),
    reward: range.optional(),
    correct: flag.optional(),
    before: whole.optional(),
    after: whole.optional(),
  })
  .refine(({ before, after }) => before === undefined || after === undefined, {
    path: ['after'],
    error: 'Give it or "before", not both',
  });

export function checked<T>(schema: z.ZodType<T>, parameters: unknown): T {
  const result = schema.safeParse(parameters);
  if (result.success) return result.data;
  const [{ path, message }] = result.error.issues;
  // A value may come from a link or from a control, whose label is the parameter's name.
  const subject = path[0] === 'q' ? 'The text to find' : `The value of "${String(path[0])}"`;
  throw new HTTPException(400, { message: `${subject} is wrong. ${message}.` });
}

/** Empty if it cannot be read. */
function rangeOf(text: string): Range {
  const span = SPAN.exec(text);
  if (span) {
    return [
      { operator: '>=', number: Number(span[1]) },
      { operator: '<=', number: Number(span[2]) },
    ];
  }
  const comparison = COMPARISON.exec(text);
  if (!comparison) return [];
  const [, operator = '=', number] = comparison;
  return [{ operator: operator as Range[number]['operator'], number: Number(number) }];
}
