/** Everything that can be checked before a model's weights are loaded, and all that a run pins. */
import type { RunKind } from '../../db/schema.js';
import type { SpareEngines } from '../../engines/child/spares.js';
import { EnginePool } from '../../engines/pool.js';
import type { Experiment } from '../../spec/experiment.js';
import type { LoadedExperiment } from '../../spec/file/load.js';
import { TRAIN } from '../../spec/names.js';
import { requireQueuesForNodes } from '../../spec/nodes.js';
import type { PinnedAdapter, Pins } from '../../spec/pins.js';
import { wandbWarnings } from '../wandb.js';
import { pinAdapters } from './adapters.js';
import { requireMeasurableBest, requireNoSetNamedMean } from './best.js';
import { pinCode } from './code.js';
import { loadSplits, setSizes, withRounds, type SplitOptions, type Splits } from './data.js';
import { requireWholeDemonstrations } from './demonstrations.js';
import { requireGoldProblems } from './gold-problems.js';
import { placementWarnings } from './machine.js';
import { checkPolicies, pinEncoders, type CheckedPolicy, type KeptPin } from './models.js';
import { checkNewTraining, checkSplit, recipeWarnings, type CheckedReading } from './problems.js';
import { checkScorers } from './scorers.js';
import { sharedMemoryWarnings } from './shared-memory.js';
import { checkToolchain } from './toolchain.js';
import { workloadsOf, type Workload } from './workload.js';

export interface Inspection extends LoadedExperiment {
  kind: RunKind;
  pins: Pins;
  splits: Splits;
  policies: Record<string, CheckedPolicy>;
  readings: CheckedReading[];
  workloads: Workload[];
  warnings: string[];
}

export interface InspectOptions extends SplitOptions {
  kind?: RunKind;
  kept?: KeptPin;
  /** The adapters that the run's checkpoints began as, whose folders need no longer exist. */
  keptAdapters?: PinnedAdapter[];
  /** It may run on another machine, so this one need not have its devices. */
  elsewhere?: boolean;
  /** The caller's own, so that the checks of many runs start each engine once. */
  pool?: EnginePool;
  /** Takes the engines' processes afterwards, for the run. */
  spares?: SpareEngines;
}

export async function inspect(given: LoadedExperiment, options: InspectOptions): Promise<Inspection> {
  const { kind = 'training', kept } = options;
  if (kind === 'training' && !options.elsewhere) requireQueuesForNodes(given.experiment);
  const toolchain = kind === 'replay' ? null : await checkToolchain(given.experiment, options);
  const { splits, warnings } = await loadSplits(given.experiment, {
    ...options,
    trains: kind !== 'evaluation',
  });
  const loaded = kind === 'evaluation' ? given : withRounds(given, splits[TRAIN].rows.length);
  const { experiment } = loaded;
  if (!options.inherit) requireNoSetNamedMean(experiment);
  if (kind === 'training') requireMeasurableBest(experiment, splits);
  const hasImages = Object.values(splits).some(({ images }) => images.size > 0);

  const { pool = new EnginePool({ spares: options.spares }) } = options;
  try {
    const policies = await checkPolicies(experiment, { ...options, pool, hasImages });
    const readings: CheckedReading[] = [];
    for (const [name, split] of Object.entries(splits)) {
      const checked = await checkSplit(experiment, { name, split }, policies);
      readings.push(...checked.readings);
      warnings.push(...checked.warnings);
      if (name !== TRAIN) continue;
      requireGoldProblems(experiment, split);
      if (!options.inherit) {
        checkNewTraining(experiment, split, checked.traits);
        await requireWholeDemonstrations(loaded, split, policies);
      }
      warnings.push(...recipeWarnings(loaded, kind, checked.traits));
    }
    await checkScorers(experiment, policies, readings);
    const pins = await pinsOf(experiment, splits, policies, kept);
    await pinAdapters(experiment, pins.policies, options.keptAdapters);
    warnings.push(...wandbWarnings(experiment));
    const workloads = workloadsOf(experiment, policies, readings, pins);
    if (kind !== 'replay') warnings.push(...placementWarnings(workloads));
    if (toolchain) warnings.push(...toolchain.warnings);
    if (toolchain?.driver) warnings.push(...sharedMemoryWarnings(workloads));
    return { ...loaded, kind, pins, splits, policies, readings, workloads, warnings };
  } finally {
    if (!options.pool) await pool.close();
  }
}

async function pinsOf(
  experiment: Experiment,
  splits: Splits,
  policies: Record<string, CheckedPolicy>,
  kept?: KeptPin,
): Promise<Pins> {
  const encoders = await pinEncoders(experiment, kept);
  const code = await pinCode(experiment);
  const pins: Pins = { policies: {}, encoders, code, data: {}, scheduledRounds: experiment.rounds };
  for (const [name, { model, descriptions }] of Object.entries(policies)) {
    const { projections, context } = descriptions.trainer;
    pins.policies[name] = { model, projections, context };
  }
  for (const [name, split] of Object.entries(splits)) pins.data[name] = split.hash;
  if (experiment.data.train.mix && TRAIN in splits) pins.mix = setSizes(splits[TRAIN]);
  return pins;
}
