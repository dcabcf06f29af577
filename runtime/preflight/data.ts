/** Loads the problems of every split, and refuses a set that the run could not use. */
import { problemsPerRound, roundsPerEpoch } from '../../activities/coordinator/schedule.js';
import { InputError } from '../../system/errors.js';
import type { Source } from '../../spec/data.js';
import { MAX_ROUNDS, type EvalSet, type Experiment } from '../../spec/experiment.js';
import type { LoadedExperiment } from '../../spec/file/load.js';
import { idInMix, quotasOf, setOf, type TrainingSource } from '../../spec/mix.js';
import { SCREEN, TRAIN } from '../../spec/names.js';
import type { Generation } from '../../tasks/custom/generate-rows.js';
import { loadProblems, type DataSet } from '../../tasks/data/load.js';
import { partOf, SplitWriter, type Split } from '../../tasks/data/split.js';
import type { Reporter } from '../reporter.js';
import { requireNamedSplits } from './eval-splits.js';
import { dropsOverlap, overlapWarnings, withoutOverlap } from './overlap.js';

export type { Split } from '../../tasks/data/split.js';

/** By name; `train` is among them unless the run only evaluates. */
export type Splits = Record<string, Split>;

/**
 * Gives a split from the run that this one derives from, or null to load it afresh.
 * With `reread`, the split as just loaded, it gives the run's own only if that came from the same rows.
 */
export type InheritSplit = (name: string, reread?: Split) => Promise<Split | null>;

/** The sources that have been read, by their settings. The runs of a sweep share one, so that each is read once. */
export type SourceCache = Map<string, DataSet>;

export interface SplitOptions {
  reporter: Reporter;
  inherit?: InheritSplit;
  sources?: SourceCache;
}

export async function loadOnce(
  source: Source,
  generation: Partial<Generation>,
  { reporter, sources }: SplitOptions,
): Promise<DataSet> {
  const key = JSON.stringify([source, source.module && [generation.task?.python, generation.evaluates]]);
  const set = sources?.get(key) ?? (await loadProblems(source, { ...reporter, ...generation }));
  sources?.set(key, set);
  return set;
}

export async function loadSplits(
  experiment: Experiment,
  { trains, inherit, reporter, sources = new Map() }: SplitOptions & { trains: boolean },
): Promise<{ splits: Splits; warnings: string[] }> {
  const warnings = new Set<string>();
  const load = async (source: Source, generation: Generation): Promise<DataSet> => {
    const set = await loadOnce(source, generation, { reporter, sources });
    for (const warning of set.warnings) warnings.add(warning);
    return set;
  };
  const forTraining = { task: experiment.task, evaluates: false };
  const loadMixed = async ({ mix, ...source }: TrainingSource, generation = forTraining): Promise<Split> => {
    if (mix === undefined) return load(source, generation);
    const writer = new SplitWriter('data.train.mix');
    for (const [name, set] of Object.entries(mix)) {
      const { rows, images } = await load(set.source, { ...generation, task: set.task });
      for (const { problem, gold } of rows) {
        const pictures = problem.images?.flatMap((id) => images.get(id) ?? []);
        writer.add({ problem: { ...problem, id: idInMix(name, problem.id) }, gold }, pictures);
      }
    }
    return writer.finish();
  };
  const loadEvalSet = async ({ source, task }: EvalSet): Promise<Split> => {
    // A screen's sets are the training problems.
    if (source.holdout !== true)
      return loadMixed(source, { task, evaluates: !(SCREEN in experiment.data.eval) });
    const { heldOut } = await load(experiment.data.train, forTraining);
    const { limit = Infinity } = source;
    return limit < heldOut.rows.length ? partOf(heldOut, [...Array(limit).keys()]) : heldOut;
  };
  const unlessKept = async (name: string, reread: Split): Promise<Split> =>
    (await inherit?.(name, reread)) ?? reread;

  // A run that has begun keeps its problems.
  if (trains && !inherit) await requireNamedSplits(experiment);
  const inherited = trains || experiment.rounds > 0 ? await inherit?.(TRAIN) : null;
  const train = trains
    ? (inherited ?? (await unlessKept(TRAIN, await loadMixed(experiment.data.train))))
    : null;
  const sets: Splits = {};
  for (const [name, set] of Object.entries(experiment.data.eval)) {
    sets[name] = (await inherit?.(name)) ?? (await unlessKept(name, await loadEvalSet(set)));
  }
  if (train === null) {
    const flattered = inherited ? overlapWarnings(experiment, inherited, sets) : [];
    return { splits: sets, warnings: [...warnings, ...flattered] };
  }
  const chosen = chooseTraining(experiment, train, sets);
  return { splits: { [TRAIN]: chosen.split, ...sets }, warnings: [...warnings, ...chosen.warnings] };
}

