/** What stages write. Each writes a list with one item for each problem of its shard, unless noted. */
import type { Gold, Json, Label, Problem, Reward, Rollout } from './vocabulary.js';

export interface Rewrite extends Problem {
  /** Why the text is still the original. */
  fallback?: 'empty' | 'cut off' | 'lost a number';
}

export interface DrawnGold extends Gold {
  /** Set if the problem was drawn for its gold: its place among those, from 0. */
  drawnAs?: number;
}

export interface DrawWeight {
  /** The problem's chance of being drawn in later rounds, relative to the 1 that all start with. */
  weight: number;
}

export interface CastLabel extends Label {
  /** The first rollout that gave the answer; the label is correct if that rollout is. */
  source: { stage: string; sample: number } | null;
  /** The generate stages that voted, where the stage's settings do not say. */
  voters?: string[];
  /** How the vote was counted, where the rollouts alone do not tell. */
  tally?: Json;
}

export interface GradedGroup {
  rewards: Reward[];
  /** From a vote, in the stage that held it and in those that build on it. */
  label?: CastLabel;
  /** A judge's replies. Each one's `rival` is the rollout that it was shown first. */
  judgements?: Rollout[];
  /** What the user's code reported, by the metric's name. */
  metrics?: Record<string, number[]>;
}

export interface EmbeddedGroup {
  vectors: Float32Array[];
  /** How many texts were longer than the encoder reads. */
  truncated: number;
}

export interface ScoredGroup {
  /** For each rollout, one for each token that its policy wrote. */
  logProbs: Float32Array[];
}

export interface CreditedGroup {
  /** After correctness has been shared out. Null for a rollout that is ungraded. */
  rewards: (number | null)[];
  advantages: number[];
  /** For a rollout that has one for each token that its policy wrote. Its item of `advantages` is then their mean. */
  byToken?: (Float32Array | null)[];
  /** Drawn by oversampling and not needed. The update ignores it altogether. */
  leftOut: boolean;
  label: string | null;
}

export interface MeasuredGroup {
  /** By gold, for each rollout. Null without gold, or where the grader failed. */
  correct: (boolean | null)[];
  /** Under `kind: label`: whether the likeliest label is gold. */
  greedy?: boolean | null;
  /** The group's own vote. */
  majority: Label & { correct: boolean | null };
  /** By earlier generate stage: whether its vote gave the same answer. Null when either gave none. */
  sameMajority: Record<string, boolean | null>;
  /** Of the last voter of an evaluation: whether the pooled vote of them all is right. */
  pooledCorrect?: boolean | null;
  /** By metric name; null where the group has too few rollouts for it. */
  diversity: Record<string, number | null>;
}

/** Sums over tokens, which add up across shards and steps. */
export interface LossTotals {
  /** The batch's divisor; see `shareOfBatch`. */
  count: number;
  /** Σ weight·tokenLoss, without the entropy bonus. */
  loss: number;
  /** The tokens that went through the engine, and sums over those. */
  tokens: number;
  clipped: number;
  kl: number;
  /** Of |the log-probability before the round's first step − the sampler's|. */
  samplerGap: number;
}

export const NO_TOTALS: LossTotals = { count: 0, loss: 0, tokens: 0, clipped: 0, kl: 0, samplerGap: 0 };

export function addTotals(a: LossTotals, b: LossTotals): LossTotals {
  const total = { ...a };
  for (const key of Object.keys(total) as (keyof LossTotals)[]) total[key] += b[key];
  return total;
}

export interface Checkpoint {
  /** The digest of the weights. For an adapter, it is also the id of their artifact. */
  weights: string;
  /** The artifact of an adapter's moments. An EMA teacher has none, and nor has a policy before its first step. */
  optimiser: string | null;
  bytes: number;
  /** Set for a policy that trains all its weights, and for its EMA teachers. */
  full?: FullCheckpoint | null;
  previous?: PreviousWeights | null;
}

/** Under `sampling.ahead`, the weights that an update replaced. The round after that update is sampled from them. */
export interface PreviousWeights {
  /** The round of that update. */
  replacedIn: number;
  /** Their digest, which for an adapter is also its artifact. */
  weights: string;
  /** For full weights, as in `FullCheckpoint`. Their files are part of the checkpoint's save. */
  madeIn?: number;
}

export interface FullCheckpoint {
  /** The round whose update left the weights as they are. 0 is the base model. */
  madeIn: number;
  /** The artifacts of its save, with the manifest first. The base model needs none. Null if it is not saved. */
  save: string[] | null;
  update?: UpdateRecord;
}

export function isSaved({ full }: Checkpoint): boolean {
  return full?.save !== null;
}

/** What it takes, besides the stored rollouts, to make an update again and to see whether it came out the same. */
export interface UpdateRecord {
  ranks: number;
  microBatchTokens?: number;
  samplerCorrection: boolean;
  /** Of the first tokens that it trained on, under the weights that it made. */
  logProbs: number[];
}

export interface StepReport {
  learningRate: number;
  gradientNorm: number | null;
  totals: LossTotals;
  skipped: 'no signal' | 'non-finite gradient' | null;
  seconds: number;
}

/** One for the whole round. */
export interface Update {
  /** Of the policy and of its EMA teachers. */
  checkpoints: Record<string, Checkpoint>;
  steps: StepReport[];
}

export interface Outputs {
  problems: Rewrite;
  gold: DrawnGold;
  rollouts: Rollout[];
  rewards: GradedGroup;
  embeddings: EmbeddedGroup;
  scores: ScoredGroup;
  advantages: CreditedGroup;
  weights: DrawWeight;
  measurements: MeasuredGroup;
  checkpoint: Update;
}

export type OutputKind = keyof Outputs;

/** The part of a reward that says whether a rollout is right, unless a stage names another. */
export const CORRECTNESS = 'correctness';

/** Below this, a group's squared deviations stay finite. */
export const MAX_REWARD = 1e100;

export function totalReward({ parts }: Reward): number {
  return Object.values(parts).reduce((total, part) => total + part, 0);
}

export function knownReward(reward: Reward): number | null {
  return reward.ungraded ? null : totalReward(reward);
}

/** Right by gold, by a pseudo-label or by the user's own reward: whichever its grader used. */
export function isRight({ parts }: Reward, part = CORRECTNESS): boolean {
  return (parts[part] ?? 0) > 0;
}
