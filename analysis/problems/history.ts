/** What became of each problem of one split, in every round that drew it. */
import { and, count, eq, gt, inArray, sql } from 'drizzle-orm';
import { batchesOf } from '../../db/batches.js';
import type { Db } from '../../db/connection.js';
import type { Run } from '../../db/runs.js';
import { labels, phases, problems, rollouts } from '../../db/schema.js';
import type { Json } from '../../methods/vocabulary.js';
import { authorOf, rolloutsOf, stagesOf } from '../../spec/graph.js';
import { TRAIN } from '../../spec/names.js';
import type { Graph } from '../../spec/stages.js';

/** One group's result on one problem, by gold. */
export interface Draw {
  round: number;
  /** A policy, or `b-after-a` for its challenges of another's drafts. */
  answerer: string;
  right: number;
  /** The rollouts that are known to be right or wrong. */
  judged: number;
  /** Of the pseudo-labels that it was graded by, those known to be right or wrong. */
  labels: number;
  wrongLabels: number;
}

export interface DrawnProblem {
  id: string;
  text: string;
  gold: string | null;
  /** As text, with those that were withheld from the policy. */
  columns: Map<string, string>;
  /** In the order of the rounds. */
  draws: Draw[];
}

/** A column may hold a whole solution, which is no use for sorting problems into kinds. */
const VALUE_CHARACTERS = 200;

/** It reads a round at a time, so that a server can attend to others meanwhile, and follow a live run cheaply. */
export class ProblemHistory {
  /** Those read so far, in order. */
  readonly rounds: number[] = [];
  /** The policy behind each answerer. */
  readonly answerers = new Map<string, string>();
  private readonly byRow = new Map<number, DrawnProblem>();
  private readonly graph: Graph;
  private readonly statements: ReturnType<typeof prepare>;

  constructor(
    private readonly db: Db,
    private readonly run: Run,
    readonly split: string,
  ) {
    this.graph = split === TRAIN ? run.experiment.stages : run.experiment.evaluation.stages;
    this.statements = prepare(db, run.id, split);
  }

  /** In the order in which they were first drawn. */
  get problems(): DrawnProblem[] {
    return [...this.byRow.values()];
  }

  /** False once every closed round has been read. */
  readNextRound(): boolean {
    // The training phase of a run's first round only sets up its checkpoints.
    const after = this.rounds.at(-1) ?? (this.split === TRAIN ? this.run.firstRound : -1);
    const round = this.statements.nextRound.get({ after })?.round ?? null;
    if (round === null) return false;

    const answerers = this.answerersIn(round);
    const groups = this.statements.groups.all({ round }).filter(({ stage }) => answerers.has(stage));
    this.readProblems(groups.map(({ problemId }) => problemId));
    const draws = new Map<string, Draw>();
    for (const { stage, problemId, right, judged } of groups) {
      const answerer = answerers.get(stage) as string;
      const draw = { round, answerer, right, judged, labels: 0, wrongLabels: 0 };
      this.byRow.get(problemId)?.draws.push(draw);
      draws.set(`${stage}/${problemId}`, draw);
    }
    if (this.split === TRAIN) this.countLabels(round, draws);
    this.rounds.push(round);
    return true;
  }

  /** By stage. A judge's replies, and completions that come from the data, are nobody's answers. */
  private answerersIn(round: number): Map<string, string> {
    const answerers = new Map<string, string>();
    for (const [stage, { rival, from }] of stagesOf(this.graph, 'generate')) {
      if (from === 'data') continue;
      const policy = authorOf(this.graph, stage, round);
      const answerer = rival === undefined ? policy : `${policy}-after-${authorOf(this.graph, rival, round)}`;
      answerers.set(stage, answerer);
      this.answerers.set(answerer, policy);
    }
    return answerers;
  }

  private readProblems(rowIds: number[]): void {
    const unread = [...new Set(rowIds)].filter((rowId) => !this.byRow.has(rowId));
    for (const batch of batchesOf(unread)) {
      for (const row of this.db.select().from(problems).where(inArray(problems.id, batch)).all()) {
        const columns = Object.entries({ ...row.goldColumns, ...row.columns })
          .filter(([, value]) => value !== null && value !== '')
          .map(([name, value]): [string, string] => [name, textOf(value)]);
        const { name: id, text, gold } = row;
        this.byRow.set(row.id, { id, text, gold, columns: new Map(columns), draws: [] });
      }
    }
  }

  private countLabels(round: number, draws: Map<string, Draw>): void {
    const graded = new Map<string, string>();
    for (const { stage, problemId, correct } of this.statements.labels.all({ round })) {
      if (!graded.has(stage)) graded.set(stage, rolloutsOf(this.graph, stage));
      const draw = draws.get(`${graded.get(stage)}/${problemId}`);
      if (!draw || correct === null) continue;
      draw.labels++;
      if (!correct) draw.wrongLabels++;
    }
  }
}

export function wholeHistoryOf(db: Db, run: Run, split: string): ProblemHistory {
  const history = new ProblemHistory(db, run, split);
  while (history.readNextRound());
  return history;
}

function textOf(value: Json): string {
  return (typeof value === 'string' ? value : JSON.stringify(value)).slice(0, VALUE_CHARACTERS);
}

// eslint-disable-next-line @typescript-eslint/explicit-function-return-type -- Drizzle infers the rows' types.
function prepare(db: Db, runId: number, split: string) {
  const round = sql.placeholder('round');
  const { stage, problemId, correct } = rollouts;
  return {
    nextRound: db
      .select({ round: phases.round })
      .from(phases)
      .where(
        and(eq(phases.runId, runId), eq(phases.split, split), gt(phases.round, sql.placeholder('after'))),
      )
      .orderBy(phases.round)
      .prepare(),
    groups: db
      .select({ stage, problemId, right: sql<number>`total(${correct})`, judged: count(correct) })
      .from(rollouts)
      .where(and(eq(rollouts.runId, runId), eq(rollouts.round, round), eq(rollouts.split, split)))
      .groupBy(stage, problemId)
      .prepare(),
    labels: db
      .select({ stage: labels.stage, problemId: labels.problemId, correct })
      .from(labels)
      .innerJoin(rollouts, eq(rollouts.id, labels.rolloutId))
      .where(and(eq(labels.runId, runId), eq(labels.round, round)))
      .prepare(),
  };
}