function chooseTraining(
  experiment: Experiment,
  all: Split,
  sets: Splits,
): { split: Split; warnings: string[] } {
  const fault = roundFault(experiment, all);
  if (fault) throw new InputError(fault);
  if (!dropsOverlap(experiment)) return { split: all, warnings: overlapWarnings(experiment, all, sets) };

  const rest = withoutOverlap(experiment, all, sets);
  if (rest === null) return { split: all, warnings: [] };
  const tooFew = roundFault(experiment, rest.split);
  if (!tooFew) return { split: rest.split, warnings: [rest.notice] };
  // A run that only evaluates may well name one file for both.
  if (experiment.rounds === 0) return { split: all, warnings: [] };
  throw new InputError(
    `${rest.notice} To evaluate on others, set the evaluation set's \`split\`, or use \`holdout\`. ${tooFew}`,
  );
}

/** Turns `epochs` into `rounds`, now that the training problems have been counted. */
export function withRounds<Loaded extends LoadedExperiment>(loaded: Loaded, problems: number): Loaded {
  const { epochs, ...experiment } = loaded.experiment;
  if (epochs === undefined) return loaded;
  const rounds = Math.max(1, Math.round(epochs * roundsPerEpoch(experiment, problems)));
  if (rounds > MAX_ROUNDS)
    throw new InputError(`${epochs} epochs are over ${MAX_ROUNDS} rounds, which is the limit.`);
  return {
    ...loaded,
    written: { ...loaded.written, epochs: undefined, rounds },
    experiment: { ...experiment, rounds },
  };
}

const setsOfMixtures = new WeakMap<Split, Map<string, Split>>();

/** The sets of a mixture's split, in its order. The split is read once, however often they are asked for. */
export function setsOf(split: Split): Map<string, Split> {
  const known = setsOfMixtures.get(split);
  if (known) return known;
  const positions = new Map<string, number[]>();
  let position = 0;
  for (const { problem } of split.rows) {
    const set = setOf(problem);
    const own = positions.get(set) ?? [];
    own.push(position++);
    positions.set(set, own);
  }
  const sets = new Map([...positions].map(([set, own]) => [set, partOf(split, own)]));
  setsOfMixtures.set(split, sets);
  return sets;
}

export function setSizes(split: Split): Record<string, number> {
  return Object.fromEntries([...setsOf(split)].map(([set, { rows }]) => [set, rows.length]));
}

function quotaFault(
  quotas: Record<string, number>,
  sizes: Partial<Record<string, number>>,
): string | undefined {
  for (const [set, quota] of Object.entries(quotas)) {
    const size = sizes[set] ?? 0;
    if (quota === 0)
      return `data.train.mix.${set} gets none of a round's problems. Raise its weight, or sampling.problems.`;
    if (quota > size)
      return `A round draws ${quota} different problems of data.train.mix.${set}, which has only ${size}. Lower its weight, or add problems.`;
  }
  return undefined;
}

/** Why the split cannot fill a round. */
function roundFault(experiment: Experiment, split: Split): string | undefined {
  const { mix } = experiment.data.train;
  const needed = problemsPerRound(experiment);
  if (mix) return quotaFault(quotasOf(mix, needed), setSizes(split));
  if (split.rows.length >= needed) return undefined;
  return (
    `A round draws ${needed} different problems, but data.train has only ${split.rows.length}. ` +
    'Lower sampling.problems, or add problems.'
  );
}
