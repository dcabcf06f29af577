/** Finds the phase that an address names, and those beside it. */
import { and, eq, gt, lt, max, min, type SQL } from 'drizzle-orm';
import type { Db } from '../../db/connection.js';
import { isClosed, type PhaseKey } from '../../db/phases.js';
import type { Run } from '../../db/runs.js';
import { phases, rollouts } from '../../db/schema.js';
import { InputError } from '../../system/errors.js';
import { TRAIN } from '../../spec/names.js';

export interface PhaseChoice {
  round: number;
  /** By default, the first that has rollouts. */
  split?: string;
}

export function inPhase({ runId, round, split }: PhaseKey): SQL | undefined {
  return and(eq(rollouts.runId, runId), eq(rollouts.round, round), eq(rollouts.split, split));
}

/** A run that is paused or has failed may be resumed while a page is open. */
export function mayGoOn({ status }: Run): boolean {
  return status !== 'completed' && status !== 'cancelled';
}

/** `around` is what every page of one round has. It is `live` while asking again may bring more. */
export function findPhase(db: Db, run: Run, choice: PhaseChoice) {
  const { round } = choice;
  const splits = splitsIn(db, run, round);
  const split = choice.split ?? splits.at(0) ?? TRAIN;
  if (!splits.includes(split)) {
    const others = splits.length > 0 ? ` It has ${splits.join(' and ')}.` : '';
    const isAhead = mayGoOn(run) && round > run.roundsDone && round <= run.experiment.rounds;
    const wait = isAhead ? ` The run has finished round ${run.roundsDone}, and this page follows it.` : '';
    throw new InputError(`Round ${round} of ${run.name} has no ${split} rollouts.${others}${wait}`);
  }
  const phase = { runId: run.id, round, split };
  const neighbours = neighboursOf(db, run, phase);
  const live = mayGoOn(run) && neighbours.next === null;
  return { phase, around: { splits, split, ...neighbours, closed: isClosed(db, phase), live } };
}

function splitsIn(db: Db, run: Run, round: number): string[] {
  return [TRAIN, ...Object.keys(run.experiment.data.eval)].filter((split) =>
    db
      .select({ id: rollouts.id })
      .from(rollouts)
      .where(inPhase({ runId: run.id, round, split }))
      .get(),
  );
}

/** The nearest rounds that have rollouts of this split. */
function neighboursOf(db: Db, run: Run, { round, split }: PhaseKey) {
  // The training phase of a run's first round only sets up its checkpoints.
  const sampled = split === TRAIN ? gt(phases.round, run.firstRound) : undefined;
  const ofSplit = and(eq(phases.runId, run.id), eq(phases.split, split), sampled);
  const before = db.select({ round: max(phases.round) }).from(phases);
  const after = db.select({ round: min(phases.round) }).from(phases);
  const isNextUnderWay = (): boolean => splitsIn(db, run, round + 1).includes(split);
  return {
    previous: before.where(and(ofSplit, lt(phases.round, round))).get()?.round ?? null,
    next:
      after.where(and(ofSplit, gt(phases.round, round))).get()?.round ??
      (isNextUnderWay() ? round + 1 : null),
  };
}
