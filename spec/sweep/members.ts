/** The runs that a sweep asks for: every variant at every point of the grid, with every seed. */
import { InputError } from '../../system/errors.js';
import type { KeyPath } from '../faults.js';
import { flagLayer, mappingLayer, settingLayer, type Layer } from '../file/layers.js';
import { loadLayers, type LoadedExperiment } from '../file/load.js';
import type { Mapping } from '../overrides.js';
import type { SweepFile } from './file.js';

/** Its variant and its seed identify it within the sweep. */
export interface Member extends LoadedExperiment {
  /** Such as `peers,sampling.group=4`. */
  variant: string;
  /** The variant with its secrets, as runs of format 3 and earlier have it. It is never stored. */
  spelledOut: string;
  /** The name that its run should have, if that is free. */
  stem: string;
}

/** One value along one dimension of the sweep. */
interface Choice {
  label: string;
  spelledOut: string;
  shortLabel: string;
  layers: Layer[];
}

/** The variant of a sweep over seeds alone. */
const BASE = 'base';
/** A run's name has room for this, its seed, and a suffix that makes it unique. */
const STEM_CHARACTERS = 100;
/** A `notify` command, or an address with a password or with a query, as in a signed link. */
const MAY_HOLD_SECRET = /^notify=|:\/\/([^\s/]*@|\S*\?)/;

/** Seed by seed, so that a sweep cut short still has pairs to compare. `assignments` lie under the variants. */
export function membersOf(sweep: SweepFile, base: Layer[], assignments: string[] = []): Member[] {
  const common = [...base, ...layersOf(sweep, ['set'], sweep.set), ...assignments.map(flagLayer)];
  const seedLayers = sweep.seeds?.map((seed) => [mappingLayer({ seed }, sweep.locate(['seeds']).place)]);
  const combinations = product(dimensionsOf(sweep));
  return (seedLayers ?? [[]]).flatMap((seedLayer) =>
    combinations.map((choices) => {
      const variant = choices.map(({ label }) => label).join(',') || BASE;
      const spelledOut = choices.map((choice) => choice.spelledOut).join(',') || BASE;
      const loaded = loadVariant(variant, [
        ...common,
        ...choices.flatMap(({ layers }) => layers),
        ...seedLayer,
      ]);
      return { ...loaded, variant, spelledOut, stem: stemOf(sweep, choices, loaded.experiment.seed) };
    }),
  );
}

function dimensionsOf(sweep: SweepFile): Choice[][] {
  const named = Object.entries(sweep.variants).map(([name, settings]) => ({
    label: name,
    spelledOut: name,
    shortLabel: name,
    layers: layersOf(sweep, ['variants', name], settings ?? {}),
  }));
  const axes = Object.entries(sweep.grid).map(([key, values]) =>
    values.map((value, position) => {
      const spelledOut = `${key}=${typeof value === 'string' ? value : JSON.stringify(value)}`;
      // A label goes into run names, and so to trackers and model cards.
      const label = MAY_HOLD_SECRET.test(spelledOut) ? `${key}=#${position + 1}` : spelledOut;
      const shortLabel = label.slice(key.lastIndexOf('.') + 1);
      return { label, spelledOut, shortLabel, layers: layersOf(sweep, ['grid'], { [key]: value }) };
    }),
  );
  return named.length > 0 ? [named, ...axes] : axes;
}

function product(dimensions: Choice[][]): Choice[][] {
  return dimensions.reduce<Choice[][]>(
    (combinations, choices) =>
      combinations.flatMap((earlier) => choices.map((choice) => [...earlier, choice])),
    [[]],
  );
}

function layersOf(sweep: SweepFile, section: KeyPath, settings: Mapping): Layer[] {
  return Object.entries(settings).map(([key, value]) =>
    settingLayer(key, value, { place: sweep.locate([...section, key]).place, folder: sweep.folder }),
  );
}

function loadVariant(variant: string, layers: Layer[]): LoadedExperiment {
  try {
    return loadLayers(layers);
  } catch (error) {
    throw error instanceof InputError ? new InputError(`In the variant ${variant}: ${error.message}`) : error;
  }
}

function stemOf({ name }: SweepFile, choices: Choice[], seed: number): string {
  const words = [name, ...choices.map(({ shortLabel }) => shortLabel)].join('-');
  const plain = words.replace(/[^\p{L}\p{N}_.=+]+/gu, '-').replaceAll('=-', '=');
  return `${[...plain].slice(0, STEM_CHARACTERS).join('').replace(/-$/, '')}-seed${seed}`;
}
