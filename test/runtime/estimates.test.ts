/** The estimates of `plan`, for a model of Qwen2.5-3B's shape. The expected figures are worked out beside them. */
import { describe, expect, it } from 'vitest';
import { diskFault, diskNeeds, scratchFault } from '../../runtime/preflight/disk.js';
import { placementWarnings } from '../../runtime/preflight/machine.js';
import { memoryNeeds } from '../../runtime/preflight/memory.js';
import { memoryFault } from '../../runtime/preflight/remedies.js';
import { roundTime } from '../../runtime/preflight/time.js';
import { workloadsOf } from '../../runtime/preflight/workload.js';
import { stagesOf, turnsOf } from '../../spec/graph.js';
import { overlay } from '../../spec/overrides.js';
import { scratchFolder } from '../support/engines.js';
import { resolved } from '../spec/written.js';

const GB = 1e9;
const PARAMETERS = 3.09e9;
const LAYER = [
  [2048, 2048],
  [2048, 256],
  [2048, 256],
  [2048, 2048],
  [2048, 11008],
  [2048, 11008],
  [11008, 2048],
];
const MODEL = {
  parameters: PARAMETERS,
  projections: Array(36)
    .fill(LAYER.map(([inputs, outputs]) => ({ name: '', inputs, outputs })))
    .flat(),
  heads: { query: 16, key: 2 },
  layerParameters: { all: 2.775e9, largest: 2.775e9 / 36 },
  abilities: ['fast-sampling'],
  memory: { loaded: 2 * PARAMETERS, perSampledToken: 36_864, perTrainedToken: 420_000 },
};

const cuda = (count: number, first = 0) => Array.from({ length: count }, (_, at) => `cuda:${first + at}`);
const gpus = (count: number, size = 80) => cuda(count).map((device) => ({ device, totalBytes: size * GB }));
const machine = (count: number, size = 80, host = 128) => ({
  count: 1,
  gpus: gpus(count, size),
  hostBytes: host * GB,
});
const both = (settings: object) => ({ policies: { a: settings, b: settings } });
const on = (count: number) => both({ devices: cuda(count) });
const LORA = { training: { weights: 'lora', lora: { rank: 32 } } };

/** Co-RL's round with full weights on one GPU, and `changes`. */
function demandOf(changes: object[], model: object = MODEL) {
  const policy = { engine: 'torch', precision: 'bfloat16', devices: cuda(1) };
  const paper = {
    method: 'co-rl',
    rounds: 136,
    policies: { a: { model: 'org/a', ...policy }, b: { model: 'org/b', ...policy } },
    sampling: { problems: 128, group: 12, maxTokens: 3072 },
    training: { weights: 'full' },
  };
  const written = overlay(paper, ...changes);
  const experiment = resolved(written);
  const sizes = { first: { ids: Array(100) }, mostTokens: 100, added: 0, maxTokens: 3072, split: 'train' };
  const readings = stagesOf(experiment.stages, 'generate').flatMap(([stage, settings]) =>
    turnsOf(settings).map((name) => ({ stage, policy: name, ...sizes })),
  );
  const checked = { descriptions: { trainer: model, sampler: model } };
  return { written, experiment, workloads: workloadsOf(experiment, { a: checked, b: checked }, readings) };
}

const workloads = (...changes: object[]) => demandOf(changes).workloads;

