/** What a run does next, and on which problems. Both follow from the database and the seed alone. */
import type { Db } from '../../db/connection.js';
import { isClosed, type PhaseKey } from '../../db/phases.js';
import { problemCount, problemsAt, problemsOf, type StoredProblem } from '../../db/problems.js';
import type { Run } from '../../db/runs.js';
import { deriveSeed, randomStream, shuffled } from '../../methods/random.js';
import { isEvaluated } from '../../spec/evaluation.js';
import type { Experiment } from '../../spec/experiment.js';
import { oversamplingOf } from '../../spec/graph.js';
import { TRAIN } from '../../spec/names.js';

/** Null when every phase is closed. A run's first phase trains nothing: it sets up the checkpoints. */
export function nextPhase(db: Db, run: Run): PhaseKey | null {
  const { id: runId, roundsDone: round, firstRound, experiment, kind } = run;
  const evaluates = kind !== 'replay' && isEvaluated(experiment, round, firstRound);
  const splits = [TRAIN, ...(evaluates ? Object.keys(experiment.data.eval) : [])];
  const open = splits.find((split) => !isClosed(db, { runId, round, split }));
  if (open !== undefined) return { runId, round, split: open };
  return round < experiment.rounds ? { runId, round: round + 1, split: TRAIN } : null;
}

export function isStart(run: Run, { round, split }: PhaseKey): boolean {
  return split === TRAIN && round === run.firstRound;
}

export function problemsPerRound({ sampling, stages }: Experiment): number {
  return sampling.problems * oversamplingOf(stages);
}

export function drawProblems(
  db: Db,
  { experiment }: Run,
  { runId, round, split }: PhaseKey,
): StoredProblem[] {
  if (split !== TRAIN) return problemsOf(db, runId, split);
  return problemsAt(db, runId, TRAIN, positionsInRound(experiment, round, problemCount(db, runId, TRAIN)));
}

/** Each epoch is a fresh shuffle. Problems too few to fill its last round wait for the next epoch. */
function positionsInRound(experiment: Experiment, round: number, total: number): number[] {
  const size = problemsPerRound(experiment);
  const roundsPerEpoch = Math.floor(total / size);
  const epoch = Math.floor((round - 1) / roundsPerEpoch);
  const start = ((round - 1) % roundsPerEpoch) * size;
  const random = randomStream(deriveSeed(experiment.seed, 'order', epoch));
  return shuffled([...Array(total).keys()], random).slice(start, start + size);
}
