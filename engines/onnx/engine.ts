/** The engine that needs no Python. docs/architecture.md explains how its parts fit together. */
import { InputError } from '../../system/errors.js';
import type { Adapter } from '../../methods/adapter.js';
import type { Prompt } from '../../methods/vocabulary.js';
import { readAdapter } from '../adapter-files.js';
import {
  ADAPTERS_HELD,
  type AdapterFile,
  type Engine,
  type ModelDescription,
  type RenderedPrompt,
  type Sequence,
  type Trainer,
  type Weights,
  type HostSpec,
} from '../engine.js';
import { decode, loadTokenizer, tokenize } from '../tokenizer.js';
import { allProjections, parameterCount, readArchitecture, type Architecture } from './architecture.js';
import { ChunkCache } from './chunks.js';
import { embed } from './embed.js';
import { Graph } from './graphs/graph.js';
import { memoryOf } from './memory.js';
import { Model, type WithAdapter } from './model.js';
import { openSession } from './runtime.js';
import { sample } from './sample.js';
import { score } from './score.js';
import { createTrainer, NO_FULL_WEIGHTS } from './trainer.js';

export interface OnnxOptions extends Pick<HostSpec, 'device' | 'precision'> {
  /** Called often during a long call, to show that it is alive. An update gives the share that is done. */
  onActivity?: (done?: number) => void;
}

/** Reads the weights at the first call that needs them. */
export function createOnnxEngine(folder: string, options: OnnxOptions): Engine & Trainer {
  const { device, precision, onActivity = () => undefined } = options;
  if (precision === 'bfloat16') {
    throw new InputError(
      'The onnx engine has no bfloat16. Use `precision: float32` or `int8`, or `engine: torch`.',
    );
  }
  if (precision === 'int8' && device !== 'cpu') {
    throw new InputError(
      'The onnx engine has int8 only on a CPU. Use `device: cpu` or `precision: float32`.',
    );
  }
  const architecture = readArchitecture(folder);
  const tokenizer = loadTokenizer(folder);
  let loaded: Model | undefined;
  const model = (): Model => (loaded ??= new Model(folder, architecture, { device, precision, onActivity }));
  /** Values by digest, the least recently used first. */
  const adapters = new Map<string, Float32Array>();
  const chunks = new ChunkCache();
  const trainer = createTrainer(model, onActivity);

  function read(adapter: AdapterFile): Adapter {
    const values = adapters.get(adapter.digest) ?? readAdapter(adapter).values;
    adapters.delete(adapter.digest);
    adapters.set(adapter.digest, values);
    for (const digest of [...adapters.keys()].slice(0, -ADAPTERS_HELD)) adapters.delete(digest);
    return { ...adapter, values };
  }

  function withAdapter<Request extends Weights>(request: Request): WithAdapter<Request> {
    if (request.trained) throw new InputError(NO_FULL_WEIGHTS);
    return { ...request, adapter: request.adapter && read(request.adapter) };
  }

  function render(prompt: Prompt): RenderedPrompt {
    refuseImages(prompt);
    onActivity();
    return tokenizer.render(prompt);
  }

  return {
    ...trainer,
    async describe() {
      await requireDevice(device);
      return describe(architecture, options);
    },
    render: (prompts) => Promise.resolve().then(() => prompts.map(render)),
    tokenize: (texts) => Promise.resolve(tokenize(tokenizer, texts)),
    decode: (ids) => Promise.resolve(decode(tokenizer, ids)),
    async sample(request) {
      const prompts = request.prompts.map(({ prompt }) => render(prompt));
      for (const [at, { ids }] of prompts.entries()) {
        checkPrompt(architecture, ids, 1 + (request.prompts[at].prompt.continued?.ids.length ?? 0));
      }
      // The digest covers the values alone, and two runs may scale the same values differently.
      const weights = request.adapter ? `${request.adapter.digest} ${request.adapter.scale}` : '';
      return sample(model(), tokenizer, withAdapter(request), prompts, (layers, ids) =>
        chunks.read(model(), layers, weights, ids),
      );
    },
    async score(request) {
      checkSequences(architecture, request.sequences);
      return score(model(), withAdapter(request));
    },
    async train(request) {
      for (const { sequences } of request.batches) checkSequences(architecture, sequences);
      // Training needs the memory, and its new weights make these useless.
      chunks.clear();
      return trainer.train(request);
    },
    embed: async (request) => embed(model(), tokenizer, withAdapter(request)),
  };
}

/** So that a run is refused before it starts, and not at its first sample. */
async function requireDevice(device: string): Promise<void> {
  if (device === 'cpu') return;
  const graph = new Graph();
  const session = await openSession(graph.encode({ negated: graph.op('Neg', [graph.input('x')]) }), device);
  await session.close();
}

function describe(architecture: Architecture, { precision }: OnnxOptions): ModelDescription {
  return {
    architecture: architecture.name,
    parameters: parameterCount(architecture),
    context: architecture.context,
    projections: allProjections(architecture),
    abilities: ['confidence', 'adapters', 'gradient', 'embed'],
    memory: memoryOf(architecture, precision),
  };
}

function checkSequences(architecture: Architecture, sequences: Sequence[]): void {
  for (const sequence of sequences) {
    refuseImages(sequence);
    checkPrompt(architecture, sequence.promptIds, sequence.tokenIds.length);
    checkVocabulary(architecture, sequence.tokenIds);
  }
}

/** `following` is the number of tokens that must fit after the prompt. */
function checkPrompt(architecture: Architecture, prompt: Int32Array, following: number): void {
  if (prompt.length === 0) throw new InputError('A prompt has no tokens. Give every problem some text.');
  if (prompt.length + following > architecture.context) {
    throw new InputError(
      `A prompt of ${prompt.length} tokens and its completion do not fit the model's context of ` +
        `${architecture.context}. Shorten the prompt, or use a model with a longer context.`,
    );
  }
  checkVocabulary(architecture, prompt);
}

function checkVocabulary({ vocabulary }: Architecture, tokens: Int32Array): void {
  const stranger = tokens.find((token) => token < 0 || token >= vocabulary);
  if (stranger === undefined) return;
  throw new InputError(
    `Token ${stranger} is outside the model's vocabulary of ${vocabulary}. ` +
      'Check that its tokenizer, and any sampler, belong to the same model.',
  );
}

function refuseImages({ images }: { images?: Uint8Array[] }): void {
  if (!images?.length) return;
  throw new InputError('The onnx engine cannot read images. Use a vision model with `engine: torch`.');
}
