/** The contract of a `custom` stage. docs/custom.md explains it with examples. */
import type { Advantage } from '../../methods/advantage.js';
import type { Columns, Json, Message, Problem, RewardParts, StopReason } from '../../methods/vocabulary.js';

export interface StageRollout {
  text: string;
  /** As the task read it; null when there is none. */
  answer: string | null;
  stop: StopReason;
  /** Whether the text follows `task.format`. */
  formatted: boolean;
  /** As the model read it, with its template applied. */
  prompt: string;
  /** In a conversation, only those that the policy wrote. */
  tokenIds: number[];
  /** In a conversation: all that followed the prompt. `text` is the policy's last turn. */
  turns?: Message[];
  /** One for each token. Null from a server that gives none. */
  logProbs: number[] | null;
  /** Means over the tokens. Null from a sampler that does not see the full distribution. */
  entropy: number | null;
  certainty: number | null;
}

/** What each kind of output is, for one problem, to a stage that reads it. */
export interface StageInputs {
  rollouts: StageRollout[];
  /** Each rollout's total, or null where it is ungraded. */
  rewards: (number | null)[];
  /** For each rollout one, or one for each of its `tokenIds`. */
  advantages: Advantage[];
  embeddings: number[][];
  /** For each rollout, the scoring policy's log-probability of each of its `tokenIds`. */
  scores: number[][];
  problems: string;
}

/** What a stage's function is given for one problem. `Input` is the type of the stages that it reads. */
export interface StageCall<Options = Columns, Input = StageRollout[]> {
  problem: Problem;
  /** The group that the stage is about. Empty in a stage that names no rollouts. */
  rollouts: StageRollout[];
  /** Each stage of `reads`, by name. */
  inputs: Record<string, Input>;
  options: Options;
  round: number;
  /** The author of `rollouts`. */
  policy: string | null;
  /** Only with `gold: true`: the data set's answer, or null if it has none. */
  gold?: string | null;
  /** Only with `gold: true`: the whole row, with the columns that are withheld from the policy. */
  columns?: Columns;
  /** The task's test of whether two answers are equivalent. Null equals nothing. */
  same: (answer: string | null, other: string | null) => boolean;
  /** Uniform in [0, 1). It follows from the run's seed, the round, the stage and the problem. */
  random: () => number;
  /** Reports a value. The round's mean is stored as `train/custom/NAME`. */
  metric: (name: string, value: number | boolean | null) => void;
  /** Records the answer that rewards were given for, or null for an abstention, so that its accuracy is measured. */
  label: (answer: string | null) => void;
}

type Awaitable<T> = T | Promise<T>;
type Stage<Options, Input, Result> = (call: StageCall<Options, Input>) => Awaitable<Result>;

/** One reward for each rollout. A number is the part `correctness`, and `task.ungraded` says what null means. */
export type RewardsStage<Options = Columns, Input = StageInputs['rollouts']> = Stage<
  Options,
  Input,
  (number | boolean | RewardParts | null)[]
>;

/** For each rollout one advantage, or one for each of its `tokenIds`. */
export type AdvantagesStage<Options = Columns, Input = StageInputs['rewards']> = Stage<
  Options,
  Input,
  Advantage[]
>;

/** The text that a generate stage reads in place of the problem's own, in this round. */
export type ProblemsStage<Options = Columns, Input = StageInputs['rollouts']> = Stage<Options, Input, string>;

/** The problem's chance of being drawn in later rounds, relative to the 1 that all start with. */
export type WeightsStage<Options = Columns, Input = StageInputs['rewards']> = Stage<Options, Input, number>;

/** What a stage with `scope: round` is given. */
export interface RoundCall<Options = Columns, Input = StageRollout[], Memory = Json> extends Pick<
  StageCall<Options, Input>,
  'options' | 'round' | 'policy' | 'random' | 'metric'
> {
  /** For each of the round's problems, what a call for it alone would be given. */
  problems: StageCall<Options, Input>[];
  /** What the function last returned as its memory. Null at first. */
  memory: Memory | null;
}

export interface RoundResult<Value, Memory = Json> {
  /** For each of `problems`, in their order. */
  values: Value[];
  /** Any JSON, for the next round. If it is left out, the memory stays as it was. */
  memory?: Memory | null;
}

/** A stage with `scope: round`, from the type of a stage for one problem: `RoundStage<RewardsStage>`. */
export type RoundStage<ForProblem, Memory = Json> =
  ForProblem extends Stage<infer Options, infer Input, unknown>
    ? (
        call: RoundCall<Options, Input, Memory>,
      ) => Awaitable<RoundResult<Awaited<ReturnType<ForProblem>>, Memory>>
    : never;
