/** Why a rollout has its reward and its advantage, stage by stage. */
import type { VNode } from 'preact';
import { visible } from '../format.js';
import { Loaded, Table } from '../parts.js';
import { useReply, type ReplyOf, type RolloutRow } from '../reply.js';

type StageExplanation = ReplyOf<'/rollouts/:id{[0-9]+}/explanation'>['stages'][number];

/** Enough digits to check a sum by hand. */
const numeral = (value: number): number => Number(value.toPrecision(4));

export function Explanation({ rollout: { id, grades, credit } }: { rollout: RolloutRow }): VNode {
  const reply = useReply<'/rollouts/:id{[0-9]+}/explanation'>(`/rollouts/${id}/explanation`, {
    revision: JSON.stringify([grades, credit]),
  });
  return (
    <div class="explanation">
      <Loaded reply={reply}>
        {({ stages, notes }) => (
          <>
            {stages.map((stage) => (
              <Stage key={stage.stage} {...stage} />
            ))}
            {notes.map((note) => (
              <p class="muted">{note}</p>
            ))}
          </>
        )}
      </Loaded>
    </div>
  );
}

function Stage({ stage, does, terms, notes, calibration, byToken, sources }: StageExplanation): VNode {
  return (
    <div role="group" aria-label={stage}>
      <p>
        <strong>{stage}</strong> <span class="muted">{does}</span>
      </p>
      {terms.map(({ name, value, reason }) => (
        <p class="term">
          <span class="muted">{visible(name)}</span>
          <b>{numeral(value)}</b>
          <span>{visible(reason)}</span>
        </p>
      ))}
      {notes.map((note) => (
        <p class="muted">{visible(note)}</p>
      ))}
      {calibration && calibration.leaders.length > 0 && <Calibration {...calibration} />}
      {byToken && <ByToken advantages={byToken} />}
      <p class="sources">
        {sources.map(({ id, title }) => (
          <a href={`/rollouts/${id}`}>{title}</a>
        ))}
      </p>
    </div>
  );
}

function Calibration({ floor, leaders }: NonNullable<StageExplanation['calibration']>): VNode {
  return (
    <>
      <p class="muted">The leading answers, with score = share ÷ (usual + {floor}):</p>
      <Table name="Calibrated vote" headings={['Answer', '#Share', '#Usual', '#Score']}>
        {leaders.map(({ answer, share, usual, score }) => (
          <tr key={answer}>
            <td class="clipped" title={visible(answer)}>
              {visible(answer)}
            </td>
            {[share, usual, score].map((value) => (
              <td class="number">{numeral(value)}</td>
            ))}
          </tr>
        ))}
      </Table>
    </>
  );
}

/** A bar for each token, up or down from 0. The largest fills its half. */
function ByToken({ advantages }: { advantages: number[] }): VNode {
  const largest = advantages.reduce((most, value) => Math.max(most, Math.abs(value)), 0) || 1;
  return (
    <svg
      class="by-token"
      style={{ '--tokens': advantages.length }}
      viewBox={`0 -1 ${advantages.length} 2`}
      preserveAspectRatio="none"
      role="img"
      aria-label="Advantages by token"
    >
      {advantages.map((value, at) => (
        <rect
          class={value > 0 ? 'up' : 'down'}
          x={at}
          y={Math.min(0, -value / largest)}
          width={0.9}
          height={Math.abs(value) / largest}
        >
          <title>{`token ${at + 1}: ${numeral(value)}`}</title>
        </rect>
      ))}
    </svg>
  );
}
