/** Trains tiny models on labels, without gold, on rewrites and from a teacher, and plants what tiny runs cannot show. */
import { storeOf } from '../../activities/coordinator/home.js';
import { hashOf } from '../../artifacts/store.js';
import { noteEvent } from '../../db/events.js';
import { openOrCreateWorkspace } from '../../runtime/workspace.js';
import { encodePng } from '../../tasks/data/built-in/png.js';
import { PROBLEMS } from '../support/project.js';
import { advanceSyntheticRun, startSyntheticRun } from '../support/synthetic-run.js';
import { hosting } from './graded.js';

export const SECRET = 'hunter2';
export const MANY_LABELS = Array.from({ length: 75 }, (_, at) => `kind ${at + 10}`);
export const FEW_LABELS = ['yes', 'no', '<b>maybe</b>'];
export const PICTURE_WIDTHS = [1600, 40];

const labelling = (labels) => ({
  task: { kind: 'label', labels, chatTemplate: false, system: null, lastNumber: null },
  sampling: { problems: 6, group: 4, maxTokens: null, shardSize: null, temperature: 4 },
});

/**
 * - `many` has 75 labels, which its gold spells in two ways. It samples ahead, and is evaluated in every round.
 * - `unlabelled` has three labels and no gold. It then answers a file.
 * - `reworded` has no gold either. Its policy b reads rewrites, of which half lose a number.
 * - `student` learns from a teacher.
 */
export async function trainEveryKind(project) {
  const spellings = (at) => [`kind ${10 + (at % 4)}`, `KIND_${10 + (at % 4)}`, null][at % 3];
  const rows = (answerOf, of = PROBLEMS) => of.map(({ problem }, at) => ({ problem, ...answerOf(at) }));
  const path = project.writeLines(
    'many.jsonl',
    rows((at) => ({ answer: spellings(at) })),
  );
  const held = project.writeLines(
    'held.jsonl',
    MANY_LABELS.slice(0, 6).map((answer, at) => ({ problem: `text ${at}`, answer })),
  );
  const bare = project.writeLines(
    'bare.jsonl',
    rows((at) => ({ reworded: `<i>Again</i>: ${at % 2 ? PROBLEMS[at].problem : 'what is it?'}` })),
  );
  const withoutGold = { rounds: 1, data: { train: { path: bare }, eval: null }, evaluation: null };
  const files = [
    project.experiment('many', labelling(MANY_LABELS), {
      data: { train: { path }, eval: { sums: null, held: { path: held } } },
      sampling: { ahead: 1 },
      evaluation: { every: 1 },
      notify: `true ${SECRET}`,
    }),
    project.experiment('unlabelled', labelling(FEW_LABELS), withoutGold, { rounds: 2 }),
    project.experiment('reworded', withoutGold, {
      method: { name: 'co-rl', rephrase: { column: 'reworded' } },
      sampling: { problems: 12, group: 4, maxTokens: 3 },
    }),
    project.experiment('student', {
      rounds: 1,
      method: { name: 'distill', teacher: 'b' },
      data: { eval: null },
      evaluation: null,
    }),
  ];
  await hosting(project, async () => {
    await Promise.all(files.map((file) => project.succeed('run', file)));
    await project.succeed('predict', 'unlabelled', bare);
  });

  const workspace = openOrCreateWorkspace(project.home);
  plantLongRun(workspace);
  plantOverlap(workspace);
  await plantPictures(workspace);
  workspace.db.$client.close();
}

/** `long` has more rounds than are charted, and more labels than a matrix draws. */
function plantLongRun({ db }) {
  const task = { kind: 'label', labels: Array.from({ length: 150 }, (_, at) => String(100 + at)) };
  const settings = { task, data: { eval: null }, sampling: { group: 2 } };
  advanceSyntheticRun(
    db,
    startSyntheticRun(db, { name: 'long', rounds: 110, problems: 1, pool: 140, settings }),
  );
}

/**
 * Rounds 1 to 3 of `ahead` close at 100 s, 200 s and 300 s. The machine `north` samples each next round for 60 s, and
 * `south` updates for 80 s. Round 3 is sampled at the second attempt. All other work takes no time.
 */
export function plantOverlap({ db }) {
  const settings = { data: { eval: null }, sampling: { shardSize: 64, ahead: 1 } };
  const run = advanceSyntheticRun(db, startSyntheticRun(db, { name: 'ahead', rounds: 3, settings }));
  const at = (seconds) => new Date(Date.UTC(2026, 0, 1) + 1000 * seconds).toISOString();
  const write = (text, ...values) => db.$client.prepare(`${text} AND run_id = ${run.id}`).run(...values);
  const place =
    'UPDATE results SET worker = ?, device = ?, seconds = ?, recorded_at = ? WHERE round = ? AND step LIKE ?';
  for (const round of [0, 1, 2, 3]) {
    const close = 100 * round;
    write('UPDATE phases SET closed_at = ? WHERE round = ?', at(close), round);
    write(place, 'south:1', null, 0, at(close - 90), round, '%');
    write(place, 'south:1', 'cuda:0', 80, at(close - 5), round, 'a-update/%');
    if (round > 1) write(place, 'north:1', 'cuda:0', 60, at(close - 130), round, 'a-rollouts');
  }
  write("UPDATE results SET attempt = 2 WHERE round = 3 AND step = 'a-rollouts'");
  noteEvent(db, { runId: run.id, round: 3, stage: 'a-rollouts', kind: 'retry', message: 'The engine died.' });
  write("UPDATE events SET time = ? WHERE kind = 'retry'", at(108));
  return { run, at, write };
}

/** Each problem of `pictures` has a wide image and a small one. The run is evaluated once. */
async function plantPictures(workspace) {
  const { db } = workspace;
  const pictures = PICTURE_WIDTHS.map((width) => encodePng(width, 40, (x) => [x % 256, 90, 200]));
  const images = await Promise.all(pictures.map(hashOf));
  const changeProblem = (problem) => ({ ...problem, images });
  const settings = { evaluation: { skipStart: true } };
  const run = startSyntheticRun(db, {
    name: 'pictures',
    rounds: 1,
    problems: 2,
    pool: 2,
    changeProblem,
    settings,
  });
  advanceSyntheticRun(db, run);
  const store = await storeOf(workspace, run);
  for (const picture of pictures) await store.images.put(picture);
}
