/** The pseudo-labels that votes chose for one problem, and how many voters stood behind each. */
import { and, eq, inArray } from 'drizzle-orm';
import type { Db } from '../../db/connection.js';
import type { PhaseKey } from '../../db/phases.js';
import { labels, rollouts } from '../../db/schema.js';
import type { Tally } from '../../methods/vote.js';
import { rolloutsOf } from '../../spec/graph.js';
import type { Graph, Stage } from '../../spec/stages.js';
import { inPhase } from './phase.js';

type Ballot = { answer: string | null; correct: boolean | null };

/** The answer of `cohort predict` is a pseudo-label too, which no stage of the graph chose. */
export function labelsOn(db: Db, graph: Graph, phase: PhaseKey, problemId: number) {
  const { stage, voters, label, share, tally } = labels;
  const cast = db
    .select({ stage, voters, label, share, tally, correct: rollouts.correct })
    .from(labels)
    .leftJoin(rollouts, eq(rollouts.id, labels.rolloutId))
    .where(and(eq(labels.runId, phase.runId), eq(labels.round, phase.round), eq(labels.problemId, problemId)))
    .all();
  return cast.map((row) => {
    const stored = { ...row, tally: row.tally as Tally | null };
    if (!Object.hasOwn(graph, row.stage))
      return { ...stored, support: `the prediction, with a confidence of ${percent(row.share)}` };
    const voting = inArray(rollouts.stage, votingStages(graph, row.stage));
    const ballots = db
      .select({ answer: rollouts.answer, correct: rollouts.correct })
      .from(rollouts)
      .where(and(inPhase(phase), voting, eq(rollouts.problemId, problemId)))
      .all();
    return { ...stored, support: supportOf(graph[row.stage], stored, ballots) };
  });
}

/** A custom stage's voters are the rollouts that it reads, or else its own. */
function votingStages(graph: Graph, name: string): string[] {
  const stage = graph[name];
  if (stage.do === 'peer-grade') return stage.by;
  const read = stage.do === 'custom' ? stage.reads.filter((other) => graph[other].do === 'generate') : [];
  return read.length > 0 ? read : [rolloutsOf(graph, name)];
}

/** Such as "1 of 8 votes; 7 gave no answer". The stored share is of the answers that were counted. */
function supportOf(
  stage: Stage,
  { label, share, tally }: { label: string | null; share: number; tally: Tally | null },
  ballots: Ballot[],
): string {
  const answered = ballots.filter(({ answer }) => answer !== null);
  if (answered.length === 0) return `none of ${ballots.length} voters gave an answer`;
  if (stage.do !== 'peer-grade' && label === null)
    return `${answered.length} of ${ballots.length} voters gave an answer`;

  const { label: rule = 'majority', weighting = 'equal' } = stage.do === 'peer-grade' ? stage : {};
  const counted = rule === 'majority-wrong' ? answered.filter(({ correct }) => !correct) : answered;
  const plain = tally?.calibrated?.leaders.at(0)?.share ?? share;
  const drawn =
    weighting === 'equal'
      ? `${Math.round(plain * counted.length)} of ${ballots.length} votes`
      : `${percent(plain)} of the weight of ${counted.length} of ${ballots.length} votes`;
  const votes = tally?.calibrated?.of === 'probability' ? `a probability of ${percent(plain)}` : drawn;
  return [
    label === null ? `the leading answer had ${votes}` : votes,
    tally?.calibrated && `${percent(share)} once calibrated`,
    tally?.tied && 'a tie',
    answered.length < ballots.length && `${ballots.length - answered.length} gave no answer`,
    counted.length < answered.length && `${answered.length - counted.length} were right, and not counted`,
  ]
    .filter(Boolean)
    .join('; ');
}

function percent(share: number): string {
  return `${Math.round(100 * share)}%`;
}
