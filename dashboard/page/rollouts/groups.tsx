/** A problem's groups as columns. Rollouts of one sample share a row, which puts a challenge beside its draft. */
import type { VNode } from 'preact';
import type { Group } from '../reply.js';
import { Rollout, type Marked } from './rollout.js';
import { Text } from './text.js';
import { Answer, Votes } from './votes.js';

const FALLBACKS = { empty: 'was empty', 'cut off': 'was cut off', 'lost a number': 'lost a number' };

export function Groups({ groups, marked }: { groups: Group[]; marked?: Marked }): VNode {
  const rows = 1 + Math.max(0, ...groups.map(({ rollouts }) => rollouts.length));
  const isPaired = groups.some(({ rival }) => rival !== null);
  return (
    <div class={isPaired ? 'groups paired' : 'groups'} style={{ '--rows': rows }}>
      {groups.map((group) => (
        <section class="group" key={group.stage} aria-label={group.stage}>
          <Summary group={group} />
          {group.rollouts.map((rollout) => (
            <Rollout
              key={rollout.id}
              rollout={rollout}
              role={group.role}
              marked={rollout.id === marked?.id ? marked : undefined}
            />
          ))}
        </section>
      ))}
    </div>
  );
}

function Summary({
  group: { stage, policy, role, rival, judged, rewrite, fallback, votes, labels },
}: {
  group: Group;
}): VNode {
  const subject = judged !== null ? `, judging ${judged}` : rival !== null ? `, against ${rival}` : '';
  return (
    <div class="summary">
      <div class="line">
        <h3>{policy}</h3>
        {role && <span class="pill">{role}</span>}
        <span class="muted">{stage + subject}</span>
        {labels.map(({ voters, label, support, correct }) => (
          <span class="label">
            <span class="muted">pseudo-label from {voters}</span>
            {label === null ? <span>abstained</span> : <Answer answer={label} correct={correct} />}
            <span class="muted">{support}</span>
          </span>
        ))}
      </div>
      <Votes votes={votes} />
      {fallback !== null && (
        <p class="muted rewrite">Read as it is, since its rewrite {FALLBACKS[fallback]}.</p>
      )}
      {rewrite !== null && fallback === null && (
        <div class="rewrite">
          <span class="muted">Read as</span>
          <Text text={rewrite} />
        </div>
      )}
    </div>
  );
}
