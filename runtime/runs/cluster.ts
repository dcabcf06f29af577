/** Several equal machines with one worker on each: the job of `cohort slurm`, which `plan --assume` plans for. */
import type { Experiment, Policy } from '../../spec/experiment.js';
import { refuse } from '../../spec/faults.js';
import type { LoadedExperiment } from '../../spec/file/load.js';
import { stageQueuesOf } from '../../spec/graph.js';
import { mapValues } from '../../spec/overrides.js';
import { policyOnDevices, type Placement } from '../../spec/placement.js';
import { InputError } from '../../system/errors.js';
import { gpusOfSize, type Machines } from '../preflight/memory.js';

const DEFAULT_QUEUE = 'slurm';
const MOST = { machines: 1024, gpus: 64, gigabytes: 9999 };

/** `written` is as in `4x8x80GB`. Each worker's GPUs take the place of any that a policy names. */
export function onAssumedMachines(
  loaded: LoadedExperiment,
  written: string,
): { loaded: LoadedExperiment; machines: Machines } {
  const { experiment } = loaded;
  const machines = { ...parseMachines(written), queue: queueOf(experiment) };
  requireEnoughNodes(experiment, machines.count);
  const devices = machines.gpus.map(({ device }) => device);

  const policies = mapValues(experiment.policies, (policy): Policy => {
    const staysOnCpu = (placement: Placement): boolean =>
      policy.queue !== undefined && placement.devices[0] === 'cpu';
    return { ...policyOnDevices(policy, devices, staysOnCpu), queue: machines.queue };
  });
  for (const [name, { sampler }] of Object.entries(policies)) {
    const [parts, count] = [sampler.vllm?.tensorParallel ?? 1, sampler.devices.length];
    if (sampler.engine !== 'vllm' || count % parts === 0) continue;
    refuse(
      ['policies', name, 'vllm', 'tensorParallel'],
      `A replica takes ${parts} GPUs of one machine, and each has ${count}. Give a number that divides ${count}.`,
    );
  }
  return { loaded: { ...loaded, experiment: { ...experiment, policies } }, machines };
}

export function requireEnoughNodes({ policies }: Experiment, given: number): void {
  for (const [name, { nodes = 1 }] of Object.entries(policies)) {
    if (nodes <= given) continue;
    refuse(
      ['policies', name, 'nodes'],
      `An update would wait for ${nodes} workers, and the job has ${given}. Lower it, or give --nodes ${nodes} ` +
        'to `cohort slurm` and as many machines to --assume.',
    );
  }
}

export function queueOf({ policies, stages }: Experiment): string {
  const ofPolicies = Object.values(policies).flatMap(({ queue }) => queue ?? []);
  const queues = [...new Set([...ofPolicies, ...stageQueuesOf(stages)])];
  if (queues.length <= 1) return queues[0] ?? DEFAULT_QUEUE;
  throw new InputError(
    `The job's workers serve one queue, and the experiment names ${queues.join(' and ')}. Remove those keys, or name one queue.`,
  );
}

function parseMachines(written: string): Machines {
  const parts = /^(\d+)[x×](\d+)[x×](\d+(?:\.\d+)?) ?GB$/i.exec(written.trim());
  const [count, gpus, gigabytes] = parts?.slice(1).map(Number) ?? [0, 0, 0];
  const isWithin = (value: number, most: number): boolean => value > 0 && value <= most;
  if (isWithin(count, MOST.machines) && isWithin(gpus, MOST.gpus) && isWithin(gigabytes, MOST.gigabytes))
    return { count, gpus: gpusOfSize(gpus, gigabytes * 1e9), hostBytes: null };
  throw new InputError(
    `--assume takes machines, GPUs in each and a GPU's memory, as in 4x8x80GB, not ${JSON.stringify(written.slice(0, 40))}. ` +
      `There may be up to ${MOST.machines} machines of ${MOST.gpus} GPUs.`,
  );
}
