/** `pack`, `unpack` and `track`: the commands that take a run's history elsewhere. */
import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { Command, Option } from '@commander-js/extra-typings';
import { InputError } from '../../system/errors.js';
import { CHECKPOINT_CHOICES, packRun } from '../../runtime/packs/pack.js';
import { unpackRun } from '../../runtime/packs/unpack.js';
import { briefOf } from '../../runtime/runs/brief.js';
import { feedWandb } from '../../runtime/wandb.js';
import { interruption } from '../interruption.js';
import { jsonOption, nameOption, readRun, rootOf } from '../options.js';
import { writeWhole } from '../output/file.js';
import { count } from '../output/format.js';
import { suggestion } from '../output/suggestion.js';
import { print, printJson, say } from '../output/terminal.js';

export const pack = new Command('pack')
  .summary('write a run to one file, for another workspace')
  .description('Writes a run to one file, for another workspace. Your own code is not packed.')
  .argument('<run>', "the run's name")
  .requiredOption('--out <file>', 'the file to write, which must be new')
  .addOption(
    new Option('--checkpoints <which>', 'which checkpoints to take')
      .choices(CHECKPOINT_CHOICES)
      .default('all' as const),
  )
  .addOption(jsonOption)
  .action(async (name, { out, checkpoints, json }, command) => {
    const { workspace, run } = readRun(command, name);
    if (existsSync(out)) throw new InputError(`${out} already exists. Choose a new file.`);
    const rounds = await writeWhole(out, (draft) => packRun(workspace, run, draft, checkpoints));
    const code = Object.keys(run.pins.code);
    if (code.length > 0) say(`Your own code is not packed. To train on elsewhere, copy: ${code.join(', ')}`);
    if (json) printJson({ run: name, out: resolve(out), checkpoints: rounds });
    else print(`Wrote ${name} to ${out}. Rounds with checkpoints: ${count(rounds.length)}.`);
  });

export const unpack = new Command('unpack')
  .summary('add a packed run to the workspace')
  .description('Adds a packed run to the workspace.')
  .argument('<file>', 'what `pack` wrote')
  .addOption(nameOption)
  .addOption(jsonOption)
  .action(async (file, { name, json }, command) => {
    const { workspace, run } = await unpackRun(rootOf(command), file, name);
    if (json) printJson(briefOf(workspace.db, run));
    else print(`Unpacked ${run.name}. To see it: ${suggestion(workspace, 'show', run.name)}`);
  });

export const track = new Command('track')
  .summary("send Weights & Biases those of a run's metrics that it lacks")
  .description("Sends Weights & Biases those of a run's metrics that it lacks.")
  .argument('<run>', "the run's name")
  .option('--project <name>', 'the project (default: that of metrics.wandb)')
  .action(async (name, { project }, command) => {
    const { workspace, run } = readRun(command, name);
    const own = run.experiment.metrics.wandb;
    const settings = project === undefined ? own : { ...own, project };
    if (settings === undefined)
      throw new InputError(`${name} has no metrics.wandb. Name a project with --project.`);
    await feedWandb(workspace, run, settings, { follows: () => false, signal: interruption() });
    print(`Weights & Biases has all of ${name}.`);
  });
