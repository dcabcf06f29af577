/** A label task's answers: for each policy, their shares by round and a confusion matrix. It follows a live run. */
import type { VNode } from 'preact';
import { useMemo } from 'preact/hooks';
import { answersLink, runLink } from '../../links.js';
import { amended, picked } from '../address.js';
import { Chart } from '../charts/chart.js';
import type { Line } from '../charts/lines.js';
import { ShowAll } from '../charts/zoom.js';
import { Choice, Field } from '../controls.js';
import { roundsFrom, whole } from '../format.js';
import { Heading, Loaded, SplitTabs } from '../parts.js';
import { useMenus, useReply } from '../reply.js';
import { Confusion, type AnswersReply } from '../run/confusion.js';
import { seriesColour } from '../theme.js';

type Answerer = AnswersReply['answerers'][number];

export function AnswersPage({ run, query }: { run: string; query: URLSearchParams }): VNode {
  const state = useReply<'/runs/:run'>(runLink(run), { live: true });
  const path = answersLink(run, picked(query, ['split', 'from', 'to', 'round', 'answer']));
  const reply = useReply<'/runs/:run/answers'>(state.stale ? null : path, { revision: state.data?.revision });
  const menus = useMenus<'/runs/:run/answers'>(reply, answersLink(run, picked(query, ['split'])));
  const { splits = [], split, labels = [], answers = [] } = menus ?? {};
  const tabs = <SplitTabs splits={splits} shown={split} linkTo={(split) => answersLink(run, { split })} />;
  return (
    <>
      <Heading title="Answers" within={{ title: run, link: runLink(run) }} beside={tabs} />
      <div class="controls">
        <Field name="round" label="Matrix of round" placeholder="the latest" query={query} />
        {labels.length > answers.length && (
          <Choice name="answer" label="Also chart" options={[['', 'no other'], ...labels]} query={query} />
        )}
        <ShowAll query={query}>Show all rounds</ShowAll>
      </div>
      <Loaded reply={reply}>{(data) => <Answers data={data} />}</Loaded>
    </>
  );
}

function Answers({ data }: { data: AnswersReply }): VNode {
  const { labels, answers, inView, charted, answerers } = data;
  const lines = useMemo(() => answerers.map((answerer) => linesOf(answerer, answers)), [data]);
  if (answerers.length === 0) return <p class="empty">No round that is finished has rollouts here.</p>;
  const [from = 0, to = from] = [charted.at(0), charted.at(-1)];
  return (
    <>
      <section>
        <h2>
          Shares by round{' '}
          <span class="muted">
            {labels.length > answers.length &&
              `The ${answers.length} of ${whole(labels.length)} labels that rise highest. `}
            {inView > charted.length && `${charted.length} of ${whole(inView)} rounds, evenly spaced. `}
            Click a point for its matrix. Drag to zoom.
          </span>
        </h2>
        <div class="shares">
          {answerers.map((answerer, at) => (
            <Chart
              key={nameOf(answerer, answerers)}
              metric={nameOf(answerer, answerers)}
              note="share of its rollouts"
              lines={lines[at]}
              stretch={{ from, to: Math.max(to, from + 1) }}
            />
          ))}
        </div>
      </section>
      <Matrices data={data} />
    </>
  );
}

function Matrices({ data: { labels, pooled, answerers } }: { data: AnswersReply }): VNode {
  const judged = answerers.filter(({ cells }) => cells.length > 0);
  return (
    <section>
      <h2>
        Confusion in {roundsFrom(pooled[0], pooled[pooled.length - 1])}{' '}
        {judged.length > 0 && (
          <span class="muted">
            Rollouts by their gold (rows) and their answer (columns). Click a cell for one of them.
          </span>
        )}
      </h2>
      {judged.length === 0 && (
        <p class="card empty">
          There is no matrix, since none of these problems has a reference answer (gold) to compare the
          answers with. An evaluation set with gold gives one.
        </p>
      )}
      <div class="matrices">
        {judged.map((answerer) => (
          <Confusion name={nameOf(answerer, answerers)} labels={labels} {...answerer} />
        ))}
      </div>
    </section>
  );
}

function nameOf({ policy, stage }: Answerer, all: Answerer[]): string {
  return all.filter((other) => other.policy === policy).length > 1 ? `${policy} in ${stage}` : policy;
}

function linesOf({ rounds, shares }: Answerer, answers: string[]): Line[] {
  if (rounds.length === 0) return [];
  return answers.map((label, index) => ({
    label,
    colour: seriesColour(index),
    dash: [],
    at: rounds,
    values: shares[index],
    linkAt: (round) => amended({ round }),
  }));
}
