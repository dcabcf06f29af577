/** What `compare` says of a sweep: for each metric and policy, the arms' results beside their curves. */
import type { VNode } from 'preact';
import { useMemo } from 'preact/hooks';
import { Chart } from '../charts/chart.js';
import type { Line } from '../charts/lines.js';
import { ShowAll, stretchOf } from '../charts/zoom.js';
import { counted, interval, UNKNOWN, visible, whole, withSign } from '../format.js';
import { CollapsePill, Setting, Table, toneOf } from '../parts.js';
import type { ReplyOf, RunRow } from '../reply.js';
import { seriesColour } from '../theme.js';

type ComparisonReply = ReplyOf<'/sweeps/:sweep/comparison'>;
type ComparisonPanel = ComparisonReply['panels'][number];
type ArmResult = ComparisonPanel['results'][number];

interface Props {
  comparison: ComparisonReply;
  /** All of the sweep's, whose order gives the colours. */
  arms: string[];
  runs: RunRow[];
  query: URLSearchParams;
}

const AXIS_NOTES = {
  round: '',
  tokens: 'Tokens are those sampled in training, by all policies.',
  seconds: 'Seconds are those that workers spent on training stages.',
};

export function Results(props: Props): VNode {
  const { by, baseline, unfinished, rolledBack, panels } = props.comparison;
  const results = panels.flatMap((panel) => panel.results);
  return (
    <>
      {unfinished > 0 && !props.query.has('at') && (
        <p class="notice warn">
          {counted(unfinished, 'run is', 'runs are')} not completed. The arms are compared at the furthest
          point that every measured run has reached. "Completed runs only" leaves the others out.
        </p>
      )}
      {rolledBack.map(({ arm, rollbacks }) => (
        <p class="notice warn">
          {visible(arm)} collapsed and was rolled back. {visible(rollbacks.join(' '))}
        </p>
      ))}
      {panels.map((panel) => (
        <Panel key={`${panel.metric} ${panel.policy}`} panel={panel} {...props} />
      ))}
      <p class="muted">
        Differences are from {visible(baseline)}, paired by seed. Intervals are 95%. They allow for the seeds
        and for the sampling of rollouts, and those of differences for the number of arms. {AXIS_NOTES[by]}{' '}
        {results.some(({ seeds }) => seeds === 1) &&
          'One seed gives no interval, and cannot tell a gain from noise. '}
        {results.some(({ interpolated }) => interpolated) &&
          '~ marks a mean interpolated between two measurements.'}
      </p>
    </>
  );
}

function Panel({
  panel,
  comparison: { by, baseline, rolledBack },
  arms,
  runs,
  query,
}: Props & { panel: ComparisonPanel }): VNode {
  const { metric, policy, results, curves } = panel;
  const band = query.get('band');
  const lines = useMemo(() => curves.map((curve) => lineOf(curve, arms, band)), [curves, band]);
  const from = Math.min(...curves.map(({ at }) => at[0]));
  const to = Math.max(...curves.map(({ at }) => at[at.length - 1]));
  const place = results.at(0)?.at;
  const absent = arms.filter((arm) => !results.some((result) => result.arm === arm));
  const mean = query.get('gain') === '1' ? '#Gain' : '#Mean';
  return (
    <section>
      <div class="heading">
        <h2>
          {visible(metric)} {policy && `of ${policy}`}{' '}
          <span class="muted">
            {place !== undefined && (by === 'round' ? `at round ${place}` : `at ${whole(place)} ${by}`)}
            {absent.length > 0 && ` · no result for ${visible(absent.join('; '))}`}
          </span>
        </h2>
        <div class="actions">
          <ShowAll query={query}>Show all</ShowAll>
        </div>
      </div>
      <div class="panel">
        <Table
          name={`${metric} ${policy}`}
          headings={['Arm', '#Seeds', mean, '#Interval', '#Difference', '#Interval', '']}
        >
          {results
            .toSorted((a, b) => b.mean - a.mean)
            .map((result) => (
              <Result
                result={result}
                colour={seriesColour(arms.indexOf(result.arm))}
                isBaseline={result.arm === baseline}
                collapsed={
                  rolledBack.some(({ arm }) => arm === result.arm)
                    ? runs.filter(
                        ({ variant, replaced, rollback }) => variant === result.arm && (replaced || rollback),
                      )
                    : []
                }
              />
            ))}
        </Table>
        <Chart
          metric={metric}
          note={policy}
          axis={by}
          lines={lines}
          stretch={stretchOf(query, { from, to })}
        />
      </div>
    </section>
  );
}

function lineOf(curve: ComparisonPanel['curves'][number], arms: string[], band: string | null): Line {
  const { arm, at, mean, low, high, min, max } = curve;
  const edges = band === 'range' ? { low: min, high: max } : { low, high };
  const colour = seriesColour(arms.indexOf(arm));
  return { label: arm, colour, dash: [], at, values: mean, band: band === 'none' ? undefined : edges };
}

function Result({
  result,
  colour,
  isBaseline,
  collapsed,
}: {
  result: ArmResult;
  colour: string;
  isBaseline: boolean;
  /** The arm's runs that were rolled back, and the forks that took their place. */
  collapsed: RunRow[];
}): VNode {
  const {
    arm,
    seeds,
    mean,
    low,
    high,
    pairs,
    difference,
    difference_low: least,
    difference_high: most,
  } = result;
  // As in `compare`: three places suit shares, and would hide a learning rate.
  const size = (value: number): string => {
    const isTiny = Math.abs(mean) < 0.01 && Math.abs(value) > 1e-12 && Math.abs(value) < 1e-3;
    return isTiny ? Math.abs(value).toExponential(1) : Math.abs(value).toFixed(3);
  };
  const plain = (value: number): string => (value < 0 ? `−${size(value)}` : size(value));
  const signed = (value: number): string => withSign(value, size(value));
  const tone = toneOf(least, most);
  const verdict =
    least === null ? 'too few pairs' : ({ up: 'higher', down: 'lower' }[tone] ?? 'within noise');
  return (
    <tr>
      <td class="wraps">
        <span class="dot" style={{ color: colour }} /> <Setting text={arm} />
        {collapsed.length > 0 && (
          <>
            {' '}
            <CollapsePill runs={collapsed}>collapsed</CollapsePill>
          </>
        )}
      </td>
      <td class="number">{seeds}</td>
      <td class="number">
        <b>
          {result.interpolated && '~'}
          {plain(mean)}
        </b>
      </td>
      <td class="number muted">{interval(low, high, plain)}</td>
      <td class={`number toned ${tone}`} title={counted(pairs, 'pair')}>
        {difference === null ? UNKNOWN : signed(difference)}
      </td>
      <td class="number muted">{interval(least, most, signed)}</td>
      <td>
        <span class={`pill ${tone}`}>{isBaseline ? 'baseline' : verdict}</span>
      </td>
    </tr>
  );
}
