/** Times TRL's GRPOTrainer on a workload, with the settings that suit it best. */
import { availableParallelism } from 'node:os';
import { packageFile } from '../system/installation.js';
import { runWatched } from './watched.js';
import type { Timing, Workload } from './workloads.js';

/** Keys of GRPOConfig. */
export type TrlSettings = Record<string, unknown> & { per_device_train_batch_size: number };

const CANDIDATES: TrlSettings[] = [
  { per_device_train_batch_size: 4 },
  { per_device_train_batch_size: 8 },
  { per_device_train_batch_size: 16 },
  { per_device_train_batch_size: 8, cache_implementation: 'static' },
  { per_device_train_batch_size: 8, use_transformers_continuous_batching: true },
];

/** The fastest of the candidates on `short`, on the machine of docs/performance.md. `--tune` finds it for another. */
export const DEFAULT_SETTINGS = CANDIDATES[1];

export type TrlPrecision = 'float32' | 'bfloat16';

export async function timeTrl(
  workload: Workload,
  precision: TrlPrecision,
  settings: TrlSettings,
): Promise<Timing> {
  const request = JSON.stringify({ ...workload, precision, settings, threads: availableParallelism() });
  const python = process.env.COHORT_PYTHON || 'python3';
  const { stdout, peakMemory } = await runWatched(python, [packageFile('bench', 'trl_rounds.py'), request]);
  return {
    ...(JSON.parse(stdout.trim().split('\n').at(-1) ?? '') as Omit<Timing, 'peakMemory'>),
    peakMemory,
  };
}

/** One timed round of each candidate. One that cannot run on this machine is reported and passed over. */
export async function tuneTrl(workload: Workload, precision: TrlPrecision): Promise<TrlSettings> {
  let best = { settings: DEFAULT_SETTINGS, seconds: Infinity };
  for (const settings of CANDIDATES) {
    const seconds = await timeTrl({ ...workload, rounds: 1 }, precision, settings).then(
      (timing) => timing.seconds[0],
      (error: Error) => (console.error(error.message.trim().split('\n').at(-1)), Infinity),
    );
    console.error(`TRL in ${precision} with ${JSON.stringify(settings)}: ${seconds.toFixed(1)} s`);
    if (seconds < best.seconds) best = { settings, seconds };
  }
  return best.settings;
}
