/** Follows runs in the database: a line for each round, evaluation and event, and on a terminal a live status. */
import { nextPhase } from '../../activities/coordinator/schedule.js';
import { qualityOf, scoresOf } from '../../analysis/scores.js';
import type { Db } from '../../db/connection.js';
import { eventsOf } from '../../db/events.js';
import { metricsAt, type Metric } from '../../db/metrics.js';
import { closedPhasesOf, resultsOf, type ClosedPhase, type PhaseKey } from '../../db/phases.js';
import { runWithId, type Run } from '../../db/runs.js';
import { sum } from '../../methods/statistics.js';
import { TRAIN } from '../../spec/names.js';
import { count, duration, percent, score } from './format.js';
import { Pace } from './pace.js';
import { clearStatus, say, showStatus } from './terminal.js';

/** How much of one run has been shown. */
interface Cursor {
  phaseId: number;
  eventId: number;
  pace: Pace;
}

export class RunProgress {
  private readonly cursors = new Map<number, Cursor>();
  /** A run that is handed over again as the same object has not changed. */
  private readonly shown = new WeakSet<Run>();

  /** What happened before now is not shown, bar a new run's warnings. */
  constructor(
    private readonly db: Db,
    runs: Run[],
  ) {
    for (const { id } of runs) {
      const [phases, events] = [closedPhasesOf(db, id), eventsOf(db, id)];
      const pace = new Pace();
      for (const event of events) pace.noteEvent(event);
      for (const phase of phases) pace.notePhase(phase);
      const phaseId = phases.at(-1)?.id ?? 0;
      const eventId = phaseId === 0 ? 0 : (events.at(-1)?.id ?? 0);
      this.cursors.set(id, { phaseId, eventId, pace });
    }
  }

  show(runs: Run[]): void {
    for (const run of runs.filter((other) => !this.shown.has(other))) {
      this.shown.add(run);
      for (const line of this.newLines(run)) say(runs.length > 1 ? `${run.name}  ${line}` : line);
    }
    const running = runs.filter(({ status }) => status === 'running');
    if (process.stderr.isTTY) showStatus(running.map((run) => this.status(run)).join('  |  '));
  }

  end(): void {
    clearStatus();
  }

  /** A run that is new here is the fork that a rollback made. */
  private cursorOf({ id }: Run): Cursor {
    const cursor = this.cursors.get(id) ?? { phaseId: 0, eventId: 0, pace: new Pace() };
    this.cursors.set(id, cursor);
    return cursor;
  }

  private *newLines(run: Run): Generator<string> {
    const cursor = this.cursorOf(run);
    // The last lines of a run that was rolled back come before the first of its fork.
    if (cursor.eventId === 0 && run.parentId !== null && this.cursors.has(run.parentId))
      yield* this.newLines(runWithId(this.db, run.parentId));
    for (const event of eventsOf(this.db, run.id, cursor.eventId)) {
      const { id, kind, round, message } = event;
      cursor.eventId = id;
      cursor.pace.noteEvent(event);
      // A failure is told at the end.
      if (kind !== 'failure') yield `${kind} (round ${round}): ${message}`;
    }
    for (const phase of closedPhasesOf(this.db, run.id, cursor.phaseId)) {
      cursor.phaseId = phase.id;
      cursor.pace.notePhase(phase);
      if (phase.split !== TRAIN) yield this.evaluationLine(run, phase);
      else if (phase.round > run.firstRound) yield this.roundLine(run, phase, cursor.pace);
    }
  }

  private evaluationLine(run: Run, { round, split }: ClosedPhase): string {
    const scores = scoresOf(metricsAt(this.db, run.id, round)).filter(({ set }) => set === split);
    const parts = scores.map(({ answerer, metrics }) => {
      const { metric, value } = qualityOf(metrics) ?? { metric: 'pass@1' };
      return `${answerer} ${metric === 'reward' ? 'reward ' : ''}${score(metric, value)}`;
    });
    return `${split} at round ${round}: ${parts.join(', ')}`;
  }

  private roundLine({ id, experiment }: Run, { round }: ClosedPhase, pace: Pace): string {
    const metrics = metricsAt(this.db, id, round);
    const left = round < experiment.rounds ? pace.secondsLeft(experiment, round) : null;
    const parts = [`round ${round}/${experiment.rounds}`, ...policySummaries(metrics)];
    return [...parts, ...speedAndTimeLeft(metrics, pace, left)].join('  ');
  }

  /** What a run is doing now. The time left comes early, since a narrow terminal cuts the line. */
  status(run: Run): string {
    const phase = nextPhase(this.db, run);
    if (!phase) return '';
    const { pace } = this.cursorOf(run);
    const left = pace.secondsLeft(run.experiment, run.roundsDone, Date.now());
    const speed = speedAndTimeLeft(metricsAt(this.db, run.id, run.roundsDone), pace, left);
    const timing = speed.length > 0 ? ` (${speed.join(', ')})` : '';
    return `${run.name}: round ${phase.round}${timing}, ${phase.split}: ${this.activity(run, phase)}`;
  }

  private activity({ progress }: Run, phase: PhaseKey): string {
    const updates = Object.entries(progress ?? {});
    if (updates.length > 0)
      return updates.map(([name, share]) => `${name} ${Math.round(100 * share)}%`).join(', ');
    const done = resultsOf(this.db, phase);
    if (done.length === 0) return 'sampling';
    const last = done.reduce((latest, other) => (other.recordedAt > latest.recordedAt ? other : latest));
    return `${done.length} shards done, last ${last.stage}`;
  }
}

/** The speed is the tokens that the last round sampled, over all of its time. */
function speedAndTimeLeft(
  metrics: Metric[],
  { lastRoundSeconds }: Pace,
  secondsLeft: number | null,
): string[] {
  const tokens = sum(metrics.map(({ name, value }) => (name === 'train/cost/tokens' ? (value ?? 0) : 0)));
  return [
    ...(tokens > 0 && lastRoundSeconds ? [`${count(Math.round(tokens / lastRoundSeconds))} tokens/s`] : []),
    ...(secondsLeft === null ? [] : [`${duration(secondsLeft)} left`]),
  ];
}

/** The reward beside the true accuracy, since a label-free run can raise the one while it loses the other. */
function policySummaries(metrics: Metric[]): string[] {
  return metrics
    .filter(({ name }) => name === 'train/reward')
    .flatMap(({ policy, value }) => {
      const accuracy = metrics.find(
        (other) => other.name === 'train/pass@1' && other.policy === policy,
      )?.value;
      const parts = [
        ...(value === null ? [] : [`reward ${value.toFixed(2)}`]),
        ...(typeof accuracy === 'number' ? [`correct ${percent(accuracy)}`] : []),
      ];
      return parts.length === 0 ? [] : `${policy}: ${parts.join(', ')}`;
    });
}
