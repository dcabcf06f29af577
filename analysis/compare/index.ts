/** Compares runs: for each metric and policy, every arm's mean over seeds and its difference from a baseline. */
import { isDeepStrictEqual } from 'node:util';
import type { Db } from '../../db/connection.js';
import { rollbacksBehind } from '../../db/rollbacks.js';
import { runWithId, type Run } from '../../db/runs.js';
import { InputError } from '../../system/errors.js';
import { suggest } from '../../spec/faults.js';
import { QUALITY_METRICS } from '../scores.js';
import { graderKappa, otherMetric, UNPLACED, type Abscissa, type Place } from './against.js';
import { armsOf, type Arm } from './arms.js';
import type { Axis } from './curves.js';
import { historyOf, sweepEvaluationsOf } from './history.js';
import { measuresOf, type Measure } from './measures.js';
import { panelsOf, pointsOf, type Panel } from './panels.js';
import { chosenPoints, untrainedPoints } from './points.js';
import { rowsAt, seededRowsAt, type Row, type SeededRow } from './rows.js';
import { tableOf, type ResultsTable } from './table.js';

export interface ComparisonChoice {
  by: Axis;
  metric: string[];
  /** Only these evaluation sets, which the mean is then over. */
  on?: string[];
  policy?: string;
  baseline?: string;
  /** By default, the furthest point that every run reached. `best` is each policy's own best round in each run. */
  at?: number | 'best';
  completed?: boolean;
  gain?: boolean;
  /** A second metric to set the results against, or else a screen whose κ to use. */
  against?: string;
  screen?: string;
}

export type { Row };

export type Result = SeededRow & Place;

export interface ComparedArm {
  arm: string;
  runs: string[];
  /** Only if runs of it collapsed and were rolled back: from which round each went on, and with what settings. */
  rollbacks?: string[];
}

export interface Comparison {
  by: Axis;
  gain: boolean;
  /** What the results are set against, if anything. */
  against: string | null;
  baseline: string;
  arms: ComparedArm[];
  /** One row for each metric, policy and arm. */
  results: Result[];
  /** The same, along the whole axis. */
  curves: Row[];
  table: ResultsTable;
  warnings: string[];
}

/** The first of these that any run has measured. */
const DEFAULT_METRICS = ['eval/.*', 'train'].flatMap((root) =>
  QUALITY_METRICS.map((name) => new RegExp(`^${root}/${name}$`)),
);

export function compareRuns(db: Db, names: string[], choice: ComparisonChoice): Comparison {
  const named = armsOf(db, names);
  const arms = chosenArms(named, choice);
  const runs = arms.flatMap((arm) => arm.runs);
  const histories = runs.map((run) => historyOf(db, run).map((stretch) => stretch.run));
  if (choice.gain) requireStarts(histories.map(([first]) => first));
  const isBaseline = ({ name }: Arm): boolean => name === choice.baseline;
  if (named.some(isBaseline) && !arms.some(isBaseline)) {
    throw new InputError(
      `The baseline ${choice.baseline} has no completed run. Choose another --baseline, or leave out --completed.`,
    );
  }
  const baseline = oneOf(
    'arm',
    choice.baseline ?? arms[0].name,
    arms.map(({ name }) => name),
  );
  const ancestors = histories.flatMap((history) => history.slice(0, -1));
  const evaluations = runs.flatMap((run) => sweepEvaluationsOf(db, run).map((stretch) => stretch.run));
  const { measures: known, warnings } = measuresOf(db, [...runs, ...evaluations], ancestors, choice.on);
  const panels = chosenPanels(db, arms, chosenMetrics(known, choice.metric), choice);
  const abscissa = chosenAbscissa(db, arms, known, choice);

  const results = panels.flatMap((panel) =>
    seededRowsAt(chosenPoints(db, arms, panel, choice.at), panel, baseline),
  );
  if (results.length === 0) {
    const point = choice.at === 'best' ? 'the best rounds' : `${choice.by} ${choice.at}`;
    throw new InputError(`No arm has values at ${point}. Choose another --at.`);
  }
  const untrained = choice.gain
    ? []
    : panels.flatMap((panel) => seededRowsAt(untrainedPoints(arms, panel), panel, baseline));
  const sets = [
    ...(choice.on ?? []),
    ...[...evaluations, ...runs].flatMap(({ experiment }) => Object.keys(experiment.data.eval)),
  ];
  const compared = arms.map((arm) => describeArm(db, arm));
  return {
    by: choice.by,
    gain: choice.gain ?? false,
    against: abscissa?.name ?? null,
    baseline,
    arms: compared,
    results: results.map((row) => ({ ...row, ...(abscissa?.placeOf(row) ?? UNPLACED) })),
    curves: panels.flatMap((panel) =>
      pointsOf(panel, choice.by).flatMap((at) => rowsAt(() => at, panel, baseline)),
    ),
    table: tableOf(arms, results, untrained, choice.metric.length > 0 ? [] : sets),
    warnings: [
      ...warnings,
      ...replacementWarnings(db, evaluations),
      ...rollbackWarnings(compared),
      ...gapWarnings(named, results, choice),
    ],
  };
}

