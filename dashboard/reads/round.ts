/** One round's problems on one split: a page of them in full, or all of them in an index. */
import { and, count, eq, inArray, sql } from 'drizzle-orm';
import { compilePhase } from '../../activities/compile-phase.js';
import { graphFor } from '../../spec/experiment.js';
import { batchesOf } from '../../db/batches.js';
import type { Db } from '../../db/connection.js';
import type { PhaseKey } from '../../db/phases.js';
import type { Run } from '../../db/runs.js';
import { labels, problems, rollouts } from '../../db/schema.js';
import { InputError } from '../../system/errors.js';
import type { Source } from '../source.js';
import { graphOf } from './graph.js';
import { draftsThenChallenges, groupsOn, roleOf } from './groups.js';
import { findPhase, inPhase, type PhaseChoice } from './phase.js';
import { matcherOf, openingOf, problemNamed, problemRowOf } from './problem.js';
import { isRunning } from './runs.js';

/** A page holds as many whole problems as fit, and at least one. */
const ROLLOUTS_PER_PAGE = 128;
/** An evaluation may have many thousands, which are found by searching. */
const PROBLEMS_IN_INDEX = 500;

export function readRound(
  source: Source,
  run: Run,
  choice: PhaseChoice & { problem?: string; page: number },
) {
  const { db } = source;
  const { round, problem, page } = choice;
  const { phase, around } = findPhase(db, run, choice);
  const only = problem === undefined ? undefined : problemNamed(db, run, phase.split, problem).id;
  const all = pagesOf(db, phase);
  const homePage = only === undefined ? page : 1 + all.findIndex((ids) => ids.includes(only));
  if (only !== undefined && homePage === 0)
    throw new InputError(`Round ${round} did not draw the problem "${problem}".`);
  const pages = only === undefined ? all : [[only]];
  if (page < 1 || page > pages.length) throw new InputError(`This round has pages 1 to ${pages.length}.`);

  const settings = compilePhase(run.experiment, round, phase.split);
  const rows = problemsWithIds(db, pages[page - 1]);
  return {
    ...around,
    pages: pages.length,
    /** Where these problems are among all of the round's. */
    homePage,
    problems: rows.map((row) => ({ ...problemRowOf(row), groups: groupsOn(db, settings, phase, row.id) })),
    graph: graphOf(db, run, phase, !around.closed && isRunning(source, run)),
  };
}

export function readRoundIndex(db: Db, run: Run, choice: PhaseChoice & { q: string }) {
  const { phase } = findPhase(db, run, choice);
  const pageOf = new Map(pagesOf(db, phase).flatMap((ids, at) => ids.map((id) => [id, at + 1] as const)));
  const isWanted = matcherOf(choice.q);
  const matches = problemsWithIds(db, [...pageOf.keys()]).filter((row) => isWanted(problemRowOf(row)));
  const shown = matches.slice(0, PROBLEMS_IN_INDEX);

  const graph = graphFor(run.experiment, phase.split);
  const stages = draftsThenChallenges(graph);
  const { stage, policy, problemId, correct } = rollouts;
  const groups = db
    .select({ problemId, stage, policy, right: sql<number>`total(${correct})`, judged: count(correct) })
    .from(rollouts)
    .where(
      and(
        inPhase(phase),
        inArray(stage, stages),
        inArray(
          problemId,
          shown.map(({ id }) => id),
        ),
      ),
    )
    .groupBy(stage, problemId)
    .all()
    .sort((a, b) => stages.indexOf(a.stage) - stages.indexOf(b.stage))
    .map((group) => ({ ...group, role: roleOf(graph, group.stage) }));
  const mislabelled = wronglyLabelled(db, phase);
  return {
    total: pageOf.size,
    matches: matches.length,
    problems: shown.map(({ id, name, text }) => ({
      id: name,
      opening: openingOf(text),
      page: pageOf.get(id) as number,
      groups: groups.filter((group) => group.problemId === id),
      wrongLabel: mislabelled.has(id),
    })),
  };
}

/** `ids` are in order, and so are the rows. */
function problemsWithIds(db: Db, ids: number[]): (typeof problems.$inferSelect)[] {
  return batchesOf(ids).flatMap((batch) =>
    db.select().from(problems).where(inArray(problems.id, batch)).orderBy(problems.id).all(),
  );
}

function wronglyLabelled(db: Db, { runId, round }: PhaseKey): Set<number> {
  const rows = db
    .select({ id: labels.problemId })
    .from(labels)
    .innerJoin(rollouts, eq(rollouts.id, labels.rolloutId))
    .where(and(eq(labels.runId, runId), eq(labels.round, round), eq(rollouts.correct, false)))
    .all();
  return new Set(rows.map(({ id }) => id));
}

/** The problems' row ids, by page. */
function pagesOf(db: Db, phase: PhaseKey): number[][] {
  const sizes = db
    .select({ id: rollouts.problemId, rollouts: count() })
    .from(rollouts)
    .where(inPhase(phase))
    .groupBy(rollouts.problemId)
    .all();
  const largest = sizes.reduce((most, size) => Math.max(most, size.rollouts), 1);
  const ids = sizes.map(({ id }) => id);
  return batchesOf(ids, Math.max(1, Math.floor(ROLLOUTS_PER_PAGE / largest)));
}
