/** One problem: how each policy's answers moved from round to round, beside the groups of one round. */
import type { VNode } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import { problemAnchor, problemsLink, roundLink, runLink } from '../../links.js';
import { amended } from '../address.js';
import { counted } from '../format.js';
import { Heading, Link, Loaded, Step } from '../parts.js';
import { useReply, type ReplyOf } from '../reply.js';
import { Groups } from '../rollouts/groups.js';
import { Statement } from '../rollouts/statement.js';
import { Votes } from '../rollouts/votes.js';

type ProblemReply = ReplyOf<'/runs/:run/problem'>;

export function ProblemPage({ run, query }: { run: string; query: URLSearchParams }): VNode {
  const reply = useReply<'/runs/:run/problem'>(location.pathname + location.search, {
    live: ({ live }) => live,
  });
  const rounds = reply.data?.rounds ?? [];
  const round = reply.data?.round ?? undefined;
  const choice = { split: query.get('split') ?? 'train', problem: query.get('id') ?? '' };
  const link = round === undefined ? null : roundLink(run, round, choice);
  const shown = useReply<'/runs/:run/rounds/:round'>(link, { live: ({ closed }) => !closed });
  const stepBy = (offset: number): string | null => {
    const other = rounds[rounds.findIndex((drawn) => drawn === round) + offset];
    return other === undefined ? null : amended({ round: other });
  };

  return (
    <>
      <Heading title={`Problem ${choice.problem}`} within={{ title: run, link: runLink(run) }}>
        <Step to={problemsLink(run, { split: choice.split })}>All problems</Step>
        <Step to={stepBy(-1)} shortcut="[">
          ← Earlier
        </Step>
        <Step to={stepBy(1)} shortcut="]">
          Later →
        </Step>
      </Heading>
      <Loaded reply={reply}>
        {(problem) => (
          <div class="followed">
            <Timeline problem={problem} current={round} />
            <article class="card problem">
              <Statement run={run} problem={problem}>
                {round !== undefined && shown.data && !shown.stale && (
                  <Link
                    to={`${roundLink(run, round, { split: choice.split, page: shown.data.homePage })}#${problemAnchor(problem.id)}`}
                  >
                    All of round {round}
                  </Link>
                )}
              </Statement>
              {link && (
                <Loaded reply={shown}>{({ problems }) => <Groups groups={problems[0].groups} />}</Loaded>
              )}
            </article>
          </div>
        )}
      </Loaded>
    </>
  );
}

function Timeline({
  problem: { rounds, timeline },
  current,
}: {
  problem: ProblemReply;
  current?: number;
}): VNode {
  const list = useRef<HTMLElement>(null);
  useEffect(() => {
    // Only the list scrolls, since the window may be on its way back to where the reader left it.
    const entry = list.current?.querySelector<HTMLElement>('[aria-current=true]');
    if (!list.current || !entry) return;
    const { scrollTop, clientHeight } = list.current;
    const least = entry.offsetTop + entry.offsetHeight - clientHeight;
    list.current.scrollTop = Math.min(entry.offsetTop, Math.max(least, scrollTop));
  }, [current, timeline[0]?.round]);
  const before = rounds.findLast((round) => round < timeline[0]?.round);
  const after = rounds.find((round) => round > timeline[timeline.length - 1]?.round);
  return (
    <nav class="card timeline" aria-label="Rounds" ref={list}>
      <p class="muted">Drawn in {counted(rounds.length, 'round')}</p>
      {before !== undefined && <Link to={amended({ round: before })}>Earlier rounds…</Link>}
      {timeline.map(({ round, groups }) => (
        <Link key={round} to={amended({ round })} current={round === current}>
          <strong>Round {round}</strong>
          {groups.map(({ policy, role, votes }) => (
            <>
              <span class="muted">{[policy, role].filter(Boolean).join(', ')}</span>
              <Votes votes={votes} />
            </>
          ))}
        </Link>
      ))}
      {after !== undefined && <Link to={amended({ round: after })}>Later rounds…</Link>}
    </nav>
  );
}
