/** The heading that a round's two pages share: its splits, its neighbours, and the other page. */
import type { VNode } from 'preact';
import { roundLink, runLink, timelineLink } from '../../links.js';
import { Heading, SplitTabs, Step } from '../parts.js';
import type { Reply, RoundReply } from '../reply.js';

interface Props {
  run: string;
  round: string;
  page: 'rollouts' | 'timeline';
  reply: Reply<Pick<RoundReply, 'splits' | 'split' | 'previous' | 'next' | 'closed'>>;
}

export function RoundHeading({ run, round, page, reply }: Props): VNode {
  const { splits = [], split, previous = null, next = null, closed = true } = reply.data ?? {};
  const [linkTo, otherLink] = page === 'rollouts' ? [roundLink, timelineLink] : [timelineLink, roundLink];
  // The timeline's address keeps the reader's place among the rollouts, for the way back.
  const otherPage = otherLink(run, Number(round)) + location.search;
  const stepTo = (other: number | null): string | null =>
    other === null || reply.stale ? null : linkTo(run, other, { split });
  const beside = (
    <>
      <SplitTabs splits={splits} shown={split} linkTo={(split) => linkTo(run, Number(round), { split })} />
      {!closed && <span class="pill warn">not finished</span>}
    </>
  );
  const title = page === 'rollouts' ? `Round ${round}` : `Timeline of round ${round}`;
  return (
    <Heading title={title} within={{ title: run, link: runLink(run) }} beside={beside}>
      <Step to={reply.data ? otherPage : null}>{page === 'rollouts' ? 'Timeline' : 'Rollouts'}</Step>
      <Step to={stepTo(previous)} shortcut="[">
        ← Earlier
      </Step>
      <Step to={stepTo(next)} shortcut="]">
        Later →
      </Step>
    </Heading>
  );
}
