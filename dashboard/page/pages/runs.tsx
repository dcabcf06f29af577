/** Every run, with its forks, replays and evaluations beneath it. A sweep is one row until it is unfolded. */
import type { VNode } from 'preact';
import { compareLink, sweepLink } from '../../links.js';
import { amended, go } from '../address.js';
import { Choice, Filter } from '../controls.js';
import { counted, figure, moment, percent, UNKNOWN, visible } from '../format.js';
import { Heading, Link, Loaded, Progress, RunStatus, Step } from '../parts.js';
import { useReply, type RunRow } from '../reply.js';
import { Name } from '../run/lineage.js';
import { entriesOf, filtered, SORTS } from '../run/listing.js';
import { sizeOf, Statuses, TotalProgress } from '../sweep/arms.js';

const STATUSES = [
  'queued',
  'running',
  'paused',
  'interrupted',
  'completed',
  'failed',
  'cancelled',
  'collapsed',
];

/** A heading, and the order that its first click gives. */
const COLUMNS = {
  Run: 'name',
  Method: 'method',
  Status: 'status',
  Rounds: '-rounds',
  'Last reward': '-reward',
  'Last correct': '-correct',
  Started: '-started',
};

interface Ticks {
  chosen: string[];
  toggle: (name: string) => void;
}

export function RunsPage({ query }: { query: URLSearchParams }): VNode {
  const reply = useReply<'/runs'>('/runs', { live: true });
  const chosen = query.getAll('tick').filter((name) => reply.data?.some((run) => run.name === name));
  const toggle = (name: string): void => go(amended({ tick: toggled(chosen, name) }), { replace: true });
  return (
    <>
      <Heading title="Runs">
        <Filter name="q" label="Filter by name, method or setting" query={query} />
        <Choice name="status" label="Status" query={query} options={[['', 'any'], ...STATUSES]} />
        <Step to={chosen.length > 1 ? compareLink(chosen) : null}>
          {chosen.length > 1 ? `Overlay ${chosen.length} runs` : 'Tick runs to overlay them'}
        </Step>
      </Heading>
      <Loaded reply={reply}>{(runs) => <List runs={runs} query={query} ticks={{ chosen, toggle }} />}</Loaded>
    </>
  );
}

function toggled(names: string[], name: string): string[] {
  return names.includes(name) ? names.filter((other) => other !== name) : [...names, name];
}

function List({ runs, query, ticks }: { runs: RunRow[]; query: URLSearchParams; ticks: Ticks }): VNode {
  const sort = query.get('sort');
  if (sort !== null && !SORTS.includes(sort.replace(/^-/, ''))) {
    return (
      <p class="notice bad" role="alert">
        The value of "sort" is wrong. Choose from {SORTS.join(', ')}, with a minus for falling order.
      </p>
    );
  }
  if (runs.length === 0) {
    return (
      <p class="empty">
        There are no runs yet. Start one with <code>cohort run</code>.
      </p>
    );
  }
  const entries = entriesOf(filtered(runs, query.get('q') ?? '', query.get('status')), sort);
  const unchecked = runs.filter(({ collapsed }) => collapsed === null).length;
  const wait = query.get('status') === 'collapsed' && unchecked > 0 && (
    <p class="notice warn">Still looking for collapses in {counted(unchecked, 'run')}.</p>
  );
  if (entries.length === 0) return wait || <p class="empty">No run passes the filter.</p>;
  const open = query.getAll('open');
  return (
    <>
      {wait}
      <div class="card scrolls">
        <table class="runs">
          <thead>
            <tr>
              <td />
              {Object.entries(COLUMNS).map(([heading, order]) => (
                <SortingHeading heading={heading} order={order} sort={sort} />
              ))}
            </tr>
          </thead>
          <tbody>
            {entries.flatMap(({ sweep, rows }) => {
              const rowsAt = (indent: number): VNode[] =>
                rows.map(({ run, depth }) => (
                  <Row key={run.name} run={run} depth={depth + indent} {...ticks} />
                ));
              if (sweep === null) return rowsAt(0);
              const members = runs.filter((run) => run.sweep === sweep);
              const passing = rows.filter(({ run }) => run.sweep === sweep).length;
              const row = (
                <SweepRow key={`/${sweep}`} sweep={sweep} runs={members} passing={passing} open={open} />
              );
              return open.includes(sweep) ? [row, ...rowsAt(1)] : [row];
            })}
          </tbody>
        </table>
      </div>
    </>
  );
}

function SortingHeading({
  heading,
  order,
  sort,
}: {
  heading: string;
  order: string;
  sort: string | null;
}): VNode {
  const reverse = order.startsWith('-') ? order.slice(1) : `-${order}`;
  const direction = sort?.startsWith('-') ? 'descending' : 'ascending';
  return (
    <th
      class={heading.startsWith('Last') ? 'number' : ''}
      aria-sort={sort === order || sort === reverse ? direction : undefined}
    >
      <Link to={amended({ sort: sort === order ? reverse : order })}>{heading}</Link>
    </th>
  );
}

function Row({ run, depth, chosen, toggle }: { run: RunRow; depth: number } & Ticks): VNode {
  return (
    <tr>
      <td class="tick">
        <input
          type="checkbox"
          checked={chosen.includes(run.name)}
          aria-label={`Overlay ${run.name}`}
          onChange={() => toggle(run.name)}
        />
      </td>
      <td>
        <Name run={run} depth={depth} />
      </td>
      <td>{run.method}</td>
      <td>
        <span class="pills">
          <RunStatus run={run} />
        </span>
      </td>
      <td>
        <Progress done={run.roundsDone} of={run.rounds} />
      </td>
      <td class="number">{figure(run.reward)}</td>
      <td class="number">{percent(run.accuracy)}</td>
      <Started time={run.started} />
    </tr>
  );
}

interface SweepProps {
  sweep: string;
  runs: RunRow[];
  /** How many of them pass the filter. */
  passing: number;
  /** The sweeps that are unfolded. */
  open: string[];
}

function SweepRow({ sweep, runs, passing, open }: SweepProps): VNode {
  const isOpen = open.includes(sweep);
  return (
    <tr>
      <td class="tick">
        <button
          class="more"
          aria-expanded={isOpen}
          aria-label={`Runs of ${sweep}`}
          onClick={() => go(amended({ open: toggled(open, sweep) }), { replace: true })}
        >
          {isOpen ? '▼' : '►'}
        </button>
      </td>
      <td>
        <div class="name">
          <Link to={sweepLink(sweep)}>{visible(sweep)}</Link>
          <span class="muted">
            sweep of {sizeOf(runs)}
            {passing < runs.length && `, ${passing} passing the filter`}
          </span>
        </div>
      </td>
      <td class="wraps">{[...new Set(runs.map(({ method }) => method))].join(', ')}</td>
      <td>
        <Statuses runs={runs} />
      </td>
      <td>
        <TotalProgress runs={runs} />
      </td>
      <td class="number" colSpan={2}>
        <Link to={sweepLink(sweep)}>Compare the arms</Link>
      </td>
      <Started
        time={
          runs
            .flatMap(({ started }) => started ?? [])
            .sort()
            .at(0) ?? null
        }
      />
    </tr>
  );
}

function Started({ time }: { time: string | null }): VNode {
  return (
    <td class="muted started">{time === null ? UNKNOWN : <time dateTime={time}>{moment(time)}</time>}</td>
  );
}
