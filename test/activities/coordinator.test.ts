/** The coordinator and the stages without Temporal, for what is hard to provoke through the program. */
import { Context } from '@temporalio/activity';
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { compilePhase } from '../../activities/compile-phase.js';
import { closePhase } from '../../activities/coordinator/close-phase.js';
import { storeOf } from '../../activities/coordinator/home.js';
import { runAndRecord } from '../../activities/coordinator/light-shard.js';
import { openPhase } from '../../activities/coordinator/open-phase.js';
import { roundsToThin } from '../../activities/coordinator/prune.js';
import { record } from '../../activities/coordinator/record.js';
import { repair } from '../../activities/coordinator/repair.js';
import { ModelCache } from '../../activities/models/cache.js';
import { perform } from '../../activities/perform.js';
import { TaskCache } from '../../activities/task-cache.js';
import { StageThreads } from '../../activities/threads/pool.js';
import { pack, unpack } from '../../artifacts/encoding.js';
import { buildId } from '../../system/build-id.js';
import { updateRun } from '../../db/runs.js';
import { EnginePool } from '../../engines/pool.js';
import { NonRetryableError } from '../../system/errors.js';
import { launchRun } from '../../runtime/runs/launch.js';
import { loadExperiment } from '../../spec/file/load.js';
import { Project } from '../support/project.js';

const project = new Project();
const equipment = {
  models: new ModelCache(new EnginePool()),
  tasks: new TaskCache(),
  threads: new StageThreads(),
};
const signal = new AbortController().signal;
let [workspace, run, plan, scratch] = [];
const outputs = {};

const jobOf = (name) => {
  const { shards, ...step } = plan.steps.find((other) => other.name === name);
  return { ...shards[0], phase: plan.phase, step, index: 0, inputs: { ...plan.given, ...outputs } };
};
const receiptOf = (artifact) => ({
  artifact,
  worker: 'test',
  attempt: 1,
  attemptKey: '',
  seconds: 0,
  devices: [],
  warnings: [],
});
const attempt = async (name) => (await perform(jobOf(name), equipment, signal)).artifact;

async function recordAs(name, artifact) {
  const { from, to } = jobOf(name);
  outputs[name] = [{ from, to, artifact: await record(workspace, jobOf(name), receiptOf(artifact)) }];
  return outputs[name][0].artifact;
}

beforeAll(async () => {
  const changes = {
    method: 'grpo',
    policies: { b: null },
    data: { eval: null },
    evaluation: null,
    sampling: { shardSize: 64 },
  };
  const loaded = loadExperiment(
    project.path(project.experiment('steps', changes, { training: { entropyBonus: 0.01 } })),
  );
  ({ workspace, run } = await launchRun(project.home, loaded, {}, { say() {}, onProgress() {} }));
  await closePhase(workspace, (await openPhase(workspace, run.id)).phase);
  plan = await openPhase(workspace, run.id);
  scratch = (await storeOf(workspace, run)).scratch(plan.phase);
});

afterAll(async () => {
  await Promise.all([equipment.models.close(), equipment.tasks.close(), equipment.threads.close()]);
  await project.remove();
});

test('a retry samples the same tokens, and the members of a group differ', async () => {
  const artifact = await attempt('a-rollouts');
  expect(await attempt('a-rollouts')).toBe(artifact);
  for (const group of unpack(await scratch.get(artifact)))
    expect(new Set(group.map(({ text }) => text)).size).toBeGreaterThan(1);
});

test('of two attempts that differ the first wins, and leaves the only rows', async () => {
  const first = await attempt('a-rollouts');
  const groups = unpack(await scratch.get(first));
  const late = await scratch.put(
    pack(groups.map((group) => group.map((rollout) => ({ ...rollout, text: 'late' })))),
  );
  expect([await recordAs('a-rollouts', first), await recordAs('a-rollouts', late)]).toEqual([first, first]);

  const stored = project.query('SELECT text FROM rollout_history ORDER BY id');
  expect(stored).toEqual(groups.flat().map(({ text }) => ({ text })));
  expect((await openPhase(workspace, run.id)).steps[0].recorded).toEqual([first]);
});

