/** One policy's confusion matrix. With many labels it is a map of colours, and a list names the commonest mistakes. */
import type { VNode } from 'preact';
import { counted, percent, visible, whole } from '../format.js';
import { Table } from '../parts.js';
import type { ReplyOf } from '../reply.js';

export type AnswersReply = ReplyOf<'/runs/:run/answers'>;
type Counts = Pick<AnswersReply['answerers'][number], 'cells' | 'withoutGold'>;
type Cell = Counts['cells'][number];

/** With more labels than this, cells have no room for their counts. */
const FEW_LABELS = 12;
/** A task may have 1,000 labels, and so a million cells. */
const MOST_LABELS = 100;
const MISTAKES_LISTED = 10;

/** It needs at least one cell. */
export function Confusion({
  name,
  labels,
  cells,
  withoutGold,
}: Counts & { name: string; labels: string[] }): VNode {
  const isMany = labels.length > FEW_LABELS;
  const mistakes = cells
    .filter(({ gold, answer }) => gold !== answer)
    .sort((a, b) => b.rollouts - a.rollouts);
  const shown = mostConfused(labels, mistakes);
  const totals = new Map<string, number>();
  for (const { gold, rollouts } of cells) totals.set(gold, rollouts + (totals.get(gold) ?? 0));
  const all = countOf(cells);
  return (
    <section class={isMany ? 'confusion many' : 'confusion'}>
      <h3>
        {name}{' '}
        <span class="muted">
          {percent(1 - countOf(mistakes) / all)} right of {counted(all, 'rollout')}.
          {withoutGold > 0 && ` ${whole(withoutGold)} more have no gold.`}
          {shown.length < labels.length && ` The ${shown.length} labels of the commonest mistakes are drawn.`}
        </span>
      </h3>
      {isMany && mistakes.length > 0 && (
        <Table
          name={`Commonest mistakes of ${name}`}
          headings={['Commonest mistakes: gold', 'Answer', '#Rollouts', '#Share of that gold']}
        >
          {mistakes.slice(0, MISTAKES_LISTED).map(({ gold, answer, rollouts, example }) => (
            <tr>
              <td class="wraps">{visible(gold)}</td>
              <td class="wraps">
                <a href={`/rollouts/${example}`}>{visible(answer ?? 'no answer')}</a>
              </td>
              <td class="number">{whole(rollouts)}</td>
              <td class="number">{percent(rollouts / (totals.get(gold) as number))}</td>
            </tr>
          ))}
        </Table>
      )}
      <div class="card scrolls matrix" role="region" aria-label={`Confusion of ${name}`} tabIndex={0}>
        <Matrix labels={shown} cells={cells} totals={totals} />
      </div>
    </section>
  );
}

/**
 * A cell is shaded by its share of its row, so that a small class shows as well as a large one. A label that no problem
 * has as gold has no row.
 */
function Matrix({
  labels,
  cells,
  totals,
}: {
  labels: string[];
  cells: Cell[];
  totals: Map<string, number>;
}): VNode {
  const byPlace = new Map(cells.map((cell) => [JSON.stringify([cell.gold, cell.answer]), cell]));
  const cellAt = (gold: string, answer: string): Cell | undefined =>
    byPlace.get(JSON.stringify([gold, answer]));
  return (
    <table style={{ '--labels': labels.length }}>
      <thead>
        <tr>
          <td />
          {labels.map((label) => (
            <th scope="col" title={visible(label)}>
              <span>{visible(label)}</span>
            </th>
          ))}
          <th scope="col" class="recall">
            right
          </th>
        </tr>
      </thead>
      <tbody>
        {labels.map((gold) => {
          const total = totals.get(gold);
          return (
            total && (
              <tr>
                <th scope="row" title={visible(gold)}>
                  {visible(gold)}
                </th>
                {labels.map((answer) => (
                  <td>{shaded(cellAt(gold, answer), total)}</td>
                ))}
                <td class="recall">{percent((cellAt(gold, gold)?.rollouts ?? 0) / total)}</td>
              </tr>
            )
          );
        })}
      </tbody>
    </table>
  );
}

/** Thousands of cells would trap the Tab key, so it passes them by. */
function shaded(cell: Cell | undefined, total: number): VNode | null {
  if (!cell) return null;
  const { gold, answer, rollouts, example } = cell;
  const title = `gold ${gold}, answered ${answer}: ${whole(rollouts)} of ${counted(total, 'rollout')}`;
  return (
    <a
      class={gold === answer ? 'right' : 'wrong'}
      style={{ '--share': rollouts / total }}
      href={`/rollouts/${example}`}
      title={visible(title)}
      tabIndex={-1}
    >
      <span>{whole(rollouts)}</span>
    </a>
  );
}

/** In their own order. `mistakes` has the commonest first. */
function mostConfused(labels: string[], mistakes: Cell[]): string[] {
  const ranked = new Set([...mistakes.flatMap(({ gold, answer }) => [gold, answer ?? gold]), ...labels]);
  const kept = new Set([...ranked].slice(0, MOST_LABELS));
  return labels.filter((label) => kept.has(label));
}

function countOf(cells: Cell[]): number {
  return cells.reduce((total, { rollouts }) => total + rollouts, 0);
}
