/** The sweep file: where its runs start from, and how they differ. */
import { existsSync } from 'node:fs';
import { basename, dirname, extname, resolve } from 'node:path';
import * as z from 'zod';
import { InputError } from '../../system/errors.js';
import { describeFault, parseSection, refuse, SettingsError } from '../faults.js';
import { readYamlMapping, type Layer } from '../file/layers.js';
import { nameSchema, runNameSchema } from '../names.js';

/** Every run is created, with its own copy of the problems, before the first one starts. */
const MAX_RUNS = 500;

function distinctList<Item extends z.ZodType>(item: Item): z.ZodArray<Item> {
  const isDistinct = (items: unknown[]): boolean =>
    new Set(items.map((value) => JSON.stringify(value))).size === items.length;
  return z.array(item).min(1).refine(isDistinct, 'The list has a value twice. Remove one');
}

const keySchema = z
  .string()
  .regex(/^[\w-]+(\.[\w$-]+)*$/, 'Write the key of a setting, such as sampling.group')
  .refine((key) => key !== 'seed', 'List the seeds under `seeds`')
  .refine((key) => key !== 'name', 'A sweep names its runs itself. Remove this key');

const settingsSchema = z.record(keySchema, z.unknown());

const sweepSchema = z.strictObject({
  name: runNameSchema,
  description: z.string().optional(),
  experiment: z.string().min(1).optional(),
  fork: z.strictObject({ run: z.string(), round: z.int().min(0) }).optional(),
  set: settingsSchema.default({}),
  variants: z.record(nameSchema, settingsSchema.nullable()).default({}),
  grid: z.record(keySchema, distinctList(z.unknown())).default({}),
  seeds: distinctList(z.int().min(0)).optional(),
  concurrency: z.int().min(1).max(MAX_RUNS).default(1),
});

export const SWEEP_KEYS = Object.keys(sweepSchema.shape);

export interface SweepFile extends z.output<typeof sweepSchema> {
  /** What the file's paths are relative to. `experiment` is already absolute. */
  folder: string;
  locate: Layer['locate'];
}

export function readSweep(file: string): SweepFile {
  const { value, locate } = readYamlMapping(file);
  const folder = dirname(resolve(file));
  if ('policies' in value || 'extends' in value) {
    throw new InputError(
      `${file} is an experiment. Write a sweep file that names it: \`experiment: ${basename(file)}\`.`,
    );
  }
  try {
    const written = parseSection(sweepSchema, { name: basename(file, extname(file)), ...value });
    const experiment = written.experiment && resolve(folder, written.experiment);
    return checked({ ...written, experiment, folder, locate });
  } catch (error) {
    if (!(error instanceof SettingsError)) throw error;
    const [fault] = error.faults;
    throw new InputError(`${locate(fault.path).place}: ${describeFault(fault)}`);
  }
}

function checked(sweep: SweepFile): SweepFile {
  const { experiment, fork, variants, grid, seeds } = sweep;
  if ((experiment === undefined) === (fork === undefined)) {
    refuse([], 'Give either `experiment: FILE` or `fork: { run: NAME, round: N }`.');
  }
  if (experiment !== undefined && !existsSync(experiment)) {
    refuse(['experiment'], `There is no file ${experiment}. Check the path.`);
  }
  const lists = [Object.keys(variants), seeds ?? [], ...Object.values(grid)];
  const runs = lists.reduce((product, { length }) => product * Math.max(1, length), 1);
  if (runs > MAX_RUNS) refuse([], `This makes ${runs} runs, and the limit is ${MAX_RUNS}. Split the sweep.`);
  return sweep;
}
