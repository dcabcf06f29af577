/** All the checks that read a run's problems. */
import type { RunKind } from '../../db/schema.js';
import type { EnginePool } from '../../engines/pool.js';
import type { LoadedExperiment } from '../../spec/file/load.js';
import { TRAIN } from '../../spec/names.js';
import { requireMeasurableBest, requireNoSetNamedMean } from './best.js';
import { loadSplits, setSizes, withRounds, type SplitOptions, type Splits } from './data.js';
import { requireWholeDemonstrations } from './demonstrations.js';
import { requireGoldProblems } from './gold-problems.js';
import { checkPolicies, type CheckedPolicy, type KeptPin } from './models.js';
import { checkNewTraining, checkSplit, type CheckedSplit } from './problems.js';

export interface ScanOptions extends SplitOptions {
  kind: RunKind;
  kept?: KeptPin;
  /** It may run on another machine, so this one need not have its devices. */
  elsewhere?: boolean;
  /** The caller's own, so that the checks of many runs start each engine once. */
  pool: EnginePool;
}

/** Plain data, so that it can be remembered. */
export interface Findings {
  /** How many each split has. */
  problems: Record<string, number>;
  /** For a mixture: how many training problems each set has. */
  mix?: Record<string, number>;
  /** Those of reading the sources. */
  warnings: string[];
  checks: Record<string, CheckedSplit>;
}

export interface Scan {
  policies: Record<string, CheckedPolicy>;
  findings: Findings;
}

export async function scan(
  given: LoadedExperiment,
  options: ScanOptions,
): Promise<Scan & { splits: Splits }> {
  const trains = options.kind !== 'evaluation';
  const { splits, warnings } = await loadSplits(given.experiment, { ...options, trains });
  const loaded = trains ? withRounds(given, splits[TRAIN].rows.length) : given;
  const { experiment } = loaded;
  if (!options.inherit) requireNoSetNamedMean(experiment);
  if (options.kind === 'training') requireMeasurableBest(experiment, splits);
  const hasImages = Object.values(splits).some(({ images }) => images.size > 0);

  const policies = await checkPolicies(experiment, { ...options, hasImages });
  const findings: Findings = { problems: {}, warnings, checks: {} };
  for (const [name, split] of Object.entries(splits)) {
    findings.problems[name] = split.rows.length;
    findings.checks[name] = await checkSplit(experiment, { name, split }, policies);
    if (name !== TRAIN) continue;
    if (experiment.data.train.mix) findings.mix = setSizes(split);
    requireGoldProblems(experiment, split);
    if (options.inherit) continue;
    checkNewTraining(experiment, split, findings.checks[name].traits);
    await requireWholeDemonstrations(loaded, split, policies);
  }
  return { splits, policies, findings };
}