/** What an arm is called in tables and plots. The results of one that collapsed are not those of its settings. */
export function labelOf({ arm, rollbacks }: ComparedArm): string {
  return rollbacks ? `${arm} (collapsed)` : arm;
}

function describeArm(db: Db, { name, runs }: Arm): ComparedArm {
  const rollbacks = runs.flatMap((run) => rollbacksBehind(db, run));
  return { arm: name, runs: runs.map((run) => run.name), ...(rollbacks.length > 0 && { rollbacks }) };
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
  const evaluation = runs.find(({ kind }) => kind === 'evaluation');
  if (evaluation)
    throw new InputError(`${evaluation.name} scores one round, so it has no gain. Leave out --gain.`);
  const late = runs.find(({ experiment }) => experiment.evaluation.skipStart);
  if (!late) return;
  throw new InputError(`${late.name} has evaluation.skipStart, so its gain is unknown. Leave out --gain.`);
}

function chosenMetrics(known: Measure[], asked: string[]): Measure[] {
  if (asked.length > 0) return [...new Set(asked.flatMap((metric) => measuresNamed(metric, known)))];
  const usual = DEFAULT_METRICS.find((pattern) => known.some(({ metric }) => pattern.test(metric)));
  if (!usual) throw new InputError('These runs have no scores yet. Compare them once they have trained.');
  return known.filter(({ metric, parts }) => usual.test(metric) && parts?.length !== 1);
}

/** Several, if runs give one name to different evaluation sets. */
function measuresNamed(name: string, known: Measure[]): Measure[] {
  const namesOf = ({ metric, names }: Measure): string[] => [metric, ...names];
  oneOf('metric', name, [...new Set(known.flatMap(namesOf))]);
  return known.filter((measure) => namesOf(measure).includes(name));
}

function chosenPanels(db: Db, arms: Arm[], measures: Measure[], choice: ComparisonChoice): Panel[] {
  const { policy } = choice;
  const panels = measures.flatMap((measure) => panelsOf(db, arms, measure, choice));
  if (policy === undefined) return panels;
  oneOf('policy', policy, [...new Set(panels.map((panel) => panel.policy))]);
  return panels.filter((panel) => panel.policy === policy);
}

function chosenAbscissa(
  db: Db,
  arms: Arm[],
  known: Measure[],
  { against, screen, by }: ComparisonChoice,
): Abscissa | null {
  if (screen !== undefined) return graderKappa(db, arms, screen);
  return against === undefined ? null : otherMetric(db, arms, measuresNamed(against, known), by);
}

/** Their scores take the place of the run's own in those rounds. */
function replacementWarnings(db: Db, evaluations: Run[]): string[] {
  const changed = evaluations.flatMap(({ parentId, experiment, pins }) => {
    const parent = runWithId(db, parentId as number);
    return Object.entries(experiment.data.eval)
      .filter(
        ([name, set]) =>
          pins.data[name] === parent.pins.data[name] &&
          !isDeepStrictEqual(set, parent.experiment.data.eval[name]),
      )
      .map(([name]) => name);
  });
  return [...new Set(changed)].map(
    (set) =>
      `\`cohort eval\` has scored ${set} with other settings than training did. Its scores are shown for those rounds.`,
  );
}

function rollbackWarnings(arms: ComparedArm[]): string[] {
  return arms.flatMap(({ arm, rollbacks }) =>
    rollbacks
      ? `${arm} collapsed and was rolled back, so its results are not those of its settings alone. ${rollbacks.join(' ')}`
      : [],
  );
}

function gapWarnings(arms: Arm[], results: Row[], { completed }: ComparisonChoice): string[] {
  const unfinished = arms.flatMap(({ runs }) => runs).filter(({ status }) => status !== 'completed');
  const advice = completed
    ? 'It is left out, which flatters its arm if it collapsed.'
    : '--completed leaves it out.';
  const absent = arms.filter(({ name }) => !results.some(({ arm }) => arm === name));
  return [
    ...unfinished.map(
      ({ name, status, roundsDone, experiment }) =>
        `${name} is ${status}, at round ${roundsDone} of ${experiment.rounds}. ${advice}`,
    ),
    ...absent.map(({ name }) => `${name} has no values at the point of comparison, and is not shown.`),
  ];
}

function oneOf(what: string, given: string, known: string[]): string {
  if (known.includes(given)) return given;
  throw new InputError(`These runs have no ${what} "${given}". ${suggest(given, known)}`);
}
