/** A run's problems on one split: searched, sorted by how they fared, and sliced by a data column. */
import { setImmediate } from 'node:timers/promises';
import { changeOf } from '../../analysis/problems/change.js';
import { ProblemHistory, type DrawnProblem } from '../../analysis/problems/history.js';
import { byValue, columnsOf, MAX_VALUES, requireColumn, sliceSplit } from '../../analysis/problems/slices.js';
import type { Db } from '../../db/connection.js';
import type { Run } from '../../db/runs.js';
import { InputError } from '../../system/errors.js';
import { suggest } from '../../spec/faults.js';
import { TRAIN } from '../../spec/names.js';
import { mayGoOn } from './phase.js';
import { matcherOf, openingOf } from './problem.js';

const PROBLEMS_PER_PAGE = 50;
const HISTORIES_KEPT = 4;

/** The higher comes first. A problem whose change is unknown comes last. */
const RANKS = {
  drawn: () => 0,
  gain: ({ gain }) => gain ?? -2,
  loss: ({ gain }) => -(gain ?? 2),
  'wrong-label': ({ wrongLabels }) => wrongLabels,
} satisfies Record<string, (problem: ReturnType<typeof resultOf>) => number>;

export const ORDERS = Object.keys(RANKS) as (keyof typeof RANKS)[];

export interface ProblemsChoice {
  split?: string;
  q: string;
  sort: keyof typeof RANKS;
  policy?: string;
  /** A column to slice by, and the one of its values whose problems are listed. */
  by?: string;
  value?: string;
  page: number;
}

/** The reader keeps the latest histories, so a further page or a live run costs only the rounds that are new. */
export function problemsReader(db: Db) {
  const kept = new Map<string, ProblemHistory>();
  return async (run: Run, choice: ProblemsChoice) => {
    const splits = [...(run.kind === 'evaluation' ? [] : [TRAIN]), ...Object.keys(run.experiment.data.eval)];
    const split = oneOf('split', choice.split ?? splits[0], splits);
    const key = `${run.id}/${split}`;
    const history = kept.get(key) ?? new ProblemHistory(db, run, split);
    // A map keeps the order of insertion, so the first key is the one longest unused.
    kept.delete(key);
    kept.set(key, history);
    if (kept.size > HISTORIES_KEPT) kept.delete([...kept.keys()][0]);
    while (history.readNextRound()) await setImmediate();
    return {
      splits,
      split,
      live: mayGoOn(run),
      ...listOf(history, choice),
      slicing: slicingOf(history, choice),
    };
  };
}

function listOf(history: ProblemHistory, { q, sort, policy, by, value, page }: ProblemsChoice) {
  const { problems, split } = history;
  const answerers = [...history.answerers.keys()];
  if (policy !== undefined) oneOf('policy', policy, answerers);
  const isInSlice = ({ columns }: DrawnProblem): boolean =>
    by === undefined || value === undefined || (columns.get(by) ?? '') === value;
  const matches = problems
    .filter(matcherOf(q))
    .filter(isInSlice)
    .map((problem) => resultOf(problem, split, policy))
    .sort((a, b) => RANKS[sort](b) - RANKS[sort](a));
  const pages = Math.max(1, Math.ceil(matches.length / PROBLEMS_PER_PAGE));
  if (page < 1 || page > pages) throw new InputError(`These problems have pages 1 to ${pages}.`);
  const shown = matches.slice((page - 1) * PROBLEMS_PER_PAGE, page * PROBLEMS_PER_PAGE);
  return {
    answerers,
    columns: columnsOf(history).filter((column) => byValue(history, column, MAX_VALUES).size <= MAX_VALUES),
    unsorted: whyUnsorted(matches, sort),
    total: problems.length,
    matches: matches.length,
    pages,
    problems: shown.map((problem) => ({ ...problem, opening: openingOf(problem.opening) })),
  };
}

/** Null unless the problems lack what they are to be sorted by. */
function whyUnsorted(problems: ReturnType<typeof resultOf>[], sort: ProblemsChoice['sort']): string | null {
  if (sort === 'drawn' || problems.length === 0) return null;
  if (problems.every(({ late }) => late === null))
    return 'These problems have no accuracy by gold to sort them by.';
  if (sort === 'wrong-label')
    return problems.some(({ labels }) => labels > 0)
      ? null
      : 'No vote gave these problems a pseudo-label to sort them by.';
  if (problems.some(({ gain }) => gain !== null)) return null;
  return (
    'None of these problems was scored in two rounds, so they have no gain or loss to sort them by. ' +
    'Slice them by a column, or see a set that was evaluated twice.'
  );
}

/** Its opening is still the whole text. */
function resultOf({ id, text, gold, draws }: DrawnProblem, split: string, policy?: string) {
  const own = draws.filter(({ answerer }) => policy === undefined || answerer === policy);
  const rounds = new Set(own.map(({ round }) => round)).size;
  return { id, opening: text, gold, rounds, ...changeOf(own, split) };
}

function slicingOf(history: ProblemHistory, { by, policy }: ProblemsChoice) {
  if (by === undefined || history.rounds.length === 0) return null;
  requireColumn([history], by);
  const { slices, ...ends } = sliceSplit(history, by);
  const drawn = byValue(history, by);
  const own = slices.filter(({ answerer }) => policy === undefined || answerer === policy);
  // A slice's figures count only the problems of the two ends, and its link lists all that were drawn.
  return { ...ends, slices: own.map((slice) => ({ ...slice, drawn: drawn.get(slice.value)?.length ?? 0 })) };
}

function oneOf(what: string, given: string, known: string[]): string {
  if (known.includes(given)) return given;
  throw new InputError(`These problems have no ${what} "${given}". ${suggest(given, known)}`);
}
