/** How a phase's steps are cut into shards, where those run, and what they wait for. */
import { availableParallelism } from 'node:os';
import { atomically, type Db } from '../../db/connection.js';
import { trainersOf } from '../../db/trainers.js';
import { insertLayout, layoutsOf, resultsOf, type PhaseKey } from '../../db/phases.js';
import { problemCount } from '../../db/problems.js';
import type { Run } from '../../db/runs.js';
import { studentOf, type Experiment, type Policy } from '../../spec/experiment.js';
import { nodesOf } from '../../spec/nodes.js';
import { fullName, replicasOf } from '../../spec/placement.js';
import type { PlannedStep, Step } from '../job.js';
import { compilePhase, runsPrograms, type CompiledPhase } from '../compile-phase.js';
import { cut, replayStepsOf, runnableStep, stepsOf, type ShardedStep } from '../steps.js';
import { dealDevices, workOfRollouts } from './deal-devices.js';
import { problemsPerRound } from './schedule.js';

/** Temporal allows 2,000 pending activities, and one message of 4 MB to schedule them. */
const MAX_SHARDS_IN_FLIGHT = 256;
/** Enough to keep a server full, and for a free device always to find a shard waiting. */
const LEAST_MODEL_SHARDS_IN_FLIGHT = 16;
const SHARDS_IN_FLIGHT_PER_DEVICE = 4;
const CPU_SHARDS = Math.max(8, availableParallelism());
/** A crash costs the shard, and a shard's output is held in memory whole. */
const MAX_ROLLOUTS_IN_SHARD = 1024;
/** The host cannot know how many GPUs serve a queue, so it leaves shards for several. */
const MAX_ROLLOUTS_IN_QUEUED_SHARD = 256;
/** A step with no more than this to read is done within some hundredths of a second. */
const MOST_IN_LIGHT_STEP = { rollouts: 256, tokens: 16_384 };

interface PhaseToCut {
  db: Db;
  run: Run;
  key: PhaseKey;
  settings: CompiledPhase;
  steps: ShardedStep[];
  problems: number;
}

export function planSteps(db: Db, run: Run, key: PhaseKey): PlannedStep[] {
  const steps = stepsOfRun(db, run, key);
  // Recorded shards are matched by index, and a resume may bring other devices. So a phase is cut only once.
  atomically(db, () => steps.forEach(({ name, shards }) => insertLayout(db, key, name, shards)));
  const recorded = new Map(
    resultsOf(db, key).map(({ step, shard, artifact }) => [`${step}#${shard}`, artifact]),
  );
  const trainers = trainersOf(db, run.id);
  const settings = compilePhase(run.experiment, key.round, key.split);
  return steps.map((step) => {
    const isLight = isLightStep(run, settings, step, steps);
    const student = studentRunBy(run.experiment, step);
    const trainer = trainers.find(({ policy }) => policy === student);
    return {
      ...step,
      recorded: step.shards.map((_, shard) => recorded.get(`${step.name}#${shard}`) ?? null),
      atOnce: Math.min(shardsWanted(run.experiment, step), Math.ceil(MAX_SHARDS_IN_FLIGHT / steps.length)),
      after:
        trainer && isUpdate(step)
          ? readersOf(run.experiment, step, steps)
          : measuredAfter(run.experiment, { ...step, isLight }, steps),
      isLight,
      trainer: trainer && { policy: trainer.policy, queue: trainer.queue },
    };
  });
}

/** While the coordinator is at work, the workflow sends out no shard and hears of none. So the step must be sure to be quick. */
function isLightStep(run: Run, phase: CompiledPhase, step: ShardedStep, steps: Step[]): boolean {
  // With light steps alone, a whole replay would be one workflow task, and outgrow Temporal's limit on a message.
  if (run.kind === 'replay' || step.runsOn !== 'cpu' || step.queue !== null) return false;
  const { definition, settings, sampling } = runnableStep(phase, step.stage, step.action);
  // Coverage values every subset of a group's embeddings.
  const readsEmbeddings = steps.some(
    ({ name, writes }) => writes === 'embeddings' && step.needs.includes(name),
  );
  if (readsEmbeddings || (runsPrograms(phase, run.pins) && definition.uses(settings).length > 0))
    return false;
  const rollouts = (step.shards.at(-1)?.to ?? 0) * sampling.group;
  return (
    rollouts <= MOST_IN_LIGHT_STEP.rollouts && rollouts * sampling.maxTokens <= MOST_IN_LIGHT_STEP.tokens
  );
}

function isUpdate({ writes }: Step): boolean {
  return writes === 'checkpoint';
}

/** Full weights change in place, so their update waits for all that reads them. */
function readersOf(experiment: Experiment, update: Step, steps: Step[]): string[] {
  const student = studentRunBy(experiment, update);
  return steps
    .filter((other) => other !== update && studentRunBy(experiment, other) === student)
    .map(({ name }) => name);
}

