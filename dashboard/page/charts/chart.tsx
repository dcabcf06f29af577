/** One metric's chart. Its legend gives the values under the cursor, or else the last in view. */
import type { VNode } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import type uPlot from 'uplot';
import { amended, go } from '../address.js';
import { figure, visible } from '../format.js';
import { useTheme } from '../theme.js';
import type { Line, Stretch } from './lines.js';
import type { Mark } from './marks.js';
import { createPlot, moveCursor, pick, styleOf, updatePlot, type Drawing } from './plot.js';

const STEP_BY_KEY: Record<string, number> = { ArrowLeft: -1, ArrowRight: 1, Home: -Infinity, End: Infinity };

interface Props {
  metric: string;
  /** Follows the metric in the caption. */
  note?: string;
  axis?: string;
  lines: Line[];
  marks?: Mark[];
  stretch: Stretch;
  remove?: () => void;
}

export function Chart({ metric, note, axis = 'round', lines, marks = [], stretch, remove }: Props): VNode {
  const [cursor, setCursor] = useState<number | null>(null);
  const folder = metric.slice(0, metric.indexOf('/') + 1);
  const drawing: Drawing = {
    ...{ axis, lines, stretch, marks },
    onCursor: setCursor,
    onPick: ({ linkAt }, at) => linkAt && go(linkAt(at)),
    onZoom: (zoom) => go(amended({ ...zoom })),
  };
  const isInView = (at: number): boolean => at >= stretch.from && at <= stretch.to;
  const pointed = cursor !== null && isInView(cursor) ? cursor : null;
  const places = lines.map(({ at }) => pointed ?? at.findLast(isInView));
  const place = Math.max(...places.map((own) => own ?? -Infinity));
  const nameOf = (at: number): string => (axis === 'round' ? `round ${at}` : `${figure(at)} ${axis}`);
  return (
    <figure class="card chart">
      <figcaption>
        <span class="metric" title={metric}>
          <span class="muted">{folder}</span>
          {metric.slice(folder.length)} {note && <span class="muted">{note}</span>}
        </span>
        <span class="muted cursor">{Number.isFinite(place) && nameOf(place)}</span>
        {remove && (
          <button class="more" aria-label={`Remove ${metric}`} onClick={remove}>
            ×
          </button>
        )}
      </figcaption>
      {lines.length > 0 ? <Plot metric={metric} drawing={drawing} /> : <p class="empty">No values</p>}
      <ul class="legend">
        {lines.map((line, index) => {
          const own = places[index];
          return (
            <LegendEntry
              line={line}
              at={own}
              note={own !== undefined && own !== place ? nameOf(own) : null}
            />
          );
        })}
      </ul>
    </figure>
  );
}

function Plot({ metric, drawing }: { metric: string; drawing: Drawing }): VNode {
  const host = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot | null>(null);
  const { lines, marks, stretch } = drawing;
  const latest = useRef(drawing);
  latest.current = drawing;
  const style = useTheme() + styleOf(drawing);

  useLayoutEffect(() => {
    const element = host.current as HTMLDivElement;
    const drawn = (plot.current = createPlot(element, latest));
    const observer = new ResizeObserver(() => {
      if (drawn.width !== element.clientWidth)
        drawn.setSize({ width: element.clientWidth, height: drawn.height });
    });
    observer.observe(element);
    return () => {
      observer.disconnect();
      drawn.destroy();
    };
  }, [style]);
  useLayoutEffect(() => {
    if (plot.current) updatePlot(plot.current, drawing);
  }, [style, lines, JSON.stringify(marks), stretch.from, stretch.to]);

  const onKey = (event: KeyboardEvent): void => {
    if (!plot.current) return;
    if (event.key === 'Enter') return pick(plot.current, drawing);
    if (!(event.key in STEP_BY_KEY)) return;
    event.preventDefault();
    moveCursor(plot.current, STEP_BY_KEY[event.key] * (event.shiftKey ? 10 : 1));
  };
  const label = [
    `${metric} by ${drawing.axis}`,
    ...marks.map(({ round }) => `collapse at round ${round}`),
  ].join(', ');
  return <div class="plot" ref={host} tabIndex={0} role="application" aria-label={label} onKeyDown={onKey} />;
}

/** `note` names the place of a line that ends before the others. */
function LegendEntry({ line, at, note }: { line: Line; at?: number; note: string | null }): VNode {
  const { label, colour, dash, values } = line;
  return (
    <li>
      <svg width="16" height="4" style={{ stroke: colour }} aria-hidden>
        <path d="M0 2H16" stroke-width="2" stroke-dasharray={dash.join(' ')} />
      </svg>
      <span class="muted">{visible(label)}</span>
      <b>{figure(at === undefined ? null : values[line.at.indexOf(at)])}</b>
      {note && <small>({note})</small>}
    </li>
  );
}
