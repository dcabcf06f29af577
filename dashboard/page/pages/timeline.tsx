/** Where a round's time went: each shard as a bar, by device and by stage. */
import type { VNode } from 'preact';
import { duration, percent, UNKNOWN, visible, whole } from '../format.js';
import { along, Loaded, Table } from '../parts.js';
import { useReply, type ReplyOf } from '../reply.js';
import { RoundHeading } from '../round/heading.js';
import { Events } from '../run/events.js';
import { seriesColour } from '../theme.js';

type TimelineReply = ReplyOf<'/runs/:run/rounds/:round/timeline'>;
type DeviceLane = TimelineReply['devices'][number];
type StageTime = TimelineReply['stages'][number];
type ShardSpan = StageTime['shards'][number];

/** In pixels. A lane with many shards at once has thinner bars, and so keeps its height. */
const ROW_HEIGHT = 16;
const MAX_LANE_HEIGHT = 64;
/** A shard is recorded a little after it ends, so neighbours may seem to overlap by this share of the round. */
const SLACK = 0.002;

export function TimelinePage({ run, round }: { run: string; round: string }): VNode {
  const reply = useReply<'/runs/:run/rounds/:round/timeline'>(location.pathname + location.search, {
    live: ({ live }) => live,
  });
  return (
    <>
      <RoundHeading run={run} round={round} page="timeline" reply={reply} />
      <Loaded reply={reply}>{(timeline) => <Timeline timeline={timeline} />}</Loaded>
    </>
  );
}

function Timeline({ timeline }: { timeline: TimelineReply }): VNode {
  const { seconds, opened, tokens, devices, stages, events } = timeline;
  const axis = `0 to ${duration(seconds)}`;
  // What it sampled early took the time of the round before, whose own page counts that.
  const ownSeconds = seconds - (opened ?? 0);
  const facts = {
    time: duration(ownSeconds),
    ...(opened !== null && { 'sampled ahead by': duration(opened - stages[0].shards[0].start) }),
    'tokens sampled': whole(tokens),
    'tokens a second': ownSeconds > 0 ? whole(tokens / ownSeconds) : UNKNOWN,
    retries: stages.reduce((total, { retries, isBeside }) => total + (isBeside ? 0 : retries), 0),
  };
  return (
    <>
      <dl class="facts">
        {Object.entries(facts).map(([name, value]) => (
          <div>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ))}
      </dl>
      {stages.some(({ isBeside }) => isBeside) && (
        <p class="muted">
          With sampling.ahead, rounds overlap. Grey bars are the work of other rounds in this time.
          {opened !== null &&
            ' The solid line is where this one’s own time begins: when the round before ended, or the run was resumed.'}
        </p>
      )}
      <section class="lanes">
        <h2>
          Devices <span class="muted">Idle means that no recorded shard of this run was at work there.</span>
        </h2>
        <Table name="Devices" headings={['Device', axis, '#Busy', '#Idle', '#Share idle']}>
          {devices.map((lane) => (
            <DeviceRow lane={lane} timeline={timeline} />
          ))}
        </Table>
      </section>
      <section class="lanes">
        <h2>
          Stages <span class="muted">Time is summed over shards, which may run at once.</span>
        </h2>
        <Table name="Stages" headings={['Stage', axis, '#Time', '#Retries', '#Tokens a second']}>
          {stages.map((stage) => (
            <StageRow stage={stage} timeline={timeline} />
          ))}
        </Table>
      </section>
      {events.length > 0 && (
        <section>
          <h2>
            Retries and resumes{' '}
            <span class="muted">Each is a dashed line above. A striped bar is a later attempt.</span>
          </h2>
          <Events events={events} />
        </section>
      )}
    </>
  );
}

function DeviceRow({ lane, timeline }: { lane: DeviceLane; timeline: TimelineReply }): VNode {
  const { machine, device, busy, shards } = lane;
  const idle = Math.max(0, timeline.seconds - busy);
  const hasOtherMachines = timeline.devices.some((other) => other.machine !== machine);
  return (
    <tr>
      <td>
        {visible(device ?? 'no device')} {hasOtherMachines && <span class="muted">{visible(machine)}</span>}
      </td>
      <Bars shards={shards} timeline={timeline} />
      <td class="number">{duration(busy)}</td>
      <td class="number">{device === null ? UNKNOWN : duration(idle)}</td>
      <td class="number">{device === null ? UNKNOWN : percent(idle / timeline.seconds)}</td>
    </tr>
  );
}

function StageRow({ stage: own, timeline }: { stage: StageTime; timeline: TimelineReply }): VNode {
  const { stage, shards, seconds, retries, tokens } = own;
  return (
    <tr>
      <td>
        <span class="dot" style={{ color: colourOf(stage, timeline) }} /> {stage}
      </td>
      <Bars shards={shards} timeline={timeline} />
      <td class="number">{duration(seconds)}</td>
      <td class="number">{retries}</td>
      <td class="number" title={tokens === null ? undefined : `${whole(tokens)} tokens`}>
        {tokens && seconds > 0 ? whole(tokens / seconds) : UNKNOWN}
      </td>
    </tr>
  );
}

function Bars({ shards, timeline }: { shards: ShardSpan[]; timeline: TimelineReply }): VNode {
  const scale = { from: 0, to: timeline.seconds };
  const rows = rowsOf(shards, SLACK * timeline.seconds);
  const count = Math.max(...rows) + 1;
  const height = Math.min(ROW_HEIGHT, MAX_LANE_HEIGHT / count);
  return (
    <td>
      <div class="track" style={{ height: `${count * height}px` }}>
        {shards.map(({ stage, step, shard, attempt, start, seconds }, index) => (
          <span
            class={attempt > 1 ? 'span retried' : 'span'}
            title={`${rowOf(stage, timeline).isBeside ? `${stage}: ` : ''}${step}, shard ${shard}, attempt ${attempt}: ${duration(seconds)}, from ${duration(start)}`}
            style={{
              ...along(scale, start, start + seconds),
              top: `${rows[index] * height}px`,
              height: `${height}px`,
              color: colourOf(stage, timeline),
            }}
          />
        ))}
        {timeline.events.map(({ at }) => (
          <span class="rule" style={along(scale, at)} />
        ))}
        {timeline.opened !== null && <span class="rule opened" style={along(scale, timeline.opened)} />}
      </div>
    </td>
  );
}

function rowOf(stage: string, { stages }: TimelineReply): StageTime {
  return stages.find((other) => other.stage === stage) as StageTime;
}

function colourOf(stage: string, timeline: TimelineReply): string {
  const row = rowOf(stage, timeline);
  return row.isBeside ? 'var(--edge)' : seriesColour(timeline.stages.indexOf(row));
}

/** For each shard, the first row that is free when it begins. They are in the order they began. */
function rowsOf(shards: ShardSpan[], slack: number): number[] {
  const ends: number[] = [];
  return shards.map(({ start, seconds }) => {
    const free = ends.findIndex((end) => end <= start + slack);
    const row = free === -1 ? ends.length : free;
    ends[row] = start + seconds;
    return row;
  });
}
