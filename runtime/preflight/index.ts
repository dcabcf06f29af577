/** Everything that can be checked before a model's weights are loaded, and all that a run pins. */
import type { RunKind } from '../../db/schema.js';
import { EnginePool } from '../../engines/pool.js';
import type { Experiment } from '../../spec/experiment.js';
import type { LoadedExperiment } from '../../spec/file/load.js';
import { TRAIN } from '../../spec/names.js';
import { requireQueuesForNodes } from '../../spec/nodes.js';
import type { PinnedAdapter, Pins } from '../../spec/pins.js';
import type { Reporter } from '../reporter.js';
import { wandbWarnings } from '../wandb.js';
import { pinAdapters } from './adapters.js';
import { pinCode } from './code.js';
import { withRounds, type Splits } from './data.js';
import { placementWarnings } from './machine.js';
import { pinEncoders, type CheckedPolicy, type KeptPin } from './models.js';
import { recipeWarnings, type CheckedReading } from './problems.js';
import { rememberedScan } from './remembered.js';
import { scan, type Scan, type ScanOptions } from './scan.js';
import { checkScorers } from './scorers.js';
import { sharedMemoryWarnings } from './shared-memory.js';
import { checkToolchain } from './toolchain.js';
import { workloadsOf, type Workload } from './workload.js';

/** Its pins lack those of the data. */
export interface Review extends LoadedExperiment {
  kind: RunKind;
  pins: Pins;
  /** How many each split has. */
  problems: Record<string, number>;
  policies: Record<string, CheckedPolicy>;
  readings: CheckedReading[];
  workloads: Workload[];
  warnings: string[];
}

export interface Inspection extends Review {
  splits: Splits;
}

export interface InspectOptions extends Partial<ScanOptions> {
  reporter: Reporter;
  /** The adapters that the run's checkpoints began as, whose folders need no longer exist. */
  keptAdapters?: PinnedAdapter[];
}

/** For a run that is to be stored. */
export async function inspect(given: LoadedExperiment, options: InspectOptions): Promise<Inspection> {
  const [reviewed, { splits }] = await check(given, options, scan);
  for (const [name, { hash }] of Object.entries(splits)) reviewed.pins.data[name] = hash;
  return { ...reviewed, splits };
}

/** The same checks, for a command that needs no problems afterwards, and whose run may be on another machine. */
export async function review(given: LoadedExperiment, reporter: Reporter): Promise<Review> {
  const [reviewed] = await check(given, { reporter, elsewhere: true }, rememberedScan);
  return reviewed;
}

async function check<Scanned extends Scan>(
  given: LoadedExperiment,
  options: InspectOptions,
  scanner: (given: LoadedExperiment, options: ScanOptions) => Promise<Scanned>,
): Promise<[Review, Scanned]> {
  const { kind = 'training', kept } = options;
  if (kind === 'training' && !options.elsewhere) requireQueuesForNodes(given.experiment);
  const toolchain = kind === 'replay' ? null : await checkToolchain(given.experiment, options);

  const { pool = new EnginePool() } = options;
  try {
    const scanned = await scanner(given, { ...options, kind, pool });
    const { policies, findings } = scanned;
    const { problems, checks } = findings;
    const loaded = kind === 'evaluation' ? given : withRounds(given, problems[TRAIN]);
    const { experiment } = loaded;
    const readings = Object.values(checks).flatMap((checked) => checked.readings);
    const warnings = [...findings.warnings];
    for (const [name, checked] of Object.entries(checks)) {
      warnings.push(...checked.warnings);
      if (name === TRAIN) warnings.push(...recipeWarnings(loaded, kind, checked.traits));
    }
    await checkScorers(experiment, policies, readings);
    const pins = await pinsOf(experiment, scanned, kept);
    await pinAdapters(experiment, pins.policies, options.keptAdapters);
    warnings.push(...wandbWarnings(experiment));
    const workloads = workloadsOf(experiment, policies, readings, pins);
    if (kind !== 'replay') warnings.push(...placementWarnings(workloads));
    if (toolchain) warnings.push(...toolchain.warnings);
    if (toolchain?.driver) warnings.push(...sharedMemoryWarnings(workloads));
    return [{ ...loaded, kind, pins, problems, policies, readings, workloads, warnings }, scanned];
  } finally {
    if (!options.pool) await pool.close();
  }
}

async function pinsOf(experiment: Experiment, { policies, findings }: Scan, kept?: KeptPin): Promise<Pins> {
  const encoders = await pinEncoders(experiment, kept);
  const code = await pinCode(experiment);
  const pins: Pins = { policies: {}, encoders, code, data: {}, scheduledRounds: experiment.rounds };
  for (const [name, { model, descriptions }] of Object.entries(policies)) {
    const { projections, context } = descriptions.trainer;
    pins.policies[name] = { model, projections, context };
  }
  if (findings.mix) pins.mix = findings.mix;
  return pins;
}
