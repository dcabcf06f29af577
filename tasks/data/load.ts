/** From a source in an experiment to its problems, checked row by row before any model loads. */
import { dirname, join } from 'node:path';
import { InputError } from '../../system/errors.js';
import type { OnProgress } from '../../system/progress.js';
import { inTemporaryFolder } from '../../system/temporary-folder.js';
import { type Source, sourceFault } from '../../spec/data.js';
import { taskSchema } from '../../spec/task.js';
import { generateRows, rowsWanted, type Generation } from '../custom/generate-rows.js';
import { arithmetic } from './built-in/arithmetic.js';
import { shapes } from './built-in/shapes.js';
import { stories } from './built-in/stories.js';
import type { DataSet, Layout, Pool } from './dataset.js';
import { MAX_ROWS } from './limits.js';
import { Origin, sourceName } from './origin.js';
import { RecordPool } from './rows.js';
import { select } from './select.js';

export type { DataSet } from './dataset.js';

const BUILT_IN = { arithmetic, stories, shapes };

const BUILT_IN_LAYOUT: Layout = {
  format: 'built-in',
  encoding: null,
  id: null,
  problem: ['problem'],
  gold: 'answer',
  options: [],
  distractors: [],
  images: [],
  withheld: ['answer'],
};

export async function loadProblems(
  source: Source,
  options: { onProgress?: OnProgress } & Partial<Generation> = {},
): Promise<DataSet> {
  const fault = sourceFault(source);
  if (fault) throw new InputError(fault);
  const { module } = source;
  const { onProgress, task = taskSchema.parse({}), evaluates = false } = options;
  if (module) return loadGenerated({ ...source, module }, { task, evaluates });
  return select(poolOf(source, new Origin(source, { onProgress, task })), source, sourceName(source));
}

function loadGenerated(source: Source & { module: string }, generation: Generation): Promise<DataSet> {
  const name = sourceName(source);
  if (rowsWanted(source) > MAX_ROWS)
    throw new InputError(
      `A module may give ${MAX_ROWS.toLocaleString('en')} rows. Lower \`limit\` or \`holdout\`.`,
    );
  return inTemporaryFolder(async (scratch) => {
    const file = { path: join(scratch, 'rows.jsonl'), name, folder: dirname(source.module), isShard: false };
    await generateRows(source, generation, file.path);
    const origin = new Origin(source, generation, [() => Promise.resolve(file)]);
    return select(new RecordPool(origin, name, source.fields), source, name);
  });
}

function poolOf(source: Source, origin: Origin): Pool {
  if (!source.builtin) return new RecordPool(origin, sourceName(source), source.fields);
  const candidates = BUILT_IN[source.builtin](source.split === 'test' ? 'test' : 'train');
  return { candidates: () => [candidates], conclude: () => ({ layout: BUILT_IN_LAYOUT, warnings: [] }) };
}
