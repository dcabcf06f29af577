/** For a label task: each answer's share by round, and which labels are taken for which. */
import { setImmediate } from 'node:timers/promises';
import { and, count, eq, gt, inArray, min, sql } from 'drizzle-orm';
import type { Db } from '../../db/connection.js';
import type { Run } from '../../db/runs.js';
import { phases, problems, rollouts } from '../../db/schema.js';
import { isPrediction } from '../../runtime/predict/settings.js';
import { graphFor } from '../../spec/experiment.js';
import { suggest } from '../../spec/faults.js';
import { stagesOf } from '../../spec/graph.js';
import { trainingLabelsOf } from '../../spec/labels.js';
import { TRAIN } from '../../spec/names.js';
import { InputError } from '../../system/errors.js';
import { labelFinder } from '../../tasks/label-kind.js';
import { inPhase } from './phase.js';

/** Shares are counted from the rollouts, so the time would otherwise grow with the run. */
const ROLLOUTS_COUNTED = 200_000;
const ROUNDS_CHARTED = { least: 10, most: 100 };
/** One for each colour of the palette. */
const ANSWERS_CHARTED = 8;
/** One round of training has too few problems to fill a matrix. */
const ROUNDS_POOLED = 10;

export interface AnswersChoice {
  split?: string;
  from?: number;
  to?: number;
  /** Of the matrix. */
  round?: number;
  /** It is charted however rare it is. */
  answer?: string;
}

/** A policy may answer in several stages, and a stage may change its policy from round to round. */
interface Answerer {
  stage: string;
  policy: string;
}

type Share = Answerer & { round: number; answer: string; share: number };

interface Scope {
  db: Db;
  run: Run;
  split: string;
  labels: string[];
  /** Those in which a policy chooses a label. */
  stages: string[];
}

/** For each split in which policies choose among labels. */
export function labelsBySplit(run: Run): Map<string, string[]> {
  const { kind, experiment } = run;
  // Of a prediction's parts, only the first keeps its rollouts.
  const sets = Object.keys(experiment.data.eval).slice(0, isPrediction(run) ? 1 : undefined);
  const bySplit = new Map<string, string[]>();
  for (const split of kind === 'evaluation' ? sets : [TRAIN, ...sets]) {
    const labels = split === TRAIN ? trainingLabelsOf(experiment) : experiment.data.eval[split].task.labels;
    if (labels && answeringStages(run, split).length > 0) bySplit.set(split, labels);
  }
  return bySplit;
}

/** Completions that come from the data are nobody's answers. */
function answeringStages({ experiment }: Run, split: string): string[] {
  const generators = stagesOf(graphFor(experiment, split), 'generate');
  return generators.filter(([, { from }]) => from !== 'data').map(([name]) => name);
}

export async function readAnswers(db: Db, run: Run, choice: AnswersChoice) {
  const bySplit = labelsBySplit(run);
  const splits = [...bySplit.keys()];
  if (splits.length === 0)
    throw new InputError(
      `No policy of ${run.name} chooses among labels. This page is for tasks with kind: label.`,
    );
  const split = choice.split ?? splits[0];
  const labels = bySplit.get(split);
  if (!labels) throw new InputError(`No split with labels is named "${split}". ${suggest(split, splits)}`);
  if (choice.answer !== undefined && !labels.includes(choice.answer))
    throw new InputError(`No label is named "${choice.answer}". ${suggest(choice.answer, labels)}`);
  const scope = { db, run, split, labels, stages: answeringStages(run, split) };

  const closed = closedRounds(scope);
  const { from = 0, to = Infinity, round } = choice;
  if (round !== undefined && !closed.includes(round))
    throw new InputError(`Round ${round} of ${run.name} has no finished ${split} rollouts.`);
  const inView = closed.filter((own) => own >= from && own <= to);
  const charted = evenlySpaced(inView, roundsToChart(scope, inView.at(-1) ?? 0));
  const pooled = round === undefined ? inView.slice(split === TRAIN ? -ROUNDS_POOLED : -1) : [round];

  const shares: Share[] = [];
  for (const own of charted) {
    shares.push(...sharesIn(scope, own));
    // Other requests are answered between rounds.
    await setImmediate();
  }
  const counts = pooled.length > 0 ? countsIn(scope, pooled) : [];
  const answers = leadingAnswers(shares, labels, choice.answer);
  const answerers = answerersOf([...shares, ...counts], scope).map((answerer) => {
    const isOwn = ({ stage, policy }: Answerer): boolean =>
      stage === answerer.stage && policy === answerer.policy;
    return {
      ...answerer,
      ...curvesOf(shares.filter(isOwn), answers),
      ...confusionOf(counts.filter(isOwn), labels),
    };
  });
  return { splits, split, labels, answers, inView: inView.length, charted, pooled, answerers };
}

