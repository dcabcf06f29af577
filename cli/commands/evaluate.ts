/** `eval`: scores checkpoints of a run, or of every run of a sweep. */
import { Command } from '@commander-js/extra-typings';
import { pooledEstimatesOf } from '../../analysis/pooled-scores.js';
import { estimatesOf, scoresOf, type Estimate } from '../../analysis/scores.js';
import type { Db } from '../../db/connection.js';
import { evaluationMetrics } from '../../db/metrics.js';
import { runNamed, type Run } from '../../db/runs.js';
import { runsOfSweep } from '../../db/sweeps.js';
import { requireSameBuildAsHost } from '../../runtime/lock.js';
import { briefOf } from '../../runtime/runs/brief.js';
import { startEvaluations, type EvaluationChoice } from '../../runtime/runs/evaluate.js';
import { evaluateSweep } from '../../runtime/sweeps/evaluate.js';
import { openWorkspace, type Workspace } from '../../runtime/workspace.js';
import { followRuns } from '../follow.js';
import {
  gpusOption,
  jsonOption,
  nameOption,
  rootOf,
  roundOrBest,
  setOption,
  wholeNumber,
} from '../options.js';
import { warnOfCollapse } from '../output/collapses.js';
import { score, table, type Cell } from '../output/format.js';
import { reporter } from '../output/reporter.js';
import { suggestion } from '../output/suggestion.js';
import { printOutcome } from '../output/summary.js';
import { printSweep } from '../output/sweep.js';
import { print, printJson, say } from '../output/terminal.js';

type Options = EvaluationChoice & { json?: true };

const HEADER = ['set', 'policy', 'metric', 'value', 'low', 'high', 'problems'];

export const evaluate = new Command('eval')
  .summary('score a checkpoint: pass@k and majority of k, with 95% intervals')
  .description(
    "Scores a checkpoint on the run's evaluation sets, and keeps the result as a run of kind " +
      '`evaluation`. It reports pass@k for each power of two up to `--samples`, and the accuracy of the ' +
      "majority's answer. The intervals are 95% Wilson intervals, in which each problem counts as one " +
      "trial. Where there is no accuracy, it reports the mean reward with its interval. Given a sweep's " +
      'name, it scores each of its runs. The file of `--data` becomes an evaluation set named `data`, ' +
      'which you can adjust, as with `--set data.eval.data.limit=50`.',
  )
  .argument('<run>', 'the name of a run, or of a sweep')
  .option(
    '--round <round>',
    "the checkpoint to score, or best for each policy's own (default: the latest)",
    roundOrBest,
  )
  .option('--on <set>', 'only this one of its evaluation sets')
  .option('--data <file>', 'the problems of this file, in place of its evaluation sets')
  .option('--policy <name>', 'only this policy')
  .option('--samples <count>', 'rollouts for each problem', wholeNumber(1, 1024))
  .addOption(nameOption)
  .addOption(setOption)
  .addOption(gpusOption)
  .addOption(jsonOption)
  .action(async (name, options, command) => {
    requireSameBuildAsHost(rootOf(command));
    const workspace = openWorkspace(rootOf(command));
    const isSweep = runsOfSweep(workspace.db, name).length > 0;
    await (isSweep ? scoreSweep : scoreRun)(workspace, name, options);
  });

async function scoreRun(workspace: Workspace, name: string, options: Options): Promise<void> {
  const { db } = workspace;
  const parent = runNamed(db, name);
  warnOfCollapse(db, parent, options);
  const runs = await followRuns(workspace, await startEvaluations(workspace, parent, options, reporter));
  const unfinished = runs.find(({ status }) => status !== 'completed');
  if (unfinished) return printOutcome(workspace, unfinished, options);

  const estimates = runs.flatMap((run) => estimatesOfRun(db, run));
  if (options.json)
    return printJson({ ...briefOf(db, runs[0]), runs: runs.map((run) => run.name), estimates });
  if (options.round !== 'best') return print(table(HEADER, estimates.map(cellsOf)));
  print(
    table(
      ['round', ...HEADER],
      estimates.map((estimate) => [estimate.round, ...cellsOf(estimate)]),
    ),
  );
}

async function scoreSweep(workspace: Workspace, sweep: string, options: Options): Promise<void> {
  const { db } = workspace;
  for (const run of runsOfSweep(db, sweep)) warnOfCollapse(db, run, options);
  const { name, runs: queued } = await evaluateSweep(workspace, sweep, options, reporter);
  const runs = await followRuns(workspace, queued);
  if (runs.some(({ status }) => status !== 'completed')) return printSweep(workspace, name, runs, options);

  const scored = runs.map((run) => ({
    ...briefOf(db, run),
    variant: run.variant,
    seed: run.experiment.seed,
    estimates: estimatesOfRun(db, run),
  }));
  if (options.json) return printJson({ sweep: name, runs: scored });
  const rows = scored.flatMap(({ variant, seed, estimates }) =>
    estimates.map((estimate) => [variant, seed, estimate.round, ...cellsOf(estimate)]),
  );
  print(table(['variant', 'seed', 'round', ...HEADER], rows));
  say(
    `\nNext: ${suggestion(workspace, 'compare', sweep, ...(options.round === 'best' ? ['--at', 'best'] : []))}`,
  );
}

function estimatesOfRun(db: Db, run: Run): Estimate[] {
  const metrics = evaluationMetrics(db, run.id);
  return [...scoresOf(metrics).flatMap(estimatesOf), ...pooledEstimatesOf(metrics)];
}

function cellsOf({ set, answerer, metric, value, low, high, problems }: Estimate): Cell[] {
  return [set, answerer, metric, ...[value, low, high].map((figure) => score(metric, figure)), problems];
}
