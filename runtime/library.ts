/**
 * What the commands `plan`, `run`, `watch`, `predict` and `query` do, for programs. docs/commands.md has examples.
 * Each function imports its own machinery, so that a program which only reads does not wait for it.
 */
import { join } from 'node:path';
import { openReadOnly, type Db } from '../db/connection.js';
import { metricsOfPhase } from '../db/metrics.js';
import { closedPhasesOf } from '../db/phases.js';
import { runNamed, runWithId } from '../db/runs.js';
import { queryRows, type SqlValue } from '../db/user-query.js';
import { withSpareEngines } from '../engines/child/spares.js';
import { requireSameBuildAsHost } from './lock.js';
import type { Prediction, Predictions } from './predict/index.js';
import type { Reporter } from './reporter.js';
import { briefOf } from './runs/brief.js';
import { waitUnlessAborted } from './wait.js';
import { noticeDeadHost, openWorkspace, readWorkspace, workspaceRoot } from './workspace.js';
import type { LoadedExperiment } from '../spec/file/load.js';

export interface WorkspaceOptions {
  /** By default COHORT_HOME, or else ./.cohort. */
  home?: string;
}

export interface PlanOptions extends WorkspaceOptions {
  /** Changes by dotted key, as `--set` makes them. Null removes a key. */
  set?: Record<string, unknown>;
  /** Such as `0,1` or `all`. */
  gpus?: string;
  /** Hears what the command would print on stderr. */
  log?: (message: string) => void;
}

export interface RunOptions extends PlanOptions {
  name?: string;
  /** Go on with the run of that name, if there is one and the guard has not halted it. */
  resume?: boolean;
  /** Aborting it pauses the run. */
  signal?: AbortSignal;
  onRound?: (round: Round) => void;
}

export interface PredictOptions extends PlanOptions {
  /** By default all together. */
  policy?: string;
  /** By default the latest. */
  round?: number | 'best';
  /** Each policy's votes on a row. */
  samples?: number;
  /** The column of problems, where it is not the one of training. */
  column?: string;
  /** For a run on a mixture, the set whose columns and task the file has. */
  like?: string;
  /** Aborting it pauses the work, and the call throws. The same call goes on from there. */
  signal?: AbortSignal;
  onProgress?: (done: number, total: number) => void;
}

export interface Plan {
  rounds: number;
  /** By split. */
  problems: Record<string, number>;
  /** The first training problem, as each policy reads it. */
  prompts: { policy: string; stage: string; text: string; ids: number[] }[];
  rolloutsPerRound: number;
  maxTokensPerRound: number;
  /** Bytes, by device. */
  memory: Record<string, number>;
  roundSeconds: { low: number; high: number; assumptions: string[] };
  warnings: string[];
}

/** But for `collapses`, the fields are those of `run_history`. */
export interface RunSummary {
  run: string;
  status: 'queued' | 'running' | 'paused' | 'interrupted' | 'completed' | 'failed' | 'cancelled';
  reason: string | null;
  rounds_done: number;
  rounds: number;
  /** `round` is the first whose update did harm. `recovered` is null while it lasts. */
  collapses: { policy: string; round: number; kind: string; recovered: number | null }[];
}

/** A round's training, or its evaluation on one set. */
export interface Round {
  round: number;
  /** `train`, or the set's name. */
  split: string;
  /** `stage` and `policy` are empty where there is none. */
  metrics: { name: string; policy: string; stage: string; value: number | null }[];
}

const POLL_MS = 200;

/** Checks an experiment and estimates its run. It throws an `InputError` that names the fault and the fix. */
export async function plan(file: string, options: PlanOptions = {}): Promise<Plan> {
  const { outline } = await import('./preflight/outline.js');
  const artifacts = join(workspaceRoot(options.home), 'artifacts');
  return outline(await load(file, options), artifacts, reporterOf(options));
}

/** Trains until the run ends or is paused. A run that fails does not throw: its summary has the reason. */
export async function run(file: string, options: RunOptions = {}): Promise<RunSummary> {
  const { collapsesOfTraining } = await import('../analysis/collapse/health.js');
  const { launchRun } = await import('./runs/launch.js');
  const { superviseRuns } = await import('./supervise.js');
  const { home, signal = new AbortController().signal, onRound } = options;
  const reporter = reporterOf(options);
  const loaded = await load(file, options);
  return withSpareEngines(async () => {
    const { workspace, run: started } = await launchRun(workspaceRoot(home), loaded, options, reporter);
    const { db } = workspace;
    try {
      const newRounds = roundReader(db, started.id);
      // Those of a run that resumes are not news.
      newRounds();
      const onPoll = (): void => newRounds().forEach((round) => onRound?.(round));
      const [ended] = await superviseRuns(workspace, [started.id], { reporter, signal, onPoll });
      return { ...briefOf(db, ended), collapses: collapsesOfTraining(db, ended) };
    } finally {
      db.$client.close();
    }
  });
}

