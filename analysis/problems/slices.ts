/** Which kinds of problem gain and which lose: a run's problems, sliced by the values of a data column. */
import type { Db } from '../../db/connection.js';
import type { Run } from '../../db/runs.js';
import { InputError } from '../../system/errors.js';
import { mean, meanInterval } from '../../methods/statistics.js';
import { suggest } from '../../spec/faults.js';
import { TRAIN } from '../../spec/names.js';
import { accuracyOf, during, endsOf, labelsOf, type Ends } from './change.js';
import { wholeHistoryOf, type Draw, type DrawnProblem, type ProblemHistory } from './history.js';

/** The fields of these three are those of `by` in `analyze --by COLUMN --json`. */
export interface Slicing {
  column: string;
  splits: SlicedSplit[];
  notes: string[];
}

export interface SlicedSplit {
  split: string;
  /** The first and the last round of each end. */
  early_rounds: [number, number] | null;
  late_rounds: [number, number];
  slices: Slice[];
}

export interface Slice {
  /** Null for the problems that lack the column. */
  value: string | null;
  answerer: string;
  policy: string;
  /** Those that were drawn at either end. */
  problems: number;
  /** Mean accuracies, in which each problem counts once. */
  early: number | null;
  late: number | null;
  gain: number | null;
  /** A 95% interval, over problems. */
  gain_low: number | null;
  gain_high: number | null;
  /** Shares of the pseudo-labels that graded it. */
  early_wrong_labels: number | null;
  late_wrong_labels: number | null;
}

export const MAX_VALUES = 100;

const NATURAL_ORDER = new Intl.Collator('en', { numeric: true });

export function sliceRun(db: Db, run: Run, column: string): Slicing {
  const histories = [TRAIN, ...Object.keys(run.experiment.data.eval)]
    .map((split) => wholeHistoryOf(db, run, split))
    .filter(({ problems }) => problems.length > 0);
  if (histories.length === 0)
    throw new InputError(`${run.name} has answered no problem yet. Ask again later.`);
  requireColumn(histories, column);

  const lacking = histories.filter((history) => !columnsOf(history).includes(column));
  const splits = histories
    .filter((history) => !lacking.includes(history))
    .map((own) => sliceSplit(own, column));
  const unjudged = splits.filter(({ slices }) => slices.every(({ late }) => late === null));
  const notes = [
    ...lacking.map(({ split }) => `The problems of ${split} have no column "${column}", and are left out.`),
    ...unjudged.map(({ split }) => `The problems of ${split} have no gold, so their accuracy is unknown.`),
  ];
  return { column, splits, notes };
}

/** Of the problems that were drawn. */
export function columnsOf({ problems }: ProblemHistory): string[] {
  const names = new Set<string>();
  for (const { columns } of problems) for (const name of columns.keys()) names.add(name);
  return [...names].sort();
}

export function requireColumn(histories: ProblemHistory[], column: string): void {
  const known = [...new Set(histories.flatMap(columnsOf))];
  if (known.includes(column)) return;
  const advice = known.length > 0 ? suggest(column, known) : 'They have none: add one to the data.';
  throw new InputError(`The problems have no column "${column}". ${advice}`);
}

export function sliceSplit(history: ProblemHistory, column: string): SlicedSplit {
  const { split, rounds, answerers } = history;
  const ends = endsOf(rounds, split);
  const groups = byValue(history, column);
  if (groups.size > MAX_VALUES)
    throw new InputError(
      `The column "${column}" has ${groups.size} values in ${split}, and the limit is ${MAX_VALUES}. ` +
        'Name a column of categories, such as a topic or a level.',
    );
  const slices = [...groups]
    .sort(([a], [b]) => compareValues(a, b))
    .flatMap(([value, problems]) =>
      [...answerers].map(([answerer, policy]) => {
        const draws = problems.map((problem) => problem.draws.filter((draw) => draw.answerer === answerer));
        return { value, answerer, policy, ...summaryOf(draws, ends) };
      }),
    );
  const spanOf = (some: number[]): [number, number] => [some[0], some[some.length - 1]];
  return {
    split,
    early_rounds: ends.early.length > 0 ? spanOf(ends.early) : null,
    late_rounds: spanOf(ends.late),
    slices,
  };
}

/** Problems whose cell is empty stand under null. It stops once it has found more than `limit` values. */
export function byValue(
  { problems }: ProblemHistory,
  column: string,
  limit = Infinity,
): Map<string | null, DrawnProblem[]> {
  const slices = new Map<string | null, DrawnProblem[]>();
  for (const problem of problems) {
    const value = problem.columns.get(column) ?? null;
    if (!slices.has(value)) slices.set(value, []);
    slices.get(value)?.push(problem);
    if (slices.size > limit) break;
  }
  return slices;
}

function compareValues(a: string | null, b: string | null): number {
  if (a === null || b === null) return Number(a === null) - Number(b === null);
  return Number(a) - Number(b) || NATURAL_ORDER.compare(a, b);
}

/** `problems` has a list of draws for each problem. */
function summaryOf(problems: Draw[][], ends: Ends): Omit<Slice, 'value' | 'answerer' | 'policy'> {
  const drawn = problems
    .map((draws) => ({ early: during(ends.early, draws), late: during(ends.late, draws) }))
    .filter(({ early, late }) => early.length + late.length > 0);
  const wrongShare = (end: keyof Ends): number | null => {
    const { labels, wrongLabels } = labelsOf(drawn.flatMap((draws) => draws[end]));
    return labels === 0 ? null : wrongLabels / labels;
  };
  const accuracies = drawn
    .map(({ early, late }) => ({ early: accuracyOf(early), late: accuracyOf(late) }))
    .filter(({ early, late }) => early !== null || late !== null);
  return {
    problems: drawn.length,
    ...gainOf(accuracies),
    early_wrong_labels: wrongShare('early'),
    late_wrong_labels: wrongShare('late'),
  };
}

/**
 * The interval comes from each problem's influence on the difference of the two means. It is the paired t interval
 * when every problem was drawn at both ends, and close to Welch's when none was.
 */
function gainOf(
  problems: Record<keyof Ends, number | null>[],
): Pick<Slice, 'early' | 'late' | 'gain' | 'gain_low' | 'gain_high'> {
  const [earlies, lates] = (['early', 'late'] as const).map((end) => problems.flatMap((at) => at[end] ?? []));
  const [early, late] = [mean(earlies), mean(lates)];
  if (early === null || late === null) return { early, late, gain: null, gain_low: null, gain_high: null };

  const gain = late - early;
  const influences = problems.map((problem) => {
    const onLate = problem.late === null ? 0 : (problem.late - late) / lates.length;
    const onEarly = problem.early === null ? 0 : (problem.early - early) / earlies.length;
    return gain + problems.length * (onLate - onEarly);
  });
  const interval = earlies.length > 1 && lates.length > 1 ? meanInterval(influences) : null;
  return { early, late, gain, gain_low: interval?.low ?? null, gain_high: interval?.high ?? null };
}
