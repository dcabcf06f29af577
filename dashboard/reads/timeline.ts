/** Where a phase's time went, by device and by stage. A shard is taken to have ended when it was recorded. */
import { and, between, desc, eq, getTableColumns, inArray, lte, max, ne, sql } from 'drizzle-orm';
import { measureName } from '../../activities/compile-phase.js';
import { graphFor } from '../../spec/experiment.js';
import type { Db } from '../../db/connection.js';
import { metricsOfPhase } from '../../db/metrics.js';
import { resultsOf, type PhaseKey, type Result } from '../../db/phases.js';
import type { Run } from '../../db/runs.js';
import { events, phases, rollouts, turns } from '../../db/schema.js';
import { sum } from '../../methods/statistics.js';
import { TRAIN } from '../../spec/names.js';
import type { Source } from '../source.js';
import { findPhase, inPhase, type PhaseChoice } from './phase.js';
import { isRunning } from './runs.js';

/** `start` is in seconds since 1970, until the phase's own start is known. */
type Placed = Result & {
  start: number;
  /** Names its phase, if that is not the one shown. */
  beside?: string;
};
type Span = ReturnType<typeof spanOf>;

const secondsOf = (time: string): number => Date.parse(time) / 1000;
const timeOf = (seconds: number): string => new Date(Math.round(1000 * seconds)).toISOString();

/** Times are in seconds from the start of the phase. */
export function readTimeline(source: Source, run: Run, choice: PhaseChoice) {
  const { db } = source;
  const { phase, around } = findPhase(db, run, choice);
  const placed = placedShardsOf(db, run, phase);
  const start = startOf(db, phase, placed);
  const opened = run.experiment.sampling.ahead > 0 ? openingOf(db, phase, placed) : null;
  const lastEnd = placed.reduce(
    (last, shard) => Math.max(last, shard.start + shard.seconds),
    opened ?? start,
  );
  const end = Math.max(lastEnd, closeOf(db, phase) ?? (isRunning(source, run) ? Date.now() / 1000 : 0));

  const beside = shardsBeside(db, run, phase, start, end);
  const shards = [...placed, ...beside]
    .map((shard) => ({ ...shard, start: shard.start - start }))
    .sort((a, b) => a.start - b.start);
  const sampled = sampledTokens(db, run, phase);
  const trained = metricsOfPhase(db, run.id, phase).filter(({ name }) =>
    name.endsWith('/cost/trained-tokens'),
  );
  const tokensOf = (stage: string): number | null =>
    sampled.get(stage) ?? trained.find((metric) => metric.stage === stage)?.value ?? null;
  return {
    ...around,
    seconds: end - start,
    /** When the round's own time began, if it was sampled ahead of that. */
    opened: opened === null ? null : opened - start,
    tokens: sum([...sampled.values()]),
    devices: lanesOf(shards),
    stages: stagesOf(shards, tokensOf),
    events: eventsBetween(db, run, start, end).map((event) => ({
      ...event,
      message: source.suggestions.complete(event.message),
      at: secondsOf(event.time) - start,
    })),
  };
}

/** In the order they began. An update's steps are recorded together, so each ends where the next begins. */
function placedShardsOf(db: Db, run: Run, phase: PhaseKey): Placed[] {
  const results = resultsOf(db, phase);
  const graph = graphFor(run.experiment, phase.split);
  const stepOrder = new Intl.Collator('en', { numeric: true });
  const placed = results.map((result) => {
    const isRecordedWith = (other: Result): boolean =>
      other.stage === result.stage && other.artifact === result.artifact;
    const later =
      graph[result.stage]?.do === 'update'
        ? results.filter((other) => isRecordedWith(other) && stepOrder.compare(other.step, result.step) > 0)
        : [];
    const recorded = Math.max(...[result, ...later].map(({ recordedAt }) => secondsOf(recordedAt)));
    const end = recorded - sum(later.map(({ seconds }) => seconds));
    return { ...result, start: end - result.seconds };
  });
  return placed.sort((a, b) => a.start - b.start);
}

/** Under `sampling.ahead`, the work of the rounds before and after, cut to the time from `start` to `end`. */
function shardsBeside(db: Db, run: Run, phase: PhaseKey, start: number, end: number): Placed[] {
  if (run.experiment.sampling.ahead === 0) return [];
  const splits = [TRAIN, ...Object.keys(run.experiment.data.eval)];
  return [phase.round - 1, phase.round, phase.round + 1]
    .flatMap((round) => splits.map((split) => ({ runId: run.id, round, split })))
    .filter(({ round, split }) => round !== phase.round || split !== phase.split)
    .flatMap((other) => placedShardsOf(db, run, other))
    .flatMap((shard) => {
      const [from, to] = [Math.max(start, shard.start), Math.min(end, shard.start + shard.seconds)];
      const beside = `round ${shard.round}${shard.split === TRAIN ? '' : ` · ${shard.split}`}`;
      return to > from ? { ...shard, start: from, seconds: to - from, beside } : [];
    });
}

/** When the round before ended, or the run was resumed after that. Null unless the phase had begun its work by then. */
function openingOf(db: Db, { runId, round }: PhaseKey, placed: Placed[]): number | null {
  const before = db
    .select({ time: max(phases.closedAt) })
    .from(phases)
    .where(and(eq(phases.runId, runId), eq(phases.round, round - 1)))
    .get();
  const closed = before?.time ? secondsOf(before.time) : -Infinity;
  if (closed <= placed[0].start) return null;
  const next = placed.find(({ start }) => start >= closed);
  return Math.max(closed, (next && resumedBy(db, runId, next.recordedAt)) ?? closed);
}

