import { expect, test } from 'vitest';
import { planSteps } from '../../../activities/coordinator/layout.js';
import { saveMetrics } from '../../../db/metrics.js';
import { setTrainer } from '../../../db/trainers.js';
import { Histories } from '../../analysis/collapse/histories.js';

const histories = new Histories();
const gpus = (count) => Array.from({ length: count }, (_, index) => `cuda:${index}`);

function start(placement, { sampling, ...settings } = {}) {
  return histories.start({
    method: 'co-rl',
    policies: { a: { model: 'some/a', ...placement }, b: { model: 'some/b', ...placement } },
    sampling: { problems: 128, group: 12, ...sampling },
    ...settings,
  });
}

const stepOf = (run, name, round = 1) =>
  planSteps(histories.db, run, { runId: run.id, round, split: 'train' }).find((step) => step.name === name);
const sizesOf = (...args) => stepOf(...args).shards.map(({ from, to }) => to - from);

test.for([
  ['two policies share out eight GPUs', { devices: gpus(8) }, {}, [32, 32, 32, 32]],
  ['one GPU takes at most 1,024 rollouts', { devices: gpus(1) }, {}, [64, 64]],
  ['a queue gets at most 256', { devices: gpus(1), queue: 'far' }, {}, [19, 19, 19, 19, 19, 19, 14]],
  [
    "Agon's drafts have all the GPUs to themselves",
    { devices: gpus(4) },
    { method: 'agon' },
    [32, 32, 32, 32],
  ],
  ['a shardSize that is written wins', { devices: gpus(8) }, { sampling: { shardSize: 768 } }, [64, 64]],
  [
    'the CPU keeps its shards of 64 rollouts',
    { devices: ['cpu', 'cpu'] },
    { sampling: { problems: 12 } },
    [5, 5, 2],
  ],
])('%s', ([, placement, settings, sizes]) => {
  const run = start({ engine: 'torch', ...placement }, settings);
  expect(sizesOf(run, Object.keys(run.experiment.stages)[0])).toEqual(sizes);
});

/** Records each policy's mean number of tokens in a rollout. */
function sampled(run, round, lengths, promptTokens = 100) {
  const metrics = Object.entries(lengths).flatMap(([policy, length]) =>
    Object.entries({ length, 'cost/tokens': 1536 * length, 'cost/prompt-tokens': 1536 * promptTokens }).map(
      ([name, value]) => ({ name: `train/${name}`, policy, round, stage: `${policy}-rollouts`, value }),
    ),
  );
  saveMetrics(histories.db, run.id, metrics);
}

const countsOf = (run, round) => ['a', 'b'].map((name) => sizesOf(run, `${name}-rollouts`, round).length);

test.for([
  ['longer rollouts get more GPUs', { a: 500, b: 900 }, {}, [2, 6]],
  ['a shard still has at most 1,024 rollouts', { a: 10, b: 3000 }, {}, [2, 6]],
  ['the shortest keep one GPU', { a: 3000, b: 10 }, { problems: 56 }, [7, 1]],
  ['no GPU waits for a shard of less than a problem', { a: 3000, b: 10 }, { problems: 4 }, [4, 4]],
  ['answers of a few tokens count for little beside their prompts', { a: 1, b: 3 }, {}, [4, 4]],
  ['a policy that has not been sampled counts as the others do', { a: 3000 }, {}, [4, 4]],
])('%s', ([, lengths, sampling, counts]) => {
  const run = start({ engine: 'torch', devices: gpus(8) }, { sampling });
  sampled(run, 1, lengths);
  expect(countsOf(run, 2)).toEqual(counts);
});

test('a round that is sampled ahead is cut alike before and after the round before it closes', () => {
  const run = start({ engine: 'torch', devices: gpus(8) }, { sampling: { ahead: 1 } });
  sampled(run, 1, { a: 500, b: 900 });
  sampled(run, 2, { a: 900, b: 500 });
  expect([countsOf(run, 3), countsOf(run, 4)]).toEqual([
    [2, 6],
    [6, 2],
  ]);
});

test('three policies leave no shard waiting for one of eight GPUs', () => {
  const policy = { model: 'some/model', engine: 'torch', devices: gpus(8) };
  const run = start({}, { policies: { a: policy, b: policy, c: policy } });
  const counts = ['a', 'b', 'c'].map((name) => sizesOf(run, `${name}-rollouts`).length);
  expect(counts.sort()).toEqual([2, 3, 3]);
});

