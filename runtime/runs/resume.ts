/** Takes up a run again. It may move, gain rounds, and change how it is watched: its guard, `notify` and evaluations' schedule. */
import { storeAddressOf, storeOf } from '../../activities/coordinator/home.js';
import { bytesOf } from '../../activities/coordinator/prune.js';
import { requireFilesToResume } from '../../activities/coordinator/run-files.js';
import { nextPhase } from '../../activities/coordinator/schedule.js';
import { correctsForSampler } from '../../activities/run-stage.js';
import { requireUnchangedCode } from '../../activities/task-cache.js';
import { patienceEnding } from '../../analysis/best.js';
import { ownsArtifacts } from '../../artifacts/ownership.js';
import { checkpointRowsAt, keptCheckpoints, keptRounds } from '../../db/checkpoints.js';
import { atomically, type Db } from '../../db/connection.js';
import { noteEvent } from '../../db/events.js';
import { problemCount } from '../../db/problems.js';
import { callOffRollback } from '../../db/rollbacks.js';
import { updateRun, type Run } from '../../db/runs.js';
import { dropTrainersOf } from '../../db/trainers.js';
import { InputError } from '../../system/errors.js';
import type { Experiment, Policy } from '../../spec/experiment.js';
import { asBegun, reviseExperiment, type LoadedExperiment } from '../../spec/file/load.js';
import { learnersOf } from '../../spec/graph.js';
import { TRAIN } from '../../spec/names.js';
import { valueAt, type Mapping } from '../../spec/overrides.js';
import { loadSplits, withRounds } from '../preflight/data.js';
import { inspect, type Inspection } from '../preflight/index.js';
import type { Reporter } from '../reporter.js';
import type { Workspace } from '../workspace.js';
import { changedKeys, changedPaths, describeChanges } from './changes.js';
import { markResumed, waitUntilSaved } from './control.js';
import { readyMachine } from './create.js';
import { extendSchedule, noteChanges } from './extend.js';
import { adaptersFrom, pinsFrom, splitsFrom } from './inherit.js';
import { withoutSecrets } from './secrets.js';

/** The settings that a resume takes over. It may also add rounds, and it keeps its name. */
const MOVABLE =
  /^(guard|remedies|notify|evaluation\.(every|patience)|metrics\.(device|wandb)|storage\.(artifacts|saveEvery)|policies\.[^.]+\.(queue|nodes|trainer|sampler))(\.|$)/;

/** `wanted` is the run's own settings with changes, or its file read again, in which case so is its data. */
export async function resumeRun(
  workspace: Workspace,
  run: Run,
  wanted: LoadedExperiment & { fromFile: boolean },
  reporter: Reporter,
): Promise<void> {
  const { written, experiment: asWanted } = withoutSecrets(
    withRounds(asBegun(wanted, run.experiment), problemCount(workspace.db, run.id, TRAIN)),
  );
  const moved = withAllowedChanges(run, asWanted);
  const experiment = withSameLosses(moved, run.experiment);
  const isDone = run.status === 'completed' && nextPhase(workspace.db, { ...run, experiment }) === null;
  if (isDone && wanted.fromFile) return requireSameFiles(workspace, run, reporter);
  if (isDone) throw new InputError(whyDone(workspace.db, { ...run, experiment }));
  if (run.status === 'cancelled')
    throw new InputError(`${run.name} was cancelled for good. ${forkAdvice(run)}`);
  const relocated = { ...run, experiment: { ...run.experiment, storage: experiment.storage } };
  requireLatestAdapters(workspace.db, run);
  await requireFilesToResume(workspace, relocated);
  await requireUnchangedCode(run.pins.code);
  const inspection = await inspect(
    { written, experiment },
    {
      reporter,
      kind: run.kind,
      inherit: splitsFrom(workspace, relocated, experiment, { refresh: wanted.fromFile }),
      kept: pinsFrom(run, { refresh: false }),
      keptAdapters: adaptersFrom(run),
    },
  );
  requireSameInputs(run, inspection);
  await waitUntilSaved(workspace, run.id, reporter.say);
  await deleteHalfSaves(workspace, relocated);
  const stored = bytesOf(keptCheckpoints(workspace.db, run.id));
  await readyMachine(
    inspection,
    { artifacts: workspace.artifacts, firstRound: run.firstRound, stored },
    reporter,
  );

  const warnings = keptCorrectionWarnings(run, experiment);
  const changes = atomically(workspace.db, () => {
    const changes = [
      ...describeChanges(run.experiment, moved),
      ...extendSchedule(workspace.db, run.id, experiment.rounds),
    ];
    noteChanges(workspace.db, run, changes);
    if (changedKeys(run.experiment.policies, experiment.policies).length > 0)
      dropTrainersOf(workspace.db, run.id);
    updateRun(workspace.db, run.id, { written, experiment });
    if (experiment.guard !== 'rollback' || experiment.remedies?.length === 0)
      callOffRollback(workspace.db, run.id);
    for (const message of warnings) {
      noteEvent(workspace.db, { runId: run.id, round: run.roundsDone, kind: 'warning', message });
    }
    markResumed(workspace.db, run.id, ['queued', 'paused', 'interrupted', 'failed', 'completed']);
    return changes;
  });
  for (const change of changes) reporter.say(change);
  for (const warning of warnings) reporter.say(`warning: ${warning}`);
  reporter.say(`Resuming ${run.name} after round ${run.roundsDone} of ${experiment.rounds}.`);
}

