/**
 * Queues a sweep's runs: those that it lacks are created, and those that stopped short go on. The host admits
 * them from the database, so a sweep outlives any process and the same command resumes it.
 */
import { patienceEnding } from '../../analysis/best.js';
import { atomically, type Db } from '../../db/connection.js';
import { noteEvent } from '../../db/events.js';
import { closedPhasesOf } from '../../db/phases.js';
import { problemCount } from '../../db/problems.js';
import { latestOf, originOf } from '../../db/rollbacks.js';
import { findRun, moveRun, runWithId, updateRun, type Run } from '../../db/runs.js';
import { firstOfVariant, renameVariant, runsOfSweep, saveSweep } from '../../db/sweeps.js';
import { EnginePool } from '../../engines/pool.js';
import { InputError, UnavailableError } from '../../system/errors.js';
import { asBegun, reviseExperiment } from '../../spec/file/load.js';
import { TRAIN } from '../../spec/names.js';
import type { Member } from '../../spec/sweep/members.js';
import { withRounds, type SourceCache } from '../preflight/data.js';
import { inspect } from '../preflight/index.js';
import type { Reporter } from '../reporter.js';
import { changedKeys, describeChanges } from '../runs/changes.js';
import { isHaltedByGuard } from '../runs/control.js';
import { extendedPins, extendSchedule, hasSchedule, noteChanges } from '../runs/extend.js';
import { removeRun } from '../runs/remove.js';
import { createRun } from '../runs/create.js';
import { forkRun, inspectFork } from '../runs/fork.js';
import { onGpus } from '../runs/gpus.js';
import { withoutSecrets } from '../runs/secrets.js';
import { openWorkspace, workspaceExists, type Workspace } from '../workspace.js';
import type { SweepPlan } from './plan.js';

const MAY_DIFFER = ['name', 'description', 'rounds', 'epochs'];
/** These mostly follow from other keys, which are then the ones to name. */
const DERIVED = /^(policies|stages)\./;
/** The pins that are hashes of problems, code and weights. */
const INPUTS = /^(data|code)\.|\.revision$/;

/** Returns a run for each member, in their order. */
export async function launchSweep(workspace: Workspace, plan: SweepPlan, reporter: Reporter): Promise<Run[]> {
  const { db } = workspace;
  for (const { variant, spelledOut } of plan.members) {
    if (spelledOut !== variant) renameVariant(db, plan.name, spelledOut, variant);
  }
  const missing = missingMembers(db, plan);
  if (missing.length > 0) reporter.say(`Checking and creating the runs of ${plan.name}: ${missing.length}.`);
  const pool = new EnginePool();
  await createAll(workspace, { ...plan, members: missing }, { reporter, pool }).finally(() => pool.close());

  return atomically(db, () => {
    const runs = originsOf(db, plan);
    return plan.members.map((member) => {
      const { id } = matchingRun(runs, plan, member) as Run;
      return enqueue(db, latestOf(db, id), member);
    });
  });
}

/** Refuses what `launchSweep` would, bar a lack of devices on this machine. It changes nothing. */
export async function checkSweep(root: string, plan: SweepPlan, reporter: Reporter): Promise<void> {
  const workspace = workspaceExists(root) ? openWorkspace(root) : null;
  const missing = workspace ? missingMembers(workspace.db, plan) : plan.members;
  const options = { reporter, elsewhere: true, sources: new Map() as SourceCache };
  const { fork } = plan;
  // The seed has no bearing on any check.
  for (const { variant, spelledOut, stem, ...written } of new Map(
    missing.map((one) => [one.variant, one]),
  ).values()) {
    const loaded = await onGpus(written, plan.gpus);
    try {
      const { pins } = await (workspace && fork
        ? inspectFork(workspace, fork.parent, { kind: 'training', round: fork.round, loaded }, options)
        : inspect(loaded, options));
      if (workspace) requireSameInputs(workspace.db, plan, variant, pins);
    } catch (error) {
      if (!(error instanceof UnavailableError)) throw inVariant(variant, error);
      reporter.say(`warning: Only the settings of ${variant} were checked. ${error.message}`);
    }
  }
}

/** Those that have no run yet. Refuses a sweep that does not agree with the runs that it has. */
function missingMembers(db: Db, plan: SweepPlan): Member[] {
  if (findRun(db, plan.name)) {
    throw new InputError(`A run is already named ${plan.name}. Give the sweep another --name.`);
  }
  const earlier = originsOf(db, plan);
  const origins = plan.members.map((member) => matchingRun(earlier, plan, member));
  requireLikeSchedules(
    db,
    plan,
    origins.map((origin) => origin && latestOf(db, origin.id)),
  );
  return plan.members.filter((_, at) => !origins[at]);
}

/** A rate that decayed and then rose again is another treatment than one decay, so no sweep may come to mix them. */
function requireLikeSchedules(db: Db, { name, fork, members }: SweepPlan, runs: (Run | undefined)[]): void {
  const isUnchanged = runs.every((run, at) => run && roundsOf(db, run, members[at]) <= run.experiment.rounds);
  const restarts = members.flatMap((member, at) => {
    const run = runs[at];
    if (!hasSchedule(member.experiment) || run?.status === 'cancelled') return [];
    const inherits = fork?.parent.experiment.rounds === member.experiment.rounds;
    const pins = run ? extendedPins(db, run, roundsOf(db, run, member)) : inherits ? fork.parent.pins : null;
    return (pins?.extensions ?? []).map(({ after }) => after).join();
  });
  if (isUnchanged || new Set(restarts).size <= 1) return;
  throw new InputError(
    `The learning rate of ${name} depends on its rounds, so with rounds added its runs would not all have had the same rates. ` +
      'Add only rounds, once all its runs are completed, or start a new sweep with --name.',
  );
}

