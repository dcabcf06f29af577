/** For the statements that run for each shard, group or rollout: building one costs several times more than running it. */
import { getTableColumns, sql, type InferInsertModel } from 'drizzle-orm';
import type { SQLiteInsertValue, SQLiteTable } from 'drizzle-orm/sqlite-core';
import type { Db } from './connection.js';

/** Calls `prepare` once for each connection. */
export function preparedOnce<Statement>(prepare: (db: Db) => Statement): (db: Db) => Statement {
  const statements = new WeakMap<Db, Statement>();
  return (db) => {
    const statement = statements.get(db) ?? prepare(db);
    statements.set(db, statement);
    return statement;
  };
}

/**
 * Inserts a row and returns its row id. A column that the row lacks is null, whatever its default.
 * With `firstWins`, a row whose key is taken is left out.
 */
export function inserterOf<Table extends SQLiteTable>(
  table: Table,
  { firstWins = false } = {},
): (db: Db, row: InferInsertModel<Table>) => number {
  const columns = Object.entries(getTableColumns(table));
  const slots = Object.fromEntries(columns.map(([name]) => [name, sql`?`])) as SQLiteInsertValue<Table>;
  // Drizzle's own placeholders would store a null as false, or as the JSON text "null".
  const statementOf = preparedOnce((db) => {
    const insert = db.insert(table).values(slots);
    return db.$client.prepare((firstWins ? insert.onConflictDoNothing() : insert).toSQL().sql);
  });
  return (db, row) => {
    const values = columns.map(([name, column]) => {
      const value = (row as Record<string, unknown>)[name] ?? null;
      return value === null ? null : column.mapToDriverValue(value);
    });
    return Number(statementOf(db).run(values).lastInsertRowid);
  };
}