function whyDone(db: Db, run: Run): string {
  if (run.roundsDone === run.experiment.rounds)
    return `${run.name} has done all ${run.roundsDone} rounds. For more, give a larger total with --rounds.`;
  return (
    `${run.name} is completed. ${patienceEnding(db, run)} ` +
    'To train on, raise evaluation.patience with --set, or remove it with --set evaluation.patience=null.'
  );
}

/** A kill during a save leaves up to a whole one behind, which takes the room that the next needs. */
async function deleteHalfSaves(workspace: Workspace, run: Run): Promise<void> {
  const isOwn = ownsArtifacts(workspace.root, storeAddressOf(workspace, run), run.createdAt);
  if (isOwn && run.status !== 'running') await (await storeOf(workspace, run)).checkpoints.deleteDrafts();
}

/** Only a run that was packed without its checkpoints lacks them. */
function requireLatestAdapters(db: Db, { id, name, roundsDone }: Run): void {
  // A damaged one is rebuilt from an earlier round.
  if (keptRounds(db, id).length > 0) return;
  if (!checkpointRowsAt(db, id, roundsDone).some(({ pruned, full }) => pruned && !full)) return;
  throw new InputError(`${name} was unpacked without its last checkpoints. Pack it again with them.`);
}

/** The rest comes from what the run stored, so that a later version's defaults cannot change it. */
function withAllowedChanges(run: Run, wanted: Experiment): Experiment {
  const refused = changedKeys(reviseExperiment(run.written, []).experiment, wanted).filter(
    (key) => key !== 'name' && key !== 'rounds' && !MOVABLE.test(key),
  );
  if (refused.length > 0) {
    const named = refused.find((key) => !/^(policies|stages)\./.test(key)) ?? refused[0];
    throw new InputError(`A resume cannot change ${named}. ${forkAdvice(run)}`);
  }
  const moved = structuredClone(run.experiment);
  for (const path of changedPaths(moved, wanted).filter((path) => MOVABLE.test(path.join('.')))) {
    const section = valueAt(moved, path.slice(0, -1)) as Mapping;
    section[path[path.length - 1]] = valueAt(wanted, path);
  }
  return run.kind === 'training' ? { ...moved, rounds: Math.max(moved.rounds, wanted.rounds) } : moved;
}

/** By default the sampler correction follows from the engines, and moving a run must not change its loss. */
function withSameLosses(moved: Experiment, before: Experiment): Experiment {
  const policies = Object.entries(moved.policies).map(
    ([name, policy]) => [name, withSameLoss(policy, before.policies[name])] as const,
  );
  return { ...moved, policies: Object.fromEntries(policies) };
}

function withSameLoss(moved: Policy, before: Policy): Policy {
  const samplerCorrection = correctsForSampler(before);
  if (correctsForSampler(moved) === samplerCorrection) return moved;
  return { ...moved, training: { ...moved.training, samplerCorrection } };
}

function keptCorrectionWarnings(run: Run, { stages, policies }: Experiment): string[] {
  return learnersOf(stages).flatMap((name) => {
    const { samplerCorrection } = policies[name].training;
    if (samplerCorrection === run.experiment.policies[name].training.samplerCorrection) return [];
    const [kept, usual] = samplerCorrection ? ['on', 'off'] : ['off', 'on'];
    return (
      `${name} keeps the sampler correction ${kept}, so that its loss stays as it was. ` +
      `A new run on these engines would have it ${usual}. ${forkAdvice(run)}`
    );
  });
}

/** The scores of a completed run must not pass for those of files that have been edited since. */
async function requireSameFiles(workspace: Workspace, run: Run, reporter: Reporter): Promise<void> {
  await requireUnchangedCode(run.pins.code);
  if (run.kind !== 'training') return;
  const inherit = splitsFrom(workspace, run, run.experiment, { refresh: true });
  const { splits } = await loadSplits(run.experiment, { trains: true, inherit, reporter });
  requireSameProblems(run, splits);
}

function requireSameProblems(run: Run, splits: Inspection['splits']): void {
  for (const [name, hash] of Object.entries(run.pins.data)) {
    if (!Object.hasOwn(splits, name) || splits[name].hash === hash) continue;
    throw new InputError(
      `The problems of "${name}" have changed since ${run.name} began. ${forkAdvice(run)}`,
    );
  }
}

function requireSameInputs(run: Run, { pins, splits }: Inspection): void {
  requireSameProblems(run, splits);
  for (const [name, { projections }] of Object.entries(run.pins.policies)) {
    if (projections.length === 0 || changedKeys(projections, pins.policies[name].projections).length === 0)
      continue;
    throw new InputError(
      `The new engine of ${name} lays out its adapter differently. Keep the engine it had.`,
    );
  }
}

function forkAdvice({ name, roundsDone }: Run): string {
  return `To train on with changes, as a new run: cohort fork ${name} --round ${roundsDone}`;
}