/** The training phase of a run's first round only sets up its checkpoints. */
function closedRounds({ db, run, split }: Scope): number[] {
  const sampled = split === TRAIN ? gt(phases.round, run.firstRound) : undefined;
  return db
    .select({ round: phases.round })
    .from(phases)
    .where(and(eq(phases.runId, run.id), eq(phases.split, split), sampled))
    .orderBy(phases.round)
    .all()
    .map(({ round }) => round);
}

/** Fewer where they are large, to judge by one of them. */
function roundsToChart({ db, run, split }: Scope, round: number): number {
  const [{ size }] = db
    .select({ size: count() })
    .from(rollouts)
    .where(inPhase({ runId: run.id, round, split }))
    .all();
  const { least, most } = ROUNDS_CHARTED;
  return Math.max(least, Math.min(most, Math.floor(ROLLOUTS_COUNTED / size)));
}

/** With the first and the last. */
function evenlySpaced(rounds: number[], most: number): number[] {
  if (rounds.length <= most) return rounds;
  return Array.from({ length: most }, (_, at) => rounds[Math.round((at * (rounds.length - 1)) / (most - 1))]);
}

function sharesIn({ db, run, split, stages }: Scope, round: number): Share[] {
  const shares = db.all<Share>(sql`
    SELECT round, stage, policy, answer, share FROM answer_history
    WHERE run = ${run.name} AND round = ${round} AND split = ${split}`);
  return shares.filter(({ stage }) => stages.includes(stage));
}

function countsIn({ db, run, split, stages }: Scope, rounds: number[]) {
  const { stage, policy, answer } = rollouts;
  return db
    .select({ stage, policy, gold: problems.gold, answer, rollouts: count(), example: min(rollouts.id) })
    .from(rollouts)
    .innerJoin(problems, eq(problems.id, rollouts.problemId))
    .where(
      and(
        eq(rollouts.runId, run.id),
        inArray(rollouts.round, rounds),
        eq(rollouts.split, split),
        inArray(stage, stages),
      ),
    )
    .groupBy(stage, policy, problems.gold, answer)
    .all();
}

function answerersOf(rows: Answerer[], { stages }: Scope): Answerer[] {
  return stages.flatMap((stage) => {
    const policies = new Set(rows.filter((row) => row.stage === stage).map(({ policy }) => policy));
    return [...policies].map((policy) => ({ stage, policy }));
  });
}

/** Those that reach the highest shares, since one that takes over is what a reader looks for. They keep their order. */
function leadingAnswers(shares: Share[], labels: string[], chosen?: string): string[] {
  const peaks = new Map<string | undefined, number>([[chosen, 2]]);
  for (const { answer, share } of shares) peaks.set(answer, Math.max(share, peaks.get(answer) ?? 0));
  const ranked = labels.toSorted((a, b) => (peaks.get(b) ?? 0) - (peaks.get(a) ?? 0));
  const leading = ranked.slice(0, ANSWERS_CHARTED);
  return labels.filter((label) => leading.includes(label));
}

/** `shares` is [answer][round]. */
function curvesOf(own: Share[], answers: string[]) {
  const rounds = [...new Set(own.map(({ round }) => round))];
  const shares = answers.map((answer) => {
    const given = new Map(
      own.filter((row) => row.answer === answer).map(({ round, share }) => [round, share]),
    );
    return rounds.map((round) => given.get(round) ?? 0);
  });
  return { rounds, shares };
}

/** Gold may spell a label in several ways, which the grader takes for one. Empty cells are left out. */
function confusionOf(counts: ReturnType<typeof countsIn>, labels: string[]) {
  const labelFor = labelFinder(labels);
  const cells = new Map<string, { gold: string; answer: string | null; rollouts: number; example: number }>();
  let withoutGold = 0;
  for (const { answer, rollouts, example, ...row } of counts) {
    const gold = row.gold === null ? undefined : labelFor(row.gold);
    if (gold === undefined) {
      withoutGold += rollouts;
      continue;
    }
    const key = JSON.stringify([gold, answer]);
    cells.set(key, {
      gold,
      answer,
      rollouts: rollouts + (cells.get(key)?.rollouts ?? 0),
      example: example as number,
    });
  }
  return { cells: [...cells.values()], withoutGold };
}
