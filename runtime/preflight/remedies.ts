/** Says why an experiment does not fit, and finds the smallest changes that make it fit, by estimating each. */
import { tensorParallelsOf } from '../../engines/vllm/description.js';
import type { ModelDescription } from '../../engines/engine.js';
import { adaptedProjections, adapterSize } from '../../methods/adapter.js';
import { policyOnDevices, type Placement } from '../../spec/placement.js';
import { gigabytes, gpusOfSize, isGpu, shortageOf, type Machines } from './memory.js';
import type { Workload } from './workload.js';

interface Job {
  workloads: Workload[];
  machines: Machines;
}

interface Change {
  /** What to add to the command. */
  flags: string[];
  /** In words, if it takes more than there is. */
  hardware?: string;
  /** Whether another model is then trained, rather than the same one in another place. */
  altersTraining?: boolean;
  apply(job: Job): Job;
}

/** Its degrees, from the least to the most. Each is a list of changes, such as one for each policy. */
type Remedy = (job: Job) => Change[][];

/** A policy after a change, with the keys that say so. Null where the change does not apply. */
type Edit = (workload: Workload) => { workload: Workload; keys: string[] } | null;

const NODE_COUNTS = [2, 3, 4, 5, 6, 7, 8, 12, 16, 32, 64];
const GPU_COUNTS = [2, 4, 8];
const MOST_REMEDIES_AT_ONCE = 3;
const WAYS_NAMED = 3;

/** Sentences with the fix, or null if all fits. It throws for a GPU that the machines lack. */
export function memoryFault(workloads: Workload[], machines: Machines): string | null {
  const shortage = shortageOf(workloads, machines);
  if (!shortage) return null;
  const { device, needed, available } = shortage;
  const fault = `This experiment needs about ${gigabytes(needed)} of memory on ${device}, which has ${gigabytes(available)}.`;
  const ways = waysToFit(onOneQueue({ workloads, machines })).slice(0, WAYS_NAMED).map(inWords);
  if (ways.length === 0) {
    return `${fault} Use smaller models, lower sampling.maxTokens or sampling.group, or move a policy to another device or queue.`;
  }
  return [fault, ...ways.map((way, at) => `${at === 0 ? 'It would fit' : 'Or'} with ${way}.`)].join(' ');
}

/** `nodes` counts only on a queue, so this machine's policies are tried as those of a worker. */
function onOneQueue({ workloads, machines }: Job): Job {
  const queue = machines.queue ?? '';
  const here = workloads.filter(({ policy }) => policy.queue === machines.queue);
  return {
    workloads: here.map((each) => ({ ...each, policy: { ...each.policy, queue } })),
    machines: { ...machines, queue },
  };
}

/** First those that need no more hardware, then those that train the same model, then the shortest. */
function waysToFit(job: Job): Change[][] {
  // In this order, since each may open the way for the later ones.
  const remedies = [moreGpus, adapter, fewerBits, tensorParallel, moreNodes];
  const subsets = remedies.reduce<Remedy[][]>(
    (sets, next) => sets.flatMap((set) => [set, [...set, next]]),
    [[]],
  );
  const found = new Map<Remedy[], Change[]>();
  for (const subset of subsets.toSorted((a, b) => a.length - b.length)) {
    const holdsSmaller = [...found.keys()].some((set) => set.every((remedy) => subset.includes(remedy)));
    const changes = holdsSmaller || subset.length > MOST_REMEDIES_AT_ONCE ? null : leastThatFits(job, subset);
    if (changes) found.set(subset, withoutNeedless(job, changes));
  }
  const cost = (changes: Change[]): number =>
    2 * Number(changes.some(({ hardware }) => hardware)) +
    Number(changes.some((each) => each.altersTraining));
  return [...found.values()].sort((a, b) => cost(a) - cost(b));
}

function leastThatFits(job: Job, remedies: Remedy[]): Change[] | null {
  if (remedies.length === 0) return fits(job) ? [] : null;
  for (const changes of remedies[0](job).filter(({ length }) => length > 0)) {
    const others = leastThatFits(applied(job, changes), remedies.slice(1));
    if (others) return [...changes, ...others];
  }
  return null;
}

/** A policy that fits as it is stays so. */
function withoutNeedless(job: Job, changes: Change[]): Change[] {
  return changes.reduce((kept, change) => {
    const others = kept.filter((other) => other !== change);
    return fits(applied(job, others)) ? others : kept;
  }, changes);
}

function applied(job: Job, changes: Change[]): Job {
  return changes.reduce((changed, change) => change.apply(changed), job);
}

function fits({ workloads, machines }: Job): boolean {
  return shortageOf(workloads, machines) === undefined;
}

function inWords(changes: Change[]): string {
  const flags = changes.flatMap((change) => change.flags).join(' ');
  const hardware = new Set(changes.flatMap((change) => change.hardware ?? []));
  return [...hardware, ...(flags ? [`\`${flags}\``] : [])].join(' and ');
}

function forEachPolicy({ workloads }: Job, edit: Edit, facts: Partial<Change> = {}): Change[] {
  return workloads.flatMap((workload) => {
    const { name } = workload;
    const flags = edit(workload)?.keys.map((key) => `--set policies.${name}.${key}`);
    const edited = (each: Workload): Workload => (each.name === name && edit(each)?.workload) || each;
    const apply = (job: Job): Job => ({ ...job, workloads: job.workloads.map(edited) });
    return flags ? { ...facts, flags, apply } : [];
  });
}

