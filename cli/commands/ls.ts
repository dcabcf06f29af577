import { Command } from '@commander-js/extra-typings';
import { allRuns } from '../../db/runs.js';
import { briefOf } from '../../runtime/runs/brief.js';
import { readWorkspace, workspaceExists } from '../../runtime/workspace.js';
import { jsonOption, rootOf } from '../options.js';
import { table } from '../output/format.js';
import { print, printJson, say } from '../output/terminal.js';

export const ls = new Command('ls')
  .summary('list the runs')
  .description("Lists the workspace's runs.")
  .addOption(jsonOption)
  .action(({ json }, command) => {
    const root = rootOf(command);
    const db = workspaceExists(root) ? readWorkspace(root).db : null;
    const briefs = db ? allRuns(db).map((run) => briefOf(db, run)) : [];
    if (json) return printJson(briefs);
    if (briefs.length === 0)
      return say(`There are no runs in ${root}. Start one with \`cohort init\`, then \`cohort run\`.`);
    const rows = briefs.map(({ run, kind, method, status, rounds_done, rounds, parent, created }) => [
      run,
      kind,
      method,
      status,
      `${rounds_done}/${rounds}`,
      parent,
      created.slice(0, 16).replace('T', ' '),
    ]);
    print(table(['run', 'kind', 'method', 'status', 'rounds', 'parent', 'created (UTC)'], rows, Infinity));
  });
