/** `show` and `analyze`: the commands that report on one run. */
import { Command } from '@commander-js/extra-typings';
import { collapseReport } from '../../analysis/collapse/report.js';
import { sliceRun } from '../../analysis/problems/slices.js';
import { eventsOf } from '../../db/events.js';
import { jsonOption, readRun } from '../options.js';
import { printCollapseReport } from '../output/collapses.js';
import { table } from '../output/format.js';
import { printSlicing } from '../output/slices.js';
import { withCompleteSuggestions } from '../output/suggestion.js';
import { printOutcome } from '../output/summary.js';
import { print, printJson } from '../output/terminal.js';

const EVENTS_SHOWN = 8;

export const show = new Command('show')
  .summary("show a run's policies, latest events and scores")
  .description("Shows a run's policies, latest events and scores.")
  .argument('<run>', "the run's name")
  .addOption(jsonOption)
  .action((name, options, command) => {
    const { workspace, run } = readRun(command, name);
    if (!options.json) {
      const policies = Object.entries(run.pins.policies).map(([policy, { model }]) => [
        policy,
        model.name,
        model.revision.slice(0, 12),
      ]);
      print(`${table(['policy', 'model', 'revision'], policies)}\n`);
      const latest = eventsOf(workspace.db, run.id).slice(-EVENTS_SHOWN);
      const events = latest.map(({ round, kind, message }) => [
        round,
        kind,
        withCompleteSuggestions(message),
      ]);
      if (events.length > 0) print(`${table(['round', 'event', 'message'], events, Infinity)}\n`);
    }
    printOutcome(workspace, run, options);
  });

export const analyze = new Command('analyze')
  .summary('find where a run collapsed, with the evidence and the way back')
  .description('Reports each collapse of a run, with the evidence and the way back.')
  .argument('<run>', "the run's name")
  .option('--by <column>', 'also show which values of this data column gain and lose')
  .addOption(jsonOption)
  .action((name, options, command) => {
    const { workspace, run } = readRun(command, name);
    const report = collapseReport(workspace.db, run);
    const by = options.by === undefined ? undefined : sliceRun(workspace.db, run, options.by);
    if (options.json) return printJson({ ...report, by });
    printCollapseReport(report, workspace);
    if (by) printSlicing(by);
  });