describe('memory', () => {
  it('is about 18 bytes a parameter for full weights, and the idle policy waits on the host', () => {
    const needs = memoryNeeds(workloads(), gpus(1));
    expect(needs['cuda:0'] / PARAMETERS).toBeGreaterThan(18);
    expect(needs['cuda:0'] / PARAMETERS).toBeLessThan(20);
    // Both trainers' 12 bytes a parameter, while one sampler runs and the other's 2 wait too.
    expect(needs.cpu).toBeGreaterThan(26 * PARAMETERS);
    expect(memoryFault(workloads(), machine(1))).toBeNull();
  });

  it('shards 16 of those bytes over the ranks, but not an adapter or a base that fits', () => {
    const [one, eight] = [1, 8].map((count) => memoryNeeds(workloads(on(count)), gpus(8)));
    expect(Object.keys(eight)).toEqual(['cpu', ...cuda(8)]);
    expect((one['cuda:0'] - eight['cuda:7']) / PARAMETERS).toBeCloseTo(16 * (7 / 8));
    expect(memoryNeeds(workloads(LORA, on(8)), gpus(8))['cuda:7']).toBe(
      memoryNeeds(workloads(LORA), gpus(8))['cuda:0'],
    );
  });

  it('counts a base that adapters share once, and once more for each share of the cores', () => {
    const host = (...changes: object[]) => memoryNeeds(workloads(LORA, ...changes), []).cpu;
    const [shared, onCpu] = [both({ model: 'org/a' }), both({ devices: ['cpu'] })];
    expect((host(onCpu) - host(onCpu, shared)) / MODEL.memory.loaded).toBeCloseTo(1, 0);
    expect(host(both({ devices: ['cpu', 'cpu'] })) / host(onCpu)).toBeCloseTo(2, 0);
  });

  it("counts vLLM's weights and what it keeps while asleep, and nothing of another queue", () => {
    const apart = both({ sampler: { engine: 'vllm', devices: ['cuda:1'] } });
    expect(memoryNeeds(workloads(apart), gpus(2))['cuda:1']).toBeGreaterThan(MODEL.memory.loaded + 2 * GB);
    expect(memoryNeeds(workloads(both({ queue: 'far' })), [])).toEqual({ cpu: 0.7 * GB });
  });

  it('shards full weights over the ranks of all nodes', () => {
    const onEach = (count: number, nodes: number) =>
      memoryNeeds(workloads(on(count), both({ nodes, queue: 'q' })), gpus(count), 'q')['cuda:0'];
    expect(onEach(2, 2)).toBe(onEach(4, 1));
    expect((onEach(2, 1) - onEach(2, 2)) / PARAMETERS).toBeCloseTo(16 / 4);
  });

  it('shards a base that takes over 70% of a GPU, but the built-in sampler needs it whole', () => {
    const needed = (size: number, sampler: object) =>
      memoryNeeds(workloads(LORA, on(8), both({ model: 'org/a', sampler })), gpus(8, size))['cuda:0'];
    const apart = { engine: 'server', server: { url: 'http://localhost:1/v1' } };
    // Seven eighths of the layers go, and three layers come back while they are used.
    expect((needed(9, apart) - needed(8, apart)) / (2 * 2.775e9)).toBeCloseTo(7 / 8 - 3 / 36);
    expect(needed(8, {})).toBeGreaterThan(MODEL.memory.loaded + 12 * 3172 * MODEL.memory.perSampledToken);
  });

  it('takes a quarter for the layers in nf4, and a part of a vLLM replica on each of its GPUs', () => {
    const needed = (...changes: object[]) => memoryNeeds(workloads(LORA, ...changes), gpus(2, 24))['cuda:1'];
    expect((needed(on(2)) - needed(on(2), both({ precision: 'nf4' }))) / 2.775e9).toBeCloseTo(1.48);
    const onVllm = (tensorParallel: number) =>
      both({ sampler: { engine: 'vllm', devices: cuda(2, 1), vllm: { tensorParallel } } });
    // vLLM gets 85% of a GPU.
    expect((0.85 * (needed(onVllm(1)) - needed(onVllm(2)))) / GB).toBeCloseTo(3.09 + 0.06, 1);
  });
});

