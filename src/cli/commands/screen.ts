import { Command } from '@commander-js/extra-typings';
import { onGpus } from '../../runtime/runs/gpus.js';
import { screenCohort } from '../../runtime/runs/screen.js';
import { loadExperiment } from '../../spec/file/load.js';
import { follow } from '../follow.js';
import { gpusOption, jsonOption, nameOption, rootOf, setOption, wholeNumber } from '../options.js';
import { reporter } from '../output/reporter.js';

export const screen = new Command('screen')
  .description("before training, measure how alike the policies' errors are")
  .argument('[file]', 'the experiment', 'experiment.yaml')
  .option('--problems <count>', 'how many training problems to draw', wholeNumber(1), 500)
  .addOption(nameOption)
  .addOption(setOption)
  .addOption(gpusOption)
  .addOption(jsonOption)
  .action(async (file, options, command) => {
    const loaded = await onGpus(loadExperiment(file, options.set), options.gpus);
    const { workspace, run } = await screenCohort(rootOf(command), loaded, options, reporter);
    await follow(workspace, run, options);
  });
