/** Updates on one rank and on two, of an adapter and of all weights. The tests share processes, and run in order. */
import { createHash } from 'node:crypto';
import { cpSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as pause } from 'node:timers/promises';
import { afterAll, beforeAll, describe, expect, it, onTestFinished, vi } from 'vitest';
import {
  StateLost,
  type Digests,
  type Engine,
  type Trainer,
  type TrainingSequence,
  type UpdateRequest,
  type UpdateResult,
} from '../../../engines/engine.js';
import { EnginePool } from '../../../engines/pool.js';
import {
  newFile,
  randomAdapter,
  relativeError,
  sampling,
  sequencesOf,
  sum,
  training,
  updated,
  type TestAdapter,
} from '../../support/engine-requests.js';
import { enginesOf, expectGone, specOf } from '../../support/engines.js';
import { expectNear } from '../../support/mathematics.js';
import { runPython } from '../../support/python.js';
import { writeTinyModel } from '../../support/tiny-model.js';
import { tensorsIn, torchSpec, trainerOf } from './torch.js';

const FILE_BYTES = 30_000;
const tokensRead = newFile();
/**
 * Cuts a save's files, and the embedding, at a tiny model's size. Every call begins with all state offloaded.
 * The number of tokens in each pass that has a gradient is logged.
 */
const CUSTOMISED = `
import os, sys
if "cohort_engine" in sys.orig_argv:
    sys.path.insert(0, os.getcwd())
    from cohort_engine import engine, saves
    saves.FILE_BYTES = ${FILE_BYTES}
    engine.is_crowded = lambda device, holds_shard: True
    assign = engine.Engine.assign
    engine.Engine.assign = lambda self, group: (self.sleep(), assign(self, group))

    import torch
    embed = torch.nn.Embedding.forward
    def counted(self, ids):
        if torch.is_grad_enabled():
            with open(${JSON.stringify(tokensRead)}, "a") as log:
                print(ids.numel(), file=log)
        return embed(self, ids)
    torch.nn.Embedding.forward = counted
`;

interface Trained {
  norms: number[];
  values: number[];
}

const pool = new EnginePool();
const folder = writeTinyModel(newFile(), { architecture: 'qwen2', tied: true });
const engines = {} as Record<1 | 2, Engine>;
const trainers = {} as Record<1 | 2, Trainer>;
const progress: number[] = [];
let adapter: TestAdapter;
let sequences: TrainingSequence[];
let round: UpdateRequest;

beforeAll(async () => {
  const customised = newFile();
  mkdirSync(customised);
  writeFileSync(join(customised, 'sitecustomize.py'), CUSTOMISED);
  vi.stubEnv('PYTHONPATH', customised);
  for (const ranks of [1, 2] as const) {
    const spec = await torchSpec(folder, { device: undefined, devices: Array(ranks).fill('cpu') });
    engines[ranks] = pool.engine(spec, { onDone: (share) => progress.push(share) });
    trainers[ranks] = trainerOf(pool, { ...spec, owner: 'policy' });
  }

  adapter = await randomAdapter(engines[1]);
  const groups = async (questions: string[], maxTokens: number) =>
    sequencesOf(await engines[1].sample(sampling(questions, 3, { temperature: 0.9, maxTokens })));
  // Attention takes short completions together under a mask, and a long one by itself.
  sequences = [...(await groups(['What is 2 + 2?', 'Hi'], 7)), ...(await groups(['Go on'], 260))];
  round = {
    temperature: 0.8,
    loss: { objective: 'clip', clipLow: 0.1, clipHigh: 0.15, dualClip: null, kl: 0.2, entropyBonus: 0.05 },
    optimiser: { beta1: 0.9, beta2: 0.95, epsilon: 1e-4, weightDecay: 0.1, maxGradientNorm: 1 },
    samplerCorrection: true,
    batches: [
      { rate: 0.004, divisor: 40, sequences },
      // The second rank has no work in this step.
      { rate: 0.003, divisor: 5, sequences: [sequences[1]] },
      { rate: 0.002, divisor: 30, sequences: sequences.slice(2) },
    ],
  };
});

afterAll(async () => {
  await pool.close();
  vi.unstubAllEnvs();
});

