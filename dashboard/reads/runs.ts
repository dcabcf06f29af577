/** The list of runs, and the state of one. */
import { and, desc, eq, getTableColumns, sql } from 'drizzle-orm';
import { stringify } from 'yaml';
import { bestOfRun, changingPolicies } from '../../analysis/best.js';
import type { Db } from '../../db/connection.js';
import { latestOf, originOf } from '../../db/rollbacks.js';
import { allRuns, type Run } from '../../db/runs.js';
import { events, phases } from '../../db/schema.js';
import { allSweeps } from '../../db/sweeps.js';
import { ifUnhosted } from '../../runtime/lock.js';
import { isPrediction } from '../../runtime/predict/settings.js';
import type { Source } from '../source.js';
import { labelsBySplit } from './answers.js';
import { changesBetween, withNotifyHidden } from './changes.js';
import { currentGraph } from './graph.js';

const EVENTS_SHOWN = 100;

interface State {
  id: number;
  status: string;
  /** Null while it waits for its turn. */
  started: string | null;
  lastPhase: number | null;
  /** Of the last round, over all policies. */
  reward: number | null;
  accuracy: number | null;
}

export function readRuns(source: Source) {
  const runs = allRuns(source.db);
  return rowsOf(source, runs, runs);
}

export function readRun(source: Source, run: Run) {
  const runs = allRuns(source.db);
  const founderOf = (member: Run): number => (ancestorsOf(member, runs).at(-1) ?? member).id;
  const founder = founderOf(run);
  const relatives = rowsOf(
    source,
    runs.filter((other) => founderOf(other) === founder),
    runs,
  );
  const row = relatives.find(({ name }) => name === run.name) as (typeof relatives)[number];
  return {
    ...row,
    policies: Object.entries(run.experiment.policies).map(([name, { model }]) => ({ name, model })),
    children: relatives.filter(({ parent }) => parent === run.name).map(({ name }) => name),
    family: relatives.filter(({ kind }) => kind === 'training'),
    isPrediction: isPrediction(run),
    hasLabels: labelsBySplit(run).size > 0,
    best: bestRoundsOf(source.db, run),
    graph: currentGraph(source.db, run, row.status === 'running'),
    events: latestEvents(source, run),
    settings: stringify(withNotifyHidden(run.written)),
  };
}

/** For each policy whose weights change. After a rollback the best round may lie in the parent. */
function bestRoundsOf(db: Db, run: Run) {
  const sets = Object.keys(run.experiment.data.eval);
  if (sets.length === 0) return [];
  const evaluations = db
    .select({ id: phases.id })
    .from(phases)
    .where(and(eq(phases.runId, run.id), eq(phases.split, sets[0])))
    .limit(2)
    .all();
  // A lone evaluation is the best even of a ruined run.
  if (evaluations.length < 2 && originOf(db, run).id === run.id) return [];
  return changingPolicies(run.experiment).flatMap((policy) => {
    const best = bestOfRun(db, run, policy);
    if (!best) return [];
    const split = sets.find((set) => best.metric.startsWith(`eval/${set}/`)) ?? sets[0];
    return { ...best, policy, split, run: best.run.name };
  });
}

/** `known` holds the ancestors of `runs`. A run that is removed meanwhile is left out. */
export function rowsOf(source: Source, runs: Run[], known: Run[]) {
  const states = statesOf(source, runs);
  const sweeps = allSweeps(source.db);
  return runs.flatMap((run) => {
    const state = states.find(({ id }) => id === run.id);
    if (!state) return [];
    const { id, lastPhase, ...shown } = state;
    const { name, kind, firstRound, roundsDone, experiment } = run;
    // A rollback takes its parent's place in a sweep.
    const { id: latestId, sweepId, variant } = run.status === 'cancelled' ? latestOf(source.db, id) : run;
    const ancestors = ancestorsOf(run, known);
    const parent = ancestors.at(0);
    // Metrics are saved as a phase closes, and a fork's history begins with its ancestors'.
    const revision = [lastPhase ?? 0, ...ancestors.map((ancestor) => ancestor.id)].join('-');
    return {
      ...{ name, kind, firstRound, roundsDone, variant, revision, ...shown },
      sweep: sweeps.find((sweep) => sweep.id === sweepId)?.name ?? null,
      /** Whether a rollback goes on in its place. */
      replaced: latestId !== id,
      method: experiment.method,
      seed: experiment.seed,
      rounds: experiment.rounds,
      created: run.createdAt,
      reason: run.reason && source.suggestions.complete(run.reason),
      parent: parent?.name ?? null,
      /** Whether the guard forked it from a collapsed parent. */
      rollback: parent !== undefined && originOf(source.db, run).id !== id,
      changes: parent ? changesBetween(parent.written, run.written) : variant ? [variant] : [],
      collapsed: source.collapses.hasCollapsed(id, revision),
    };
  });
}

/** Its parent first. */
function ancestorsOf({ parentId }: Run, known: Run[]): Run[] {
  const parent = known.find(({ id }) => id === parentId);
  return parent ? [parent, ...ancestorsOf(parent, known)] : [];
}

/** A run's first phase closes as soon as a host takes it up, which is its start. */
function statesOf({ db, root }: Source, runs: Run[]): State[] {
  const lastMean = (metric: string): unknown => sql`(
    SELECT avg(value) FROM metrics
    WHERE run_id = runs.id AND name = ${metric} AND round = runs.rounds_done
      AND policy IN (SELECT key FROM json_each(runs.experiment, '$.policies')))`;
  const states = db.all<State>(sql`
    SELECT runs.id, run_history.status,
      (SELECT closed_at FROM phases WHERE run_id = runs.id ORDER BY id LIMIT 1) AS started,
      (SELECT max(id) FROM phases WHERE run_id = runs.id) AS lastPhase,
      ${lastMean('train/reward')} AS reward, ${lastMean('train/pass@1')} AS accuracy
    FROM runs JOIN run_history ON run = runs.name
    WHERE runs.id IN (SELECT value FROM json_each(${JSON.stringify(runs.map(({ id }) => id))}))`);
  // The view waits for missed heartbeats, but the lock is free as soon as the host dies.
  const running = states.filter(({ status }) => status === 'running');
  if (running.length > 0 && ifUnhosted(root)) for (const state of running) state.status = 'interrupted';
  return states;
}

function latestEvents({ db, suggestions }: Source, run: Run) {
  const { runId, key, ...shown } = getTableColumns(events);
  return db
    .select(shown)
    .from(events)
    .where(eq(runId, run.id))
    .orderBy(desc(events.id))
    .limit(EVENTS_SHOWN)
    .all()
    .map((event) => ({ ...event, message: suggestions.complete(event.message) }));
}

export function isRunning(source: Source, run: Run): boolean {
  return statesOf(source, [run]).at(0)?.status === 'running';
}
