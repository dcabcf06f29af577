/** `screen`, `replay` and `sample`: the commands that try models out, and do not train. */
import { text } from 'node:stream/consumers';
import { Command } from '@commander-js/extra-typings';
import { onGpus } from '../../runtime/runs/gpus.js';
import { replayRun } from '../../runtime/runs/replay.js';
import { checkpointNamed } from '../../runtime/runs/rounds.js';
import { sampleCheckpoint } from '../../runtime/runs/sample.js';
import { screenCohort } from '../../runtime/runs/screen.js';
import { loadExperiment } from '../../spec/file/load.js';
import { follow, followRuns } from '../follow.js';
import {
  gpusOption,
  jsonOption,
  nameOption,
  openRun,
  readRun,
  rootOf,
  roundOrBest,
  setOption,
  wholeNumber,
} from '../options.js';
import { warnOfCollapse } from '../output/collapses.js';
import { printReplay } from '../output/replay.js';
import { reporter } from '../output/reporter.js';
import { printOutcome } from '../output/summary.js';
import { print, printJson } from '../output/terminal.js';

export const screen = new Command('screen')
  .summary("before training, measure how alike the policies' errors are, and forecast where votes lead")
  .description(
    "Before training, measures how alike the policies' errors are, and forecasts where their votes " +
      'lead. The result is kept as a run.',
  )
  .argument('[file]', 'the experiment', 'experiment.yaml')
  .option('--problems <count>', 'how many training problems to draw', wholeNumber(1), 500)
  .option(
    '--samples <count>',
    'answers to each problem for the forecast; 0 makes none',
    wholeNumber(0, 1024),
    16,
  )
  .addOption(nameOption)
  .addOption(setOption)
  .addOption(gpusOption)
  .addOption(jsonOption)
  .action(async (file, options, command) => {
    const loaded = await onGpus(loadExperiment(file, options.set), options.gpus);
    const { workspace, run } = await screenCohort(rootOf(command), loaded, options, reporter);
    await follow(workspace, run, options);
  });

export const replay = new Command('replay')
  .summary("grade and credit a run's stored rollouts again, as a new run")
  .description(
    "Computes rewards and advantages again for a run's stored rollouts. The result is kept as a new run.",
  )
  .argument('<run>', "the run's name")
  .addOption(nameOption)
  .addOption(setOption)
  .addOption(jsonOption)
  .action(async (parentName, options, command) => {
    const { workspace, run: parent } = openRun(command, parentName);
    const choice = { name: options.name, assignments: options.set };
    const [run] = await followRuns(workspace, [await replayRun(workspace, parent, choice, reporter)]);
    if (run.status === 'completed') printReplay(workspace, { replay: run, parent }, options);
    else printOutcome(workspace, run, options);
  });

export const sample = new Command('sample')
  .summary("print a checkpoint's completion of one prompt")
  .description(
    "Prints a checkpoint's completion of one prompt, and records nothing. The prompt is posed as an " +
      "evaluation would pose a problem, with the task's system prompt and tools. `--set` may change " +
      "`seed`, `sampling`, `task`, and a policy's engine, its device or the place of its model. The same " +
      "seed gives the same text. The JSON has `prompt`, `text`, `answer`, `stop` and a conversation's " +
      '`turns`.',
  )
  .argument('<run>', "the run's name")
  .argument('<prompt>', 'the problem, or - to read it from stdin')
  .requiredOption('--policy <name>', 'the policy that answers')
  .option('--round <round>', 'which round, or best (default: the latest)', roundOrBest)
  .addOption(setOption)
  .addOption(gpusOption)
  .addOption(jsonOption)
  .action(async (name, given, { json, ...options }, command) => {
    const { workspace, run: named } = readRun(command, name);
    const { policy } = options;
    const { run, round } = checkpointNamed(workspace.db, named, options.round, policy);
    warnOfCollapse(workspace.db, run, options);
    const prompt = given === '-' ? await text(process.stdin) : given;
    const rollout = await sampleCheckpoint(workspace, run, { ...options, round, prompt }, reporter);
    const { answer, stop, turns = null } = rollout;
    if (json)
      printJson({
        run: run.name,
        policy,
        round,
        prompt: rollout.prompt,
        text: rollout.text,
        answer,
        stop,
        turns,
      });
    else print(rollout.text);
  });
