import { text } from 'node:stream/consumers';
import { Command, Option } from '@commander-js/extra-typings';
import { openReadOnly } from '../../db/connection.js';
import { runNamed } from '../../db/runs.js';
import { queryRows, queryTypedRows } from '../../db/user-query.js';
import { readWorkspace } from '../../runtime/workspace.js';
import { rootOf } from '../options.js';
import { fileEndingIn, writeWhole } from '../output/file.js';
import { count } from '../output/format.js';
import { asCsv, asJson, asJsonLines, asTable, printPieces } from '../output/rows.js';
import { say } from '../output/terminal.js';

export const query = new Command('query')
  .summary('run read-only SQL on the history')
  .description("Runs one read-only SQL statement on the workspace's history.")
  .argument('<sql>', 'one statement, or - to read it from stdin')
  .option('--run <name>', 'the value of :run in the statement')
  .addOption(new Option('--json', 'print one array of row objects').conflicts(['jsonl', 'csv', 'parquet']))
  .addOption(new Option('--jsonl', 'print a row object on each line').conflicts(['csv', 'parquet']))
  .addOption(new Option('--csv', 'print CSV that is safe to open in a spreadsheet').conflicts('parquet'))
  .option('--parquet <file>', 'write a Parquet file', fileEndingIn('.parquet'))
  .action(async (sql, { run, json, jsonl, csv, parquet }, command) => {
    const db = openReadOnly(readWorkspace(rootOf(command)).databaseFile);
    const asked = {
      sql: sql === '-' ? await text(process.stdin) : sql,
      run: run === undefined ? undefined : runNamed(db, run).name,
    };
    if (parquet === undefined) {
      const format = (json && asJson) ?? (jsonl && asJsonLines) ?? (csv && asCsv) ?? asTable;
      return printPieces(format(queryRows(db, asked)));
    }
    const { writeParquet } = await import('../output/parquet.js');
    const rows = await writeWhole(parquet, (draft) => writeParquet(draft, queryTypedRows(db, asked)));
    say(`Wrote ${parquet}. Rows: ${count(rows)}.`);
  });
