/** New runs that begin from another run's checkpoints: to train on, or only to evaluate. */
import { requireFilesOfRound } from '../../activities/coordinator/run-files.js';
import { checkpointRowsAt, isKept, keptRounds, type CheckpointRow } from '../../db/checkpoints.js';
import type { Db } from '../../db/connection.js';
import { inheritRewrites } from '../../db/problems.js';
import { requireParent, type Run } from '../../db/runs.js';
import { InputError } from '../../system/errors.js';
import { isSaved } from '../../methods/outputs.js';
import type { LoadedExperiment } from '../../spec/file/load.js';
import { goldReadersOf, stagesOf } from '../../spec/graph.js';
import { TRAIN } from '../../spec/names.js';
import { inspect, type Inspection, type InspectOptions } from '../preflight/index.js';
import { overlapWarnings } from '../preflight/overlap.js';
import type { Reporter } from '../reporter.js';
import type { Workspace } from '../workspace.js';
import { changedKeys } from './changes.js';
import { createRun, requireFreeName, type Creation } from './create.js';
import { requireFittingCheckpoints } from './fit.js';
import { adaptersFrom, pinsFrom, splitsFrom, storedSplit } from './inherit.js';

export interface Branching extends Omit<Creation, 'firstRound' | 'parentId'> {
  kind: 'training' | 'evaluation';
  round: number;
  loaded: LoadedExperiment;
}

export async function forkRun(
  workspace: Workspace,
  parent: Run,
  { kind, round, loaded, ...creation }: Branching,
  reporter: Reporter,
): Promise<Run> {
  const { db } = workspace;
  requireFreeName(db, creation.name);
  const inspection = await inspectFork(workspace, parent, { kind, round, loaded }, { reporter });

  const afterInsert = (fork: Run): void => {
    // Once more, now that the fork's row protects them from pruning.
    requireCheckpoints(db, parent, round);
    copyRewrites(db, parent, fork);
    creation.afterInsert?.(fork);
  };
  const stem = `${parent.name}-${kind === 'training' ? 'fork' : 'eval'}`;
  return createRun(
    workspace,
    inspection,
    { stem, ...creation, firstRound: round, parentId: parent.id, afterInsert },
    reporter,
  );
}

/** Every check that comes before a fork is made. It changes nothing. */
export async function inspectFork(
  workspace: Workspace,
  parent: Run,
  { kind, round, loaded }: Pick<Branching, 'kind' | 'round' | 'loaded'>,
  options: Pick<InspectOptions, 'reporter' | 'elsewhere' | 'sources' | 'inherit'>,
): Promise<Inspection> {
  const { db } = workspace;
  requireCheckpoints(db, parent, round);

  // Round 0 follows from the settings, and needs no files.
  if (round > 0) await requireFilesOfRound(workspace, parent, round);

  const inheritance = { refresh: kind === 'training' };
  const inherit = options.inherit ?? splitsFrom(workspace, parent, loaded.experiment, inheritance);
  const [kept, keptAdapters] = [pinsFrom(parent, inheritance), round > 0 ? adaptersFrom(parent) : []];
  const inspection = await inspect(loaded, { ...options, kind, inherit, kept, keptAdapters })
    // If the parent was removed meanwhile, that is the cause of whatever else went wrong.
    .finally(() => requireParent(db, parent.id));
  const { rounds } = inspection.experiment;
  if (kind === 'training' && rounds <= round) {
    throw new InputError(
      `The fork has nothing to train after round ${round}. Add --set rounds=${round + 10}, say.`,
    );
  }
  if (round > 0) requireFittingCheckpoints(db, parent, round, inspection);
  if (round > 0 && kind === 'training') await requireUnseenSets(workspace, parent, inspection);
  if (rounds !== parent.experiment.rounds) return inspection;
  const { scheduledRounds, extensions } = parent.pins;
  return { ...inspection, pins: { ...inspection.pins, scheduledRounds, extensions } };
}

/** Leaving a new evaluation set out of the fork's training cannot undo what its parent learned from that gold. */
async function requireUnseenSets(
  workspace: Workspace,
  parent: Run,
  { experiment, splits }: Inspection,
): Promise<void> {
  const hadGold = parent.kind === 'training' && goldReadersOf(parent.experiment.stages).length > 0;
  if (!hadGold || experiment.data.overlap === 'keep') return;
  const added = Object.entries(splits).filter(
    ([name, { hash }]) => name !== TRAIN && hash !== parent.pins.data[name],
  );
  if (added.length === 0) return;
  const trained = await storedSplit(workspace, parent, TRAIN);
  const [overlap] = overlapWarnings(experiment, trained, Object.fromEntries(added));
  if (overlap === undefined) return;
  throw new InputError(
    `${parent.name} has trained on gold: ${overlap} Fork from --round 0, or set \`data.overlap: keep\`.`,
  );
}

/** With `policy`, only that one's checkpoint must be kept. */
export function requireCheckpoints(db: Db, run: Run, round: number, policy?: string): void {
  const rows = rowsOfRound(db, run, round).filter((row) => policy === undefined || row.policy === policy);
  const lacking = rows.find((row) => !isKept(row));
  if (lacking === undefined) return;
  const kept = keptRounds(db, run.id);
  if (kept.length === 0)
    throw new InputError(`No checkpoint is kept of ${run.name}. Pack it again with its checkpoints.`);
  const before = kept.findLast((other) => other < round);
  const after = kept.find((other) => other > round);
  if (before === undefined)
    throw new InputError(
      `${run.name} has no checkpoint before round ${after}. Pack it again with all of them.`,
    );
  throw new InputError(
    `Round ${round} of ${run.name} ${lacking.pruned && isSaved(lacking) ? 'was pruned to save space' : 'was not saved'}. ` +
      (after === undefined
        ? `The nearest kept is round ${before}. `
        : `The nearest kept are rounds ${before} and ${after}. `) +
      `To make it again from the stored rollouts: cohort rebuild ${run.name} --round ${round}`,
  );
}

export function rowsOfRound(db: Db, run: Run, round: number): CheckpointRow[] {
  if (run.kind === 'replay')
    throw new InputError(`${run.name} is a replay, and has no checkpoints. Name its parent.`);
  const rows = checkpointRowsAt(db, run.id, round);
  if (round < run.firstRound || round > run.roundsDone) {
    throw new InputError(
      `${run.name} has rounds ${run.firstRound} to ${run.roundsDone}, and no round ${round}.`,
    );
  }
  if (rows.length === 0 && round > 0)
    throw new InputError(`${run.name} has no checkpoint of round ${round}.`);
  return rows;
}

/** A problem keeps its one rewrite, as long as the problem and the way of rewriting are the same. */
function copyRewrites(db: Db, parent: Run, fork: Run): void {
  if (parent.pins.data[TRAIN] !== fork.pins.data[TRAIN]) return;
  for (const [stage] of stagesOf(fork.experiment.stages, 'rephrase')) {
    if (changedKeys(parent.experiment.stages[stage], fork.experiment.stages[stage]).length > 0) continue;
    inheritRewrites(db, { parentId: parent.id, runId: fork.id, stage, round: fork.firstRound });
  }
}