test('gold reaches only the steps that verify and measure', async () => {
  const readers = plan.steps.filter(({ needs }) => needs.some((need) => need in plan.given));
  expect(readers.map(({ action }) => action)).toEqual(['verify', 'measure']);
  expect(JSON.stringify(unpack(await scratch.get(plan.phase.context)).problems)).not.toContain('answer');
});

test('a failing grader stops the run before anything is recorded; a rare failure is kept apart from wrong answers', async () => {
  const task = await equipment.tasks.get(run.experiment.task, {});
  const failure = { outcome: 'failed', detail: 'The judge is away.' };
  const check = vi.spyOn(task, 'check').mockResolvedValue(failure);
  await expect(attempt('a-rewards')).rejects.toSatisfy(
    (error) =>
      error instanceof NonRetryableError && /32 of 32.*maxFailures.*judge is away/.test(error.message),
  );

  check.mockReset().mockResolvedValueOnce(failure);
  await recordAs('a-rewards', await attempt('a-rewards'));
  await recordAs('a-rollouts/measure', await attempt('a-rollouts/measure'));
  const failed =
    project.query(`SELECT detail, correct FROM reward_history JOIN rollout_history ON id = rollout_id
    WHERE outcome = 'failed'`);
  expect(failed).toEqual([{ detail: 'The judge is away.', correct: null }]);
});

test('a light shard that Temporal runs again gives its first result, though its files are gone by then', async () => {
  vi.spyOn(Context, 'current').mockReturnValueOnce({ cancellationSignal: signal, info: { attempt: 1 } });
  const late = { ...jobOf('a-rewards'), phase: { ...plan.phase, context: 'gone' } };
  expect(await runAndRecord(workspace, late)).toBe(outputs['a-rewards'][0].artifact);
});

test('a thread gives the artifact that the worker does, and its errors keep their kind', async () => {
  const job = jobOf('a-advantages');
  const { artifact } = await equipment.threads.run(job, {}, signal);
  expect(artifact).toBe(await attempt('a-advantages'));

  const missing = { ...job, inputs: { ...job.inputs, 'a-rewards': [{ from: 0, to: 4, artifact: 'gone' }] } };
  await expect(equipment.threads.run(missing, {}, signal)).rejects.toMatchObject({
    type: 'DamagedArtifact',
    nonRetryable: true,
    details: [{ id: 'gone' }],
  });
});

test("a thread measures with the worker's encoder, and stops if that fails", async () => {
  const context = unpack(await scratch.get(plan.phase.context));
  context.experiment.metrics.encoder = 'some/encoder';
  Object.assign(context, compilePhase(context.experiment, context.round, context.split));
  const job = {
    ...jobOf('a-rollouts/measure'),
    phase: { ...plan.phase, context: await scratch.put(pack(context)) },
  };
  const encode = vi.fn(async (_, { texts }) =>
    texts.map(({ length }) => ({ vector: Float32Array.of(1, length), truncated: false })),
  );
  await equipment.threads.run(job, { encode }, signal);
  const sampled = project.query('SELECT DISTINCT text FROM rollout_history').map(({ text }) => text);
  expect(new Set(encode.mock.calls.flatMap(([, { texts }]) => texts))).toEqual(new Set(sampled));

  encode.mockRejectedValue(new NonRetryableError('The encoder is away.'));
  await expect(equipment.threads.run(job, { encode }, signal)).rejects.toThrow('The encoder is away.');
});

test('a worker with other code is turned away by name, with an error that another worker may retry', async () => {
  const job = jobOf('a-advantages');
  const foreign = { ...job, phase: { ...job.phase, build: 'abc123' } };
  const error = await perform(foreign, equipment, signal).catch((thrown) => thrown);
  expect(error.message).toMatch(new RegExp(`worker .+:${process.pid} .*build abc123`));
  expect(error).not.toBeInstanceOf(NonRetryableError);
});

