/** Compares runs: for each metric and policy, every arm's mean over seeds and its difference from a baseline. */
import type { Db } from '../../db/connection.js';
import { measuredNames } from '../../db/metric-names.js';
import type { Run } from '../../db/runs.js';
import { InputError } from '../../errors.js';
import { suggest } from '../../spec/faults.js';
import { graderKappa, otherMetric, UNPLACED, type Abscissa, type Place } from './against.js';
import { armsOf, type Arm } from './arms.js';
import type { Axis } from './curves.js';
import { estimateAt, type Estimate } from './estimates.js';
import { panelsOf, pointsOf, sharedEnd, type Panel } from './panels.js';

export interface ComparisonChoice {
  by: Axis;
  metric: string[];
  policy?: string;
  baseline?: string;
  /** By default, the furthest point that every run reached. */
  at?: number;
  completed?: boolean;
  gain?: boolean;
  /** A second metric to set the results against, or else a screen whose κ to use. */
  against?: string;
  screen?: string;
}

export interface Row extends Estimate {
  metric: string;
  policy: string;
  arm: string;
  at: number;
}

export type Result = Row & Place;

export interface Comparison {
  by: Axis;
  gain: boolean;
  /** What the results are set against, if anything. */
  against: string | null;
  baseline: string;
  arms: { arm: string; runs: string[] }[];
  /** One row for each metric, policy and arm. */
  results: Result[];
  /** The same, along the whole axis. */
  curves: Row[];
  warnings: string[];
}

/** The first of these that any run has measured. */
const DEFAULT_METRICS = [/^eval\/.*\/pass@1$/, /^eval\/.*\/reward$/, /^train\/pass@1$/, /^train\/reward$/];

export function compareRuns(db: Db, names: string[], choice: ComparisonChoice): Comparison {
  const arms = chosenArms(armsOf(db, names), choice);
  const runs = arms.flatMap((arm) => arm.runs);
  if (choice.gain) requireStarts(runs);
  const baseline = oneOf(
    'arm',
    choice.baseline ?? arms[0].name,
    arms.map(({ name }) => name),
  );
  const known = measuredNames(
    db,
    runs.map(({ id }) => id),
  );
  const panels = chosenPanels(db, arms, chosenMetrics(known, choice.metric), choice);
  const abscissa = chosenAbscissa(db, arms, known, choice);

  const results = panels.flatMap((panel) => rowsAt(choice.at ?? sharedEnd(panel), panel, baseline));
  if (results.length === 0)
    throw new InputError(`No arm has values at ${choice.by} ${choice.at}. Choose another --at.`);
  return {
    by: choice.by,
    gain: choice.gain ?? false,
    against: abscissa?.name ?? null,
    baseline,
    arms: arms.map((arm) => ({ arm: arm.name, runs: arm.runs.map(({ name }) => name) })),
    results: results.map((row) => ({ ...row, ...(abscissa?.placeOf(row) ?? UNPLACED) })),
    curves: panels.flatMap((panel) =>
      pointsOf(panel, choice.by).flatMap((at) => rowsAt(at, panel, baseline)),
    ),
    warnings: warningsOf(arms, results),
  };
}

function chosenArms(arms: Arm[], { completed }: ComparisonChoice): Arm[] {
  const chosen = arms
    .map(({ name, runs }) => ({
      name,
      runs: runs.filter(({ status }) => !completed || status === 'completed'),
    }))
    .filter(({ runs }) => runs.length > 0);
  if (chosen.length === 0) throw new InputError('None of these runs is completed. Leave out --completed.');
  return chosen;
}

function requireStarts(runs: Run[]): void {
  const late = runs.find(({ experiment }) => experiment.evaluation.skipStart);
  if (!late) return;
  throw new InputError(`${late.name} has evaluation.skipStart, so its gain is unknown. Leave out --gain.`);
}

function chosenMetrics(known: string[], asked: string[]): string[] {
  if (asked.length > 0) return [...new Set(asked)].map((metric) => oneOf('metric', metric, known));
  const usual = DEFAULT_METRICS.find((pattern) => known.some((metric) => pattern.test(metric)));
  if (!usual) throw new InputError('These runs have no scores yet. Compare them once they have trained.');
  return known.filter((metric) => usual.test(metric));
}

function chosenPanels(db: Db, arms: Arm[], metrics: string[], choice: ComparisonChoice): Panel[] {
  const { policy } = choice;
  const panels = metrics.flatMap((metric) => panelsOf(db, arms, metric, choice));
  if (policy === undefined) return panels;
  oneOf('policy', policy, [...new Set(panels.map((panel) => panel.policy))]);
  return panels.filter((panel) => panel.policy === policy);
}

function chosenAbscissa(
  db: Db,
  arms: Arm[],
  known: string[],
  { against, screen, by }: ComparisonChoice,
): Abscissa | null {
  if (screen !== undefined) return graderKappa(db, arms, screen);
  return against === undefined ? null : otherMetric(db, arms, oneOf('metric', against, known), by);
}

function rowsAt(at: number, { metric, policy, arms }: Panel, baseline: string): Row[] {
  return [...arms].flatMap(([arm, seeded]) => {
    const estimate = estimateAt(at, seeded, arm === baseline ? undefined : arms.get(baseline));
    return estimate ? { metric, policy, arm, at, ...estimate } : [];
  });
}

function warningsOf(arms: Arm[], results: Row[]): string[] {
  const unfinished = arms.flatMap(({ runs }) => runs).filter(({ status }) => status !== 'completed');
  const absent = arms.filter(({ name }) => !results.some(({ arm }) => arm === name));
  return [
    ...unfinished.map(
      ({ name, status, roundsDone, experiment }) =>
        `${name} is ${status}, at round ${roundsDone} of ${experiment.rounds}. --completed leaves it out.`,
    ),
    ...absent.map(({ name }) => `${name} has no values at the point of comparison, and is not shown.`),
  ];
}

function oneOf(what: string, given: string, known: string[]): string {
  if (known.includes(given)) return given;
  throw new InputError(`These runs have no ${what} "${given}". ${suggest(given, known)}`);
}
