/** A sweep: which arm won and by how much, how its runs stand, and what sets the arms apart. */
import type { VNode } from 'preact';
import { sweepLink, withQuery } from '../../links.js';
import { picked } from '../address.js';
import { Choice, Field, Toggle } from '../controls.js';
import { Heading, Loaded } from '../parts.js';
import { useMenus, useReply, type ReplyOf } from '../reply.js';
import { Arms, Failures, sizeOf, Statuses } from '../sweep/arms.js';
import { Results } from '../sweep/results.js';

type SweepReply = ReplyOf<'/sweeps/:sweep'>;

const COMPARED_BY = ['metric', 'by', 'policy', 'baseline', 'at', 'completed', 'gain'];
const BANDS: [string, string][] = [
  ['', '95% interval'],
  ['range', 'range of seeds'],
  ['none', 'none'],
];

/** The controls that stand for flags of `compare`, by their labels. */
const LABELS = {
  at: 'At',
  baseline: 'Baseline',
  gain: 'Gain from the start',
  completed: 'Completed runs only',
};

export function SweepPage({ sweep, query }: { sweep: string; query: URLSearchParams }): VNode {
  const reply = useReply<'/sweeps/:sweep'>(sweepLink(sweep), { live: true });
  const runs = reply.data?.runs ?? [];
  const beside = reply.data && (
    <>
      <span class="muted">{sizeOf(runs)}</span>
      <Statuses runs={runs} />
    </>
  );
  return (
    <>
      <Heading title={sweep} within={{ title: 'Runs', link: '/' }} beside={beside} />
      <Loaded reply={reply}>
        {(data) => (
          <>
            <Failures runs={runs} />
            {runs.some(({ roundsDone, firstRound }) => roundsDone > firstRound) ||
            runs.some(({ status }) => status === 'completed') ? (
              <Comparison name={sweep} sweep={data} query={query} />
            ) : (
              <p class="empty">The arms are compared once they have trained.</p>
            )}
            <Arms sweep={data} />
          </>
        )}
      </Loaded>
    </>
  );
}

function Comparison({
  name,
  sweep,
  query,
}: {
  name: string;
  sweep: SweepReply;
  query: URLSearchParams;
}): VNode {
  const revision = sweep.runs.map((run) => `${run.revision} ${run.status}`).join();
  const path = `${sweepLink(name)}/comparison`;
  const reply = useReply<'/sweeps/:sweep/comparison'>(withQuery(path, picked(query, COMPARED_BY)), {
    revision,
  });
  const metrics = useMenus<'/sweeps/:sweep/comparison'>(reply, path)?.metrics ?? [];
  const isCompared = (arm: string): boolean =>
    query.get('completed') !== '1' ||
    sweep.runs.some(({ variant, status }) => variant === arm && status === 'completed');
  const [first = 'none', ...others] = sweep.arms.filter(isCompared);
  const places = ['at', 'from', 'to'];
  return (
    <>
      <div class="controls">
        <Choice name="metric" label="Metric" query={query} options={[['', 'default'], ...metrics]} />
        <Choice
          name="by"
          label="By"
          query={query}
          options={[['', 'round'], 'tokens', 'seconds']}
          clears={places}
        />
        <Field name="at" label={LABELS.at} placeholder="the end" query={query} />
        <Choice name="baseline" label={LABELS.baseline} query={query} options={[['', first], ...others]} />
        <Choice name="band" label="Bands" query={query} options={BANDS} />
        <Toggle name="gain" label={LABELS.gain} query={query} />
        <Toggle name="completed" label={LABELS.completed} query={query} />
      </div>
      {!BANDS.some(([band]) => band === (query.get('band') ?? '')) && (
        <p class="notice bad" role="alert">
          The value of "band" is wrong. Choose range or none, or leave it out for the interval.
        </p>
      )}
      <Loaded reply={{ ...reply, error: reply.error && namingControls(reply.error) }}>
        {(comparison) => (
          <Results comparison={comparison} arms={sweep.arms} runs={sweep.runs} query={query} />
        )}
      </Loaded>
    </>
  );
}

/** A refusal of `compare` says which flag to change. */
function namingControls(refusal: string): string {
  return Object.entries(LABELS)
    .reduce((text, [flag, label]) => text.replaceAll(`--${flag}`, `"${label}"`), refusal)
    .replaceAll('Leave out "', 'Untick "')
    .replaceAll('leave out "', 'untick "');
}
