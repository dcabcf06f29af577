/** One line of the benchmark, and the tools of others that it is set beside. */
import { spawnSync } from 'node:child_process';
import { findProgram } from '../../engines/find-program.js';
import { packageFile } from '../../system/installation.js';
import type { Inputs, Size } from './inputs.js';
import { repeated, time, type Timing } from './timing.js';

export const PYTHON = process.env.COHORT_PYTHON || 'python3';

export interface Job {
  name: string;
  /** What must be installed. */
  needs?: Need;
  time(inputs: Inputs): Promise<Timing>;
}

export interface Entry extends Job {
  /** A command, `function()` or `page NAME`, and after a colon what sets this entry apart. */
  name: string;
  /** Left out if the work grows with no input. */
  size?: Size;
  peer?: Job;
}

type Need = { program: string } | { pythonPackage: string };

export function featureOf({ name }: Entry): string {
  return name.split(':')[0];
}

/** The name of what is needed and not installed. */
export function missingFor({ needs }: Job): string | undefined {
  if (!needs) return undefined;
  if ('program' in needs) return findProgram(needs.program) ? undefined : needs.program;
  const check = `import importlib.util as u; assert u.find_spec('${needs.pythonPackage}')`;
  return spawnSync(PYTHON, ['-c', check]).status === 0 ? undefined : needs.pythonPackage;
}

export const EMPTY_NODE: Job = {
  name: 'an empty Node program',
  time: ({ folder }) => repeated(() => time([process.execPath, '-e', ''], folder)),
};

/** Calls a function of peers.py. Entries that make the same call in the same folder share its timing. */
export function pythonPeer(
  name: string,
  pythonPackage: string,
  call: (inputs: Inputs) => Promise<[folder: string, ...functionAndArguments: string[]]>,
): Job {
  return {
    name,
    needs: { pythonPackage },
    async time(inputs) {
      const [folder, ...args] = await call(inputs);
      const command = [PYTHON, packageFile('bench', 'features', 'peers.py'), ...args];
      return inputs.once([name, folder, ...args].join(), () => time(command, folder));
    },
  };
}
