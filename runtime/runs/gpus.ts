/** `--gpus` and `--queue`: place every policy that the file leaves on this machine. */
import { chooseGpus, listGpus } from '../../engines/gpus/list.js';
import type { Policy } from '../../spec/experiment.js';
import { parseSection } from '../../spec/faults.js';
import type { LoadedExperiment } from '../../spec/file/load.js';
import { nameSchema } from '../../spec/names.js';
import { mapValues } from '../../spec/overrides.js';
import { policyOnDevices } from '../../spec/placement.js';

/** Only the resolved experiment changes, so a resume without the flag goes back to what the file says. */
export async function onGpus(
  loaded: LoadedExperiment,
  choice: string | undefined,
): Promise<LoadedExperiment> {
  if (choice === undefined) return loaded;
  const devices = await gpusNamed(choice);
  return placed(loaded, (policy) => policyOnDevices(policy, devices));
}

export function onQueue(loaded: LoadedExperiment, queue: string | undefined): LoadedExperiment {
  if (queue === undefined) return loaded;
  parseSection(nameSchema, queue, ['--queue']);
  return placed(loaded, (policy) => ({ ...policy, queue }));
}

function placed(loaded: LoadedExperiment, place: (policy: Policy) => Policy): LoadedExperiment {
  const policies = mapValues(loaded.experiment.policies, (policy) =>
    policy.queue === undefined ? place(policy) : policy,
  );
  return { ...loaded, experiment: { ...loaded.experiment, policies } };
}

export async function gpusNamed(choice: string): Promise<string[]> {
  return chooseGpus(choice, await listGpus()).map(({ device }) => device);
}