test('lost rollouts are written again from their rows, and other outputs from their spares', async () => {
  const client = workspace.db.$client;
  const outputOf = async (name) => {
    const [artifact] = (await openPhase(workspace, run.id)).steps.find((step) => step.name === name).recorded;
    outputs[name][0].artifact = artifact;
    return unpack(await scratch.get(artifact));
  };
  const before = [await outputOf('a-rollouts'), await outputOf('a-rewards')];
  // Another version or engine may have written the same rollouts with their keys in another order.
  const reordered = before[0].map((group) => group.map(({ text, ...rest }) => ({ ...rest, text })));
  const damaged = { folder: scratch.name, id: await scratch.put(pack(reordered)) };
  client.prepare("UPDATE results SET artifact = ? WHERE step = 'a-rollouts'").run(damaged.id);
  const spared = client.prepare(
    'SELECT stage, bytes FROM results JOIN spares USING (artifact) WHERE step = ?',
  );
  expect(spared.get('a-rollouts')).toBeUndefined();
  await scratch.remove();

  const { bytes } = spared.get('a-rewards');
  const setSpare = client.prepare('UPDATE spares SET bytes = ? WHERE artifact = ?');
  setSpare.run(Buffer.of(0), outputs['a-rewards'][0].artifact);
  await expect(repair(workspace, plan.phase, damaged)).rejects.toThrow(/a-rewards.*spare copy/);
  expect(project.query('SELECT 1 FROM event_history')).toEqual([]);

  setSpare.run(bytes, outputs['a-rewards'][0].artifact);
  await repair(workspace, plan.phase, damaged);
  expect([await outputOf('a-rollouts'), await outputOf('a-rewards')]).toEqual(before);
  expect(project.query('SELECT message FROM event_history')).toEqual([
    { message: expect.stringContaining('is restored') },
  ]);
});

test('a gradient that is not finite leaves the checkpoint as it was, and is recorded', async () => {
  const credited = unpack(await scratch.get(await attempt('a-advantages')));
  for (const { advantages } of credited) advantages.fill(1e300);
  await recordAs('a-advantages', await scratch.put(pack(credited)));
  await recordAs('a-update/step-1', await attempt('a-update/step-1'));
  await closePhase(workspace, plan.phase);
  await closePhase(workspace, plan.phase);

  const [before, after, ...others] = project.digests('steps');
  expect(project.query('SELECT 1 FROM spares')).toEqual([]);
  expect([after.digest, others]).toEqual([before.digest, []]);
  expect(project.query("SELECT kind, message FROM event_history WHERE kind != 'repair'")).toEqual([
    { kind: 'skipped update', message: expect.stringContaining('not finite') },
  ]);
  expect(project.query("SELECT value FROM metric_history WHERE name = 'train/grader-failures'")).toEqual([
    { value: 1 / 32 },
  ]);
});

test('a run records its build, and a warning when another build takes it on', async () => {
  const warnings = () => project.query("SELECT message FROM event_history WHERE kind = 'warning'");
  expect([project.query('SELECT build FROM run_history'), warnings()]).toEqual([[{ build: buildId() }], []]);
  updateRun(workspace.db, run.id, { build: 'abc123' });
  await openPhase(workspace, run.id);
  await openPhase(workspace, run.id);
  expect(warnings()).toEqual([{ message: expect.stringMatching(new RegExp(`${buildId()}.*abc123`)) }]);
});

test('thinning spreads the rounds that stay, and spares the protected ones even beyond the budget', () => {
  const rows = Array.from({ length: 21 }, (_, round) => ({ round, weights: `w${round}`, bytes: 10 }));
  const keptWith = (budget, keep) => {
    const thinned = roundsToThin(rows, budget, new Set(keep));
    return rows.map(({ round }) => round).filter((round) => !thinned.includes(round));
  };
  const spread = keptWith(70, []);
  expect(spread).toHaveLength(7);
  expect(Math.max(...spread.slice(1).map((round, at) => round - spread[at]))).toBeLessThanOrEqual(7);
  expect(keptWith(1, [3, 11])).toEqual([0, 3, 11, 19, 20]);
});
