/** Means over seeds, and differences paired by seed, with 95% intervals by Student's t. */
import { mean, meanInterval } from '../../methods/statistics.js';
import { readAt, type Curve, type Reading } from './curves.js';

/** One arm's curves of one metric and policy, by seed. */
export type Seeded = Map<number, Curve>;

/** The fields are those of `compare --json` and `--csv`. An interval needs two seeds. */
export interface Estimate {
  seeds: number;
  mean: number;
  low: number | null;
  high: number | null;
  /** The lowest and the highest seed. */
  min: number;
  max: number;
  /** The seeds that the arm shares with the baseline. */
  pairs: number;
  difference: number | null;
  difference_low: number | null;
  difference_high: number | null;
  /** Whether any run of the arm, or of its pairs, was not measured at just this point. */
  interpolated: boolean;
}

/** Null unless every run of the arm reaches the point: a mean over the survivors would flatter it. */
export function estimateAt(at: number, arm: Seeded, baseline: Seeded | undefined): Estimate | null {
  const own = readingsAt(at, arm);
  if (own.size === 0) return null;
  const theirs = readingsAt(at, baseline ?? new Map<number, Curve>());
  const pairs = [...own].flatMap(([seed, reading]) => {
    const other = theirs.get(seed);
    return other ? { ...other, difference: reading.value - other.value } : [];
  });
  const values = [...own.values()].map(({ value }) => value);
  const differences = pairs.map(({ difference }) => difference);
  const [interval, paired] = [values, differences].map(meanInterval);
  return {
    seeds: values.length,
    mean: mean(values) as number,
    low: interval?.low ?? null,
    high: interval?.high ?? null,
    min: Math.min(...values),
    max: Math.max(...values),
    pairs: pairs.length,
    difference: mean(differences),
    difference_low: paired?.low ?? null,
    difference_high: paired?.high ?? null,
    interpolated: [...own.values(), ...pairs].some(({ interpolated }) => interpolated),
  };
}

/** Of all seeds, or of none. */
function readingsAt(at: number, arm: Seeded): Map<number, Reading> {
  const readings = new Map<number, Reading>();
  for (const [seed, curve] of arm) {
    const reading = readAt(curve, at);
    if (!reading) return new Map();
    readings.set(seed, reading);
  }
  return readings;
}
