/** A run's problems: which were learned, which were lost, and which kinds of them. */
import type { VNode } from 'preact';
import { problemLink, problemsLink, runLink, withQuery } from '../../links.js';
import { amended, picked } from '../address.js';
import { Choice, Filter, Pager } from '../controls.js';
import { counted, interval, percent, points, roundsFrom, UNKNOWN, visible, whole } from '../format.js';
import { Heading, Link, Loaded, SplitTabs, Step, Table, toneOf } from '../parts.js';
import { useMenus, useReply, type ReplyOf } from '../reply.js';

type ProblemsReply = ReplyOf<'/runs/:run/problems'>;
type SliceRow = NonNullable<ProblemsReply['slicing']>['slices'][number];

const ORDERS: [string, string][] = [
  ['', 'first drawn'],
  ['gain', 'largest gain'],
  ['loss', 'largest loss'],
  ['wrong-label', 'most wrong pseudo-labels'],
];

export function ProblemsPage({ run, query }: { run: string; query: URLSearchParams }): VNode {
  const reply = useReply<'/runs/:run/problems'>(location.pathname + location.search, {
    live: ({ live }) => live,
  });
  const plainPath = withQuery(location.pathname, picked(query, ['split']));
  const {
    splits = [],
    split,
    answerers = [],
    columns = [],
  } = useMenus<'/runs/:run/problems'>(reply, plainPath) ?? {};
  const tabs = <SplitTabs splits={splits} shown={split} linkTo={(split) => problemsLink(run, { split })} />;
  return (
    <>
      <Heading title="Problems" within={{ title: run, link: runLink(run) }} beside={tabs} />
      <div class="controls">
        <Filter name="q" label="Find by id, text or gold" query={query} />
        <Choice name="sort" label="Sort by" query={query} options={ORDERS} />
        <Choice name="policy" label="Policy" query={query} options={[['', 'all'], ...answerers]} />
        <Choice
          name="by"
          label="Slice by"
          query={query}
          options={[['', 'nothing'], ...columns]}
          clears={['value']}
        />
      </div>
      <Loaded reply={reply}>
        {(data) => (
          <>
            {data.slicing && <Slices slicing={data.slicing} query={query} />}
            {data.unsorted !== null && <p class="notice warn">{data.unsorted}</p>}
            <List run={run} data={data} query={query} />
          </>
        )}
      </Loaded>
    </>
  );
}

function Slices({
  slicing,
  query,
}: {
  slicing: NonNullable<ProblemsReply['slicing']>;
  query: URLSearchParams;
}): VNode {
  const { early_rounds: early, late_rounds: late, slices } = slicing;
  const hasLabels = slices.some(({ late_wrong_labels }) => late_wrong_labels !== null);
  const headings = [
    'Value',
    'Policy',
    '#Problems',
    '#Early',
    '#Late',
    '#Gain',
    '#95% interval',
    '#Drawn early or late',
  ];
  return (
    <section>
      <h2>
        By {visible(query.get('by') ?? '')}{' '}
        <span class="muted">
          {early && `Early is ${roundsFrom(...early)}. `}Late is {roundsFrom(...late)}. Click a value to list
          its problems.
        </span>
      </h2>
      <Table name="Slices" headings={[...headings, hasLabels && '#Wrong pseudo-labels']}>
        {slices.map((slice) => (
          <Slice slice={slice} hasLabels={hasLabels} isChosen={query.get('value') === (slice.value ?? '')} />
        ))}
      </Table>
    </section>
  );
}

function Slice({
  slice,
  hasLabels,
  isChosen,
}: {
  slice: SliceRow;
  hasLabels: boolean;
  isChosen: boolean;
}): VNode {
  const { value, answerer, drawn, problems, early, late, gain, gain_low: low, gain_high: high } = slice;
  return (
    <tr class={isChosen ? 'chosen' : ''}>
      <td class="wraps">
        <Link to={amended({ value: value ?? '', q: null, page: null })}>{visible(value || '(none)')}</Link>
      </td>
      <td>{answerer}</td>
      <td class="number">{whole(drawn)}</td>
      <td class="number">{percent(early)}</td>
      <td class="number">{percent(late)}</td>
      <td class={`number toned ${toneOf(low, high)}`}>{points(gain)}</td>
      <td class="number muted">{interval(low, high, points)}</td>
      <td class="number muted">{whole(problems)}</td>
      {hasLabels && (
        <td class="number">
          {percent(slice.early_wrong_labels)} → {percent(slice.late_wrong_labels)}
        </td>
      )}
    </tr>
  );
}

function List({ run, data, query }: { run: string; data: ProblemsReply; query: URLSearchParams }): VNode {
  const { split, total, matches, pages, problems } = data;
  if (total === 0) return <p class="empty">Problems appear once a round has answered them.</p>;
  const lacksGold = matches > 0 && problems.every(({ gold, late }) => gold === null && late === null);
  return (
    <section>
      <div class="heading">
        <h2>
          {matches < total && `${whole(matches)} of `}
          {counted(total, 'problem')} drawn{' '}
          <span class="muted">
            {lacksGold
              ? 'Those listed have no reference answer (gold), and so no accuracy.'
              : 'Gain is in points of accuracy, from the first to the last rounds that drew each.'}
          </span>
        </h2>
        {query.has('value') && (
          <div class="actions">
            <Step to={amended({ value: null, page: null })}>All values</Step>
          </div>
        )}
      </div>
      <Table
        name="Problems"
        headings={['Problem', 'Text', '#Rounds', '#Early', '#Late', '#Gain', '#Wrong pseudo-labels']}
      >
        {problems.map(({ id, opening, rounds, early, late, gain, labels, wrongLabels }) => (
          <tr key={id}>
            <td class="id">
              <Link to={problemLink(run, { split, id })}>{visible(id)}</Link>
            </td>
            <td class="clipped" title={visible(opening)}>
              {visible(opening)}
            </td>
            <td class="number">{rounds}</td>
            <td class="number">{percent(early)}</td>
            <td class="number">{percent(late)}</td>
            <td class={`number toned ${toneOf(gain, gain)}`}>{points(gain)}</td>
            <td class="number">{labels === 0 ? UNKNOWN : `${wrongLabels} of ${labels}`}</td>
          </tr>
        ))}
      </Table>
      {pages > 1 && <Pager query={query} pages={pages} hasKeys />}
    </section>
  );
}