function moreGpus({ workloads, machines }: Job): Change[][] {
  const placements = workloads.flatMap(({ policy }) => [policy.trainer, policy.sampler]);
  const local = placements.filter(({ engine }) => engine !== 'server');
  const sizes = machines.gpus.flatMap(({ totalBytes }) => totalBytes ?? []);
  if (sizes.length === 0 || !local.every(({ devices }) => isGpu(devices[0]))) return [];
  const present = machines.gpus.length;
  const counts = [...machines.gpus.map((_, at) => at + 1), ...GPU_COUNTS.filter((count) => count > present)];
  const suits = (count: number): boolean =>
    local.some(({ devices }) => count > devices.length) &&
    local.every(({ vllm }) => count % (vllm?.tensorParallel ?? 1) === 0);

  return counts.filter(suits).map((count) => {
    const isAtHand = count <= present;
    const larger = { ...machines, gpus: gpusOfSize(count, Math.min(...sizes)), hostBytes: null };
    const devices = larger.gpus.map(({ device }) => device);
    const move = (workload: Workload): Workload => ({
      ...workload,
      policy: policyOnDevices(workload.policy, devices),
    });
    const apply = (job: Job): Job => ({
      workloads: job.workloads.map(move),
      machines: isAtHand ? machines : larger,
    });
    return isAtHand
      ? [{ flags: [`--gpus ${[...devices.keys()].join()}`], apply }]
      : [{ flags: [], hardware: `${count} such GPUs in a machine`, apply }];
  });
}

function adapter(job: Job): Change[][] {
  const edit: Edit = (workload) => {
    if (workload.trains !== 'full') return null;
    const { lora } = workload.policy.training;
    const projections = adaptedProjections(workload.descriptions.trainer.projections, lora);
    const trainedValues = adapterSize({ projections, rank: lora.rank, scale: 1 });
    return {
      workload: { ...workload, trains: 'lora', ownsWeights: false, trainedValues },
      keys: ['training.weights=lora'],
    };
  };
  return [forEachPolicy(job, edit, { altersTraining: true })];
}

function fewerBits(job: Job): Change[][] {
  return (['bfloat16', 'nf4'] as const).map((precision) => {
    const edit: Edit = (workload) => {
      const { policy, descriptions, ownsWeights } = workload;
      const before = policy.trainer.precision;
      if (policy.trainer.engine !== 'torch' || before === precision || before === 'nf4') return null;
      if (precision === 'nf4' && (ownsWeights || !descriptions.trainer.layerParameters)) return null;
      const trainer = { ...policy.trainer, precision };
      const described = before === 'float32' ? halved(descriptions.trainer) : descriptions.trainer;
      const inherits = policy.sampler.engine === 'torch' && policy.sampler.precision === before;
      const leavesVllm = policy.sampler.engine === 'vllm' && precision === 'nf4';
      const sampler = leavesVllm ? trainer : { ...policy.sampler, ...(inherits && { precision }) };
      return {
        workload: {
          ...workload,
          policy: { ...policy, trainer, sampler },
          descriptions: {
            trainer: described,
            sampler: inherits || leavesVllm ? described : descriptions.sampler,
          },
        },
        keys: [`precision=${precision}`, ...(leavesVllm ? ['sampler=null'] : [])],
      };
    };
    return forEachPolicy(job, edit, { altersTraining: true });
  });
}

function halved({ memory, ...description }: ModelDescription): ModelDescription {
  const { loaded, perSampledToken } = memory;
  return { ...description, memory: { ...memory, loaded: loaded / 2, perSampledToken: perSampledToken / 2 } };
}

/** The built-in sampler has no such setting, and gives way to vLLM. */
function tensorParallel(job: Job): Change[][] {
  const sizes = job.machines.gpus.map((_, at) => at + 1).slice(1);
  return sizes.map((size) =>
    forEachPolicy(job, (workload) => {
      const { policy, descriptions } = workload;
      const { engine, precision, devices, vllm } = policy.sampler;
      const { heads } = descriptions.sampler;
      const suitsVllm = engine === 'vllm' || (engine === 'torch' && precision === 'bfloat16');
      const divides = heads && tensorParallelsOf(heads).includes(size) && devices.length % size === 0;
      if (!suitsVllm || !divides || size <= (vllm?.tensorParallel ?? 1)) return null;
      const sampler: Placement = {
        ...policy.sampler,
        engine: 'vllm',
        vllm: { ...vllm, tensorParallel: size },
      };
      return {
        workload: { ...workload, policy: { ...policy, sampler } },
        keys: [...(engine === 'vllm' ? [] : ['sampler=vllm']), `vllm.tensorParallel=${size}`],
      };
    }),
  );
}

function moreNodes(job: Job): Change[][] {
  return NODE_COUNTS.map((nodes) => {
    const edit: Edit = (workload) => {
      const { policy, trains } = workload;
      if (trains === null || policy.trainer.engine !== 'torch' || !isGpu(policy.trainer.devices[0]))
        return null;
      if (nodes <= (policy.nodes ?? 1)) return null;
      return { workload: { ...workload, policy: { ...policy, nodes } }, keys: [`nodes=${nodes}`] };
    };
    return forEachPolicy(job, edit, nodes > job.machines.count ? { hardware: `${nodes} such machines` } : {});
  });
}
