import { resolve } from 'node:path';
import { Command } from '@commander-js/extra-typings';
import { requireFilesOfRound } from '../../activities/coordinator/run-files.js';
import { lastingCollapseOf } from '../../analysis/collapse/health.js';
import { exportCheckpoint } from '../../runtime/runs/export.js';
import { checkpointNamed } from '../../runtime/runs/rounds.js';
import { InputError } from '../../system/errors.js';
import { jsonOption, readRun, roundOrBest } from '../options.js';
import { describeLasting } from '../output/collapses.js';
import { reporter } from '../output/reporter.js';
import { print, printJson } from '../output/terminal.js';

export const exportCommand = new Command('export')
  .summary('write a checkpoint as a PEFT adapter, or as a whole model')
  .description(
    'Writes a checkpoint as a PEFT adapter, or with `--merge` as a whole model. Either has the ' +
      'tokenizer, and a model card with a fixed list of settings. Without `--round` it refuses a policy ' +
      'that has collapsed, and names the last healthy round.',
  )
  .argument('<run>', "the run's name")
  .requiredOption('--policy <name>', 'the policy whose checkpoint to write')
  .requiredOption('--out <folder>', 'the folder to write, which must be new or empty')
  .option(
    '--round <round>',
    'which round, or best (default: the latest, unless the policy has collapsed)',
    roundOrBest,
  )
  .option('--merge', 'add the adapter into the base model')
  .addOption(jsonOption)
  .action(async (name, options, command) => {
    const { workspace, run: named } = readRun(command, name);
    const { policy, merge = false } = options;
    const { run, round } = checkpointNamed(workspace.db, named, options.round, policy);
    const lasting = options.round === undefined && lastingCollapseOf(workspace.db, run, policy);
    if (lasting)
      throw new InputError(`The latest round of ${name} is not exported. ${describeLasting(lasting)}`);
    const choice = { policy, round, merge, out: resolve(options.out) };
    await requireFilesOfRound(workspace, run, round);
    const { digest, isAdapter } = await exportCheckpoint(workspace, run, choice, reporter);
    if (options.json) printJson({ run: run.name, ...choice, digest });
    else
      print(
        `Wrote round ${round} of ${policy} to ${choice.out}, as ${isAdapter ? 'an adapter' : 'a model'}.`,
      );
  });
