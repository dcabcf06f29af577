/** Custom stages, judges and the examples, through the real program on tiny models. */
import { text } from 'node:stream/consumers';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { packageFile } from '../../system/installation.js';
import { filesOf } from '../docs/pages.js';
import { openDashboard } from '../support/browser.js';
import { sendJson, startLocalServer } from '../support/local-server.js';
import { PROBLEMS, Project } from '../support/project.js';

const project = new Project();
const SHORT = { rounds: 2, data: { eval: null }, guard: 'off' };

const file = (name, stages, ...changes) =>
  project.experiment(name, SHORT, { method: null, stages }, ...changes);
const train = (...args) => project.succeed('run', file(...args));
const example = (name) => packageFile('examples', `${name}.yaml`);
const learned = (run) => new Set(project.digests(run).map(({ digest }) => digest)).size > 2;

function metric(run, name) {
  const sql = 'SELECT value FROM metric_history WHERE run = ? AND name = ? ORDER BY round, policy';
  return project.query(sql, run, name).map(({ value }) => value);
}

/** One policy, graded by `grader`. */
function gradedBy(grader) {
  return {
    mine: { do: 'generate', policy: 'a' },
    graded: { rollouts: 'mine', ...grader },
    credited: { do: 'credit', rewards: 'graded' },
    learn: { do: 'update', advantages: ['credited'] },
  };
}

async function dashboardOf(path) {
  const dashboard = await openDashboard(project.home);
  onTestFinished(() => dashboard.close());
  return (await dashboard.visit(`/api${path}`)).json();
}

beforeAll(async () => {
  for (const [name, content] of Object.entries(filesOf('docs/custom.md'))) project.write(name, content);
  project.start(['serve']);
  await project.succeed('run', project.experiment('co-rl', SHORT));
});
afterAll(() => project.remove());

describe('a custom stage', () => {
  test('without gold: true gives the same run when the gold is changed, though it hashes all that it is given', async () => {
    project.write(
      'hash.js',
      `import { createHash } from 'node:crypto';
      export default (call) => {
        const bytes = createHash('sha256').update(JSON.stringify([call, call.random()])).digest();
        return call.rollouts.map((_, sample) => bytes[sample]);
      };`,
    );
    const changed = PROBLEMS.map((row) => ({ ...row, answer: String((Number(row.answer) + 3) % 10) }));
    const otherGold = { data: { train: { path: project.writeLines('changed.jsonl', changed) } } };
    const stages = gradedBy({ do: 'custom', module: 'hash.js', writes: 'rewards' });
    await train('blind', stages);
    await train('blind-changed', stages, otherGold);

    const [one, other] = ['blind', 'blind-changed'].map((run) => project.history(run));
    const withoutMeasurements = ({ rollouts, ...rest }) => ({
      ...rest,
      rollouts: rollouts.map(({ correct, ...row }) => row),
    });
    expect(learned('blind')).toBe(true);
    expect(other.rollouts).not.toEqual(one.rollouts);
    expect(withoutMeasurements(other)).toEqual(withoutMeasurements(one));

    // The same function does see the change once it asks for gold.
    for (const run of ['blind', 'blind-changed']) {
      await project.succeed('replay', run, '--name', `${run}-gold`, '--set', 'stages.graded.gold=true');
    }
    expect(project.history('blind-changed-gold').rewards).not.toEqual(project.history('blind-gold').rewards);
  });

  test('runs on the workers of its queue', async () => {
    await project.until('SELECT 1 FROM workspace WHERE port IS NOT NULL');
    const worker = project.start(['worker', '--queue', 'graders']);
    await project.succeed('run', file('lent', 'vote.yaml'), '--set', 'stages.$policy-rewards.queue=graders');
    expect(project.history('lent')).toEqual(project.history('co-rl'));
    const sql = 'SELECT DISTINCT stage FROM shard_history WHERE worker LIKE ? ORDER BY 1';
    expect(project.query(sql, `%:${worker.child.pid}`)).toEqual([
      { stage: 'a-rewards' },
      { stage: 'b-rewards' },
    ]);
  });

  test('that fails ends the run with the cause, and records nothing for that shard', async () => {
    project.write(
      'late.ts',
      'let calls = 0;\nexport default ({ rollouts }) => rollouts.map(() => (calls++ < 8 ? 1 : NaN));',
    );
    const stages = gradedBy({ do: 'custom', module: 'late.ts', writes: 'rewards' });
    const { code, stderr } = await project.cohort(
      'run',
      file('late', stages, { sampling: { shardSize: 32 } }),
    );
    expect(code).not.toBe(0);
    expect(stderr).toMatch(
      /The stage graded failed on problem \S+\. The default export of \S+late.ts returned NaN/,
    );
    expect(project.query("SELECT status FROM run_history WHERE run = 'late'")).toEqual([
      { status: 'failed' },
    ]);
    expect(project.query("SELECT * FROM reward_history WHERE run = 'late'")).toEqual([]);

    project.write('late.ts', 'export default ({ rollouts }) => rollouts.map(() => 1);');
    expect((await project.cohort('resume', 'late')).stderr).toContain('has changed since this run began');
  });

  test('is loaded by plan, which says whether the run is label-free', async () => {
    const stages = gradedBy({
      do: 'custom',
      module: project.write('none.ts', 'export const x = 1;'),
      writes: 'rewards',
    });
    expect((await project.cohort('plan', file('none', stages))).stderr).toContain(
      'has no function for its stage',
    );
    const plan = async (gold) =>
      (await project.succeed('plan', 'none.yaml', '--graph', '--set', `stages.graded.gold=${gold}`)).stdout;
    expect(await plan(false)).toContain('label-free');
    expect(await plan(true)).not.toContain('label-free');
  });
});