describe('a job that does not fit', () => {
  const set = (...keys: string[]) =>
    `\`${['a', 'b'].flatMap((name) => keys.map((key) => `--set policies.${name}.${key}`)).join(' ')}\``;
  const waysOf = (fault: string) => fault.split(/\.? (?:It would fit|Or) with |\.$/).slice(1, -1);

  it('is told first what needs no more hardware, and then what does', () => {
    const fault = memoryFault(workloads(), machine(1, 40));
    expect(fault).toMatch(/^This experiment needs about [\d.]+ GB of memory on cuda:0, which has 40.0 GB. /);
    expect(waysOf(fault)).toEqual([
      set('training.weights=lora'),
      `2 such machines and ${set('nodes=2')}`,
      '2 such GPUs in a machine',
    ]);
    expect(memoryFault(workloads(on(2)), machine(2, 40))).toBeNull();
  });

  it('is given the fewest idle GPUs or machines that will do, before an adapter', () => {
    expect(waysOf(memoryFault(workloads(), machine(4, 40, 256)))[0]).toBe('`--gpus 0,1`');
    const queued = workloads(both({ queue: 'q' }));
    expect(waysOf(memoryFault(queued, { ...machine(1, 28, 256), count: 4, queue: 'q' }))[0]).toBe(
      set('nodes=3'),
    );
  });

  it('changes only the policy that is too large', () => {
    const one = workloads({ policies: { a: LORA } });
    expect(waysOf(memoryFault(one, machine(1, 40)))[0]).toBe('`--set policies.b.training.weights=lora`');
  });

  it('is given bfloat16 before nf4, and nf4 only under an adapter and without vLLM', () => {
    const inFloat32 = { ...MODEL, memory: { ...MODEL.memory, loaded: 4 * PARAMETERS } };
    const wide = demandOf([LORA, both({ precision: 'float32' })], inFloat32).workloads;
    expect(waysOf(memoryFault(wide, machine(1, 16)))[0]).toBe(set('precision=bfloat16'));
    expect(waysOf(memoryFault(workloads(LORA, both({ sampler: 'vllm' })), machine(1, 10)))[0]).toBe(
      set('precision=nf4', 'sampler=null'),
    );
    expect(waysOf(memoryFault(workloads(), machine(1, 10)))[0]).toMatch(/weights=lora.*precision=nf4/);
  });

  it('is given a tensor parallel size that divides the heads and the GPUs', () => {
    const frozen = (count: number) =>
      workloads(on(count), both({ sampler: 'vllm' })).map((each) => ({ ...each, trains: null }));
    // Three would do, but 16 heads cannot be dealt to three.
    expect(waysOf(memoryFault(frozen(12), machine(12, 6.7, 999)))[0]).toBe(set('vllm.tensorParallel=4'));
  });

  it('hears of a host that is too small, a GPU that is missing, and models that no change helps', () => {
    expect(memoryFault(workloads(), machine(1, 80, 32))).toMatch(/on cpu, which has 32.0 GB/);
    expect(() => memoryFault(workloads(on(2)), machine(1))).toThrow('There is no cuda:1');
    expect(memoryFault(workloads(), machine(1, 2))).toMatch(/which has 2.0 GB. Use smaller models/);
  });
});

describe('disk', () => {
  const SAVE = 2 * 12 * PARAMETERS;

  it.each([
    ['every save of a short run', { rounds: 26 }, 2],
    ['four saves, and the one being written', {}, 5],
    [
      'two saves and the one being written, under a smaller budget',
      { storage: { checkpointGigabytes: 20 } },
      3,
    ],
    ['rounds 25 to 125 and the last, under a larger budget', { storage: { checkpointGigabytes: 9000 } }, 6],
  ])('holds %s', (_, changes, saves) => {
    expect(diskNeeds(demandOf([changes]))).toMatchObject({ checkpoint: SAVE, checkpoints: saves * SAVE });
  });

  it("holds only a fork's own saves, and an adapter for every round up to the budget", () => {
    expect(diskNeeds(demandOf([]), 110).checkpoints).toBe(2 * SAVE);
    // 36 layers × rank 32 × 51,968 inputs and outputs.
    const checkpoint = 2 * 12 * 59_867_136;
    expect(diskNeeds(demandOf([LORA, { rounds: 3 }])).checkpoints).toBe(3 * checkpoint);
    expect(diskNeeds(demandOf([LORA])).checkpoints).toBe(20 * GB + checkpoint);
  });

  it('refuses saves that the disk cannot take, less what a resumed run has there', () => {
    const [folder, needs] = [
      `${scratchFolder()}/not/yet`,
      { checkpoint: 1e15, checkpoints: 2e15, history: 0 },
    ];
    expect(diskFault(needs, folder)).toMatch(/saves need 2000000.0 GB.*storage.artifacts.*saveEvery/);
    expect(diskFault(needs, folder, 2e15)).toBeNull();
  });
});

