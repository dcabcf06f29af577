/**
 * Estimates how long a round takes, between a good case and a bad one. Each pass of a model is bound by arithmetic
 * and by memory traffic; the rates are assumed, since `plan` runs nothing.
 */
import { availableParallelism } from 'node:os';
import { sum } from '../../methods/statistics.js';
import { nodesOf } from '../../spec/nodes.js';
import { fullName, type Placement } from '../../spec/placement.js';
import { stepsPerRound } from '../../spec/training.js';
import { isGpu } from './memory.js';
import type { Generation, Workload } from './workload.js';

export interface RoundTime {
  /** Seconds. */
  low: number;
  high: number;
  /** A sentence each. */
  assumptions: string[];
}

/** What one device achieves. All of a machine's cores are one device. */
interface Rates {
  /** Operations a second in float32, and in bfloat16. */
  float32: number;
  bfloat16: number;
  bytesPerSecond: number;
  /** The least seconds of a decoding step. */
  step: number;
}

interface Case {
  /** A rollout's mean length, as a share of the cap. */
  length: number;
  /** The share of groups whose rewards differ, so that they need a gradient. */
  trained: number;
  /** Whether a label task's prompts come round again, so that a CPU computes only the layers that learn. */
  reusesPrompts: boolean;
  /** Seconds a round outside the engines. */
  overhead: number;
  /** The least seconds of a step of the plain loop on a GPU. */
  plainStep: number;
  cuda: Rates;
  mps: Rates;
  core: number;
}

const GOOD: Case = {
  length: 0.2,
  trained: 0.5,
  reusesPrompts: true,
  overhead: 0.5,
  plainStep: 0.06,
  cuda: { float32: 45e12, bfloat16: 400e12, bytesPerSecond: 3e12, step: 0.004 },
  mps: { float32: 8e12, bfloat16: 8e12, bytesPerSecond: 400e9, step: 0.02 },
  core: 80e9,
};

const BAD: Case = {
  length: 1,
  trained: 1,
  reusesPrompts: false,
  overhead: 3,
  plainStep: 0.13,
  cuda: { float32: 12e12, bfloat16: 120e12, bytesPerSecond: 1.3e12, step: 0.012 },
  mps: { float32: 1.5e12, bfloat16: 1.5e12, bytesPerSecond: 80e9, step: 0.06 },
  core: 25e9,
};

/** A core reads a byte of memory in the time of this many operations, and the cores together reach a limit. */
const OPERATIONS_PER_BYTE = 5;
const MOST_CORES = 32;
/** Rollouts that a device samples at once. */
const ROWS = 256;
/** For each parameter and token: a forward pass, and an update with its layers computed twice at worst. */
const OPERATIONS = { forward: 2, lora: 5, full: 7 };

/** `machines` is how many workers a queue has, unless `nodes` asks for more. */
export function roundTime(
  workloads: Workload[],
  { cores = availableParallelism(), machines = 1 } = {},
): RoundTime {
  const [low, high] = [GOOD, BAD].map((assumed) => {
    const sampling = workloads.map(
      (each) => [each, 'sampler', samplingSeconds(each, assumed, cores, machines)] as const,
    );
    const updates = workloads.map((each) => [each, 'trainer', updateSeconds(each, assumed, cores)] as const);
    const overlaps = workloads.some(({ samplesAhead }) => samplesAhead);
    const work = overlaps
      ? busiestDevice([...sampling, ...updates])
      : busiestDevice(sampling) + busiestDevice(updates);
    return assumed.overhead + work;
  });
  return { low, high, assumptions: assumptionsOf(workloads, cores, machines) };
}

/** Models on one device take turns, and those on different devices work side by side. */
function busiestDevice(work: (readonly [Workload, 'sampler' | 'trainer', number])[]): number {
  const seconds = new Map<string, number>();
  for (const [{ policy }, role, taken] of work) {
    for (const device of devicesOf(policy[role])) {
      const key = `${policy.queue ?? ''} ${device}`;
      seconds.set(key, (seconds.get(key) ?? 0) + taken);
    }
  }
  return Math.max(0, ...seconds.values());
}

