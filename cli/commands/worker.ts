import { Command, Option } from '@commander-js/extra-typings';
import * as z from 'zod';
import { parseSection } from '../../spec/faults.js';
import { nameSchema } from '../../spec/names.js';
import { deviceSchema } from '../../spec/placement.js';
import { interruption } from '../interruption.js';
import { rootOf, wholeNumber } from '../options.js';
import { reporter } from '../output/reporter.js';

/** One at work, and one ready. */
const SHARDS_PER_DEVICE = 2;

const flagsSchema = z.object({ queue: nameSchema, device: deviceSchema.optional() });

export const worker = new Command('worker')
  .summary("lend this machine to a queue, on TEMPORAL_ADDRESS or on the workspace's own server")
  .description(
    "Does a queue's work on this machine. It reaches the Temporal cluster of `TEMPORAL_ADDRESS`, or " +
      "else the workspace's own server.",
  )
  .requiredOption('--queue <name>', 'the queue that policies name')
  .option('--device <device>', 'use this GPU, such as cuda:1, for every policy that asks for one')
  .addOption(
    new Option('--gpus <list>', 'use these GPUs together: all, or numbers such as 0,1').conflicts('device'),
  )
  .option(
    '--concurrency <shards>',
    'how many shards it takes at once (default: 2 for each GPU)',
    wholeNumber(1, 1024),
  )
  .option('--listen <address>', "where its ranks meet other workers' ranks (default: 127.0.0.1)")
  .action(async (options, command) => {
    parseSection(flagsSchema, options);
    const signal = interruption();
    const { lendWorker } = await import('../../runtime/host/serve.js');
    const { gpusNamed } = await import('../../runtime/runs/gpus.js');
    const one = options.device === undefined ? undefined : [options.device];
    const gpus = options.gpus === undefined ? one : await gpusNamed(options.gpus);
    const { queue, listen, concurrency = SHARDS_PER_DEVICE * (gpus?.length ?? 1) } = options;
    await lendWorker({ queue, concurrency, gpus, listen, root: rootOf(command), reporter }, signal);
  });