/** When the phase before it closed, or when the run was resumed after that. */
function startOf(db: Db, { runId }: PhaseKey, placed: Placed[]): number {
  const firstRecord = placed.map(({ recordedAt }) => recordedAt).sort()[0];
  const closed = db
    .select({ time: phases.closedAt })
    .from(phases)
    .where(and(eq(phases.runId, runId), sql`${phases.closedAt} < ${firstRecord}`))
    .orderBy(desc(phases.id))
    .get();
  const times = [closed && secondsOf(closed.time), resumedBy(db, runId, firstRecord)].filter(
    (time) => time !== undefined,
  );
  return Math.min(placed[0].start, times.length > 0 ? Math.max(...times) : Infinity);
}

/** When the run was last resumed, up to `time`. */
function resumedBy(db: Db, runId: number, time: string): number | undefined {
  const resumed = db
    .select({ time: events.time })
    .from(events)
    .where(and(eq(events.runId, runId), eq(events.kind, 'resume'), lte(events.time, time)))
    .orderBy(desc(events.id))
    .get();
  return resumed && secondsOf(resumed.time);
}

function closeOf(db: Db, { runId, round, split }: PhaseKey): number | undefined {
  const own = and(eq(phases.runId, runId), eq(phases.round, round), eq(phases.split, split));
  const row = db.select().from(phases).where(own).get();
  return row && secondsOf(row.closedAt);
}

/** By stage. Rollouts that are read from the data, or from a replayed run, were not sampled, nor were replies. */
function sampledTokens(db: Db, run: Run, phase: PhaseKey): Map<string, number> {
  const graph = graphFor(run.experiment, phase.split);
  const samples = (name: string): boolean => {
    const stage = graph[name];
    return stage.do !== 'generate' || (stage.from !== 'data' && run.kind !== 'replay');
  };
  const replies = db
    .select({ tokens: sql`total(${turns.tokens})` })
    .from(turns)
    .where(and(eq(turns.rolloutId, rollouts.id), ne(turns.role, 'assistant')));
  const rows = db
    .select({ stage: rollouts.stage, tokens: sql<number>`sum(${rollouts.tokens} - ${replies})` })
    .from(rollouts)
    .where(inPhase(phase))
    .groupBy(rollouts.stage)
    .all();
  return new Map(rows.filter(({ stage }) => samples(stage)).map(({ stage, tokens }) => [stage, tokens]));
}

/** An update holds several devices, and stands in the lane of each. Work that ran no model has no device. */
function lanesOf(shards: Placed[]) {
  const lanes = new Map<string, { machine: string; device: string | null; shards: Span[] }>();
  for (const shard of shards) {
    // A worker is named by its machine and process, and a resume brings a new process to the same devices.
    const machine = shard.worker.replace(/:\d+$/, '');
    for (const device of shard.device?.split(',') ?? [null]) {
      const key = `${device === null ? 'without' : 'with'} ${machine} ${device}`;
      if (!lanes.has(key)) lanes.set(key, { machine, device, shards: [] });
      lanes.get(key)?.shards.push(spanOf(shard));
    }
  }
  return [...lanes]
    .sort(([a], [b]) => a.localeCompare(b, 'en', { numeric: true }))
    .map(([, lane]) => ({ ...lane, busy: coveredBy(lane.shards) }));
}

/** The length of their union. They are in the order they began. */
function coveredBy(spans: Span[]): number {
  let [covered, reached] = [0, -Infinity];
  for (const { start, seconds } of spans) {
    covered += Math.max(0, start + seconds - Math.max(start, reached));
    reached = Math.max(reached, start + seconds);
  }
  return covered;
}

/** The phase's own come first. */
function stagesOf(shards: Placed[], tokensOf: (stage: string) => number | null) {
  const ordered = [...shards.filter(({ beside }) => !beside), ...shards.filter(({ beside }) => beside)];
  return [...new Set(ordered.map(rowNameOf))].map((stage) => {
    const own = shards.filter((shard) => rowNameOf(shard) === stage);
    // The steps of an update are one attempt.
    const attempts = new Map(own.map((each) => [`${ownRowNameOf(each)}/${each.shard}`, each.attempt]));
    return {
      stage,
      policy: own[0].policy,
      isBeside: own[0].beside !== undefined,
      shards: own.map(spanOf),
      seconds: sum(own.map(({ seconds }) => seconds)),
      retries: sum([...attempts.values()]) - attempts.size,
      tokens: tokensOf(stage),
    };
  });
}

/** Another phase has one row for all its work. */
function rowNameOf(placed: Placed): string {
  return placed.beside ?? ownRowNameOf(placed);
}

/** Measuring has a row of its own, or it would lower the sampler's speed. */
function ownRowNameOf({ stage, step }: Placed): string {
  return step === measureName(stage) ? step : stage;
}

function spanOf(placed: Placed) {
  const { step, shard, attempt, start, seconds } = placed;
  return { stage: rowNameOf(placed), step, shard, attempt, start, seconds };
}

function eventsBetween(db: Db, run: Run, start: number, end: number) {
  const { runId, key, ...shown } = getTableColumns(events);
  const during = between(events.time, timeOf(start), timeOf(end));
  return db
    .select(shown)
    .from(events)
    .where(and(eq(runId, run.id), inArray(events.kind, ['retry', 'resume', 'repair']), during))
    .orderBy(events.id)
    .all();
}
