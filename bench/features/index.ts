/**
 * Times every command, library function and dashboard page from outside, on an input of the usual size and on one ten
 * times as large, beside another tool wherever one does the same job.
 *
 *   npm run bench:features [-- --only plan,query] [--scale 0.1] [--json]
 *
 * --only takes an entry's name, the part of it before the colon, or `commands`, `library` or `pages`. --scale
 * multiplies every size. The peers in Python are those that COHORT_PYTHON has, or else python3.
 */
import { availableParallelism, cpus } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { count, table } from '../../cli/output/format.js';
import { messageOf } from '../../system/errors.js';
import { inTemporaryFolder } from '../../system/temporary-folder.js';
import { COMMANDS } from './commands.js';
import { featureOf, missingFor, PYTHON, type Entry, type Job } from './entry.js';
import { Inputs } from './inputs.js';
import { LIBRARY } from './library.js';
import { closeBrowser, PAGES } from './pages.js';
import type { Timing } from './timing.js';

const GROUPS = { commands: COMMANDS, library: LIBRARY, pages: PAGES };
const LARGE = 10;

/** `small` is left out where the work grows with no input. */
type Outcome = { name: string } & Partial<{ small: Timing; large: Timing; missing: string; error: string }>;
type Result = Outcome & { sizes?: number[]; unit?: string; growth?: number; peer?: Outcome; ratio?: number };

function chosen(only?: string): Entry[] {
  const all = Object.values(GROUPS).flat();
  const wanted = only?.split(',').flatMap((name) => {
    const found = GROUPS[name] ?? all.filter((entry) => [entry.name, featureOf(entry)].includes(name));
    if (found.length > 0) return found;
    throw new Error(
      `No entry is named "${name}". Choose from: ${[...new Set(all.map(featureOf))].join(', ')}`,
    );
  });
  return all.filter((entry) => wanted?.includes(entry) ?? true);
}

/** No program that is timed reaches the user's workspace, cluster or accounts. */
function isolate(folder: string): void {
  for (const name of ['COHORT_HOME', 'TEMPORAL_ADDRESS', 'TEMPORAL_PROFILE']) delete process.env[name];
  for (const name of ['', 'CONFIG_', 'CACHE_', 'DATA_']) process.env[`WANDB_${name}DIR`] = folder;
  Object.assign(process.env, {
    COHORT_PYTHON: PYTHON,
    HF_HUB_OFFLINE: '1',
    WANDB_MODE: 'offline',
    WANDB_ERROR_REPORTING: 'false',
  });
}

async function outcomeOf(job: Job, small: Inputs | undefined, large: Inputs): Promise<Outcome> {
  const { name } = job;
  const missing = missingFor(job);
  if (missing) return { name, missing };
  try {
    return { name, small: small && (await job.time(small)), large: await job.time(large) };
  } catch (error) {
    console.error(`${name} failed. ${messageOf(error)}`);
    process.exitCode = 1;
    return { name, error: messageOf(error) };
  }
}

async function resultOf(entry: Entry, usual: Inputs, large: Inputs): Promise<Result> {
  const { size } = entry;
  const small = size && usual;
  const own = await outcomeOf(entry, small, large);
  const peer = entry.peer && (await outcomeOf(entry.peer, small, large));
  return {
    ...own,
    sizes: size && [usual.count(size), large.count(size)],
    unit: size?.unit,
    growth: quotient(own.large, own.small),
    peer,
    ratio: quotient(own.large, peer?.large),
  };
}

function quotient(above?: Timing, below?: Timing): number | undefined {
  return above && below && above.seconds / below.seconds;
}

function seconds(timing?: Timing): string | undefined {
  return timing?.seconds.toFixed(2);
}

function named({ name, missing, error }: Outcome): string {
  return missing ? `${name} (${missing} is missing)` : error ? `${name} (failed)` : name;
}

function printTable(results: Result[]): void {
  const rows = results.map((result) => {
    const { small, large, sizes, unit, growth, peer, ratio } = result;
    return [
      named(result),
      sizes && `${count(sizes[1])} ${unit}`,
      ...[seconds(small), seconds(large), growth?.toFixed(1), large?.peakMegabytes],
      peer && named(peer),
      ...[seconds(peer?.small), seconds(peer?.large), ratio?.toFixed(1)],
    ];
  });
  console.log(`${availableParallelism()} cores of ${cpus()[0].model}, Node ${process.version}`);
  console.log(
    `Seconds on the large input, and on a small one of a tenth its size. Growth is large over small.`,
  );
  console.log(
    "The ratio is cohort's time over the peer's, and MB the peak memory, both on the large input.\n",
  );
  const header = [
    'feature',
    'large input',
    'small',
    'large',
    'growth',
    'MB',
    'peer',
    'small',
    'large',
    'ratio',
  ];
  console.log(table(header, rows));
}

const { values: options } = parseArgs({
  options: { only: { type: 'string' }, scale: { type: 'string', default: '1' }, json: { type: 'boolean' } },
});
const scale = Number(options.scale);
if (!(scale > 0)) throw new Error('--scale takes a number above 0, such as 0.1.');
const entries = chosen(options.only);

await inTemporaryFolder(async (folder) => {
  isolate(folder);
  const [usual, large] = [
    new Inputs(join(folder, 'usual'), scale),
    new Inputs(join(folder, 'large'), LARGE * scale),
  ];
  const results: Result[] = [];
  for (const [at, entry] of entries.entries()) {
    const result = await resultOf(entry, usual, large);
    const times = [result.small, result.large].flatMap((timing) => seconds(timing) ?? []).join(' and ');
    console.error(`${at + 1}/${entries.length} ${named(result)}${times && `: ${times} s`}`);
    results.push(result);
  }
  if (options.json) console.log(JSON.stringify(results));
  else printTable(results);
}).finally(closeBrowser);
