/** A sweep's runs and settings, and what `compare` says of its arms. */
import { compareRuns, type ComparisonChoice, type Row } from '../../analysis/compare/index.js';
import type { Db } from '../../db/connection.js';
import { measuredNames } from '../../db/metric-names.js';
import { originOf, rollbacksFrom } from '../../db/rollbacks.js';
import { allRuns, type Run } from '../../db/runs.js';
import { allSweeps, runsOfSweep } from '../../db/sweeps.js';
import { InputError } from '../../system/errors.js';
import { suggest } from '../../spec/faults.js';
import type { Source } from '../source.js';
import { settingsThatDiffer } from './changes.js';
import { rowsOf } from './runs.js';

export function readSweep(source: Source, name: string) {
  const runs = membersOf(source.db, name);
  const hasForks = runs.some(({ parentId }) => parentId !== null);
  const arms = runs.filter((run) => run === runs.find(({ variant }) => variant === run.variant));
  const withReplaced = runs.flatMap((run) =>
    run.parentId === null ? run : rollbacksFrom(source.db, originOf(source.db, run).id),
  );
  return {
    runs: rowsOf(source, withReplaced, hasForks ? allRuns(source.db) : []),
    arms: arms.map(({ variant }) => variant as string),
    // A rollback's remedy is no setting of its arm.
    settings: settingsThatDiffer(arms.map((run) => originOf(source.db, run).written)),
  };
}

export function readComparison(db: Db, name: string, choice: ComparisonChoice) {
  const runs = membersOf(db, name);
  const { by, baseline, arms, results, curves } = compareRuns(db, [name], choice);
  const panels = groupedBy(curves, ({ metric, policy }) => JSON.stringify([metric, policy])).map((rows) => {
    const [{ metric, policy }] = rows;
    const own = results.filter((result) => result.metric === metric && result.policy === policy);
    return { metric, policy, results: own, curves: groupedBy(rows, ({ arm }) => arm).map(curveOf) };
  });
  return {
    by,
    baseline,
    metrics: measuredNames(
      db,
      runs.map(({ id }) => id),
    ),
    unfinished: choice.completed ? 0 : runs.filter(({ status }) => status !== 'completed').length,
    rolledBack: arms.flatMap(({ arm, rollbacks }) => (rollbacks ? { arm, rollbacks } : [])),
    panels,
  };
}

function membersOf(db: Db, name: string): Run[] {
  const runs = runsOfSweep(db, name);
  if (runs.length > 0) return runs;
  const others = allSweeps(db).map((sweep) => sweep.name);
  if (others.includes(name)) throw new InputError(`The runs of the sweep "${name}" have all been removed.`);
  throw new InputError(`No sweep is named "${name}". ${suggest(name, others)}`);
}

function groupedBy(rows: Row[], keyOf: (row: Row) => string): Row[][] {
  const groups = new Map<string, Row[]>();
  for (const row of rows) {
    const key = keyOf(row);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key)?.push(row);
  }
  return [...groups.values()];
}

function curveOf(rows: Row[]) {
  const column = <Field extends keyof Row>(field: Field): Row[Field][] => rows.map((row) => row[field]);
  return {
    arm: rows[0].arm,
    at: column('at'),
    mean: column('mean'),
    low: column('low'),
    high: column('high'),
    min: column('min'),
    max: column('max'),
  };
}
