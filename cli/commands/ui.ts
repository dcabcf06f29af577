import { once } from 'node:events';
import { Command } from '@commander-js/extra-typings';
import { startDashboard } from '../../dashboard/server.js';
import { readWorkspace } from '../../runtime/workspace.js';
import { interruption } from '../interruption.js';
import { rootOf, wholeNumber } from '../options.js';
import { suggestionsFromAnywhere } from '../output/suggestion.js';
import { print } from '../output/terminal.js';

export const ui = new Command('ui')
  .summary('serve the dashboard on this machine until stopped')
  .description('Serves the dashboard on this machine until it is stopped.')
  .option('--port <port>', 'the port; 0 takes any (default: 7350 if it is free)', wholeNumber(0, 65_535))
  .action(async ({ port }, command) => {
    const workspace = readWorkspace(rootOf(command));
    const dashboard = await startDashboard(workspace, suggestionsFromAnywhere(workspace), port);
    const stopped = once(interruption(), 'abort');
    print(`The dashboard is at ${dashboard.url}`);
    await stopped;
    await dashboard.close();
  });
