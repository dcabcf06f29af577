/** One run: its curves, the phase under way, and what has happened to it. It follows a live run. */
import type { VNode } from 'preact';
import {
  answersLink,
  compareLink,
  problemsLink,
  roundLink,
  runLink,
  sweepLink,
  timelineLink,
} from '../../links.js';
import { Curves } from '../charts/curves.js';
import { figure, visible } from '../format.js';
import { Heading, Link, Loaded, Prose, RunStatus, Step } from '../parts.js';
import { useReply, type ReplyOf } from '../reply.js';
import { Events } from '../run/events.js';
import { Forecast } from '../run/forecast.js';
import { Forks } from '../run/forks.js';
import { Graph } from '../run/graph.js';
import { Changes, originOf } from '../run/lineage.js';

type RunReply = ReplyOf<'/runs/:run'>;

export function RunPage({ run, query }: { run: string; query: URLSearchParams }): VNode {
  const reply = useReply<'/runs/:run'>(runLink(run), { live: true });
  return <Loaded reply={reply}>{(data) => <Overview run={data} query={query} />}</Loaded>;
}

function Overview({ run, query }: { run: RunReply; query: URLSearchParams }): VNode {
  const { name, parent, children, graph, events } = run;
  const hasRollouts = run.roundsDone > run.firstRound || run.kind === 'evaluation';
  const isUnderWay =
    run.status !== 'completed' &&
    graph?.stages.some(({ does, shardsDone }) => does === 'generate' && shardsDone > 0);
  const within =
    run.sweep === null ? { title: 'Runs', link: '/' } : { title: run.sweep, link: sweepLink(run.sweep) };
  return (
    <>
      <Heading title={name} within={within} beside={<RunStatus run={run} />}>
        {parent !== null && <Step to={compareLink([parent, name])}>Overlay on parent</Step>}
        {children.length > 0 && <Step to={compareLink([name, ...children])}>Overlay children</Step>}
        {run.hasLabels && <Step to={hasRollouts ? answersLink(name) : null}>Answers</Step>}
        <Step to={hasRollouts ? problemsLink(name) : null}>Problems</Step>
        <Step to={hasRollouts ? timelineLink(name, run.roundsDone) : null}>Timeline</Step>
        <Step to={hasRollouts ? roundLink(name, run.roundsDone) : null}>Latest rollouts</Step>
      </Heading>
      <Facts run={run} />
      {run.reason !== null && (
        <p class="notice bad">
          <Prose text={run.reason} />
        </p>
      )}
      {run.isPrediction && (
        <p class="muted">
          This run answers a file for <code>cohort predict</code>. The view label_history has each row's
          answer. Only the first part of the file keeps its rollouts.
        </p>
      )}
      <Forecast run={run} />
      <Forks run={run} />
      <Curves runs={[run]} query={query} />
      {graph && (
        <section>
          <h2>
            Stages{' '}
            <span class="muted">
              round {graph.round} · {graph.split}
              {isUnderWay && (
                <>
                  {' · '}
                  <Link to={roundLink(name, graph.round, { split: graph.split })}>rollouts so far</Link>
                </>
              )}
            </span>
          </h2>
          <Graph graph={graph} />
        </section>
      )}
      {events.length > 0 && (
        <section>
          <h2>Latest events</h2>
          <Events events={events} />
        </section>
      )}
      <details>
        <summary>Settings</summary>
        <pre class="card">{visible(run.settings)}</pre>
      </details>
    </>
  );
}

function Facts({ run }: { run: RunReply }): VNode {
  return (
    <dl class="facts">
      <div>
        <dt>method</dt>
        <dd>{run.method}</dd>
      </div>
      <div>
        <dt>round</dt>
        <dd>
          {run.roundsDone} of {run.rounds}
        </dd>
      </div>
      {run.policies.map(({ name, model }) => (
        <div>
          <dt>{name}</dt>
          <dd title={model}>{model.split(/[\\/]/).at(-1)}</dd>
        </div>
      ))}
      {run.best.length > 0 && <BestRounds run={run} />}
      {run.parent !== null && (
        <div>
          <dt>{originOf(run)} of</dt>
          <dd>
            <Link to={runLink(run.parent)}>{run.parent}</Link> <Changes run={run} />
          </dd>
        </div>
      )}
    </dl>
  );
}

function BestRounds({ run: { name, best } }: { run: RunReply }): VNode {
  const [{ metric }] = best;
  return (
    <div class="best">
      <dt>best by {visible(metric)}</dt>
      {best.map(({ policy, run, round, value, split }) => (
        <dd key={policy}>
          {policy} in <Link to={roundLink(run, round, { split })}>round {round}</Link>
          {run !== name && ` of ${run}`} ({figure(value)})
        </dd>
      ))}
    </div>
  );
}
