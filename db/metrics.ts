/** Metrics, which docs/sql.md defines. */
import { and, desc, eq, inArray, like, sql, type SQL } from 'drizzle-orm';
import { MEAN, TRAIN } from '../spec/names.js';
import { atomically, type Db } from './connection.js';
import type { ClosedPhase } from './phases.js';
import { preparedOnce } from './prepared.js';
import { metrics, phases } from './schema.js';

/** `stage` and `policy` are empty for a metric of the whole round. A value is null when it has no denominator, or overflowed. */
export type Metric = Omit<typeof metrics.$inferSelect, 'runId'>;

const upsertMetric = preparedOnce((db) =>
  db.$client.prepare(
    `INSERT INTO metrics (run_id, name, policy, round, stage, value) VALUES (?, ?, ?, ?, ?, ?)
     ON CONFLICT (run_id, name, policy, round, stage) DO UPDATE SET value = excluded.value`,
  ),
);

export function saveMetrics(db: Db, runId: number, measured: Metric[]): void {
  atomically(db, () => {
    for (const { name, policy, round, stage, value } of measured)
      upsertMetric(db).run(runId, name, policy, round, stage, Number.isFinite(value) ? value : null);
  });
}

export function metricsAt(db: Db, runId: number, round: number): Metric[] {
  return metricsWhere(db, runId, eq(metrics.round, round));
}

/** The means over the evaluation sets go with the set that closed last. */
export function metricsOfPhase(
  db: Db,
  runId: number,
  { round, split }: Pick<ClosedPhase, 'round' | 'split'>,
): Metric[] {
  const root = split === TRAIN ? 'train/' : `eval/${split}/`;
  const last = db
    .select({ split: phases.split })
    .from(phases)
    .where(and(eq(phases.runId, runId), eq(phases.round, round)))
    .orderBy(desc(phases.id))
    .get();
  const roots = split === last?.split ? [root, `eval/${MEAN}/`] : [root];
  return metricsAt(db, runId, round).filter(({ name }) => roots.some((each) => name.startsWith(each)));
}

export function metricsNamed(db: Db, runId: number, names: string[]): Metric[] {
  return metricsWhere(db, runId, inArray(metrics.name, names));
}

export function evaluationMetrics(db: Db, runId: number): Metric[] {
  return metricsWhere(db, runId, like(metrics.name, 'eval/%'));
}

/** By round, and then in the order they were saved. */
function metricsWhere(db: Db, runId: number, condition: SQL): Metric[] {
  const { name, policy, round, stage, value } = metrics;
  return db
    .select({ name, policy, round, stage, value })
    .from(metrics)
    .where(and(eq(metrics.runId, runId), condition))
    .orderBy(round, sql`rowid`)
    .all();
}

/** A phase's metrics for a tracker. A tag is `name/policy`, and `name/policy/stage` where several of the policy's stages report that name. */
export function scalarsOf(db: Db, runId: number, phase: ClosedPhase): { tag: string; value: number }[] {
  const own = metricsOfPhase(db, runId, phase);
  return own.flatMap(({ name, policy, stage, value }) => {
    const isShared = own.some(
      (other) => other.name === name && other.policy === policy && other.stage !== stage,
    );
    const tag = [name, policy, isShared ? stage : ''].filter(Boolean).join('/');
    return value === null ? [] : { tag, value };
  });
}