/** Evaluates `expression` beside reference_training.py. */
function inPyTorch<T>(expression: string, given: object): Promise<T> {
  const source = readFileSync(new URL('reference_training.py', import.meta.url), 'utf8');
  const asLists = (_: string, value: unknown) =>
    ArrayBuffer.isView(value) ? Array.from(value as Float32Array) : value;
  return runPython(`${source}\nresult = ${expression}`, JSON.parse(JSON.stringify(given, asLists)));
}

function expectNorms({ steps }: UpdateResult, norms: number[]): void {
  const ratios = steps.map(({ gradientNorm }, step) => gradientNorm / norms[step]);
  expectNear(ratios, [1, 1, 1], 1e-4);
}

/** The error in the weights' change, relative to that change. */
function changeError(
  start: ArrayLike<number>,
  actual: ArrayLike<number>,
  expected: ArrayLike<number>,
): number {
  const changeTo = (values: ArrayLike<number>) => Float32Array.from(values, (value, at) => value - start[at]);
  return relativeError(changeTo(actual), changeTo(expected));
}

describe('an adapter', () => {
  it('takes the steps that PEFT and PyTorch take, on one rank and on two', async () => {
    const expected = await inPyTorch<Trained>('train_adapter(**given)', {
      folder,
      adapter: { ...adapter, values: undefined },
      request: round,
    });
    const results = [];
    for (const ranks of [1, 2] as const) {
      progress.length = 0;
      const result = await updated(engines[ranks], training(adapter, [], round), round.batches);
      expectNorms(result, expected.norms);
      expect(changeError(adapter.values, result.adapter.values, expected.values)).toBeLessThan(1e-3);
      expect(progress.length).toBeGreaterThan(3);
      expect([progress.at(-1), progress]).toEqual([1, progress.toSorted((a, b) => a - b)]);
      results.push(result);
    }
    const [one, two] = results.map(({ steps }) => steps);
    expectNorms(
      results[1],
      one.map(({ gradientNorm }) => gradientNorm),
    );
    expect(one[2].totals.clipped).toBeGreaterThan(0);
    for (const [step, { totals }] of one.entries()) {
      expectNear(Object.values(two[step].totals), Object.values(totals), 1e-2);
    }
  });

  it('reads once what its sequences begin with, and no padding', async () => {
    writeFileSync(tokensRead, '');
    await updated(engines[1], training(adapter, sequences));
    const beginnings = new Set(
      sequences.flatMap(({ promptIds, tokenIds }, index) => {
        // A completion's last token predicts nothing, and a long one has a block to itself.
        const own = [...tokenIds.subarray(0, -1)].map((id) =>
          tokenIds.length > 256 ? `${index}:${id}` : id,
        );
        return [...promptIds, ...own].map((_, at, row) => row.slice(0, at + 1).join());
      }),
    );
    expect(new Set(sequences.map(({ promptIds }) => promptIds)).size).toBe(3);
    expect(sum(readFileSync(tokensRead, 'utf8').split('\n').map(Number))).toBe(beginnings.size);
  });
});

