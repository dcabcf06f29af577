/** Finds the training problems that other splits have too. */
import type { Problem } from '../../methods/vocabulary.js';
import { optionsOf } from '../math/options.js';
import { passagesOf } from './context.js';
import { chatContextOf } from './conversation.js';
import { canonicalForm, textKeyOf } from './fingerprint.js';
import { rowsAt, type Split } from './split.js';

export interface Overlap {
  /** The positions of the training problems that another split has too. */
  positions: Set<number>;
  /** For each of the other splits, how many of its problems are also in training. */
  counts: number[];
}

/** Problems are the same if their text, earlier turns, passages, images, options in any order, and `columns` are. Only `others` are held in memory. */
export function overlapOf(train: Split, others: Split[], columns: string[] = []): Overlap {
  const positions = new Set<number>();
  if (others.length === 0) return { positions, counts: [] };
  const formOf = ({ problem }: { problem: Problem }): string =>
    canonicalForm(problem.text, [
      ...chatContextOf(problem).before.flatMap(({ role, content }) =>
        role === 'system' ? [] : canonicalForm(content),
      ),
      ...passagesOf(problem).map((passage) => canonicalForm(passage)),
      ...optionsOf(problem).sort(),
      ...(problem.images ?? []),
      ...columns.map((name) => canonicalForm(JSON.stringify(problem.columns[name] ?? null))),
    ]);
  const forms = others.map(({ rows }) => Array.from(rows, formOf));
  const evaluated = new Set(forms.flat());
  const shared = new Set<string>();
  const keys = new Set(
    others.flatMap(({ rows }) => Array.from(rows, ({ problem }) => textKeyOf(problem.text))),
  );
  const suspects: number[] = [];
  for (let position = 0; position < train.rows.length; position++)
    if (!train.textKeys || keys.has(train.textKeys[position])) suspects.push(position);
  let at = 0;
  for (const row of rowsAt(train, suspects)) {
    const position = suspects[at++];
    const form = formOf(row);
    if (!evaluated.has(form)) continue;
    shared.add(form);
    positions.add(position);
  }
  return { positions, counts: forms.map((ofSplit) => ofSplit.filter((form) => shared.has(form)).length) };
}
