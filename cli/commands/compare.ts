import { writeFileSync } from 'node:fs';
import { Command, Option } from '@commander-js/extra-typings';
import { AXES } from '../../analysis/compare/curves.js';
import { compareRuns } from '../../analysis/compare/index.js';
import { readWorkspace } from '../../runtime/workspace.js';
import { jsonOption, rootOf, wholeNumberOrBest } from '../options.js';
import { printComparison } from '../output/comparison.js';
import { fileEndingIn, writeWhole } from '../output/file.js';
import { plotComparison } from '../output/plot/index.js';
import { TABLE_FORMATS } from '../output/results-table.js';

const metricOption = new Option('--metric <name>', 'a metric to compare; may be repeated')
  .argParser((name, earlier: string[]) => [...earlier, name])
  .default([] as string[], 'pass@1 on each evaluation set, and their mean');
const onOption = new Option('--on <set>', 'only this evaluation set; may be repeated')
  .argParser((name, earlier: string[]) => [...earlier, name])
  .default([] as string[], 'all');

export const compare = new Command('compare')
  .summary('compare runs or sweeps: means over seeds and paired differences, with 95% intervals')
  .description('Compares runs or sweeps: means over seeds and paired differences, with 95% intervals.')
  .argument('<runs...>', 'names of runs or sweeps')
  .addOption(metricOption)
  .addOption(onOption)
  .option('--policy <name>', 'only this policy')
  .option('--baseline <arm>', 'what the differences are from (default: the first)')
  .addOption(new Option('--by <axis>', 'what to hold equal').choices(AXES).default('round' as const))
  .option(
    '--at <point>',
    "where on the axis of --by, or best for each policy's best round (default: the furthest that all runs reached)",
    wholeNumberOrBest(1e15),
  )
  .option('--gain', "count each run's values from its first")
  .option('--against <metric>', 'set each result against this metric')
  .addOption(
    new Option(
      '--screen <run>',
      "set each result against the screen's κ of the policy and its grader",
    ).conflicts('against'),
  )
  .option('--completed', 'leave out the runs that are not completed')
  .addOption(jsonOption)
  .addOption(new Option('--csv', 'print the whole curves as CSV').conflicts('json'))
  .addOption(
    new Option('--table <format>', 'print policies and arms in rows, and sets in columns')
      .choices(TABLE_FORMATS)
      .conflicts(['json', 'csv', 'against', 'screen']),
  )
  .option(
    '--svg <file>',
    'also plot the curves, or with --against or --screen the results',
    fileEndingIn('.svg'),
  )
  .option('--range', 'plot the range of the seeds in place of the interval')
  .action(async (names, options, command) => {
    const { db } = readWorkspace(rootOf(command));
    // One snapshot, since the runs may be training.
    const comparison = db.$client.transaction(() => compareRuns(db, names, options))();
    if (options.svg) {
      const plot = plotComparison(comparison, options.range ? 'range' : 'interval');
      await writeWhole(options.svg, (draft) => writeFileSync(draft, plot));
    }
    await printComparison(comparison, options);
  });
