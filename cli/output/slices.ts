/** What `analyze --by` prints. */
import type { Slice, SlicedSplit, Slicing } from '../../analysis/problems/slices.js';
import { percent, table, type Cell } from './format.js';
import { harmless, print } from './terminal.js';

const VALUE_WIDTH = 40;
const LEGEND = 'Gains are in points of accuracy, with 95% intervals over problems.';

export function printSlicing({ column, splits, notes }: Slicing): void {
  const sections = [...splits.map((split) => sectionOf(column, split)), LEGEND, ...notes.map(harmless)];
  print(`\n${sections.join('\n\n')}`);
}

function sectionOf(column: string, { split, early_rounds, late_rounds, slices }: SlicedSplit): string {
  const early = early_rounds ? `early is ${roundsOf(early_rounds)}, and ` : '';
  const title = `${split} by ${harmless(column)}: ${early}late is ${roundsOf(late_rounds)}`;
  const hasLabels = slices.some(({ late_wrong_labels }) => late_wrong_labels !== null);
  const header = [column, 'policy', 'problems', 'early', 'late', 'gain', 'interval'];
  const rows = slices.map((slice) => [
    ...cellsOf(slice),
    ...(hasLabels ? [percent(slice.early_wrong_labels), percent(slice.late_wrong_labels)] : []),
  ]);
  return `${title}\n${table(hasLabels ? [...header, 'wrong pseudo-labels early', 'late'] : header, rows, VALUE_WIDTH)}`;
}

function cellsOf({ value, answerer, problems, early, late, gain, gain_low, gain_high }: Slice): Cell[] {
  return [
    value ?? '(none)',
    answerer,
    problems,
    percent(early),
    percent(late),
    gain === null ? null : points(gain),
    gain_low === null || gain_high === null ? null : `${points(gain_low)} to ${points(gain_high)}`,
  ];
}

function roundsOf([from, to]: [number, number]): string {
  return from === to ? `round ${from}` : `rounds ${from} to ${to}`;
}

function points(share: number): string {
  return `${share < 0 ? '' : '+'}${(100 * share).toFixed(1)}`;
}
