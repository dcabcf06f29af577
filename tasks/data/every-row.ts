/** Reads a file that is to be answered. Unlike in training, no row is left out, and none needs gold. */
import { InputError } from '../../system/errors.js';
import type { Source } from '../../spec/data.js';
import { sameName } from './columns.js';
import type { Batches, Candidate, DataFile, DataRecord } from './dataset.js';
import { USUAL_NOTATION } from './gold.js';
import { MAX_ROWS } from './limits.js';
import { noRows, oneByOne, recordsIn } from './records.js';
import { ColumnSurvey, findRoles, type Meaning } from './roles.js';
import { RowReader } from './rows.js';

/** The settings of a training set that say what its columns mean. */
export type ColumnSettings = Pick<Source, 'columns' | 'fields'>;

export interface EveryRow {
  /** All that any row has, in the file's order. */
  columns: string[];
  meaning: Meaning;
  records(): AsyncGenerator<DataRecord>;
  /** Throws an `InputError` if the row holds no problem that can be posed. */
  read(record: DataRecord): Candidate;
}

/** Reads the files once, to find their columns. */
export async function surveyRows(files: DataFile[], settings: ColumnSettings): Promise<EveryRow> {
  const { fields = {} } = settings;
  const expected = Object.values(fields).flat();
  async function* batches(): Batches<DataRecord> {
    for (const file of files) yield* recordsIn(file, { expected, everyRow: true });
  }

  const survey = new ColumnSurvey(fields);
  const columns = new Set<string>();
  let first: DataRecord | undefined;
  let rows = 0;
  for await (const batch of batches()) {
    for (const record of batch) {
      if (++rows > MAX_ROWS) throw tooManyRows(record);
      first ??= record;
      for (const name of record.file.columns ?? Object.keys(record.fields)) columns.add(name);
      survey.add(narrowed(record, settings));
    }
  }
  if (!first) throw noRows(files[0].name);

  const meaning = meaningOf(survey, settings, first);
  const reader = new RowReader(meaning, USUAL_NOTATION, !fields.problem);
  return {
    columns: [...columns],
    meaning,
    records: () => oneByOne(batches()),
    read: (record) => reader.read(narrowed(record, settings)),
  };
}

/** A policy sees only the columns that it saw in training. */
function narrowed(record: DataRecord, { columns }: ColumnSettings): DataRecord {
  if (!columns) return record;
  const kept = Object.entries(record.fields).filter(([name]) => columns.some((own) => sameName(own, name)));
  return { ...record, fields: Object.fromEntries(kept) };
}

/** A column of gold stays withheld, but is not read, unless the options are made from it. */
function meaningOf(survey: ColumnSurvey, { fields = {} }: ColumnSettings, first: DataRecord): Meaning {
  for (const role of ['options', 'distractors', 'image'] as const) survey.requireMapped(first, role);
  try {
    survey.requireMapped(first, 'problem');
    const { roles, isCode } = findRoles(survey.columns, fields, first);
    return { roles: { ...roles, gold: roles.distractors.length > 0 ? roles.gold : null }, isCode };
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    throw new InputError(`${error.message} For this file alone, add --column NAME.`);
  }
}

function tooManyRows({ file }: DataRecord): InputError {
  return new InputError(
    `${file.name} brings the rows to more than ${MAX_ROWS.toLocaleString('en')}, which is the limit. Split the input.`,
  );
}