test('policies share out the GPUs of each node, unless each has a queue of its own', () => {
  const policy = { model: 'some/model', engine: 'torch', devices: gpus(4), queue: 'one', nodes: 4 };
  expect(countsOf(start(policy), 1)).toEqual([8, 8]);
  expect(countsOf(start({}, { policies: { a: policy, b: { ...policy, queue: 'two' } } }), 1)).toEqual([
    16, 16,
  ]);
});

test('a phase keeps its shards when the devices change, and the next is cut anew', () => {
  const run = start({ engine: 'torch', devices: gpus(8) });
  const before = sizesOf(run, 'a-rollouts');
  const moved = { ...run, experiment: start({ engine: 'torch', devices: gpus(4) }).experiment };
  expect(sizesOf(moved, 'a-rollouts')).toEqual(before);
  expect(sizesOf(moved, 'a-rollouts', 2)).toEqual([64, 64]);
});

test("a full-weight update waits for its EMA teacher's rollouts, and both go to the trainer", () => {
  const run = start({ engine: 'torch' }, { method: 'co-rewarding', training: { weights: 'full' } });
  setTrainer(histories.db, { runId: run.id, policy: 'a', queue: 'own', round: 0 });
  const trainer = { policy: 'a', queue: 'own' };
  expect(stepOf(run, 'a-update/step-1')).toMatchObject({
    trainer,
    after: ['a-teacher-rollouts', 'a-rollouts'],
  });
  expect(stepOf(run, 'a-teacher-rollouts').trainer).toEqual(trainer);
  expect(stepOf(run, 'a-rewards').trainer).toBeUndefined();
});

test.for([
  ['beside the updates on a GPU', { devices: gpus(1) }, {}, 'needs'],
  ['beside the updates without an encoder', {}, { encoder: 'none' }, 'needs'],
  ['after the updates whose device the encoder takes', {}, {}, 'name'],
])('rollouts are measured %s', ([, placement, metrics, awaited]) => {
  const run = start({ engine: 'torch', ...placement }, { metrics });
  const updates = ['a', 'b'].map((policy) => stepOf(run, `${policy}-update/step-1`));
  expect(stepOf(run, 'a-rollouts/measure').after).toEqual(updates.flatMap((update) => update[awaited]));
});

const SMALL = { problems: 4, group: 4, maxTokens: 16 };
const lightStepsOf = (run) =>
  planSteps(histories.db, run, { runId: run.id, round: 1, split: 'train' })
    .filter(({ isLight, policy }) => isLight && policy === 'a')
    .map(({ action }) => action);

test.for([
  ['all that needs no model, in a small round', {}, ['peer-grade', 'credit', 'measure']],
  ['no step that uses an encoder', { metrics: {} }, ['peer-grade', 'credit']],
  ['no step of many rollouts', { sampling: { ...SMALL, problems: 128, maxTokens: 1 } }, []],
  ['no step of long rollouts', { sampling: { ...SMALL, maxTokens: 2048 } }, []],
  ['no step that runs programs', { method: 'grpo', task: { kind: 'code' } }, ['credit']],
  ['no credit by coverage', { method: 'gcpo' }, ['verify', 'measure']],
])('the coordinator runs %s', ([, settings, actions]) => {
  const run = start({}, { sampling: SMALL, metrics: { encoder: 'none' }, ...settings });
  expect(lightStepsOf(run)).toEqual(actions);
});

test("the coordinator runs none of the user's code, and no step of a replay", () => {
  const run = start({}, { sampling: SMALL, metrics: { encoder: 'none' } });
  expect(lightStepsOf({ ...run, pins: { ...run.pins, code: { 'reward.js': 'hash' } } })).toEqual(['credit']);
  expect(lightStepsOf({ ...run, kind: 'replay' })).toEqual([]);
});

test('measuring that the coordinator does holds up no update', () => {
  const run = start({}, { sampling: SMALL, metrics: { encoder: 'none' } });
  expect(stepOf(run, 'a-rollouts/measure').after).toEqual(['a-update/step-1', 'b-update/step-1']);
});
