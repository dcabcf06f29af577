/** Metrics by name. One without a denominator is null, never 0. docs/sql.md defines them all. */
import { mean } from './statistics.js';

export type Values = Record<string, number | null>;

/** Over the values that are known. Of booleans, it is the share that are true. */
export function meanOfKnown(values: (number | boolean | null | undefined)[]): number | null {
  return mean(values.filter((value) => value !== null && value !== undefined).map(Number));
}

export function ratio(part: number, whole: number): number | null {
  return whole === 0 ? null : part / whole;
}

export function prefixed(prefix: string, values: Values): Values {
  return Object.fromEntries(Object.entries(values).map(([name, value]) => [`${prefix}/${name}`, value]));
}