describe('the examples', () => {
  test('weighted-vote replays a stored run, and is Co-RL when all weigh the same', async () => {
    const replay = (name, power) =>
      project.json(
        'replay',
        'co-rl',
        '--name',
        name,
        '--set',
        `stages=${example('weighted-vote')}`,
        '--set',
        `stages.$policy-rewards.options.power=${power}`,
      );
    await replay('equal', 0);
    await replay('weighted', 8);
    const labels = (run) =>
      project.query(
        'SELECT round, stage, problem_id, voters, label, share, correct FROM label_history WHERE run = ? ORDER BY 1, 2, 3',
        run,
      );
    expect(project.history('equal').rollouts).toEqual(project.history('co-rl').rollouts);
    expect(labels('equal')).toEqual(labels('co-rl'));
    expect(metric('equal', 'train/label/accuracy')).toEqual(metric('co-rl', 'train/label/accuracy'));
    expect(labels('weighted')).not.toEqual(labels('co-rl'));

    const confidences = metric('weighted', 'train/custom/confidence');
    expect(confidences.map((value) => value > 0 && value < 1)).toEqual([true, true, true, true]);
    const { charts } = await dashboardOf('/curves?run=weighted');
    expect(charts.map((chart) => chart.metric)).toContain('train/custom/confidence');
  });

  test('pass-at-k trains in Python, and stores each advantage beside its reward', async () => {
    await train('teams', example('pass-at-k'));
    const { rollouts } = project.history('teams');
    expect(rollouts.map(({ reward }) => reward)).toEqual(rollouts.map(({ correct }) => correct));
    expect(rollouts.filter(({ advantage, reward }) => advantage > 0 && reward === 0)).toEqual([]);
    expect(metric('teams', 'train/custom/team-score')).toEqual(
      metric('teams', 'train/pass@4').map((value) => expect.closeTo(value, 9)),
    );
    expect(learned('teams')).toBe(true);
  });

  test('debate poses each problem anew in each round, for three policies', async () => {
    const sameProblems = {
      data: { train: { limit: 2 } },
      sampling: { problems: 2 },
      policies: { c: { model: './a' } },
    };
    await train('debate', example('debate'), sameProblems);
    const posed = project.query(
      `SELECT w.round, w.rewrite, r.prompt FROM rewrite_history w JOIN rollout_history r USING (run, round, problem_id)
       WHERE run = 'debate' AND w.stage = 'a-debate' AND r.stage = 'a-replies' AND sample = 0`,
    );
    expect(new Set(posed.map(({ rewrite }) => rewrite)).size).toBe(4);
    for (const { rewrite, prompt } of posed) {
      expect(prompt).toContain(rewrite);
      expect(rewrite.match(/A peer said/g)).toHaveLength(2);
    }
    expect(learned('debate')).toBe(true);

    const groups = (await dashboardOf('/runs/debate/rounds/2')).problems.flatMap((problem) => problem.groups);
    const shown = groups.flatMap(({ stage, rewrite }) => (stage === 'a-replies' ? rewrite : []));
    expect(shown.sort()).toEqual(posed.flatMap(({ round, rewrite }) => (round === 2 ? rewrite : [])).sort());
    const replay = await project.cohort('replay', 'debate', '--set', 'stages.a-debate.options.characters=1');
    expect(replay.stderr).toContain('changing the stage a-debate needs new ones');
  });
});