function roundsOf(db: Db, run: Run, member: Member): number {
  return withRounds(member, problemCount(db, run.id, TRAIN)).experiment.rounds;
}

function inVariant(variant: string, error: unknown): unknown {
  return error instanceof InputError ? new InputError(`In the variant ${variant}: ${error.message}`) : error;
}

/** The sweep's runs as they were made. The fork of a rollback has its parent's place, but other settings. */
function originsOf(db: Db, { name }: SweepPlan): Run[] {
  return runsOfSweep(db, name).map((run) => ({ ...originOf(db, run), variant: run.variant }));
}

/** Refuses a run made with other settings, whose results would pass for the new ones. */
function matchingRun(runs: Run[], { name, fork }: SweepPlan, member: Member): Run | undefined {
  const run = runs.find(
    ({ variant, experiment }) => variant === member.variant && experiment.seed === member.experiment.seed,
  );
  if (!run) return undefined;
  const hasMoved = run.firstRound !== (fork?.round ?? 0) || run.parentId !== (fork?.parent.id ?? null);
  const changed = hasMoved ? 'fork' : changedSetting(run, member);
  if (changed === undefined) return run;
  throw new InputError(
    `The sweep ${name} has begun, and ${changed} has since changed for ${run.name}. ` +
      'Put it back, or start a new sweep with --name.',
  );
}

/** The run's settings are resolved afresh, so that a later version's defaults do not count as a change. */
function changedSetting(run: Run, member: Member): string | undefined {
  const keys = changedKeys(
    reviseExperiment(run.written, []).experiment,
    withoutSecrets(asBegun(member, run.experiment)).experiment,
  );
  const refused = keys.filter((key) => !MAY_DIFFER.includes(key));
  return refused.find((key) => !DERIVED.test(key)) ?? refused.at(0);
}

/** The runs are paused until all exist. If one cannot be made, none is left. */
async function createAll(
  workspace: Workspace,
  plan: SweepPlan,
  { reporter, pool }: { reporter: Reporter; pool: EnginePool },
): Promise<void> {
  const sweepId = saveSweep(workspace.db, plan).id;
  const created: Run[] = [];
  const sources: SourceCache = new Map();
  for (const { variant, spelledOut, stem, ...written } of plan.members) {
    const loaded = await onGpus(written, plan.gpus);
    const creation = { status: 'paused', sweepId, variant, stem } as const;
    const create = async ({ fork }: SweepPlan): Promise<Run> =>
      fork
        ? forkRun(
            workspace,
            fork.parent,
            { ...creation, kind: 'training', round: fork.round, loaded },
            reporter,
          )
        : createRun(workspace, await inspect(loaded, { reporter, sources, pool }), creation, reporter);
    try {
      created.push(await create(plan));
      requireSameInputs(workspace.db, plan, variant, created[created.length - 1].pins);
    } catch (error) {
      for (const run of created) await removeRun(workspace, run);
      throw inVariant(variant, error);
    }
  }
}

/** The seeds of a variant are averaged, so its files must not have been edited between them. */
function requireSameInputs(db: Db, plan: SweepPlan, variant: string, pins: Run['pins']): void {
  const oldest = firstOfVariant(db, plan.name, variant);
  const first = oldest && originOf(db, oldest);
  const changed = first && changedKeys(first.pins, pins).find((key) => INPUTS.test(key));
  if (!first || changed === undefined) return;
  throw new InputError(
    `The files of ${changed} have changed since ${first.name} was made. Put them back, or start a new sweep with --name.`,
  );
}

/** Like a resume, it may add rounds. A run stays as it is if it was cancelled, or if its guard halted it. */
function enqueue(db: Db, run: Run, member: Member): Run {
  const rounds = roundsOf(db, run, member);
  const { id: runId, status, roundsDone: round } = run;
  const grows = rounds > run.experiment.rounds && status !== 'cancelled';
  if (grows) {
    const experiment = { ...run.experiment, rounds };
    noteChanges(db, run, [
      ...describeChanges(run.experiment, experiment),
      ...extendSchedule(db, runId, rounds),
    ]);
    updateRun(db, runId, { written: { ...run.written, rounds }, experiment });
  }

  const stopped: Run['status'][] = ['paused', 'interrupted', 'failed'];
  const from: Run['status'][] =
    grows && patienceEnding(db, run) === null ? [...stopped, 'completed'] : stopped;
  const moved = !isHaltedByGuard(run) && moveRun(db, runId, { from, to: 'queued' });
  if (moved && closedPhasesOf(db, runId).length > 0) {
    noteEvent(db, {
      runId,
      round,
      kind: 'resume',
      message: `Queued again after round ${round}; it was ${status}.`,
    });
  }
  return runWithId(db, runId);
}
