import type { VNode } from 'preact';
import { moment } from '../format.js';
import { Prose } from '../parts.js';
import type { ReplyOf } from '../reply.js';

type EventRow = ReplyOf<'/runs/:run'>['events'][number];

const TONES: Record<string, string> = {
  collapse: 'bad',
  failure: 'bad',
  rollback: 'warn',
  retry: 'warn',
  warning: 'warn',
};

export function Events({ events }: { events: EventRow[] }): VNode {
  return (
    <div class="card scrolls events" tabIndex={0} role="region" aria-label="Events">
      <ul>
        {events.map(({ id, kind, round, stage, message, time }) => (
          <li key={id}>
            <div class="line muted">
              <span class={`pill ${TONES[kind] ?? ''}`}>{kind}</span>
              <span>{[`round ${round}`, stage, moment(time)].filter(Boolean).join(' · ')}</span>
            </div>
            <p class="message">
              <Prose text={message} />
            </p>
          </li>
        ))}
      </ul>
    </div>
  );
}
