/** A replay's grades beside those that its parent gave the same rollouts. */
import type { Db } from './connection.js';
import type { Run } from './runs.js';

/** An advantage is 0 where no update would learn from the rollout. */
export interface Regraded {
  policy: string;
  rewardBefore: number | null;
  rewardAfter: number | null;
  before: number;
  after: number;
}

/** How many of a stage's pseudo-labels gold could judge in a round, and how many of those were right. */
export interface LabelCount {
  round: number;
  stage: string;
  judged: number;
  correct: number;
}

/** The rollouts of the replay's finished rounds that either run credits. */
export function regradedRollouts(db: Db, { id, parentId, roundsDone }: Run): Iterable<Regraded> {
  // CROSS JOIN fixes the order, so that each lookup has the whole of a unique key.
  const statement = db.$client.prepare<object, Regraded>(`
    SELECT copy.policy, was.reward AS rewardBefore, now.reward AS rewardAfter,
      iif(was.excluded IS NULL, coalesce(was.advantage, 0), 0) AS before,
      iif(now.excluded IS NULL, coalesce(now.advantage, 0), 0) AS after
    FROM rollouts AS copy
    CROSS JOIN problems AS own ON own.id = copy.problem_id
    CROSS JOIN splits ON (splits.run_id, splits.split) = (:parentId, copy.split)
    CROSS JOIN problems AS theirs ON (theirs.set_id, theirs.name) = (splits.set_id, own.name)
    CROSS JOIN rollouts AS original
      ON (original.run_id, original.round, original.split, original.stage, original.problem_id, original.sample)
        = (:parentId, copy.round, copy.split, copy.stage, theirs.id, copy.sample)
    LEFT JOIN advantages AS was ON was.rollout_id = original.id AND was.learned
    LEFT JOIN advantages AS now ON now.rollout_id = copy.id AND now.learned
    WHERE copy.run_id = :id AND copy.round <= :roundsDone AND coalesce(was.reward, now.reward) IS NOT NULL`);
  return statement.iterate({ id, parentId, roundsDone });
}

export function labelCounts(db: Db, runId: number, lastRound: number): LabelCount[] {
  const statement = db.$client.prepare<[number, number], LabelCount>(`
    SELECT labels.round, labels.stage, count(correct) AS judged, total(correct) AS correct
    FROM labels JOIN rollouts ON rollouts.id = rollout_id
    WHERE labels.run_id = ? AND labels.round <= ?
    GROUP BY labels.round, labels.stage`);
  return statement.all(runId, lastRound);
}
