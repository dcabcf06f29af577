/** What to expect of an inspected experiment. */
import { problemsPerRound } from '../../activities/coordinator/schedule.js';
import { compilePhase } from '../../activities/compile-phase.js';
import { InputError, UnavailableError } from '../../system/errors.js';
import { sum } from '../../methods/statistics.js';
import type { LoadedExperiment } from '../../spec/file/load.js';
import { stagesOf } from '../../spec/graph.js';
import { quotasOf } from '../../spec/mix.js';
import { TRAIN } from '../../spec/names.js';
import { requireQueuesForNodes } from '../../spec/nodes.js';
import type { Placement } from '../../spec/placement.js';
import type { Reporter } from '../reporter.js';
import { diskNeeds, type DiskNeeds } from './disk.js';
import { review, type Review } from './index.js';
import { gpusFor, requireMachine } from './machine.js';
import { isGpu, memoryNeeds, thisMachine, type Machines, type MemoryNeeds } from './memory.js';
import { memoryFault } from './remedies.js';
import { roundTime, type RoundTime } from './time.js';

export interface Outline {
  policies: {
    policy: string;
    model: string;
    revision: string;
    parameters: number;
    trainer: string;
    sampler: string;
    queue: string | null;
  }[];
  /** Problems in each split. */
  problems: Record<string, number>;
  /** For a mixture: how many of a round's problems each set gives. */
  mix?: Record<string, number>;
  /** The first training problem, as each policy reads it. */
  prompts: { policy: string; stage: string; text: string; ids: number[] }[];
  rounds: number;
  rolloutsPerRound: number;
  /** If every rollout runs to the cap. */
  maxTokensPerRound: number;
  memory: MemoryNeeds;
  disk: DiskNeeds;
  roundSeconds: RoundTime;
  warnings: string[];
}

/** For the `assumed` machines, on which its policies are already placed, or else for this one. */
export async function outline(
  loaded: LoadedExperiment,
  artifacts: string,
  reporter: Reporter,
  assumed?: Machines,
): Promise<Outline> {
  requireQueuesForNodes(loaded.experiment);
  const reviewed = await review(loaded, reporter);
  const machines = assumed ?? thisMachine(await gpusFor(reviewed.workloads));
  const warnings = assumed
    ? assumedWarnings(reviewed, assumed)
    : await machineWarnings(reviewed, machines, artifacts);
  reviewed.warnings.push(...warnings);
  return outlineOf(reviewed, machines);
}

/** Null when its data or models cannot be had here, which is no fault of an experiment meant for another machine. */
export async function outlineIfAvailable(
  loaded: LoadedExperiment,
  artifacts: string,
  reporter: Reporter,
  assumed?: Machines,
): Promise<Outline | null> {
  try {
    return await outline(loaded, artifacts, reporter, assumed);
  } catch (error) {
    if (!(error instanceof UnavailableError)) throw error;
    reporter.say(
      `warning: Only the file itself was checked, and it cannot run here as it is. ${error.message}`,
    );
    return null;
  }
}

/** A machine that lacks the GPUs is taken not to be the one that will run it, so its memory and disk do not count. */
async function machineWarnings(reviewed: Review, machine: Machines, artifacts: string): Promise<string[]> {
  const { workloads } = reviewed;
  const { gpus } = machine;
  const wanted = Object.keys(memoryNeeds(workloads, gpus)).filter(isGpu);
  const missing = wanted.filter((device) => !gpus.some((gpu) => gpu.device === device));
  if (missing.length > 0) {
    return [
      `This machine has no ${missing.join(', ')}, so \`run\` would refuse it here. Check nvidia-smi and ` +
        'CUDA_VISIBLE_DEVICES, or choose the GPUs with --gpus.',
    ];
  }
  if (workloads.some(({ trains }) => trains === 'full')) await requireMachine(reviewed, { artifacts });
  const fault = memoryFault(workloads, machine);
  return fault ? [`This machine has too little memory to run it. ${fault}`] : [];
}

/** As on this machine, a lack of memory is an error for full weights. */
function assumedWarnings({ workloads }: Review, machines: Machines): string[] {
  const fault = memoryFault(workloads, machines);
  if (fault && workloads.some(({ trains }) => trains === 'full')) throw new InputError(fault);
  return fault ? [`Those machines have too little memory to run it. ${fault}`] : [];
}

function outlineOf(reviewed: Review, machines: Machines): Outline {
  const { experiment, policies, readings, workloads, warnings } = reviewed;
  const phase = compilePhase(experiment, 1, TRAIN);
  const samplings = stagesOf(experiment.stages, 'generate').map(([name]) => phase.steps[name].sampling);
  const problems = problemsPerRound(experiment);
  return {
    policies: Object.entries(experiment.policies).map(([policy, { trainer, sampler, queue = null }]) => ({
      policy,
      model: policies[policy].model.name,
      revision: policies[policy].model.revision,
      parameters: policies[policy].descriptions.trainer.parameters,
      trainer: describe(trainer),
      sampler: describe(sampler),
      queue,
    })),
    problems: reviewed.problems,
    mix: experiment.data.train.mix && quotasOf(experiment.data.train.mix, problems),
    prompts: readings
      .filter(({ split }) => split === TRAIN)
      .map(({ policy, stage, first }) => ({ policy, stage, text: first.text, ids: [...first.ids] })),
    rounds: experiment.rounds,
    rolloutsPerRound: problems * sum(samplings.map(({ group }) => group)),
    maxTokensPerRound: problems * sum(samplings.map(({ group, maxTokens }) => group * maxTokens)),
    memory: memoryNeeds(workloads, machines.gpus, machines.queue),
    disk: diskNeeds(reviewed),
    roundSeconds: roundTime(workloads, { machines: machines.count }),
    warnings,
  };
}

function describe({ engine, devices, precision }: Placement): string {
  return engine === 'server' ? engine : `${engine} ${devices.join(',')} ${precision}`;
}
