/** `run`, `resume`, `fork`, `rebuild`, `sweep`, `watch` and `serve`: the commands that train, or follow training. */
import { Command, Option } from '@commander-js/extra-typings';
import { latestOf } from '../../db/rollbacks.js';
import { InputError } from '../../system/errors.js';
import { ifUnhosted, requireSameBuildAsHost } from '../../runtime/lock.js';
import { forkRun } from '../../runtime/runs/fork.js';
import { onGpus, onQueue } from '../../runtime/runs/gpus.js';
import { launchRun } from '../../runtime/runs/launch.js';
import { resumeRun } from '../../runtime/runs/resume.js';
import { checkpointNamed } from '../../runtime/runs/rounds.js';
import { watchRun } from '../../runtime/supervise.js';
import { checkSweep, launchSweep } from '../../runtime/sweeps/launch.js';
import { planSweep } from '../../runtime/sweeps/plan.js';
import { openOrCreateWorkspace } from '../../runtime/workspace.js';
import { loadExperiment, reviseExperiment } from '../../spec/file/load.js';
import { exitCodeOf } from '../exit-codes.js';
import { follow, followRuns } from '../follow.js';
import { interruption } from '../interruption.js';
import {
  detachOption,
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
import { RunProgress } from '../output/progress.js';
import { reporter } from '../output/reporter.js';
import { suggestion } from '../output/suggestion.js';
import { printOutcome } from '../output/summary.js';
import { printSweep, printSweepPlan } from '../output/sweep.js';
import { print, printJson } from '../output/terminal.js';

const listenOption = new Option(
  '--listen <ip>',
  'the address for workers to reach (default: 127.0.0.1)',
).conflicts('detach');
const portOption = new Option('--port <port>', "the port for workers to reach (default: the workspace's own)")
  .argParser(wholeNumber(1, 65_535))
  .conflicts('detach');

export const run = new Command('run')
  .summary('train')
  .description('Trains, and ends with a table of the scores before and after. Ctrl-C pauses the run.')
  .argument('[file]', 'the experiment', 'experiment.yaml')
  .addOption(nameOption)
  .addOption(setOption)
  .option('--resume', 'continue the run of that name if there is one, unless the guard has halted it')
  .addOption(detachOption)
  .addOption(gpusOption)
  .option('--queue <name>', "send the policies' work to the workers of this queue")
  .addOption(listenOption)
  .addOption(portOption)
  .addOption(jsonOption)
  .action(async (file, options, command) => {
    if ((options.listen ?? options.port) !== undefined && !ifUnhosted(rootOf(command))) {
      throw new InputError(
        'Another process hosts this workspace, so this one cannot listen for workers. Stop it, or choose another --home.',
      );
    }
    const loaded = onQueue(await onGpus(loadExperiment(file, options.set), options.gpus), options.queue);
    const launched = await launchRun(rootOf(command), loaded, options, reporter);
    await follow(launched.workspace, launched.run, options);
  });

export const resume = new Command('resume')
  .summary('go on with a run')
  .description(
    'Continues a paused, interrupted or failed run. `--set` may change only a few settings, such as ' +
      'engines, devices, the guard, `notify` and the evaluation schedule. `--gpus` is not remembered, so ' +
      'give it each time.',
  )
  .argument('<run>', "the run's name")
  .option('--rounds <total>', 'extend it to this many rounds in all', wholeNumber(1))
  .addOption(setOption)
  .addOption(detachOption)
  .addOption(gpusOption)
  .addOption(jsonOption)
  .action(async (name, options, command) => {
    const { workspace, run: named } = openRun(command, name);
    const run = latestOf(workspace.db, named.id);
    const { rounds = run.experiment.rounds } = options;
    if (rounds < run.experiment.rounds) {
      throw new InputError(
        `--rounds is the new total, and ${name} is already set to ${run.experiment.rounds}.`,
      );
    }
    const loaded = await onGpus(
      reviseExperiment(run.written, [`rounds=${rounds}`, ...options.set]),
      options.gpus,
    );
    await resumeRun(workspace, run, { ...loaded, fromFile: false }, reporter);
    await follow(workspace, run, options);
  });

export const fork = new Command('fork')
  .summary("train on from a round's checkpoints, as a new run")
  .description(
    "Starts a new run from a round's checkpoints. Any setting may change, but the base model and an " +
      "adapter's rank, alpha and modules only from round 0. Local data and code are read again.",
  )
  .argument('<run>', "the parent's name")
  .requiredOption('--round <round>', 'the round to start from, or best', roundOrBest)
  .addOption(nameOption)
  .addOption(setOption)
  .addOption(detachOption)
  .addOption(gpusOption)
  .addOption(jsonOption)
  .action(async (parentName, options, command) => {
    const { workspace, run: named } = openRun(command, parentName);
    const { run: parent, round } = checkpointNamed(workspace.db, named, options.round);
    const loaded = await onGpus(reviseExperiment(named.written, options.set), options.gpus);
    const { name } = options;
    await follow(
      workspace,
      await forkRun(workspace, parent, { kind: 'training', name, round, loaded }, reporter),
      options,
    );
  });

export const rebuild = new Command('rebuild')
  .summary('make a pruned or unsaved checkpoint again, from the stored rollouts')
  .description(
    'Makes a pruned or unsaved checkpoint again, from the one before it and the stored rollouts. It ' +
      "trains on this machine, on the run's devices, and samples nothing. The run must not be running.",
  )
  .argument('<run>', "the run's name")
  .requiredOption('--round <round>', 'the round whose checkpoints to make, or best', roundOrBest)
  .addOption(jsonOption)
  .action(async (given, { round: choice, json }, command) => {
    const { workspace, run: named } = openRun(command, given);
    const { run, round } = checkpointNamed(workspace.db, named, choice);
    const { name } = run;
    const { rebuildRound } = await import('../../runtime/runs/rebuild.js');
    const rebuilt = await rebuildRound(workspace, run, round, reporter);
    if (json) printJson({ run: name, round, rebuilt });
    else
      print(
        `Round ${round} of ${name} is kept. To train on: ${suggestion(workspace, 'fork', name, '--round', round)}`,
      );
  });

export const sweep = new Command('sweep')
  .summary('train a grid of settings over seeds; the same command resumes it')
  .description('Trains a grid of settings with several seeds. The same command resumes it.')
  .argument('<file>', 'the sweep')
  .option('--name <name>', "the sweep's name")
  .addOption(setOption)
  .addOption(gpusOption)
  .option('--concurrency <count>', 'how many runs go at once', wholeNumber(1))
  .option('--plan', 'only check the settings and list the runs')
  .option('--enqueue', 'only queue the runs, for `cohort serve` to train')
  .addOption(jsonOption)
  .action(async (file, options, command) => {
    const plan = planSweep(rootOf(command), file, options);
    if (options.plan) {
      await checkSweep(rootOf(command), plan, reporter);
      return printSweepPlan(plan, options);
    }
    requireSameBuildAsHost(rootOf(command));
    const workspace = openOrCreateWorkspace(rootOf(command));
    const runs = await launchSweep(workspace, plan, reporter);
    printSweep(workspace, plan.name, options.enqueue ? runs : await followRuns(workspace, runs), options);
  });

export const watch = new Command('watch')
  .summary("show a run's progress; Ctrl-C leaves it running")
  .description("Shows a run's progress. Ctrl-C leaves the run going.")
  .argument('<run>', "the run's name")
  .option('--supervise', 'also train it if no other process does, and pause it on Ctrl-C')
  .addOption(jsonOption)
  .action(async (name, options, command) => {
    if (options.supervise) {
      const { workspace, run } = openRun(command, name, { willHost: true });
      return follow(workspace, run, options);
    }

    const { workspace, run } = readRun(command, name);
    const progress = new RunProgress(workspace.db, [latestOf(workspace.db, run.id)]);
    const last = await watchRun(workspace, run.id, {
      signal: interruption(),
      onPoll: (runs) => progress.show(runs),
    });
    printOutcome(workspace, last, options);
    if (last.status !== 'running') process.exitCode = exitCodeOf(last);
  });

export const serve = new Command('serve')
  .summary('host the workspace until stopped, and resume its interrupted runs')
  .description('Hosts the workspace until it is stopped, and resumes its interrupted runs.')
  .addOption(listenOption)
  .addOption(portOption)
  .action(async ({ listen: ip, port }, command) => {
    const workspace = openOrCreateWorkspace(rootOf(command));
    const signal = interruption();
    const onReady = (address: string): void => print(`Hosting ${workspace.root}. Temporal is at ${address}`);
    const hosting = await import('../../runtime/host/serve.js');
    await hosting.serve(workspace, { ip, port, reporter, onReady }, signal);
  });
