import { Command } from '@commander-js/extra-typings';
import { InputError } from '../../errors.js';
import { pauseRun } from '../../runtime/runs/control.js';
import { jsonOption, openRun } from '../options.js';
import { suggestion } from '../output/suggestion.js';
import { print, printJson } from '../output/terminal.js';

export const pause = new Command('pause')
  .description('stop a run for now')
  .argument('<run>', "the run's name")
  .addOption(jsonOption)
  .action((name, { json }, command) => {
    const { workspace, run } = openRun(command, name);
    if (!pauseRun(workspace.db, run.id) && run.status !== 'paused') {
      throw new InputError(`${name} is ${run.status}, so there is nothing to pause.`);
    }
    if (json) printJson({ run: name, status: 'paused' });
    else print(`${name} is paused. Go on with: ${suggestion(workspace, 'resume', name)}`);
  });