describe('a judge', () => {
  /** It scores a response by its last digit, and has no score for a 1. */
  async function startJudge() {
    const server = await startLocalServer(async (request, response) => {
      if (request.url.endsWith('/models')) return sendJson(response, { data: [{ id: 'referee' }] });
      const { content } = JSON.parse(await text(request)).messages.at(-1);
      const digit = /<response-\w+>[^]*(\d)[^]*<\/response/.exec(content)?.[1];
      const message = { content: digit > 1 ? `Score: ${digit}` : 'Who knows?' };
      sendJson(response, { choices: [{ message, finish_reason: 'stop' }], usage: { completion_tokens: 3 } });
    });
    onTestFinished(() => server.close());
    return { model: 'referee', frozen: true, engine: 'server', server: { url: `${server.url}/v1` } };
  }

  test('on a server scores rollouts, and its prompts and replies are stored', async () => {
    const stages = gradedBy({ do: 'judge', policy: 'referee' });
    await train('judged', stages, {
      policies: { b: null, referee: await startJudge() },
      task: { maxFailures: 1 },
    });
    const rows = project.query(
      `SELECT j.policy, j.prompt, j.text AS reply, r.text, r.reward, r.advantage FROM rollout_history j
       JOIN rollout_history r ON r.id = j.rival_id WHERE j.run = 'judged' AND j.stage = 'graded'`,
    );
    expect(rows).toHaveLength(64);
    for (const { policy, prompt, reply, text, reward, advantage } of rows) {
      const digit = text.match(/\d/g)?.at(-1);
      expect([policy, prompt]).toEqual(['referee', expect.stringContaining('less its tens')]);
      if (digit > 1) expect([reply, reward]).toEqual([`Score: ${digit}`, digit / 10]);
      else expect([reply, reward, advantage]).toEqual(['Who knows?', null, 0]);
    }
    expect(new Set(rows.map(({ reward }) => reward === null)).size).toBe(2);
    expect(new Set(project.digests('judged').map(({ digest }) => digest)).size).toBeGreaterThan(2);
    const [{ groups }] = (await dashboardOf('/runs/judged/rounds/1')).problems;
    expect(groups.map(({ policy, judged }) => [policy, judged])).toEqual([
      ['a', null],
      ['referee', 'mine'],
    ]);
  });

  test('can be added in a replay, and fails the run when its replies cannot be read', async () => {
    const judging = {
      do: 'judge',
      policy: 'c',
      rollouts: '$policy-rollouts',
      mode: 'pairs',
      neighbours: 1,
      maxTokens: 4,
    };
    const stages = { '$policy-rollouts': { do: 'generate', policy: '$policy' }, '$policy-rewards': judging };
    const settings = [
      '--set',
      `stages=${JSON.stringify(stages)}`,
      '--set',
      'policies.c={ model: ./b, frozen: true }',
    ];
    const { code, stderr } = await project.cohort('replay', 'co-rl', ...settings);
    expect(code).not.toBe(0);
    expect(stderr).toMatch(/failed on 32 of 32 prompts in [ab]-rewards/);
  });
});
