/** Estimates what each device and the host must hold. docs/engines.md has the rules. */
import { REUSED_BYTES } from '../../engines/child/host.js';
import { totalmem } from 'node:os';
import type { ModelDescription } from '../../engines/engine.js';
import { findGpu, type Gpu } from '../../engines/gpus/list.js';
import { SHARE_OF_FREE_MEMORY } from '../../engines/vllm/command.js';
import { vllmMemory } from '../../engines/vllm/description.js';
import { sum } from '../../methods/statistics.js';
import { nodesOf } from '../../spec/nodes.js';
import { fullName, type Placement } from '../../spec/placement.js';
import type { Workload } from './workload.js';

/** Bytes by device. `cpu` is the host, with the models that run on it and those that wait there for a GPU. */
export type MemoryNeeds = Record<string, number>;

/** This machine, or several equal ones whose workers serve a queue. */
export interface Machines {
  count: number;
  /** Of each. */
  gpus: Gpu[];
  /** Null where it is unknown. */
  hostBytes: number | null;
  queue?: string;
}

interface Shortage {
  device: string;
  needed: number;
  available: number;
}

/** Cohort's own process, with Temporal and an encoder. */
const COORDINATOR_BYTES = 700e6;
/** Python with PyTorch; CUDA's libraries add to it. */
const TORCH_PROCESS_BYTES = { cpu: 400e6, gpu: 1.5e9 };
/** What a process keeps of a GPU for as long as it lives. */
export const CUDA_CONTEXT_BYTES = 600e6;
/** One chunk's logits, their log-probabilities and their gradient. */
const LOGIT_BYTES = { cpu: 200e6, gpu: 3.2e9 };
/** The most that the built-in sampler's cache takes of the host's memory. */
const CPU_CACHE_BYTES = 2 * 2 ** 30;
/** On a CPU it keeps a second copy of a model of this size. As in its packed_weights.py. */
const PACKED_BYTES = { least: 2 ** 22, most: 2 ** 31 };
/** The `torch` engine leaves idle models on a GPU while they take less than this share of it. */
const IDLE_SHARE = { whole: 0.15, sharded: 0.25 };
/** Under an adapter, a base that takes more of a GPU is sharded. As in python/cohort_engine/large_base.py. */
const WHOLE_BASE_SHARE = 0.7;
/** Of a sharded base, FSDP holds this many layers whole: one in use, and the next with its buffer. */
const GATHERED_LAYERS = 3;

const FLOAT_BYTES = 4;
const BFLOAT16_BYTES = 2;
/** Four bits, and a byte for each 64 weights. */
const NF4_BYTES = 1 / 2 + 1 / 64;
/** A weight and AdamW's two moments. */
export const STATE_BYTES = 3 * FLOAT_BYTES;
/** FSDP gathers what lies outside the layers whole, in bfloat16, with a float32 gradient. */
const GATHERED_BYTES = 6;

/** One process on one device, in bytes. */
interface Footprint {
  /** On the device for as long as the process lives. */
  fixed: number;
  /** Weights and moments. On a GPU they can move to the host while another model runs. */
  movable: number;
  /** On the device during a call. */
  working: number;
  /** On the host in any case. */
  host: number;
  /** Pinned on the host, for digests and publishing. Weights that move there use the same buffers. */
  copies?: number;
  isSharded?: boolean;
}

/**
 * For the policies of `queue`, or else of this machine. Any of a queue's workers may come to hold all its policies.
 * The sizes of `gpus` decide whether idle models move to the host, and whether a base is sharded.
 */
export function memoryNeeds(workloads: Workload[], gpus: Gpu[], queue?: string): MemoryNeeds {
  const here = workloads.filter(({ policy }) => policy.queue === queue);
  const needs: MemoryNeeds = { cpu: COORDINATOR_BYTES };
  for (const [slot, processes] of processesBySlot(here, gpus)) {
    const device = slot.startsWith('cpu') ? 'cpu' : slot;
    const total = (part: Exclude<keyof Footprint, 'isSharded'>): number =>
      sum(processes.map((process) => process[part] ?? 0));
    const size = gpus.find((gpu) => gpu.device === device)?.totalBytes ?? 0;
    const idleShare = IDLE_SHARE[processes.some(({ isSharded }) => isSharded) ? 'sharded' : 'whole'];
    const takeTurns = isGpu(device) && total('fixed') + total('movable') > idleShare * size;

    const weightsBeside = ({ movable }: Footprint): number => (takeTurns ? movable : total('movable'));
    // On a CPU an idle `torch` process, the only kind with movable weights, keeps some of its working memory.
    const kept = ({ movable, working }: Footprint): number =>
      device === 'cpu' && movable > 0 ? Math.min(working, REUSED_BYTES) : 0;
    const busiest = Math.max(...processes.map((each) => weightsBeside(each) + each.working - kept(each)));
    needs[device] = (needs[device] ?? 0) + total('fixed') + sum(processes.map(kept)) + busiest;
    // A process keeps its pinned buffers when it wakes.
    needs.cpu += total('host') + total(takeTurns ? 'movable' : 'copies');
  }
  return Object.fromEntries(Object.entries(needs).map(([device, bytes]) => [device, Math.ceil(bytes)]));
}

