/**
 * Copies all of a run's rows from one database to another of the same format. They go in short transactions under an
 * id that no run has, so the run appears whole or not at all. The source is attached to the target's connection for
 * reading only, so SQLite moves the rows by itself, and none of the source's triggers runs.
 */
import { setImmediate } from 'node:timers/promises';
import { pathToFileURL } from 'node:url';
import type { Statement } from 'better-sqlite3';
import { eq } from 'drizzle-orm';
import { InputError } from '../system/errors.js';
import { batchesOf } from './batches.js';
import { atomically, type Db } from './connection.js';
import { withProblemSets } from './problem-sets.js';
import { eachProblem, problemCount } from './problems.js';
import { deleteLeftovers } from './removal.js';
import { runWithId, type Run } from './runs.js';
import { splits } from './schema.js';

type Row = Record<string, unknown>;
/** SQL for the columns that differ in the copy. */
type Replacements = Record<string, string>;

const OF_A_RUN = [
  'phases',
  'results',
  'layouts',
  'spares',
  'rewrites',
  'memories',
  'draw_weights',
  'metrics',
  'checkpoints',
  'events',
];
const OF_A_ROLLOUT = ['tokens', 'turns', 'rewards', 'embeddings', 'advantages'];
const ROWS_PER_TRANSACTION = 5000;
const IN_ROUND = 'run_id = :source AND round = :round';

/**
 * `changes` are columns of `runs`. It is called in the transaction that lists the run, and may refuse by throwing.
 * With `isLive` the source may be written meanwhile, and is read at one moment. That locks the target throughout.
 */
export async function copyRun(
  source: Db,
  run: Run,
  target: Db,
  changes: (row: Row) => Row,
  { isLive = false } = {},
): Promise<Run> {
  const client = target.$client;
  const { name } = source.$client;
  const address = name.startsWith('file:') ? `${name}&` : `${pathToFileURL(name).href}?`;
  client.prepare('ATTACH ? AS source').run(`${address}mode=ro`);
  client.pragma('foreign_keys = OFF');
  let isListed = false;
  try {
    if (isLive) client.exec('BEGIN');
    const copy = new Copy(source, run, target);
    const runId = await copy.rows();
    atomically(target, () => copy.list(changes));
    if (isLive) client.exec('COMMIT');
    isListed = true;
    return runWithId(target, runId);
  } finally {
    if (client.inTransaction) client.exec('ROLLBACK');
    client.exec('DETACH source');
    client.pragma('foreign_keys = ON');
    if (!isListed) await deleteLeftovers(target);
  }
}

class Copy {
  private runId = 0;
  private readonly statements = new Map<string, Statement>();
  /** Of the rows with the run's id, by table. */
  private readonly counts = new Map<string, number>();
  /** For every table that has such a column. */
  private common: Replacements = {};

  constructor(
    private readonly source: Db,
    private readonly run: Run,
    private readonly target: Db,
  ) {}

  async rows(): Promise<number> {
    const { target, run } = this;
    await this.problems();
    const rounds = 'SELECT DISTINCT round FROM source.rollouts WHERE run_id = ? ORDER BY 1';
    for (const round of this.values<number>(rounds, run.id)) {
      atomically(target, () => this.round(round));
      await setImmediate();
    }
    for (const table of OF_A_RUN) {
      const ids = this.values(`SELECT rowid FROM source.${table} WHERE run_id = ? ORDER BY 1`, run.id);
      const listed = 'rowid IN (SELECT value FROM json_each(:ids)) ORDER BY rowid';
      for (const batch of batchesOf(ids, ROWS_PER_TRANSACTION)) {
        atomically(target, () => this.copy(table, listed, { id: 'NULL' }, { ids: JSON.stringify(batch) }));
        await setImmediate();
      }
    }
    return this.runId;
  }

  list(changes: (row: Row) => Row): void {
    for (const [table, count] of this.counts) {
      if (this.values(`SELECT count(*) FROM main.${table} WHERE run_id = ?`, this.runId)[0] !== count)
        throw new InputError('Another command removed a run meanwhile, and these rows with it. Try again.');
    }
    const row = this.runRow();
    this.insertRun({ ...row, ...changes(row), id: this.runId });
  }

  /** The problems are read on the source's own connection, so it must show the same ones. */
  private runRow(): Row {
    const { id, name } = this.run;
    const row = this.target.$client.prepare<[number], Row>('SELECT * FROM source.runs WHERE id = ?').get(id);
    const pins = this.source.$client.prepare('SELECT pins FROM runs WHERE id = ?').pluck().get(id);
    if (!row || row.pins !== pins)
      throw new InputError(`Another command changed or removed ${name} meanwhile. Try again.`);
    return { ...row, parent_id: null, sweep_id: null };
  }