describe('time', () => {
  it("adds up two policies' sampling and updates on six GPUs, in the good case and the bad", () => {
    const { low, high, assumptions } = roundTime(workloads(on(6)));
    // On A100s, with 128 prompts of 100 tokens and 1,536 rollouts of 3,072, a policy takes:
    // 3,072 steps × 12 ms = 36.9 s to decode,
    // 4.73e6 tokens × 2 × 3.09e9 ÷ 120e12 ÷ 6 = 40.6 s of arithmetic,
    // 4.72e6 tokens × 1,636 before each × 36,864 bytes ÷ 1.3e12 ÷ 6 = 36.5 s to read its cache,
    // and 4.73e6 tokens × 7 × 3.09e9 ÷ 120e12 ÷ 6 = 142.1 s to update.
    expect(high).toBeCloseTo(3 + 2 * (36.9 + 40.6 + 36.5 + 142.1), 0);
    // Likewise on H100s, with a fifth of that length and half of the groups trained.
    expect(low).toBeCloseTo(0.5 + 2 * (2.46 + 2.46 + 0.79 + 4.31), 1);
    expect(assumptions.join(' ')).toMatch(/20% of the cap.*A100/);
  });

  it('counts a token for each label, and no decoding', () => {
    const { high, assumptions } = roundTime(workloads({ task: { kind: 'label', labels: ['yes', 'no'] } }));
    // 128 prompts × (100 + 2) tokens × (2 + 7) × 3.09e9 ÷ 120e12 = 3.03 s for a policy.
    expect(high).toBeCloseTo(3 + 2 * 3.03, 1);
    expect(assumptions.join(' ')).not.toContain('of the cap');
  });

  it("spreads an update over its nodes, and an adapter's sampling over all workers", () => {
    const seconds = (machines: number, ...changes: object[]) =>
      roundTime(workloads(both({ queue: 'q' }), ...changes), { machines }).high;
    expect(seconds(3, on(2), both({ nodes: 3 }))).toBeCloseTo(seconds(1, on(6)));
    expect(seconds(3, on(2))).toBe(seconds(1, on(2)));
    expect(seconds(3, on(2), LORA)).toBeLessThan(seconds(1, on(2), LORA));
  });

  it('hides sampling behind the updates only if it runs ahead on other devices', () => {
    const seconds = (ahead: number, samplesOn: string[]) =>
      roundTime(workloads({ sampling: { ahead } }, on(6), both({ sampler: { devices: samplesOn } }))).high;
    expect(seconds(1, cuda(6))).toBeCloseTo(seconds(0, cuda(6)));
    expect(seconds(1, cuda(6, 6))).toBeCloseTo(3 + 2 * 142.1, 0);
  });

  it('falls with more GPUs, shared or not, and rises in float32 and on the plain loop', () => {
    const seconds = (...changes: object[]) => roundTime(workloads(...changes)).high;
    const apart = { policies: { b: { devices: cuda(1, 1) } } };
    expect(seconds() / seconds(on(2))).toBeCloseTo(2, 1);
    expect(seconds() / seconds(apart)).toBeCloseTo(2, 1);
    expect(seconds(both({ precision: 'float32' }))).toBeGreaterThan(4 * seconds());
    expect(roundTime(demandOf([], { ...MODEL, abilities: [] }).workloads).high).toBeGreaterThan(
      2 * seconds(),
    );
  });
});

describe('warnings about placement', () => {
  const plain = { ...MODEL, whyNot: { 'fast-sampling': 'It takes the plain loop.' } };

  it('name float32, the onnx engine and the plain loop on a GPU', () => {
    const slow = { policies: { a: { precision: 'float32' }, b: { engine: 'onnx', precision: 'float32' } } };
    expect(placementWarnings(workloads(LORA, slow))).toEqual([
      expect.stringMatching(/^policies.a: .*float32.*`precision: bfloat16`/),
      expect.stringMatching(/^policies.b: .*`engine: torch`/),
    ]);
    expect(placementWarnings(demandOf([], plain).workloads)).toContain(
      'policies.b: It takes the plain loop.',
    );
  });

  it('name full weights that vLLM would round and the trainer would not', () => {
    const onVllm = (precision: string) => both({ devices: ['cpu'], sampler: 'vllm', precision });
    const full = { training: { weights: 'full' } };
    expect(placementWarnings(workloads(full, onVllm('float32')))[0]).toMatch(/rounds.*`precision: bfloat16`/);
    expect(placementWarnings(workloads(full, onVllm('bfloat16')))).toEqual([]);
    expect(placementWarnings(workloads(LORA, onVllm('float32')))).toEqual([]);
  });

  it('say nothing on a CPU, or of bfloat16 on the fast path', () => {
    expect(
      placementWarnings(demandOf([both({ devices: ['cpu'], precision: 'float32' })], plain).workloads),
    ).toEqual([]);
    expect(placementWarnings(workloads())).toEqual([]);
  });
});

it('refuses full weights that do not fit the temporary folder, with their saves if those go to S3', () => {
  const policy = { sampler: { precision: 'bfloat16' } };
  const workload = { trains: 'full', emaTeachers: 1, trainedValues: 1e15, policy };
  // 2 bytes for the student and 2 for its teacher. A save adds 12 and 4.
  expect(scratchFault([workload], false)).toMatch(/ 4000000.0 GB.*TMPDIR/);
  expect(scratchFault([workload], true)).toMatch(/ 20000000.0 GB/);
  // Two rounds are published, and the older one is also in the save.
  expect(scratchFault([{ ...workload, samplesAhead: true }], true)).toMatch(/ 28000000.0 GB/);
  expect(scratchFault([{ ...workload, trains: 'lora' }], true)).toBeNull();
});