describe('all weights', () => {
  const start = { key: 'start', save: null, teachers: ['teacher'] };
  const first = () => ({ ...round, key: 'start', nextKey: 'first', momenta: { teacher: 0.75 } });
  const second = () => ({ ...first(), key: 'first', nextKey: 'second', microBatchTokens: 100 });
  const save = newFile();
  /** On two ranks, after the first round and after the second. */
  let saved: Digests;
  let unbroken: Digests;

  async function published(ranks: 1 | 2, key: string, teacher: string | null = null): Promise<string> {
    const out = newFile();
    await trainers[ranks].publish({ key, teacher, precision: 'float32', out });
    return out;
  }

  it('take the steps that PyTorch takes, on one rank and on two, and a teacher trails them', async () => {
    const initial = await trainers[1].restore(start);
    expect(initial.teachers).toEqual({ teacher: initial.digest });
    expect(await trainers[2].restore(start)).toEqual(initial);
    const [one, two] = [await trainers[1].train(first()), await trainers[2].train(first())];
    saved = await trainers[2].digests({ key: 'first' });
    expect(new Set([initial.digest, saved.digest, saved.teachers.teacher]).size).toBe(3);

    const folders = [
      folder,
      await published(1, 'first'),
      await published(2, 'first'),
      await published(2, 'first', 'teacher'),
    ];
    const [expected, [base, onOne, onTwo, teacher]] = await inPyTorch<[Trained, number[][]]>(
      '[train_all_weights(given["folders"][0], given["round"]), [values_of(load(each)) for each in given["folders"]]]',
      { folders, round },
    );
    expectNorms(one, expected.norms);
    expectNorms(
      two,
      one.steps.map(({ gradientNorm }) => gradientNorm),
    );
    expect(changeError(base, onOne, expected.values)).toBeLessThan(1e-3);
    expect(changeError(base, onTwo, onOne)).toBeLessThan(1e-3);
    const average = base.map((value, at) => 0.75 * value + 0.25 * onTwo[at]);
    expectNear(teacher, average, 1e-6);
    // Stored runs hold digests, so their definition cannot change.
    const sha256 = (content: string | Float32Array) => createHash('sha256').update(content).digest('hex');
    const pairs = Object.entries(tensorsIn(folders[2])).map(
      ([name, values]) => `["${name}", "${sha256(values)}"]`,
    );
    expect(saved.digest).toBe(sha256(`[${pairs.sort().join(', ')}]`));
  });

  it('are published as a model that both engines load, and that a sampler swaps in and out', async () => {
    const scoring = { temperature: 1, sequences: sequences.slice(0, 6), adapter: null };
    const flat = (scores: Float32Array[]) => scores.flatMap((each) => [...each]);
    const held = flat(await trainers[2].scoreHeld({ ...scoring, key: 'first' }));
    const base = flat(await engines[1].score(scoring));
    expect(Math.max(...held.map((value, at) => Math.abs(value - base[at])))).toBeGreaterThan(0.05);

    const trained = { digest: saved.digest, folder: await published(2, 'first') };
    const shares = [
      'model-00001-of-00002.safetensors',
      'model-00002-of-00002.safetensors',
      'model.safetensors.index.json',
    ];
    const settings = readdirSync(folder).filter((file) => file !== 'model.safetensors');
    expect(readdirSync(trained.folder).sort()).toEqual([...settings, ...shares].sort());
    expect(readdirSync(await published(1, 'first')).sort()).toEqual(readdirSync(folder).sort());
    const onnx = pool.engine(await specOf(trained.folder));
    expectNear(flat(await onnx.score(scoring)), held, 1e-4);
    const request = sampling(['Hi'], 2, { trained });
    const sampled = sequencesOf(await engines[1].sample(request));
    const rescored = await trainers[2].scoreHeld({ key: 'first', temperature: 1, sequences: sampled });
    expectNear(flat(sampled.map(({ sampledLogProbs }) => sampledLogProbs)), flat(rescored), 1e-4);

    // It is read once for each digest.
    rmSync(trained.folder, { recursive: true });
    expectNear(flat(await engines[1].score({ ...scoring, trained })), held, 1e-4);
    expect(flat(await engines[1].score(scoring))).toEqual(base);
  });

  it('are saved on two ranks in small files, and go on from there on one', async () => {
    await trainers[2].save({ key: 'first', out: save });
    const files = readdirSync(save);
    expect(files.filter((file) => !file.endsWith('.safetensors'))).toEqual(['trainer.json']);
    const two = await trainers[2].train(second());
    unbroken = await trainers[2].digests({ key: 'second' });

    const restored = await trainers[1].restore({ key: 'first', save, teachers: ['teacher', 'newcomer'] });
    expect(restored).toEqual({ ...saved, teachers: { ...saved.teachers, newcomer: saved.digest } });
    const again = newFile();
    await trainers[1].save({ key: 'first', out: again });
    const tensorBytes = (file: string) =>
      statSync(file).size - Number(readFileSync(file).readBigUInt64LE()) - 8;
    for (const file of readdirSync(again).filter((name) => name.endsWith('.safetensors'))) {
      expect(tensorBytes(join(again, file))).toBeLessThanOrEqual(FILE_BYTES);
    }
    // From the second step on, the norms depend on the moments and their count of steps.
    expectNorms(
      await trainers[1].train(second()),
      two.steps.map(({ gradientNorm }) => gradientNorm),
    );
  });

  it('stay on both ranks when a save fails, on all of them or on one', async () => {
    const ofSecondRank = readdirSync(save).find((file) => file.startsWith('shard-00002'));
    const [file, secondFails, firstFails] = [newFile(), newFile(), newFile()];
    writeFileSync(file, '');
    mkdirSync(join(secondFails, ofSecondRank), { recursive: true });
    mkdirSync(join(firstFails, 'trainer.json'), { recursive: true });
    const processes = enginesOf();
    for (const out of [join(file, 'folder'), secondFails, firstFails]) {
      await expect(trainers[2].save({ key: 'second', out })).rejects.toThrow('Cannot write a save');
      expect(enginesOf()).toEqual(processes);
    }
    await trainers[2].save({ key: 'second', out: newFile() });
  });

  it('answer only to their present key, and to none after a round that failed halfway', async () => {
    for (const trainer of [trainers[1], trainers[2]]) {
      await expect(trainer.train(second())).rejects.toBeInstanceOf(StateLost);
      await trainer.save({ key: 'second', out: newFile() });
    }

    const trainer = trainers[1];
    const optimiser = { ...round.optimiser, beta1: undefined };
    const broken = { ...second(), key: 'second', nextKey: 'third', optimiser };
    await expect(trainer.train(broken)).rejects.toThrow('beta1');
    for (const key of ['second', 'third']) {
      await expect(trainer.save({ key, out: newFile() })).rejects.toBeInstanceOf(StateLost);
    }
  });

  it.each<[string, (copy: string, files: string[]) => void]>([
    ['has no manifest', (copy) => rmSync(join(copy, 'trainer.json'))],
    [
      "lacks a file of one rank's moments",
      (copy, files) =>
        rmSync(
          join(
            copy,
            files.findLast((file) => readFileSync(join(copy, file)).includes('moments/')),
          ),
        ),
    ],
    ['has a file cut short', (copy, [file]) => writeFileSync(join(copy, file), 'x')],
    [
      'has a changed weight',
      (copy, [file]) => {
        const bytes = readFileSync(join(copy, file));
        bytes[bytes.length - 3] ^= 1;
        writeFileSync(join(copy, file), bytes);
      },
    ],
  ])('are not restored from a save that %s', async (_, damage) => {
    const copy = newFile();
    cpSync(save, copy, { recursive: true });
    damage(
      copy,
      readdirSync(copy)
        .filter((file) => file.endsWith('.safetensors'))
        .sort(),
    );
    await expect(trainers[1].restore({ ...start, save: copy })).rejects.toMatchObject({
      name: 'NonRetryableError',
      message: expect.stringContaining('cannot be loaded'),
    });
    await expect(trainers[1].train(first())).rejects.toBeInstanceOf(StateLost);
  });

  it('end on every rank when one is killed or hangs, and come back with the same bytes', async () => {
    async function restoredRanks(): Promise<number[]> {
      await pool.release('policy');
      const others = enginesOf();
      const spec = await torchSpec(folder, { device: undefined, devices: ['cpu', 'cpu'] });
      trainers[2] = trainerOf(pool, { ...spec, owner: 'policy' });
      expect(await trainers[2].restore({ ...start, key: 'first', save })).toEqual(saved);
      return enginesOf().filter((id) => !others.includes(id));
    }

    let ranks = await restoredRanks();
    expect(ranks).toHaveLength(2);
    process.kill(ranks[1], 'SIGSTOP');
    const killed = expect(trainers[2].train(second())).rejects.toThrow(/was killed|torch engine failed/);
    await pause(500);
    process.kill(ranks[1], 'SIGKILL');
    await killed;
    await expectGone(ranks);

    ranks = await restoredRanks();
    await trainers[2].train({ ...second(), isInterim: true });
    expect(await trainers[2].digests({ key: 'second' })).toEqual(unbroken);
    process.kill(ranks[0], 'SIGSTOP');
    vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
    onTestFinished(() => void vi.useRealTimers());
    const hung = expect(trainers[2].save({ key: 'second', out: newFile() })).rejects.toThrow('no progress');
    while (vi.getTimerCount() < ranks.length) await pause(50);
    vi.runAllTimers();
    await hung;
    vi.useRealTimers();
    await expectGone(ranks);
  });
});
