/** Runs in states that could puzzle a reader of the dashboard. */
import { recordRollback } from '../../db/rollbacks.js';
import { moveRun } from '../../db/runs.js';
import { saveSweep } from '../../db/sweeps.js';
import { advanceSyntheticRun, startSyntheticRun } from '../support/synthetic-run.js';

export const CONVERSATIONS = 23;
const NO_EVALUATION = { data: { eval: null } };

/** Some rollouts of `chat` call a tool before their last turn. */
function plantConversations(db) {
  const settings = NO_EVALUATION;
  const run = advanceSyntheticRun(db, startSyntheticRun(db, { name: 'chat', rounds: 1, settings }));
  const insert = db.$client.prepare(
    'INSERT INTO turns (rollout_id, turn, role, tokens, text) VALUES (?, ?, ?, 1, ?)',
  );
  const chosen = db.$client.prepare('SELECT id, text FROM rollouts WHERE run_id = ? AND id % 5 = 0 LIMIT ?');
  for (const { id, text } of chosen.all(run.id, CONVERSATIONS)) {
    insert.run(id, 0, 'assistant', 'Let me check. {"name": "calculator", "sum": "26 * 7"}');
    insert.run(id, 1, 'tool', 'Overflow');
    insert.run(id, 2, 'assistant', text);
  }
}

/** The first arm of `rates` failed. The second collapsed, and was rolled back. */
function plantSweep(db) {
  const { id: sweepId } = saveSweep(db, { name: 'rates', concurrency: 1 });
  const start = (name, variant, row = {}) =>
    startSyntheticRun(db, { name, rounds: 12, row: { sweepId, variant, ...row } });
  const failed = advanceSyntheticRun(db, start('failed', 'low'), { until: 4 });
  moveRun(db, failed.id, { from: ['running'], to: 'failed', reason: 'Raise `maxTokens`.' });
  advanceSyntheticRun(db, start('steady', 'middle'));
  const parent = advanceSyntheticRun(db, start('shaky', 'high'), { until: 11, collapse: 6 });
  const fork = start('mended', 'high', { parentId: parent.id, firstRound: 5 });
  recordRollback(db, parent, fork, 'training.learningRate=0.001');
  advanceSyntheticRun(db, fork);
}

/** `once` draws each problem in one round, and its column `source` has a value for each. `long` has 70 rounds. */
export function plantPuzzles(db) {
  plantConversations(db);
  plantSweep(db);
  const changeProblem = (problem) => ({ ...problem, columns: { ...problem.columns, source: problem.id } });
  const once = { name: 'once', rounds: 10, problems: 12, pool: 120, changeProblem, settings: NO_EVALUATION };
  advanceSyntheticRun(db, startSyntheticRun(db, once));
  const long = { name: 'long', rounds: 70, problems: 1, settings: NO_EVALUATION };
  advanceSyntheticRun(db, startSyntheticRun(db, long));
}
