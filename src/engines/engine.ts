/**
 * What the rest of cohort may ask of a model. An engine holds no training state: each call brings its adapter,
 * and the same call gives the same answer. The optimiser and checkpoints are not its business.
 */
import type { Adapter, Projection } from '../methods/adapter.js';
import type { LossSettings } from '../methods/loss.js';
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
}

/** `confidence`: completions carry entropy and certainty. `adapters`: it can sample with an adapter. */
export type Ability = 'confidence' | 'adapters' | 'gradient' | 'embed' | 'images';

export interface ModelDescription {
  architecture: string;
  parameters: number;
  /** The most tokens that a prompt and its completion may have together. */
  context: number;
  /** Every attention and MLP projection, by layer and then in the order q, k, v, o, gate, up, down. */
  projections: Projection[];
  abilities: Ability[];
  /** For a missing ability that the user can bring about: sentences with the cause and the fix. */
  whyNot?: Partial<Record<Ability, string>>;
  /** Estimated bytes: the loaded model, then what each token adds while sampling and while training. */
  memory: {
    loaded: number;
    perSampledToken: number;
    perTrainedToken: number;
    /** Where the tokens would add more than this, the engine trades time for memory. */
    workingLimit?: number;
  };
}

export interface RenderedPrompt {
  text: string;
  ids: Int32Array;
}

export interface SampleRequest {
  /** Null is the base model. */
  adapter: Adapter | null;
  /** One completion per seed. Its tokens depend on that seed, not on its place in the batch. */
  prompts: { prompt: Prompt; seeds: number[] }[];
  /** 0 is greedy; log-probabilities are then those at temperature 1. */
  temperature: number;
  topP: number;
  topK: number | null;
  maxTokens: number;
}

export interface SampledPrompt {
  prompt: RenderedPrompt;
  completions: Completion[];
}

export interface Sequence {
  promptIds: Int32Array;
  tokenIds: Int32Array;
  images?: Uint8Array[];
}

export interface ScoreRequest {
  adapter: Adapter | null;
  temperature: number;
  sequences: Sequence[];
}

/** The per-token arrays are those of `TokenTerms`, and are absent when it says so. */
export interface TrainingSequence extends Sequence {
  advantage: number;
  /** Multiplies each of its tokens' losses. */
  weight: number;
  oldLogProbs?: Float32Array;
  referenceLogProbs?: Float32Array;
  samplerLogProbs?: Float32Array;
}

export interface GradientRequest {
  adapter: Adapter;
  temperature: number;
  loss: LossSettings;
  sequences: TrainingSequence[];
  /** The most tokens in one micro-batch, unless a single sequence is longer. Absent: the engine's own choice. */
  microBatchTokens?: number;
}

export interface GradientResult {
  /** Of Σ weight·(tokenLoss − entropyBonus·entropy) over all tokens, laid out as the adapter's values. */
  gradient: Float32Array;
  /** For each sequence, under the adapter. */
  logProbs: Float32Array[];
  /** What the run's history should record, such as a micro-batch that had to shrink. */
  warnings: string[];
}

export interface EmbedRequest {
  adapter: Adapter | null;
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

/** `describe` and `render` load no weights, so that an experiment can be checked in moments. */
export interface Engine extends Encoder {
  describe(): Promise<ModelDescription>;
  render(prompts: Prompt[]): Promise<RenderedPrompt[]>;
  sample(request: SampleRequest): Promise<SampledPrompt[]>;
  /** The log-probability of each token of each sequence. */
  score(request: ScoreRequest): Promise<Float32Array[]>;
  gradient(request: GradientRequest): Promise<GradientResult>;
}
