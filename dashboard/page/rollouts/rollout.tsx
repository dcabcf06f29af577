import type { VNode } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import { counted, figure, signed, visible } from '../format.js';
import type { Group, RolloutRow } from '../reply.js';
import { Explanation } from './explanation.js';
import { Text } from './text.js';
import { Answer } from './votes.js';

/** The advantage that fills its half of the bar. Within a group of 8, none passes 2.5. */
const FULL_ADVANTAGE = 2.5;

/** The rollout that a link points at, and what a search matched in it. */
export interface Marked {
  id: number;
  matches: RegExp | null;
}

interface Props {
  rollout: RolloutRow;
  role: Group['role'];
  marked?: Marked;
}

export function Rollout({ rollout, role, marked }: Props): VNode {
  const { id, sample, text, turns, tokens, stop, draft, second, leaked, grades, credit } = rollout;
  const [showsPrompt, setShowsPrompt] = useState(false);
  const [showsWhy, setShowsWhy] = useState(false);
  const element = useRef<HTMLDivElement>(null);
  const isMarked = marked !== undefined;
  const display = { isUnfolded: isMarked, matches: marked?.matches };
  useEffect(() => {
    if (isMarked)
      (element.current?.querySelector('mark') ?? element.current)?.scrollIntoView({ block: 'center' });
  }, [isMarked]);

  return (
    <div class={isMarked ? 'rollout marked' : 'rollout'} ref={element}>
      <a class="sample" href={`/rollouts/${id}`} title={`Link to rollout ${id}`}>
        {sample}
      </a>
      <div class="body">
        {showsPrompt && <div class="text prompt">{visible(rollout.prompt)}</div>}
        {turns?.map((turn) => (
          <div class={turn.role === 'assistant' ? 'turn' : 'turn added'}>
            <span class="role">{turn.role}</span>
            <Text text={turn.content} {...display} />
          </div>
        )) ?? <Text text={text} {...display} />}
        <div class="notes">
          <Answer answer={rollout.answer} correct={rollout.correct} />
          {grades.map((grade) => (
            <Parts {...grade} />
          ))}
          <span>{counted(tokens, 'token')}</span>
          {draft !== null && (
            <span>
              {role === 'judge' ? 'judged' : 'read draft'} {draft}
              {second !== null && ` as A and ${second} as B`}
            </span>
          )}
          {leaked && (
            <span class="pill warn" title="The draft's summary gave an answer away.">
              answer leaked
            </span>
          )}
          {stop === 'length' && <span class="pill warn">cut off</span>}
          {stop === 'refusal' && <span class="pill warn">refused</span>}
          {credit?.excluded && <span class="pill">not learned: {credit.excluded}</span>}
          <button class="more" aria-expanded={showsPrompt} onClick={() => setShowsPrompt(!showsPrompt)}>
            prompt
          </button>
          <button class="more" aria-expanded={showsWhy} onClick={() => setShowsWhy(!showsWhy)}>
            why
          </button>
        </div>
        {grades.map(
          ({ detail }) =>
            detail && (
              <div class="muted">
                <Text text={detail} />
              </div>
            ),
        )}
      </div>
      {credit && <Credit {...credit} />}
      {showsWhy && <Explanation rollout={rollout} />}
    </div>
  );
}

function Parts({ stage, parts }: RolloutRow['grades'][number]): VNode | null {
  const entries = Object.entries(parts);
  if (entries.length === 0) return null;
  return (
    <span class="parts">
      {stage}:
      {entries.map(([part, value]) => (
        <>
          {' '}
          {visible(part)}&nbsp;<b>{figure(value)}</b>
        </>
      ))}
    </span>
  );
}

function Credit({ reward, advantage }: { reward: number | null; advantage: number }): VNode {
  const size = Math.min(1, Math.abs(advantage) / FULL_ADVANTAGE);
  return (
    <div class={`credit ${advantage > 0 ? 'up' : advantage < 0 ? 'down' : ''}`}>
      <span>
        advantage <b>{signed(advantage)}</b>
      </span>
      <span class="bar" style={{ '--size': size }} />
      <span>
        reward <b>{figure(reward)}</b>
      </span>
    </div>
  );
}
