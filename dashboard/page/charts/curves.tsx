/** The charts of one run or several. The address says which metrics, and which stretch of rounds. */
import type { VNode } from 'preact';
import { useLayoutEffect, useMemo, useRef } from 'preact/hooks';
import { MAX_CHARTED, withQuery } from '../../links.js';
import { amended, go } from '../address.js';
import { visible } from '../format.js';
import { Loaded } from '../parts.js';
import { useReply, type CollapseRow, type ReplyOf, type RunRow } from '../reply.js';
import { Collapses } from '../run/collapses.js';
import { Chart } from './chart.js';
import { linesOf } from './lines.js';
import { marksOf } from './marks.js';
import { ShowAll, stretchOf } from './zoom.js';

type CurvesReply = ReplyOf<'/curves'>;

export function Curves({ runs, query }: { runs: RunRow[]; query: URLSearchParams }): VNode {
  const run = runs.map(({ name }) => name);
  const revision = runs.map((row) => row.revision).join();
  const metrics = [...new Set(query.getAll('metric'))];
  const curves = useReply<'/curves'>(withQuery('/curves', { run, metric: metrics.slice(0, MAX_CHARTED) }), {
    revision,
  });
  // Looking for collapses takes longest, so the curves go first.
  const found = useReply<'/collapses'>(curves.data ? withQuery('/collapses', { run }) : null, { revision });
  const collapses = found.data ?? [];
  return (
    <>
      <LeftOut what="metrics" names={metrics.slice(MAX_CHARTED)} />
      <Loaded reply={curves}>
        {(data) => <Charts runs={runs} data={data} collapses={collapses} query={query} />}
      </Loaded>
      <Loaded reply={found}>{() => <Collapses collapses={collapses} namesRuns={runs.length > 1} />}</Loaded>
    </>
  );
}

export function LeftOut({ what, names }: { what: string; names: string[] }): VNode | null {
  if (names.length === 0) return null;
  return (
    <p class="notice warn">
      A page charts at most {MAX_CHARTED} {what}. Left out: {visible(names.join(', '))}.
    </p>
  );
}

interface ChartsProps {
  runs: RunRow[];
  data: CurvesReply;
  collapses: CollapseRow[];
  query: URLSearchParams;
}

function Charts({ runs, data, collapses, query }: ChartsProps): VNode {
  const names = runs.map(({ name }) => name);
  const lines = useMemo(() => linesOf(data.charts, names), [data]);
  const shown = data.charts.map(({ metric }) => metric);
  const show = (metric: string[]): void => go(amended({ metric }));
  const from = Math.min(...runs.map(({ firstRound }) => firstRound));
  const to = Math.max(...runs.map(({ roundsDone }) => roundsDone));

  const grid = useRef<HTMLDivElement>(null);
  const added = useRef<string | null>(null);
  const add = (metric: string): void => {
    added.current = metric;
    show([...shown, metric]);
  };
  useLayoutEffect(() => {
    if (added.current !== shown.at(-1)) return;
    added.current = null;
    grid.current?.lastElementChild?.scrollIntoView({ block: 'center' });
  }, [data]);

  if (data.metrics.length === 0) return <p class="empty">Curves appear once the first round is measured.</p>;
  return (
    <section>
      <div class="heading">
        <h2>
          Curves <span class="muted">Click a point to open its round. Drag to zoom.</span>
        </h2>
        <div class="actions">
          <ShowAll query={query}>Show all rounds</ShowAll>
          <MetricPicker metrics={data.metrics.filter((name) => !shown.includes(name))} add={add} />
        </div>
      </div>
      <div class="charts" ref={grid}>
        {shown.map((metric, index) => (
          <Chart
            key={metric}
            metric={metric}
            lines={lines[index]}
            marks={marksOf(collapses, names)}
            stretch={stretchOf(query, { from, to })}
            remove={() => show(shown.filter((other) => other !== metric))}
          />
        ))}
      </div>
    </section>
  );
}

/** It adds on the button, not on a change of choice, since arrow keys change the choice at every step. */
function MetricPicker({ metrics, add }: { metrics: string[]; add: (metric: string) => void }): VNode {
  const submit = (event: Event): void => {
    event.preventDefault();
    const metric = new FormData(event.target as HTMLFormElement).get('metric');
    if (typeof metric === 'string') add(metric);
  };
  return (
    <form class="actions" onSubmit={submit}>
      <select name="metric" aria-label="Metric">
        {metrics.map((metric) => (
          <option key={metric}>{metric}</option>
        ))}
      </select>
      <button>Add chart</button>
    </form>
  );
}