function samplingSeconds(workload: Workload, assumed: Case, cores: number, machines: number): number {
  const { policy, descriptions, generations, ownsWeights } = workload;
  const { engine } = policy.sampler;
  if (engine === 'server') return 0;
  const { memory, abilities } = descriptions.sampler;
  const { operations, bytesPerSecond, step } = ratesOn(policy.sampler, assumed, cores);
  const isPlain =
    engine !== 'vllm' && isGpu(policy.sampler.devices[0]) && !abilities.includes('fast-sampling');
  const stepSeconds = Math.max(isPlain ? assumed.plainStep : step, memory.loaded / bytesPerSecond);
  const tokenSeconds = (OPERATIONS.forward * descriptions.trainer.parameters) / operations;
  // Full weights are sampled only where they are trained.
  const workers = Math.max(nodesOf(policy), ownsWeights ? 1 : machines);
  const devices = workers * devicesOf(policy.sampler).length;

  const secondsOf = (generation: Generation): number => {
    const { rollouts, promptTokens, maxTokens } = generation;
    const length = generation.labels ? 0 : assumed.length * maxTokens;
    const steps = length * Math.ceil(rollouts / devices / ROWS);
    const cacheBytes = rollouts * length * (promptTokens + length / 2) * memory.perSampledToken;
    return (
      steps * stepSeconds +
      (tokensOf(generation, workload, assumed) * tokenSeconds + cacheBytes / bytesPerSecond) / devices
    );
  };
  return sum(generations.map(secondsOf));
}

function updateSeconds(workload: Workload, assumed: Case, cores: number): number {
  const { policy, descriptions, generations, trains } = workload;
  if (trains === null) return 0;
  const { kl, entropyBonus, passes, loss } = policy.training;
  const steps = stepsPerRound(policy.training);
  const share = kl > 0 || entropyBonus > 0 || loss === 'likelihood' ? 1 : assumed.trained;
  const tokens =
    passes * share * sum(generations.map((each) => (each.isTrained ? tokensOf(each, workload, assumed) : 0)));
  // The reference scores every token, and the first step's weights score those of the later steps. GSPO
  // scores those once more.
  const scorings = (kl > 0 ? 1 : 0) + ((loss === 'gspo' ? 2 : 1) * (steps - 1)) / steps;
  const perToken = (OPERATIONS[trains] + scorings * OPERATIONS.forward) * descriptions.trainer.parameters;
  const { operations } = ratesOn(policy.trainer, assumed, cores);
  return (tokens * perToken) / operations / (nodesOf(policy) * devicesOf(policy.trainer).length);
}

/** In passes of one token through the whole model. A prompt is read once for its group, and a label is about a token. */
function tokensOf(generation: Generation, { policy, trainedShare }: Workload, assumed: Case): number {
  const { rollouts, prompts, promptTokens, maxTokens, labels } = generation;
  if (!labels) return prompts * promptTokens + rollouts * assumed.length * maxTokens;
  const skipsLayers = assumed.reusesPrompts && policy.trainer.devices[0] === 'cpu';
  return prompts * (promptTokens + labels) * (skipsLayers ? trainedShare : 1);
}

function ratesOn(
  { engine, devices, precision }: Placement,
  assumed: Case,
  cores: number,
): { operations: number; bytesPerSecond: number; step: number } {
  if (devices[0] === 'cpu') {
    const operations = assumed.core * Math.min(cores, MOST_CORES);
    return { operations, bytesPerSecond: operations / OPERATIONS_PER_BYTE, step: 0 };
  }
  const rates = isGpu(devices[0]) ? assumed.cuda : assumed.mps;
  return {
    ...rates,
    operations:
      engine === 'vllm' || precision === 'bfloat16' || precision === 'nf4' ? rates.bfloat16 : rates.float32,
  };
}

function devicesOf({ devices }: Placement): string[] {
  return [...new Set(devices.map(fullName))];
}

function assumptionsOf(workloads: Workload[], cores: number, machines: number): string[] {
  const used = workloads.flatMap(({ policy, trains }) => [
    policy.sampler,
    ...(trains ? [policy.trainer] : []),
  ]);
  const devices = used.flatMap(({ engine, devices }) => (engine === 'server' ? [] : devices));
  const generations = workloads.flatMap((workload) => workload.generations);
  const stated: [boolean, string][] = [
    [
      generations.some(({ labels }) => !labels),
      `Rollouts average from ${100 * GOOD.length}% of the cap to all of it.`,
    ],
    [
      generations.some(({ labels }) => labels),
      'Labels are scored. On a CPU, a problem that comes round again costs only the layers that learn.',
    ],
    [true, `From ${100 * GOOD.trained}% of the groups to all of them need a gradient.`],
    [devices.some(isGpu), 'Each GPU is between an H100 and an A100. These rates are assumed, not measured.'],
    [devices.includes('mps'), 'The GPU is between a large and a small Apple chip. These rates are assumed.'],
    [devices.includes('cpu'), `${cores} cores each do ${BAD.core / 1e9} to ${GOOD.core / 1e9} GFLOP/s.`],
    [
      workloads.some(({ policy }) => policy.queue),
      `Each queue has ${machines === 1 ? 'one worker, or as many as `nodes` says,' : `${machines} workers,`} with the policies' devices. The network takes no time.`,
    ],
    [used.some(({ engine }) => engine === 'server'), "A server's time is unknown, and left out."],
    [true, 'Loading, evaluations, saves and slow graders are left out.'],
  ];
  return stated.flatMap(([applies, sentence]) => (applies ? sentence : []));
}
