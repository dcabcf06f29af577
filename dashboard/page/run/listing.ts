/** Filters and sorts the list of runs. A sweep is one entry, and so is a run with its descendants. */
import type { RunRow } from '../reply.js';
import { foundersOf, treeOf } from './lineage.js';

export interface Entry {
  sweep: string | null;
  /** The family, or the sweep's runs each with its family, in the order shown. */
  rows: { run: RunRow; depth: number }[];
}

const NATURAL_ORDER = new Intl.Collator('en', { numeric: true });

/** A sweep has no score of its own, and one run's would mislead. What has no value comes last. */
const SORT_KEYS: Record<string, (run: RunRow, sweep: string | null) => string | number | null> = {
  name: ({ name }, sweep) => sweep ?? name,
  method: ({ method }) => method,
  status: ({ status }) => status,
  rounds: ({ roundsDone }) => roundsDone,
  reward: ({ reward }, sweep) => (sweep === null ? reward : null),
  correct: ({ accuracy }, sweep) => (sweep === null ? accuracy : null),
  started: ({ started }) => started,
};

export const SORTS = Object.keys(SORT_KEYS);

/** Every word must be in the run's name, method, sweep or changes. `collapsed` counts as a status. */
export function filtered(runs: RunRow[], words: string, status: string | null): RunRow[] {
  const wanted = words.toLowerCase().split(/\s+/);
  return runs.filter((run) => {
    const text = [run.name, run.method, run.kind, run.sweep, run.variant, ...run.changes]
      .join(' ')
      .toLowerCase();
    const hasStatus = status === null || (status === 'collapsed' ? run.collapsed : run.status === status);
    return hasStatus && wanted.every((word) => text.includes(word));
  });
}

/** `sort` is one of SORTS, after a minus for falling order. Without one, the newest entry comes first. */
export function entriesOf(runs: RunRow[], sort: string | null): Entry[] {
  // A sweep may fork one run many times, and those forks belong to the sweep.
  const detached = runs.map((run) => {
    const parent = runs.find(({ name }) => name === run.parent);
    const beginsSweep = parent && run.sweep !== null && run.sweep !== parent.sweep;
    return beginsSweep ? { ...run, parent: null } : run;
  });

  const entries: Entry[] = [];
  for (const founder of sorted(foundersOf(detached), sort, (run) => [run, null])) {
    const { sweep } = founder;
    const entry = entries.find((other) => sweep !== null && other.sweep === sweep);
    if (entry) entry.rows.push(...treeOf(founder, detached));
    else entries.push({ sweep, rows: treeOf(founder, detached) });
  }
  return sort === null ? entries.reverse() : sorted(entries, sort, ({ rows, sweep }) => [rows[0].run, sweep]);
}

function sorted<Item>(
  items: Item[],
  sort: string | null,
  subjectOf: (item: Item) => [RunRow, string | null],
): Item[] {
  if (sort === null) return items;
  const keyOf = (item: Item): string | number | null => SORT_KEYS[sort.replace(/^-/, '')](...subjectOf(item));
  const sign = sort.startsWith('-') ? -1 : 1;
  return items.toSorted((one, other) => {
    const [a, b] = [keyOf(one), keyOf(other)];
    if (a === null || b === null) return Number(a === null) - Number(b === null);
    return sign * (typeof a === 'number' ? a - Number(b) : NATURAL_ORDER.compare(a, String(b)));
  });
}
