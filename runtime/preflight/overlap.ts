/** Keeps the evaluation problems out of a run that would train on their gold. */
import { tasksOf, type Experiment } from '../../spec/experiment.js';
import { goldReadersOf } from '../../spec/graph.js';
import { overlapOf } from '../../tasks/data/overlap.js';
import { partOf, type Split } from '../../tasks/data/split.js';
import { unknownColumns } from '../../tasks/template.js';

type Sets = Record<string, Split>;

export function dropsOverlap({ data: { overlap }, stages }: Experiment): boolean {
  return overlap === 'auto' ? goldReadersOf(stages).length > 0 : overlap === 'drop';
}

/** `train` without the problems that `sets` have too, and a sentence that says how many. Null if there are none. */
export function withoutOverlap(
  experiment: Experiment,
  train: Split,
  sets: Sets,
): { split: Split; notice: string } | null {
  const { positions, counts } = overlapOf(train, Object.values(sets), posedColumns(experiment));
  if (positions.size === 0) return null;
  const kept = [...Array(train.rows.length).keys()].filter((position) => !positions.has(position));
  return {
    split: partOf(train, kept),
    notice:
      `${positions.size} of the ${train.rows.length} problems in data.train are left out of training, since they are ` +
      `also ${sharesOf(sets, counts).join(' and ')}. To train on them, set \`data.overlap: keep\`.`,
  };
}

export function overlapWarnings(experiment: Experiment, train: Split, sets: Sets): string[] {
  const { counts } = overlapOf(train, Object.values(sets), posedColumns(experiment));
  return sharesOf(sets, counts).map((share) => `${share} are also in data.train, so its score may flatter.`);
}

function sharesOf(sets: Sets, counts: number[]): string[] {
  return Object.entries(sets).flatMap(([name, { rows }], at) =>
    counts[at] === 0 ? [] : `${counts[at]} of the ${rows.length} problems in ${name}`,
  );
}

/** A column that every set's prompt shows, such as a passage, is part of the problem. */
function posedColumns(experiment: Experiment): string[] {
  const [first, ...others] = tasksOf(experiment).map(({ system = '', template = '' }) =>
    unknownColumns(`${system}\n${template}`, { problem: '' }),
  );
  return first.filter((column) => others.every((columns) => columns.includes(column)));
}
