/**
 * What the rest of cohort may ask of a model. Weights are passed as files on this machine, and an engine reads
 * each once. Whatever it keeps between calls can be rebuilt from what is stored.
 */
import { NonRetryableError } from '../system/errors.js';
import type { AdapterShape, Projection } from '../methods/adapter.js';
import type { LossSettings } from '../methods/loss.js';
import type { OptimiserSettings } from '../methods/optimiser.js';
import type { StepReport } from '../methods/outputs.js';
import type { Completion, Prompt } from '../methods/vocabulary.js';
import type { PinnedModel } from '../spec/pins.js';
import type { Placement } from '../spec/placement.js';

/** How many adapters an engine keeps at hand: enough for the policies that share a base model in one round. */
export const ADAPTERS_HELD = 4;
/** The context of a model whose server or configuration does not state one. */
export const UNKNOWN_CONTEXT = 2 ** 31 - 1;
/** Stands for each token that a server counted but did not reveal. Its log-probability is NaN. */
export const UNKNOWN_TOKEN = -1;

/** Policies with equal specs share one loaded model. */
export interface EngineSpec extends Placement {
  model: PinnedModel;
  /** Set for a policy that trains all its weights, which shares its processes with no other. */
  owner?: string;
  /** For making an update again as it was made: so many ranks, as far as there are devices for them. */
  ranks?: number;
}

/** One copy of a model. `devices` are that copy's own, and `device` is the first: only vLLM takes several. */
export type HostSpec = EngineSpec & { device: string };

/** `confidence`: completions carry entropy and certainty. `adapters`: it can sample with an adapter. */
export type Ability =
  'confidence' | 'adapters' | 'gradient' | 'full-weights' | 'fast-sampling' | 'embed' | 'images';

export interface ModelDescription {
  architecture: string;
  parameters: number;
  /** The most tokens that a prompt and its completion may have together. */
  context: number;
  /** Every attention and MLP projection, by layer and then in the order q, k, v, o, gate, up, down. */
  projections: Projection[];
  /** Of one attention layer. vLLM deals them out under `vllm.tensorParallel`. */
  heads?: { query: number; key: number };
  /** In all layers and in the largest, if the engine can shard them under an adapter. */
  layerParameters?: { all: number; largest: number };
  abilities: Ability[];
  /** For a missing ability that the user can bring about: sentences with the cause and the fix. */
  whyNot?: Partial<Record<Ability, string>>;
  /** Estimated bytes: the loaded model (before any rounding to nf4), then what each token adds while sampling and while training. */
  memory: {
    loaded: number;
    perSampledToken: number;
    perTrainedToken: number;
    /** The part of that which is still held while the logits are computed. Absent: all of it. */
    perCheckpointedToken?: number;
    /** Where the tokens would add more than this, the engine trades time for memory. */
    workingLimit?: number;
  };
}

export interface RenderedPrompt {
  text: string;
  ids: Int32Array;
  /** The text with its breaks (control-tokens.ts), if it has any. To `tokenize` a part of the prompt, cut it from this. */
  withBreaks?: string;
}

export interface Tokenized {
  /** For each text, without a start token. Empty from a server that keeps its tokens to itself. */
  ids: Int32Array[];
  /** Those that end a completion. */
  endTokens: number[];
}

export interface AdapterFile extends AdapterShape {
  /** Names the file's contents, so that an engine may keep what it has loaded. */
  digest: string;
  /** Bare float32, laid out as `Adapter.values`. */
  file: string;
}

/** A folder that transformers and vLLM load, with trained weights in place of the base model's. */
export interface ModelFolder {
  digest: string;
  folder: string;
}

/** With neither an adapter nor a folder, it is the base model. */
export interface Weights {
  adapter: AdapterFile | null;
  trained?: ModelFolder;
}

export interface SampleRequest extends Weights {
  /** One completion per seed. Its tokens depend on that seed, not on its place in the batch. */
  prompts: { prompt: Prompt; seeds: number[] }[];
  /** 0 is greedy; log-probabilities are then those at temperature 1. */
  temperature: number;
  topP: number;
  topK: number | null;
  /** The tokens of a prompt's `continued` count towards it. */
  maxTokens: number;
  /** A completion ends with the token that completes one of these strings. */
  stop?: string[];
  /** The trainer's scores at temperature 1 under these weights. vLLM is held to them after it wakes or reloads. */
  probe?: Sequence & { logProbs: Float32Array };
}

export interface SampledPrompt {
  prompt: RenderedPrompt;
  completions: Completion[];
}

export interface Sequence {
  promptIds: Int32Array;
  tokenIds: Int32Array;
  images?: Uint8Array[];
  /**
   * It is only compared with other labels after the same prompt. So its first token's score may lack the normaliser
   * that they share, which spares the logits of the whole vocabulary. A request has only labels, or none.
   */
  isLabel?: boolean;
}

export interface ScoreRequest extends Weights {
  temperature: number;
  sequences: Sequence[];
}

export interface TrainingSequence extends Sequence {
  advantage: number;
  /** One for each of `tokenIds`, in place of `advantage`. */
  tokenAdvantages?: Float32Array;
  /** Multiplies each of its tokens' losses. */
  weight: number;
  /** As the sampler reported them. NaN for a token that it did not draw. */
  sampledLogProbs: Float32Array;
  /** 1 for each token that is learned, and 0 for one that is only read. Absent when all are learned. */
  mask?: Uint8Array;
}

