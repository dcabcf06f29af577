/** The contract of `task.module`. docs/custom.md explains it with examples. */
import type {
  Columns,
  Json,
  Message,
  Problem,
  Progress,
  RewardParts,
  StopReason,
} from '../../methods/vocabulary.js';

type Awaitable<T> = T | Promise<T>;

export interface TaskRollout {
  text: string;
  /** As the task read it; null when there is none. */
  answer: string | null;
  stop: StopReason;
  /** Whether the text follows `task.format`. */
  formatted: boolean;
  /** As the model read it, with its template applied. */
  prompt: string;
  tokenIds: number[];
  /** In a conversation: all that followed the prompt. `text` is the policy's last turn. */
  turns?: Message[];
}

/** One policy's rollouts for one problem. */
export interface TaskGroup {
  problem: Problem;
  /** The data set's answer, if it has one. */
  gold: string | null;
  /** The whole row, with the columns that are withheld from the policy. */
  columns: Columns;
  rollouts: TaskRollout[];
  progress: Progress;
}

/** A number is the part `correctness`. Null is unknown, or with `task.ungraded: zero` counts as 0. */
export type TaskReward = number | RewardParts | null;

/** A module exports any of these, by name or as one default object. The task's kind supplies the others. */
export interface TaskModule {
  /** Text stands for `{problem}`. A list of messages is the whole prompt. */
  prompt?(problem: Problem): Awaitable<string | Message[]>;
  /** The answer in a rollout's text, or null. It never sees gold, since votes depend on it. */
  extract?(text: string, problem: Problem): Awaitable<string | number | null | undefined>;
  /** Whether two answers are equivalent: in votes, against labels and against gold. */
  same?(answer: string, other: string): boolean;
  /** One reward for each rollout, in order. */
  reward?(group: TaskGroup): Awaitable<TaskReward[]>;
  /** Called after each of the policy's turns, which is the last message. Returns the next messages, or null to end. */
  respond?(conversation: { problem: Problem; messages: Message[] }): Awaitable<TaskReply[] | null>;
}

export interface TaskReply {
  role: 'user' | 'tool';
  content: string;
}

/** An item of the list that `task.tools` names. */
export interface Tool<Arguments = Record<string, Json>> {
  name: string;
  description: string;
  /** A JSON Schema of the arguments. */
  parameters: Json;
  /** The policy reads a string as it is, and any other result as JSON. If it throws, the policy reads the error. */
  run(args: Arguments): unknown;
}