  private async problems(): Promise<void> {
    const { source, target, run } = this;
    const own = source.select().from(splits).where(eq(splits.runId, run.id)).all();
    const contents = own.map(({ split }) => {
      const rows = {
        length: problemCount(source, run.id, split),
        [Symbol.iterator]: () => eachProblem(source, run.id, split),
      };
      return [split, { hash: run.pins.data[split], rows }] as const;
    });
    await withProblemSets(target, Object.fromEntries(contents), (useSets) => {
      // No run's name is empty, and an id is never given out twice.
      this.runId = this.insertRun({ ...this.runRow(), id: null, name: '' });
      target.$client.prepare('DELETE FROM runs WHERE id = ?').run(this.runId);
      useSets(this.runId);
      return { id: this.runId };
    });
    this.counts.set('splits', own.length);
    const copied = target.select().from(splits).where(eq(splits.runId, this.runId)).all();
    const setOf = copied.map(
      ({ split, setId }) => `WHEN ${Number(own.find((other) => other.split === split)?.setId)} THEN ${setId}`,
    );
    // A CASE needs a WHEN, even for a run without problems.
    this.common = {
      run_id: String(this.runId),
      problem_id: `(
        SELECT own.id FROM source.problems AS theirs CROSS JOIN main.problems AS own
        WHERE theirs.id = original.problem_id AND own.position = theirs.position
          AND own.set_id = CASE theirs.set_id WHEN NULL THEN NULL ${setOf.join(' ')} END)`,
    };
  }

  /** Rollouts and prompts keep their ids if the target has never used those. Rows refer only to those of their own round. */
  private round(round: number): void {
    const inRound = { source: this.run.id, round };
    const offset = (column: string, lastUsed: string): unknown =>
      this.values(
        `SELECT max(0, coalesce((${lastUsed}), 0) + 1 - min(${column})) FROM source.rollouts WHERE ${IN_ROUND}`,
        inRound,
      )[0];
    const parameters = {
      ...inRound,
      rollouts: offset('id', "SELECT seq FROM main.sqlite_sequence WHERE name = 'rollouts'"),
      prompts: offset('prompt_id', 'SELECT max(id) FROM main.prompts'),
    };
    const among = (column: string): string => `(SELECT ${column} FROM source.rollouts WHERE ${IN_ROUND})`;
    const ofRollouts = {
      id: 'id + :rollouts',
      rival_id: 'rival_id + :rollouts',
      prompt_id: 'prompt_id + :prompts',
    };
    const moved = { rollout_id: 'rollout_id + :rollouts' };

    this.copy('prompts', `id IN ${among('prompt_id')}`, { id: 'id + :prompts' }, parameters);
    // The search index takes rows fastest in the order of their ids.
    this.copy('rollouts', `id IN ${among('id')} ORDER BY id`, ofRollouts, parameters);
    this.copy('labels', IN_ROUND, moved, parameters);
    for (const table of OF_A_ROLLOUT) this.copy(table, `rollout_id IN ${among('id')}`, moved, parameters);
  }

  private copy(table: string, where: string, replacements: Replacements, parameters: Row): void {
    const columns = this.columnsOf(table);
    const values = columns.map(
      (column) => replacements[column] ?? this.common[column] ?? `original."${column}"`,
    );
    const { changes } = this.statement(
      `INSERT INTO main.${table} SELECT ${values.join()} FROM source.${table} AS original WHERE ${where}`,
    ).run(parameters);
    if (columns.includes('run_id')) this.counts.set(table, (this.counts.get(table) ?? 0) + changes);
  }

  /** Returns the row's id. */
  private insertRun(row: Row): number {
    const columns = this.columnsOf('runs');
    const insert = this.statement(`INSERT INTO main.runs VALUES (${columns.map(() => '?').join()})`);
    return Number(insert.run(columns.map((column) => row[column])).lastInsertRowid);
  }

  private columnsOf(table: string): string[] {
    return this.statement(`SELECT * FROM main.${table}`)
      .columns()
      .map(({ name }) => name);
  }

  /** The first column of each row. */
  private values<Value>(sql: string, ...parameters: unknown[]): Value[] {
    return this.statement(sql)
      .pluck()
      .all(...parameters) as Value[];
  }

  private statement(sql: string): Statement {
    const statement = this.statements.get(sql) ?? this.target.$client.prepare(sql);
    this.statements.set(sql, statement);
    return statement;
  }
}
