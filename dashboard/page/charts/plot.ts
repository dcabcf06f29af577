/** Draws lines with uPlot, and turns clicks and drags on them into places on the x axis. */
import uPlot from 'uplot';
import { figure } from '../format.js';
import { resolved } from '../theme.js';
import { drawBands, withBands } from './bands.js';
import type { Line, Stretch } from './lines.js';
import { drawMarks, type Mark } from './marks.js';

export interface Drawing {
  /** What the x axis counts, in the singular if it is rounds. */
  axis: string;
  lines: Line[];
  marks: Mark[];
  stretch: Stretch;
  onCursor(at: number | null): void;
  onPick(line: Line, at: number): void;
  onZoom(stretch: Stretch): void;
}

const FONT = '11px Inter, system-ui, sans-serif';
/** A press that travels fewer pixels is a click, not a drag. */
const LEAST_DRAG = 8;
/** Lines with more points than this are drawn thinner, and without dots. */
const FEW_POINTS = 60;
const WHOLE_STEPS = [0, 1, 2, 3, 4, 5, 6].flatMap((power) => [1, 2, 5].map((step) => step * 10 ** power));
const ROUND_TICKS: uPlot.Axis = { space: 44, incrs: WHOLE_STEPS };
const COMPUTE_TICKS: uPlot.Axis = { space: 64, values: (_, ticks) => ticks.map(figure) };

/** What a plot fixes when it is made. Any other change needs only `updatePlot`, which keeps the cursor. */
export function styleOf({ axis, lines }: Drawing): string {
  return axis + JSON.stringify(lines.map((line) => [line.colour, line.dash, isSparse(line)]));
}

/** It is blank until the first `updatePlot`. */
export function createPlot(host: HTMLElement, drawing: { current: Drawing }): uPlot {
  const grid = { stroke: resolved('var(--grid)'), width: 1 };
  const axis = { stroke: resolved('var(--muted)'), font: FONT, ticks: { show: false }, gap: 4 };
  const options: uPlot.Options = {
    width: host.clientWidth,
    height: host.clientHeight,
    padding: [14, 12, 0, 0],
    legend: { show: false },
    scales: {
      x: { time: false, range: () => [drawing.current.stretch.from, drawing.current.stretch.to] },
      y: { range: (_, min, max) => rangeOf(...withBands(drawing.current, min, max)) },
    },
    axes: [
      {
        ...axis,
        ...(drawing.current.axis === 'round' ? ROUND_TICKS : COMPUTE_TICKS),
        size: 24,
        grid: { show: false },
      },
      { ...axis, size: 46, space: 28, grid, values: (_, ticks) => ticks.map(figure) },
    ],
    series: [{}, ...drawing.current.lines.map(seriesOf)],
    cursor: {
      y: false,
      sync: { key: 'rounds', filters: { pub: (type) => ['mousemove', 'mouseleave'].includes(type) } },
      drag: { setScale: false, dist: LEAST_DRAG },
      bind: { dblclick: () => null },
    },
    hooks: {
      drawAxes: [
        (plot) => drawMarks(plot, drawing.current.marks),
        (plot) => drawBands(plot, drawing.current.lines),
      ],
      setCursor: [(plot) => drawing.current.onCursor(placeUnder(plot))],
      setSelect: [(plot) => zoomToSelection(plot, drawing.current)],
    },
  };
  const plot = new uPlot(options, undefined, host);
  // uPlot swallows the click that ends a drag.
  plot.over.addEventListener('click', () => pick(plot, drawing.current));
  return plot;
}

export function updatePlot(plot: uPlot, { lines }: Drawing): void {
  plot.setData(uPlot.join(lines.map(({ at, values }) => [at, values])));
}

/** Moves the cursor by some points. Without a cursor, it starts just after the last point in view. */
export function moveCursor(plot: uPlot, points: number): void {
  const { min = 0, max = 0 } = plot.scales.x;
  const inView = Array.from(plot.data[0]).filter((at) => at >= min && at <= max);
  const current = placeUnder(plot);
  const index = (current === null ? inView.length : inView.indexOf(current)) + points;
  const at = inView[Math.max(0, Math.min(index, inView.length - 1))];
  if (at !== undefined) plot.setCursor({ left: plot.valToPos(at, 'x'), top: 0 });
}

/** Picks the point under the cursor, on the line that is nearest to it. */
export function pick(plot: uPlot, drawing: Drawing): void {
  const place = placeUnder(plot);
  if (place === null) return;
  const distanceOf = ({ at, values }: Line): number =>
    Math.abs(plot.valToPos(values[at.indexOf(place)], 'y') - (plot.cursor.top ?? 0));
  const there = drawing.lines.filter(({ at }) => at.includes(place));
  drawing.onPick(there.sort((a, b) => distanceOf(a) - distanceOf(b))[0], place);
}

function placeUnder({ cursor: { idx }, data }: uPlot): number | null {
  return idx === null || idx === undefined ? null : (data[0][idx] ?? null);
}

/** Values up to 1 are mostly shares, whose axis must not run beyond it. */
function rangeOf(min: number, max: number): uPlot.Range.MinMax {
  if (min === 0 && max === 0) return [0, 1];
  const [low, high] = uPlot.rangeNum(min, max, 0.1, true);
  return [low, high !== null && max <= 1 ? Math.min(high, 1) : high];
}

function isSparse({ at }: Line): boolean {
  return at.length <= FEW_POINTS;
}

function seriesOf(line: Line): uPlot.Series {
  const stroke = resolved(line.colour);
  return {
    stroke,
    width: isSparse(line) ? 1.75 : 1.5,
    dash: line.dash.map((length) => length * uPlot.pxRatio),
    spanGaps: true,
    points: { show: isSparse(line), size: 4.5, fill: stroke },
  };
}

function zoomToSelection(plot: uPlot, drawing: Drawing): void {
  const { left, width } = plot.select;
  if (width < LEAST_DRAG) return;
  plot.setSelect({ left: 0, top: 0, width: 0, height: 0 }, false);
  drawing.onZoom({
    from: Math.floor(plot.posToVal(left, 'x')),
    to: Math.ceil(plot.posToVal(left + width, 'x')),
  });
}
