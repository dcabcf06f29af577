/** Several training sets in one split. A problem's id begins with its set's name. */
import * as z from 'zod';
import { sum } from '../methods/statistics.js';
import type { Problem } from '../methods/vocabulary.js';
import { sourceSchema, type Source } from './data.js';
import { nameSchema } from './names.js';
import { overridesOf } from './overrides.js';
import { taskSchema, type TaskSettings } from './task.js';

export const mixSchema = z.record(
  nameSchema,
  sourceSchema.omit({ holdout: true }).extend({
    weight: z
      .number()
      .positive()
      .max(1e15)
      .default(1)
      .describe("Its share of each round's problems, relative to the others."),
    task: overridesOf(taskSchema.omit({ ungraded: true, maxFailures: true }))
      .optional()
      .describe('Its own task settings. Another `kind` starts afresh.'),
  }),
);

export type Mix = Record<string, { source: Source; weight: number; task: TaskSettings }>;

/** With `mix`, it has no other key. */
export type TrainingSource = Source & { mix?: Mix };

export function idInMix(set: string, id: string): string {
  return `${set}/${id}`;
}

export function setOf({ id }: Pick<Problem, 'id'>): string {
  return id.slice(0, id.indexOf('/'));
}

/** How many of a round's problems each set gives. Those left by rounding down go to the largest remainders. */
export function quotasOf(mix: Mix, problems: number): Record<string, number> {
  const total = sum(Object.values(mix).map(({ weight }) => weight));
  const shares = Object.entries(mix).map(([set, { weight }]) => ({
    set,
    exact: (problems * weight) / total,
  }));
  const left = problems - sum(shares.map(({ exact }) => Math.floor(exact)));
  const roundedUp = shares.toSorted((a, b) => (b.exact % 1) - (a.exact % 1)).slice(0, left);
  return Object.fromEntries(
    shares.map((share) => [share.set, Math.floor(share.exact) + Number(roundedUp.includes(share))]),
  );
}