/** The first device that has too little, if any. It throws for a GPU that the machines lack. */
export function shortageOf(
  workloads: Workload[],
  { gpus, hostBytes, queue }: Machines,
): Shortage | undefined {
  const { cpu, ...devices } = memoryNeeds(workloads, gpus, queue);
  const sized = [...Object.entries(devices), ['cpu', cpu] as const].map(([device, needed]) => ({
    device,
    needed,
    available: (isGpu(device) ? findGpu(device, gpus).totalBytes : hostBytes) ?? Infinity,
  }));
  return sized.find(({ needed, available }) => needed > available);
}

export function thisMachine(gpus: Gpu[]): Machines {
  return { count: 1, gpus, hostBytes: systemMemory() };
}

export function gpusOfSize(count: number, totalBytes: number): Gpu[] {
  const gpu = { uuid: '', name: '', totalBytes, freeBytes: totalBytes };
  return Array.from({ length: count }, (_, index) => ({ ...gpu, index, device: `cuda:${index}` }));
}

/** The machine's, or less if a container or a scheduler sets a limit. */
export function systemMemory(): number {
  return Math.min(totalmem(), process.constrainedMemory() || Infinity);
}

export function gigabytes(bytes: number): string {
  return `${(bytes / 1e9).toFixed(1)} GB`;
}

export function isGpu(device: string): boolean {
  return device.startsWith('cuda');
}

/** A slot is a GPU, or one of the shares of the cores that `[cpu, cpu]` makes. Equal models share a process. */
function processesBySlot(workloads: Workload[], gpus: Gpu[]): Map<string, Footprint[]> {
  const slots = new Map<string, Map<string, Footprint>>();
  const add = ({ engine, precision, devices }: Placement, owner: string[], footprint: Footprint): void => {
    const key = JSON.stringify([...owner, engine, precision, devices[0] === 'cpu' && devices.length]);
    for (const [at, device] of devices.entries()) {
      const slot = device === 'cpu' ? `cpu:${at}` : fullName(device);
      const processes = slots.get(slot) ?? new Map<string, Footprint>();
      slots.set(slot, processes.set(key, inOneProcess(footprint, processes.get(key))));
    }
  };

  for (const workload of workloads) {
    const { name, policy, trains, ownsWeights } = workload;
    const { model, trainer, sampler } = policy;
    if (sampler.engine !== 'server') add(sampler, ownsWeights ? [model, name] : [model], sampling(workload));
    if (trains === 'lora') add(trainer, [model], adapterTraining(workload, gpus));
    if (trains === 'full') add(trainer, [model, name, 'trainer'], fullTraining(workload));
  }
  return new Map([...slots].map(([slot, processes]) => [slot, [...processes.values()]]));
}

/** Its uses take turns, and it holds its base whole or sharded, never both. */
function inOneProcess(use: Footprint, other = use): Footprint {
  const movable = Math.max(use.movable, other.movable);
  const peak = Math.max(use.movable + use.working, other.movable + other.working);
  return { ...use, fixed: Math.max(use.fixed, other.fixed), movable, working: peak - movable };
}

function sampling({ policy, descriptions, longestSequence, ownsWeights }: Workload): Footprint {
  const { engine, devices, precision, vllm } = policy.sampler;
  if (engine === 'vllm') {
    const use = { device: devices[0], tokens: longestSequence, fullWeights: ownsWeights };
    const { awake, asleep, host } = vllmMemory(descriptions.sampler, {
      ...use,
      tensorParallel: vllm?.tensorParallel,
    });
    // What it needs must lie within the share of a GPU that it is given.
    const share = isGpu(devices[0]) ? (vllm?.memoryShare ?? SHARE_OF_FREE_MEMORY) : 1;
    return { fixed: asleep, movable: 0, working: Math.max(0, awake / share - asleep), host };
  }
  const loaded = loadedBytes(policy.sampler, descriptions.sampler);
  const { perSampledToken, workingLimit = CPU_CACHE_BYTES } = descriptions.sampler.memory;
  const one = perSampledToken * longestSequence;
  const group = Math.min(one * policy.sampling.group, workingLimit);
  if (engine !== 'torch') return footprintOn(policy.sampler, loaded, group);
  const canPack = process.arch === 'x64' && descriptions.sampler.abilities.includes('fast-sampling');
  const suitsPacking = precision !== 'nf4' && loaded >= PACKED_BYTES.least && loaded < PACKED_BYTES.most;
  // The built-in sampler runs as many rollouts at once as fit, but cannot do with less than one.
  const footprint = footprintOn(policy.sampler, loaded, Math.max(one, group));
  return devices[0] === 'cpu' && canPack && suitsPacking ? { ...footprint, fixed: loaded } : footprint;
}

