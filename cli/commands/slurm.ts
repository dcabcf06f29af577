import { spawnSync } from 'node:child_process';
import { Command } from '@commander-js/extra-typings';
import { review } from '../../runtime/preflight/index.js';
import { queueOf, requireEnoughNodes } from '../../runtime/runs/cluster.js';
import { parseSection } from '../../spec/faults.js';
import { loadExperiment } from '../../spec/file/load.js';
import { runNameSchema } from '../../spec/names.js';
import { InputError } from '../../system/errors.js';
import { nameOption, rootOf, setOption, wholeNumber } from '../options.js';
import { reporter } from '../output/reporter.js';
import { slurmScript } from '../output/slurm-job.js';
import { print } from '../output/terminal.js';

export const slurm = new Command('slurm')
  .summary('print a Slurm job that trains on several nodes, and is requeued until the run completes')
  .description(
    'Prints or submits a Slurm job that trains on several nodes, and is requeued until the run completes.',
  )
  .argument('<file>', 'the experiment')
  .requiredOption('--nodes <count>', 'how many machines', wholeNumber(1, 1024))
  .requiredOption('--gpus-per-node <count>', 'how many GPUs on each, or 0', wholeNumber(0, 64))
  .addOption(nameOption)
  .addOption(setOption)
  .option('--submit', 'check the experiment, and hand the job to sbatch')
  .action(async (file, { nodes, gpusPerNode, set, submit, ...options }, command) => {
    const loaded = loadExperiment(file, set);
    const name = parseSection(runNameSchema, options.name ?? loaded.experiment.name, ['name']);
    requireEnoughNodes(loaded.experiment, nodes);
    const script = slurmScript({
      name,
      nodes,
      gpusPerNode,
      queue: queueOf(loaded.experiment),
      root: rootOf(command),
      runArguments: [file, '--name', name, ...set.flatMap((assignment) => ['--set', assignment])],
    });
    if (!submit) return print(script);
    await review(loaded, reporter);
    sbatch(script);
  });

/** sbatch prints the job's id. */
function sbatch(script: string): void {
  const { error, status } = spawnSync('sbatch', { input: script, stdio: ['pipe', 'inherit', 'inherit'] });
  if (error) {
    throw new InputError(
      `sbatch could not be run (${error.message}). Submit from a login node, or leave out --submit to print the job.`,
    );
  }
  if (status !== 0) {
    throw new InputError(
      'Slurm refused the job. SBATCH_PARTITION, SBATCH_ACCOUNT and SBATCH_TIMELIMIT set what it may ask for.',
    );
  }
}
