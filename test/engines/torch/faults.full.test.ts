import { describe, expect, it } from 'vitest';
import { OutOfMemory } from '../../../engines/engine.js';
import {
  gradientOf,
  randomAdapter,
  relativeError,
  sampling,
  sequencesOf,
  training,
} from '../../support/engine-requests.js';
import {
  enginesOf,
  expectGone,
  openPool,
  refusalOf,
  scratchFolder,
  specOf,
  startPoolParent,
} from '../../support/engines.js';
import { writeTinyModel } from '../../support/tiny-model.js';
import { customisePython, sampleAndScore, torchSpec } from './torch.js';

const tinySpec = (placement?: object) =>
  torchSpec(writeTinyModel(scratchFolder(), { tied: true }), placement);

/** Makes the real allocator fail, in the middle of training on more than 100 tokens. It also prints. */
const SMALL_MEMORY = `
import torch
silu = torch.nn.functional.silu
def crowded(values, *arguments, **options):
    print("a library's chatter")
    if values.requires_grad and values[..., 0].numel() > 100:
        values.new_empty(2**55)
    return silu(values, *arguments, **options)
torch.nn.functional.silu = crowded
`;

/** On a CPU the library finds no kernel to fetch, so it is made to fail as it does on a GPU with no hub. */
const NO_KERNELS = `
import kernels
def kernelize(*arguments, **options):
    raise RuntimeError("the hub was asked for a kernel")
kernels.kernelize = kernelize
`;

describe('the torch engine in trouble', () => {
  it('needs no kernel from the hub, and refuses a token that the model lacks', async () => {
    customisePython(NO_KERNELS);
    const engine = openPool().engine(await tinySpec());
    const { sequences } = await sampleAndScore(engine, sampling(['1'], 1));
    const foreign = { ...sequences[0], tokenIds: Int32Array.of(99_999) };
    const update = training(await randomAdapter(engine), [foreign]);
    expect(await refusalOf(gradientOf(engine, update))).toContain('a token that this model lacks');
  });

  it('ends both ranks when one runs out of memory, and names micro-batches that give the same gradient', async () => {
    const spec = await tinySpec({ device: undefined, devices: ['cpu', 'cpu'] });
    customisePython(SMALL_MEMORY);
    const pool = openPool();
    const [engine, onnx] = [pool.engine(spec), pool.engine(await specOf(spec.model.name))];
    const adapter = await randomAdapter(onnx);
    const sequences = sequencesOf(await onnx.sample(sampling(['1', '2'], 1, { adapter })));
    const others = enginesOf();
    const withTokens = (count: number, id = 50) => ({
      ...sequences[0],
      tokenIds: new Int32Array(count).fill(id),
      sampledLogProbs: new Float32Array(count),
    });
    // Only the rank that takes two of these runs out, and the other waits for its gradient.
    const update = training(
      adapter,
      [50, 51, 52].map((id) => withTokens(55, id)),
    );

    const error = await gradientOf(engine, update).catch((failure: OutOfMemory) => failure);
    expect(error).toBeInstanceOf(OutOfMemory);
    expect(enginesOf()).toEqual(others);
    const { microBatchTokens } = error as OutOfMemory;
    const shrunk = await gradientOf(engine, { ...update, microBatchTokens });
    expect(relativeError(shrunk, await gradientOf(onnx, update))).toBeLessThan(1e-4);

    await expect(
      gradientOf(engine, training(adapter, [withTokens(200)], { microBatchTokens })),
    ).rejects.toMatchObject({
      name: 'NonRetryableError',
      message: expect.stringContaining('a single sequence'),
    });
  });

  it('refuses a device that is missing', async () => {
    const engine = openPool().engine(await tinySpec({ device: 'cuda:99' }));
    expect(await refusalOf(engine.describe())).toContain('There is no cuda:99');
  });

  it('names a package that is missing', async () => {
    customisePython('import sys\nsys.modules["torch"] = None');
    expect(
      await refusalOf(
        openPool()
          .engine(await tinySpec())
          .describe(),
      ),
    ).toMatch(/torch.*requirements\.txt/);
  });

  it('ends when its parent is killed, even if it hangs', async () => {
    const parent = await startPoolParent(await tinySpec(), 'stay');
    const engines = enginesOf(parent.pid);
    expect(engines).toHaveLength(1);
    process.kill(engines[0], 'SIGSTOP');
    parent.kill('SIGKILL');
    await expectGone(engines);
  });
});