function adapterTraining(workload: Workload, gpus: Gpu[]): Footprint {
  const { trainer } = workload.policy;
  const { parameters, layerParameters: layers } = workload.descriptions.trainer;
  const loaded = loadedBytes(trainer, workload.descriptions.trainer);
  const working = (STATE_BYTES + FLOAT_BYTES) * workload.trainedValues + activations(workload);
  const names = trainer.devices.map(fullName);
  const isTooLarge = gpus.some(
    ({ device, totalBytes }) =>
      names.includes(device) && loaded > WHOLE_BASE_SHARE * (totalBytes ?? Infinity),
  );
  const ranks = ranksOf(workload);
  if (!isTooLarge || ranks === 1 || !layers || trainer.precision === 'nf4')
    return footprintOn(trainer, loaded, working);

  const bytes = loaded / parameters;
  const held = bytes * (parameters - layers.all + layers.all / ranks);
  return {
    ...footprintOn(trainer, held, working + GATHERED_LAYERS * bytes * layers.largest),
    isSharded: true,
  };
}

function loadedBytes({ precision }: Placement, { memory, projections }: ModelDescription): number {
  return memory.loaded - (precision === 'nf4' ? (BFLOAT16_BYTES - NF4_BYTES) * valuesIn(projections) : 0);
}

function valuesIn(projections: ModelDescription['projections']): number {
  return sum(projections.map(({ inputs, outputs }) => inputs * outputs));
}

function ranksOf({ policy }: Workload): number {
  return nodesOf(policy) * policy.trainer.devices.length;
}

function fullTraining(workload: Workload): Footprint {
  const { trainer, training } = workload.policy;
  const { parameters, projections, memory } = workload.descriptions.trainer;
  const shard = parameters / ranksOf(workload);
  const outsideLayers = parameters - valuesIn(projections);
  const gradients = FLOAT_BYTES * shard + Math.min(GATHERED_BYTES * outsideLayers, memory.loaded);
  // Each rank has the whole KL reference. It leaves a GPU for the host before the gradients come.
  const reference = training.kl > 0 ? memory.loaded : 0;

  const state = (STATE_BYTES + FLOAT_BYTES * workload.emaTeachers) * shard;
  const largest = isGpu(trainer.devices[0]) ? Math.max(gradients, reference) : gradients;
  const footprint = footprintOn(trainer, state, largest + activations(workload));
  // Each rank hashes its share, and each machine publishes the whole.
  const copied = (1 + workload.emaTeachers) * shard + parameters / trainer.devices.length;
  const copies = isGpu(trainer.devices[0]) ? FLOAT_BYTES * copied : 0;
  return { ...footprint, host: footprint.host + reference, copies, isSharded: ranksOf(workload) > 1 };
}

/** Of the smallest micro-batch, which is one sequence. */
function activations({ policy, descriptions, longestSequence }: Workload): number {
  const { engine, devices } = policy.trainer;
  const { memory } = descriptions.trainer;
  const { perTrainedToken, perCheckpointedToken = perTrainedToken, workingLimit = Infinity } = memory;
  const logits = engine === 'torch' ? LOGIT_BYTES[isGpu(devices[0]) ? 'gpu' : 'cpu'] : 0;
  const atHead = logits + perCheckpointedToken * longestSequence;
  // The logits are gone before the backward pass reaches the layers.
  return Math.min(Math.max(atHead, perTrainedToken * longestSequence), workingLimit);
}

function footprintOn({ engine, devices }: Placement, weights: number, working: number): Footprint {
  // The `onnx` engine counts its process among its weights, and never moves them.
  if (engine === 'onnx') return { fixed: weights, movable: 0, working, host: 0 };
  return isGpu(devices[0])
    ? { fixed: CUDA_CONTEXT_BYTES, movable: weights, working, host: TORCH_PROCESS_BYTES.gpu }
    : { fixed: 0, movable: weights, working, host: TORCH_PROCESS_BYTES.cpu };
}
