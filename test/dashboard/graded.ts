/** Trains tiny models under every kind of stage that gives a reward or an advantage. */
import { text } from 'node:stream/consumers';
import { vi } from 'vitest';
import { sendJson, startLocalServer } from '../support/local-server.js';

const FILES = {
  'length.js': 'export default ({ rollouts }) => rollouts.map(({ text }) => text.length / 10);',
  'centre.js': 'export default ({ inputs }) => inputs.gold.map((reward) => reward - 0.5);',
  'again.js': `export const respond = ({ messages }) =>
    messages.length > 3 ? null : [{ role: 'user', content: 'Are you <b>sure</b>?' }];`,
};

const credit = (rewards, settings) => ({ do: 'credit', rewards, ...settings });
const ofMine = (stage) => ({ rollouts: 'mine', ...stage });

/** One update reads `covered`. The other credit stages are there to be compared with it. */
const EVERY_GRADER = {
  mine: { do: 'generate', policy: 'a' },
  theirs: { do: 'generate', policy: 'b' },
  gold: ofMine({ do: 'verify', weight: 2, add: { overlong: 0.5 } }),
  voted: ofMine({ do: 'peer-grade', by: ['mine'] }),
  soft: ofMine({ do: 'peer-grade', by: ['mine', 'theirs'], soft: true }),
  sure: ofMine({ do: 'self-grade', rule: 'self-certainty' }),
  scored: ofMine({ do: 'judge', policy: 'referee' }),
  paired: ofMine({ do: 'judge', policy: 'referee', mode: 'pairs', neighbours: 1 }),
  long: ofMine({ do: 'custom', module: 'length.js', writes: 'rewards' }),
  vectors: ofMine({ do: 'embed', encoder: 'random' }),
  covered: credit('soft', { share: 'coverage', embeddings: 'vectors' }),
  plain: credit('gold', { floor: 2 }),
  equal: credit('soft', { share: 'uniform' }),
  batch: credit('voted', { scale: 'batch' }),
  unscaled: credit('sure', { scale: 'none' }),
  'by-score': credit('scored'),
  'by-pairs': credit('paired'),
  'by-length': credit('long'),
  centred: ofMine({ do: 'custom', module: 'centre.js', writes: 'advantages', reads: ['gold'] }),
  learn: { do: 'update', advantages: ['covered'] },
};

/** It goes by each response's last digit, and cannot score one that has none. */
async function answerAsJudge(request, response) {
  if (request.url.endsWith('/models')) return sendJson(response, { data: [{ id: 'referee' }] });
  const { content } = JSON.parse(await text(request)).messages.at(-1);
  const [a, b] = [...content.matchAll(/<response-\w+>([^]*?)<\/response/g)].map(
    ([, said]) => said.match(/\d/g)?.at(-1) ?? '',
  );
  const winner = a === b ? 'tie' : a > b ? 'A' : 'B';
  const reply = b === undefined ? `Score: ${a}` : `Winner: ${winner}`;
  sendJson(response, { choices: [{ message: { content: reply }, finish_reason: 'stop' }] });
}

/** Makes the runs `graded`, `duel`, `taught`, and `talk` after its screen `talk-screen`. */
export async function trainUnderEveryGrader(project) {
  for (const [name, content] of Object.entries(FILES)) project.write(name, content);
  const judge = await startLocalServer(answerAsJudge);
  const referee = { model: 'referee', frozen: true, engine: 'server', server: { url: `${judge.url}/v1` } };
  const file = (name, changes) => project.experiment(name, { rounds: 1, data: { eval: null } }, changes);
  const talk = file('talk', { task: { module: 'again.js', maxTurns: 2 }, sampling: { maxTokens: 96 } });
  const runs = [
    file('graded', { method: null, stages: EVERY_GRADER, policies: { referee }, task: { maxFailures: 1 } }),
    file('duel', { method: { name: 'agon', tieBreak: 0.5 }, training: { steps: 2 } }),
    file('taught', { method: { name: 'sft', completion: '{answer}' }, sampling: { group: null } }),
    talk,
  ];
  await hosting(project, () =>
    Promise.all([
      project.succeed('screen', talk, '--problems', '8'),
      ...runs.map((run) => project.succeed('run', run)),
    ]),
  ).finally(() => judge.close());
}

/** Without a host of their own, the first command would host the others, and interrupt them when it ends. */
export async function hosting(project, commands) {
  const host = project.start(['serve']);
  try {
    await vi.waitUntil(() => host.output.stdout.includes('Hosting'), { timeout: 120_000 });
    await commands();
  } finally {
    host.child.kill('SIGINT');
    await host.ended;
  }
}
