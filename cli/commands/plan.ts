import { join } from 'node:path';
import { Command, Option } from '@commander-js/extra-typings';
import { outlineIfAvailable } from '../../runtime/preflight/outline.js';
import { onAssumedMachines } from '../../runtime/runs/cluster.js';
import { onGpus } from '../../runtime/runs/gpus.js';
import { loadExperiment } from '../../spec/file/load.js';
import { gpusOption, jsonOption, rootOf, setOption } from '../options.js';
import { printGraph, printOutline } from '../output/outline.js';
import { reporter } from '../output/reporter.js';
import { printJson } from '../output/terminal.js';

const assumeOption = new Option(
  '--assume <machines>',
  'plan for other machines, such as 4x8x80GB: four, with eight GPUs of 80 GB each',
).conflicts('gpus');

export const plan = new Command('plan')
  .summary('check an experiment, and show its graph, first prompt, tokens, memory, disk and time')
  .description(
    "Checks an experiment's file, data, models and every prompt, without loading any weights. It shows " +
      "the stage graph, where each policy runs, the first prompt and the tokens, and estimates the run's " +
      'memory, disk and time. If a download is out of reach, it checks only the file and warns, and its ' +
      'JSON has `checked: false`. A name that the hub does not know is an error.',
  )
  .argument('<file>', 'the experiment')
  .addOption(setOption)
  .addOption(gpusOption)
  .addOption(assumeOption)
  .option('--graph', 'only check the file and show its graph; read no data and no model')
  .addOption(jsonOption)
  .action(async (file, { set, gpus, assume, graph, json }, command) => {
    const given = await onGpus(loadExperiment(file, set), gpus);
    const assumed = assume === undefined ? undefined : onAssumedMachines(given, assume);
    const loaded = assumed?.loaded ?? given;
    const { name, method, stages } = loaded.experiment;
    const outline = graph
      ? null
      : await outlineIfAvailable(loaded, join(rootOf(command), 'artifacts'), reporter, assumed?.machines);
    if (json) return printJson({ name, method, stages, checked: outline !== null, ...outline });
    printGraph(loaded.experiment);
    if (outline) printOutline(outline);
  });
