/** Each collapse with its evidence, rollouts from before and after, and the way back. */
import type { VNode } from 'preact';
import { COLLAPSES_ANCHOR } from '../../links.js';
import { figure, visible } from '../format.js';
import { Prose } from '../parts.js';
import type { CollapseRow } from '../reply.js';
import { Answer } from '../rollouts/votes.js';

export function Collapses({
  collapses,
  namesRuns,
}: {
  collapses: CollapseRow[];
  namesRuns: boolean;
}): VNode | null {
  if (collapses.length === 0) return null;
  return (
    <section id={COLLAPSES_ANCHOR}>
      <h2>Collapses</h2>
      <div class="collapses">
        {collapses.map((collapse) => (
          <Collapse collapse={collapse} namesRun={namesRuns} />
        ))}
      </div>
    </section>
  );
}

function Collapse({ collapse, namesRun }: { collapse: CollapseRow; namesRun: boolean }): VNode {
  const { run, headline, evidence, recovered, moved, examples, fork, rebuild, advice } = collapse;
  return (
    <article class="card collapse">
      <h3>{namesRun ? `${run}: ${headline}` : headline}</h3>
      <p>
        {evidence} {recovered !== null && `It had recovered by round ${recovered}.`}
      </p>
      {moved.map(({ metric, round, value, usual }) => (
        <p class="muted">
          In round {round}, {metric} rose to {figure(value)}, from at most {figure(usual)}.
        </p>
      ))}
      <div class="examples">
        {examples.map(({ id, round, problem, text, answer, correct }) => (
          <a href={`/rollouts/${id}`}>
            <span class="muted">round {round}</span>
            <span class="muted">{visible(problem)}</span>
            <code>{visible(text)}</code>
            <Answer answer={answer} correct={correct} />
          </a>
        ))}
      </div>
      {fork === null ? (
        <p class="muted">No checkpoint from before it is kept.</p>
      ) : (
        <p class="muted">
          Return to before it: <code class="command">{fork}</code> With the same settings it would collapse
          again, so add <code>--set</code> and try <Prose text={advice} />.
        </p>
      )}
      {rebuild !== null && (
        <p class="muted">
          To start from round {collapse.round - 1} instead, first: <code class="command">{rebuild}</code>
        </p>
      )}
    </article>
  );
}
