/**
 * How cohort bears long runs and large rounds.
 *
 *   npm run build && npx jiti bench/scale.ts long [ROUNDS] | large | wide | deep
 */
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { table } from '../cli/output/format.js';
import { randomInteger, randomStream } from '../methods/random.js';
import { sendJson, startLocalServer } from '../test/support/local-server.js';
import { StandInVllm } from '../test/support/stand-in-vllm.js';
import { writeTinyModel } from '../test/support/tiny-model.js';
import { ALTERNATING_REWARD, roundEnds, timeCohort, withRun } from './cohort.js';
import type { Watched } from './watched.js';
import { median, MODEL, sums, workloadOf } from './workloads.js';

const LONG_ROUNDS = Number(process.argv[3] ?? 2000);
const PARTS = 5;

const folder = mkdtempSync(join(tmpdir(), 'cohort-scale-'));
const TINY = {
  method: 'ttrl',
  data: { train: { builtin: 'arithmetic' } },
  task: { system: 'Answer.', lastNumber: true },
  // With the bonus, no update is skipped for want of a signal.
  training: { lora: { rank: 2 }, entropyBonus: 0.01 },
  metrics: { encoder: 'none' },
};

/** Time and memory in each fifth of a long run of a tiny model. */
function long(): Promise<string> {
  const policies = { tiny: { model: writeTinyModel(folder) } };
  const experiment = {
    ...TINY,
    policies,
    rounds: LONG_ROUNDS,
    sampling: { problems: 2, group: 4, maxTokens: 3 },
  };
  return withRun(experiment, {}, (query, { samples }) => {
    const ends = roundEnds(query);
    const rows = Array.from({ length: PARTS }, (_, part) => {
      const [first, last] = [part, part + 1].map((edge) => Math.round((edge * LONG_ROUNDS) / PARTS));
      const times = ends.slice(first + 1, last + 1).map((end, at) => end - ends[first + at]);
      const during = samples.filter(({ time }) => time > ends[first] && time < ends[last]);
      const processorMs = (during[during.length - 1].processorMs - during[0].processorMs) / times.length;
      const megabytes = median(during.map(({ bytes }) => bytes)) / 1e6;
      return [`${first + 1} to ${last}`, ...[median(times), processorMs, megabytes].map(Math.round)];
    });
    return table(['rounds', 'ms a round', 'processor ms', 'MB'], rows);
  });
}

/** One round of the size in Co-RL's paper, for one policy. A local server makes the rollouts up. */
async function large(): Promise<string> {
  const sampling = { problems: 128, group: 12, maxTokens: 3072 };
  const server = await startLocalServer(babbler(sampling.maxTokens).listener);
  const experiment = {
    ...TINY,
    method: undefined,
    stages: {
      rollouts: { do: 'generate', policy: 'babbler' },
      rewards: { do: 'peer-grade', rollouts: 'rollouts', by: ['rollouts'] },
      advantages: { do: 'credit', rewards: 'rewards' },
    },
    policies: {
      babbler: { model: 'babbler', frozen: true, engine: 'server', server: { url: `${server.url}/v1` } },
    },
    rounds: 1,
    sampling,
  };
  return withRun(experiment, {}, (query, watched) => {
    const [{ rollouts, tokens }] = query<{ rollouts: number; tokens: number }>(
      'SELECT count(*) AS rollouts, sum(tokens) AS tokens FROM rollout_history',
    );
    return totalsTable(rollouts, tokens, watched);
  }).finally(() => server.close());
}

function babbler(length: number): StandInVllm {
  const standIn = new StandInVllm('babbler');
  standIn.intercept = ({ path, body }, response) => {
    if (path === '/v1/models') {
      sendJson(response, { data: [{ id: 'babbler', owned_by: 'vllm', max_model_len: 2 * length }] });
      return true;
    }
    if (Number(body.max_tokens ?? body.max_completion_tokens) !== length) return false;
    const random = randomStream(Number(body.seed));
    const ids = Array.from({ length }, () => randomInteger(random, 0, 9999));
    const choice = {
      message: { content: `${ids.map((id) => `w${id.toString(36)}`).join(' ')} \\boxed{${ids[0] % 3}}` },
      logprobs: { content: ids.map(() => ({ logprob: -random() })) },
      token_ids: ids,
      finish_reason: 'stop',
    };
    sendJson(response, {
      choices: [choice],
      prompt_token_ids: ids.slice(0, 100),
      usage: { completion_tokens: length },
    });
    return true;
  };
  return standIn;
}

/** The short workload, and the same with ten times the problems. */
async function wide(): Promise<string> {
  const workload = workloadOf('short', { data: '', rounds: 1, device: 'cpu' });
  const rows = [];
  for (const problems of [8, 80]) {
    const { seconds, peakMemory } = await timeCohort({ ...workload, questions: sums(problems) }, {});
    rows.push([problems, seconds[0].toFixed(1), Math.round(peakMemory / 1e6)]);
  }
  return table(['problems', 'seconds a round', 'MB'], rows);
}

/** One round on one group of long completions. So hot a policy seldom ends one, and never repeats another. */
function deep(): Promise<string> {
  const experiment = {
    method: 'grpo',
    rounds: 1,
    policies: { policy: { model: MODEL } },
    data: TINY.data,
    task: { module: 'reward.js' },
    sampling: { problems: 1, group: 8, maxTokens: 2048, temperature: 10 },
  };
  return withRun(experiment, { 'reward.js': ALTERNATING_REWARD }, (query, watched) => {
    const [{ rollouts, tokens }] = query<{ rollouts: number; tokens: number }>(
      'SELECT count(DISTINCT text) AS rollouts, sum(tokens) AS tokens FROM rollout_history WHERE advantage != 0',
    );
    return totalsTable(rollouts, tokens, watched);
  });
}

function totalsTable(rollouts: number, tokens: number, { startedAt, endedAt, peakMemory }: Watched): string {
  const row = [rollouts, tokens, Math.round((endedAt - startedAt) / 1000), Math.round(peakMemory / 1e6)];
  return table(['rollouts', 'tokens', 'seconds', 'MB'], [row]);
}

try {
  const benchmark = Object.entries({ long, large, wide, deep }).find(
    ([name]) => name === process.argv[2],
  )?.[1];
  if (!benchmark) throw new Error('Name a benchmark: long, large, wide or deep.');
  console.log(await benchmark());
} finally {
  rmSync(folder, { recursive: true });
}