/**
 * No update waits for metrics, not even for a core. So measuring begins as the updates do, or after those that it
 * would hold up: by taking their device for its encoder or, if it is light, by keeping them from being sent.
 */
function measuredAfter(
  { policies, metrics }: Experiment,
  step: Step & Pick<PlannedStep, 'isLight'>,
  steps: Step[],
): string[] {
  if (step.action !== 'measure') return [];
  const sharesDevice = ({ policy, queue }: Step): boolean =>
    step.runsOn === 'encoder' &&
    queue === null &&
    policies[policy ?? ''].trainer.devices.map(fullName).includes(fullName(metrics.device));
  return steps
    .filter(isUpdate)
    .flatMap((update) => (step.isLight || sharesDevice(update) ? update.name : update.needs));
}

/** The policies whose weights the rest of a phase needs. An EMA teacher counts as its student. */
export function unfinishedPoliciesOf(db: Db, run: Run, key: PhaseKey): string[] {
  const unfinished = planSteps(db, run, key).filter(({ recorded }) => recorded.includes(null));
  return unfinished.flatMap((step) => studentRunBy(run.experiment, step) ?? []);
}

/** With the shards that are stored for the phase, or else those that suit the run's devices as they are now. */
export function stepsOfRun(db: Db, run: Run, key: PhaseKey): ShardedStep[] {
  const { experiment } = run;
  const settings = compilePhase(experiment, key.round, key.split);
  const problems = settings.trains ? problemsPerRound(experiment) : problemCount(db, run.id, key.split);
  const steps = run.kind === 'replay' ? replayStepsOf(settings, problems) : stepsOf(settings, problems);
  const fits = experiment.fitShards && steps.some((step) => samplesInBulk(experiment, step));
  const stored = layoutsOf(db, key);
  const phase = { db, run, key, settings, steps, problems };
  return steps.map((step) => ({
    ...step,
    shards: stored.get(step.name) ?? (fits ? fitted(phase, step) : step.shards),
  }));
}

/** A GPU takes as long over a shard as over its longest rollout, so it gets one large shard. The CPU's work is cut to keep its cores busy. */
function fitted(phase: PhaseToCut, step: ShardedStep): ShardedStep['shards'] {
  const { run, problems } = phase;
  const into = (shards: number): ShardedStep['shards'] =>
    cut({ from: 0, to: problems }, Math.ceil(problems / shards));
  if (step.runsOn !== 'policy') return into(Math.min(step.shards.length, CPU_SHARDS));
  return samplesInBulk(run.experiment, step) ? into(shardsOnGpus(phase, step)) : step.shards;
}

/** The stages that sample at the same time share out a worker's devices. A policy's nodes each take as many shards. */
function shardsOnGpus({ db, run, key, settings, steps, problems }: PhaseToCut, step: Step): number {
  const policyOf = ({ policy }: Step): Policy => run.experiment.policies[policy ?? ''];
  const { sampler } = policyOf(step);
  const alongside: Step[] = steps.filter(
    (other) =>
      other.action === step.action &&
      other.queue === step.queue &&
      (other.needs.length === 0) === (step.needs.length === 0) &&
      policyOf(other).sampler.devices.includes(sampler.devices[0]),
  );
  const policies = alongside.map(({ policy }) => policy ?? '');
  const work = step.action === 'generate' ? workOfRollouts(db, run, key, policies) : policies.map(() => 1);
  const mostRollouts = step.queue === null ? MAX_ROLLOUTS_IN_SHARD : MAX_ROLLOUTS_IN_QUEUED_SHARD;
  const demands = alongside.map((other, at) => {
    const { group } = settings.steps[other.stage].sampling;
    const onEachNode = problems / nodesOf(policyOf(other));
    const least = Math.ceil(onEachNode / Math.max(1, Math.floor(mostRollouts / group)));
    return { work: onEachNode * group * work[at], least, most: onEachNode };
  });
  const dealt = dealDevices(replicasOf(sampler, sampler.devices).length, demands);
  return dealt[alongside.indexOf(step)] * nodesOf(policyOf(step));
}

function samplesInBulk({ policies }: Experiment, { runsOn, policy, writes }: Step): boolean {
  if (runsOn !== 'policy' || policy === null || writes === 'checkpoint' || writes === 'embeddings')
    return false;
  const { engine, devices } = policies[policy].sampler;
  return engine === 'vllm' || (engine === 'torch' && devices[0] !== 'cpu');
}

function shardsWanted({ policies }: Experiment, { runsOn, policy, queue }: Step): number {
  if (runsOn !== 'policy' || policy === null) return CPU_SHARDS;
  if (queue !== null) return Infinity;
  const { devices } = policies[policy].sampler;
  return Math.max(LEAST_MODEL_SHARDS_IN_FLIGHT, SHARDS_IN_FLIGHT_PER_DEVICE * devices.length);
}

function studentRunBy(experiment: Experiment, { runsOn, policy }: Step): string | null {
  return runsOn === 'policy' && policy !== null ? studentOf(experiment, policy) : null;
}