/** Yields a run's rounds from its first, and then each as it ends, until the run stops. It only looks on. */
export async function* follow(
  name: string,
  options: WorkspaceOptions & { signal?: AbortSignal } = {},
): AsyncGenerator<Round> {
  const { home, signal = new AbortController().signal } = options;
  const workspace = readWorkspace(workspaceRoot(home));
  const { db } = workspace;
  try {
    const { id } = runNamed(db, name);
    const newRounds = roundReader(db, id);
    while (!signal.aborted) {
      noticeDeadHost(workspace);
      const { status } = runWithId(db, id);
      yield* newRounds();
      if (status !== 'running' && status !== 'queued') return;
      await waitUnlessAborted(POLL_MS, signal);
    }
  } finally {
    db.$client.close();
  }
}

/** Answers all the rows of a file with a run's policies, and then yields them in order. */
export async function* predict(
  name: string,
  file: string,
  options: PredictOptions = {},
): AsyncGenerator<Prediction> {
  const { predictFile } = await import('./predict/index.js');
  const { checkpointNamed } = await import('./runs/rounds.js');
  const { home, signal = new AbortController().signal, onProgress = () => undefined } = options;
  requireSameBuildAsHost(workspaceRoot(home));
  const workspace = openWorkspace(workspaceRoot(home));
  const { db } = workspace;
  let predictions: Predictions | undefined;
  try {
    const { run: parent, round } = checkpointNamed(db, runNamed(db, name), options.round, options.policy);
    const choice = { ...options, file, round, set: assignmentsOf(options) };
    const hooks = { reporter: reporterOf(options), signal: () => signal, onProgress };
    predictions = await predictFile(workspace, parent, choice, hooks);
    const { name: own, status, reason } = predictions.run;
    if (status !== 'completed') throw new Error(reason ?? `${own} is ${status}.`);
    yield* predictions.rows;
  } finally {
    predictions?.close();
    db.$client.close();
  }
}

/** Runs one statement that only reads. `run` is the value of `:run`. An integer too large for a number is a bigint. */
export function query<Row = Record<string, unknown>>(
  sql: string,
  options: WorkspaceOptions & { run?: string } = {},
): Row[] {
  const workspace = readWorkspace(workspaceRoot(options.home));
  const db = openReadOnly(workspace.databaseFile);
  try {
    const { columns, rows } = queryRows(db, { sql, run: options.run && runNamed(db, options.run).name });
    // Copying an object of the right shape is faster than building one from its entries.
    const blank = Object.fromEntries(columns.map((column): [string, unknown] => [column, null]));
    return Array.from(rows, (values) => {
      const row = { ...blank };
      columns.forEach((column, at) => (row[column] = plainValue(values[at])));
      return row as Row;
    });
  } finally {
    db.$client.close();
    workspace.db.$client.close();
  }
}

async function load(file: string, options: PlanOptions): Promise<LoadedExperiment> {
  const { loadExperiment } = await import('../spec/file/load.js');
  const { onGpus } = await import('./runs/gpus.js');
  return onGpus(loadExperiment(file, assignmentsOf(options)), options.gpus);
}

function assignmentsOf({ set = {} }: PlanOptions): string[] {
  return Object.entries(set).map(([key, value]) => `${key}=${JSON.stringify(value ?? null)}`);
}

function reporterOf({ log }: Pick<PlanOptions, 'log'>): Reporter {
  return { say: (message) => log?.(message), onProgress: () => undefined };
}

/** Each call gives the phases with metrics that have closed since the last. */
function roundReader(db: Db, runId: number): () => Round[] {
  let lastId = 0;
  return () =>
    closedPhasesOf(db, runId, lastId).flatMap(({ id, round, split }) => {
      lastId = id;
      const metrics = metricsOfPhase(db, runId, { round, split });
      return metrics.length === 0 ? [] : { round, split, metrics };
    });
}

function plainValue(value: SqlValue): unknown {
  return typeof value === 'bigint' && Number.isSafeInteger(Number(value)) ? Number(value) : value;
}