/** What one optimiser step learns from. */
export interface Batch {
  rate: number;
  /** The step's loss is Σ weight·(tokenLoss − entropyBonus·entropy) over all tokens, divided by this. */
  divisor: number;
  sequences: TrainingSequence[];
}

/** A round's optimiser steps. From the second on, the engine scores the batch under the first step's weights. */
export interface UpdateRequest {
  batches: Batch[];
  temperature: number;
  loss: LossSettings;
  optimiser: Omit<OptimiserSettings, 'rate'>;
  /** Whether tokens are weighed by the trainer's probability over the sampler's. */
  samplerCorrection: boolean;
  /** The most tokens in one micro-batch, unless a single sequence is longer. Absent: the engine's own choice. */
  microBatchTokens?: number;
  /** Each sequence is one of these. Engines never get it: see activities/models/label-update.ts. */
  labels?: string[];
}

export interface UpdateResult {
  /** One for each batch. A batch with no sequences, or with a gradient that is not finite, changes nothing. */
  steps: StepReport[];
}

export interface EmbedRequest extends Weights {
  texts: string[];
  /** For a text longer than the model reads: its opening alone, or the mean over all its chunks. */
  longText: 'head' | 'chunks';
}

export interface Embedding {
  /** The mean over tokens of the last layer, not normalised. */
  vector: Float32Array;
  /** Whether part of the text went unread. */
  truncated: boolean;
}

export interface Encoder {
  embed(request: EmbedRequest): Promise<Embedding[]>;
}

/** Loads no weights, so that an experiment can be checked in moments. */
export interface Tokenizer {
  describe(): Promise<ModelDescription>;
  render(prompts: Prompt[]): Promise<RenderedPrompt[]>;
  tokenize(texts: string[]): Promise<Tokenized>;
  /** Keeps every special token. Empty from a server that keeps its tokens to itself. */
  decode(ids: Int32Array[]): Promise<string[]>;
}

export interface Sampler extends Tokenizer {
  sample(request: SampleRequest): Promise<SampledPrompt[]>;
}

export interface Scorer {
  /** The log-probability of each token of each sequence. */
  score(request: ScoreRequest): Promise<Float32Array[]>;
}

/** What one device can do with weights that it is given. A server is only a `Sampler`. */
export type Engine = Sampler & Scorer & Encoder;

/**
 * Trains an adapter or all of a model's weights. It holds the weights, the moments and the weights of any EMA
 * teachers under a key of the caller's choosing. A call that names another key throws `StateLost`.
 */
export interface Trainer {
  restore(request: RestoreAdapter | RestoreWeights): Promise<Digests>;
  /** Drops its key before it changes anything, so that nothing can build on half a step. */
  train(request: TrainRequest): Promise<UpdateResult>;
  /** `train` may leave them to be computed during the calls that follow it, so ask last. */
  digests(request: { key: string }): Promise<Digests>;
  /** Writes what samplers read: an adapter's file, or a model folder with the base model's configuration and tokenizer. */
  publish(request: PublishRequest): Promise<void>;
  /**
   * For full weights, writes the whole state to the folder `out`, as safetensors files of at most 1 GB and JSON files.
   * For an adapter, writes the file of its moments, and lets go of the state.
   */
  save(request: { key: string; out: string }): Promise<void>;
  /** With `untrained`, under the base model. */
  scoreHeld(
    request: { key: string; untrained?: boolean } & Omit<ScoreRequest, keyof Weights>,
  ): Promise<Float32Array[]>;
}

export interface RestoreAdapter {
  key: string;
  adapter: AdapterFile;
  /** A file of AdamW's two moments, each laid out as the adapter, and then its count of steps as one int32. */
  moments: string | null;
  teachers: Record<string, AdapterFile>;
}

export interface RestoreWeights {
  key: string;
  /** A folder that `save` wrote, on any number of ranks. Null starts from the base model. */
  save: string | null;
  /** By name. One that the save lacks starts as a copy of the student. */
  teachers: string[];
}

export interface TrainRequest extends UpdateRequest {
  key: string;
  nextKey: string;
  /** By teacher: the share of its own weights that it keeps, after the last step. */
  momenta: Record<string, number>;
  /** Another `train` follows, so work on the digests should not begin unless they are asked for. */
  isInterim?: boolean;
}

export interface PublishRequest {
  key: string;
  /** Null is the student. */
  teacher: string | null;
  /** An adapter is always float32. */
  precision: 'float32' | 'bfloat16';
  out: string;
}

/** Of the float32 weights. Equal weights have equal digests, on any number of ranks. An adapter's is its file's hash. */
export interface Digests {
  digest: string;
  teachers: Record<string, string>;
}

/** An update did not fit on its devices. It may with micro-batches of this smaller size. */
export class OutOfMemory extends Error {
  constructor(
    message: string,
    readonly microBatchTokens: number,
  ) {
    super(message);
  }
}

/** A trainer does not hold the state that a call names. No retry helps until that state is restored. */
export class StateLost extends NonRetryableError {
  override name = 'StateLost';
}

/** A save's files could not be written. The trainer still holds its state, so it may be asked again. */
export class SaveFailed extends Error {
  /** As Node names a full disk. */
  readonly code = /No space left|quota exceeded/.test(this.message) ? 'ENOSPC' : undefined;
}
