/** The words that every other folder shares. docs/glossary.md defines them in prose. */

export type Json = string | number | boolean | null | Json[] | { [key: string]: Json };
export type Columns = Record<string, Json>;

/** What a policy may see of a data row. Nothing in it, the id included, depends on gold. */
export interface Problem {
  id: string;
  text: string;
  /** The row's columns, less those that give the answer away. */
  columns: Columns;
  /** Artifact ids of the pictures that come with the text. */
  images?: string[];
}

/** The rest of the row. It is passed only to stages that declare it, so a label-free run cannot train on it. */
export interface Gold {
  /** Null when the data set has no answer for this problem. */
  answer: string | null;
  /** The columns withheld from the problem: answers, solutions. */
  columns: Columns;
}

/** Its fields have transformers' names, since chat templates and TRL's rewards read them. */
export interface Message {
  role: 'system' | 'user' | 'assistant' | 'tool';
  content: string;
  reasoning_content?: string;
  tool_calls?: ToolCall[];
  /** Of a tool's result: the call that it answers, and the tool. */
  tool_call_id?: string;
  name?: string;
}

export interface ToolCall {
  id?: string;
  type: 'function';
  function: { name: string; arguments: Record<string, Json> };
}

/** A message that follows the prompt. The policy writes those of the assistant, and no others. */
export interface Turn extends Message {
  /** How many of the rollout's tokens are its own. Of several messages that are added at once, the first has all. */
  tokens: number;
  /** Of a policy's turn that calls tools. Its `content` is all of its text, the calls' included. */
  calling?: Calling;
}

export type Calling = {
  calls: Call[];
  reasoning: string;
  /** The reply before the first call. */
  preamble: string;
};

/** A call as the policy wrote it. */
export type Call = {
  name: string;
  /** An object in JSON, in which numbers keep all their digits. */
  arguments: string;
};

/** A function that the policy may call, in the form that chat templates take. */
export interface ToolDescription {
  type: 'function';
  function: { name: string; description: string; parameters: Json };
}

/** A prompt before any model's template has been applied. */
export interface Prompt {
  messages: Message[];
  /**
   * When false, or when the model has no chat template, the messages are joined as plain text. A mapping is true,
   * and gives the template its arguments, such as `enable_thinking`.
   */
  chatTemplate: boolean | Record<string, Json>;
  /** PNG, JPEG or WebP files, shown with the last user message. */
  images?: Uint8Array[];
  tools?: ToolDescription[];
  /** Passages of the messages that a model or a tool wrote. No control token in them takes effect. */
  untrusted?: string[];
  /** The opening of the reply. It ends the rendered prompt, and the policy goes on from it. */
  prefill?: string;
  /** The turns so far. Their tokens follow the rendered prompt as they are. A server that takes text gets the messages. */
  continued?: { messages: Message[]; ids: Int32Array };
}

/**
 * `end`: the policy wrote an end token or a stop string. `length`: it was cut off at the cap.
 * `refusal`: a server declined to answer or withheld the reply, so there is nothing to grade.
 */
export type StopReason = 'end' | 'length' | 'refusal';

/** What an engine samples. Log-probabilities and confidences are of the full distribution at the temperature. */
export interface Completion {
  /** Decoded without special tokens. */
  text: string;
  /** The end token is included when there is one. */
  tokenIds: Int32Array;
  /** One per token. */
  logProbs: Float32Array;
  stop: StopReason;
  /** Mean over tokens of −Σ p·ln p. Null from an engine that does not see the full distribution. */
  entropy: number | null;
  /** Mean over tokens of the divergence from uniform, −ln V − mean(ln p). Null likewise. */
  certainty: number | null;
  /** Under `kind: label`: the probability of each of the task's labels. The confidences are then of these. */
  labelProbs?: Float32Array;
}

/**
 * A conversation is one rollout. Its tokens are those of all its turns, with a log-probability of NaN where the policy
 * did not write them. Its text is the policy's last turn, so that no tool's result can pass for its answer.
 */
export interface Rollout extends Completion {
  /** Only in a task with tools or `respond`. */
  turns?: Turn[];
  /** The prompt as the model read it, with its template applied. */
  prompt: string;
  promptIds: Int32Array;
  /** The final answer in the task's canonical form; null when none could be read. */
  answer: string | null;
  /** Whether the text follows the task's format. */
  formatted: boolean;
  /** For a challenge: the sample index of the draft that it read, and whether the summary gave its answer away. */
  rival?: { sample: number; leaked: boolean };
}

/** An answer that a vote chose. */
export interface Label {
  /** Null when the voters abstained. */
  answer: string | null;
  /** The winner's share of the rollouts that had an answer. */
  share: number;
}

/** `failed` is the grader's fault and says nothing about the rollout. */
export type Outcome = 'right' | 'wrong' | 'no-answer' | 'failed';

export interface Verdict {
  outcome: Outcome;
  /** Why the grader failed, or what a program printed. */
  detail?: string;
}

/** Named, weighted parts such as `correctness`, `format` and `conversion`. The reward is their sum. */
export type RewardParts = Record<string, number>;

export interface Reward {
  parts: RewardParts;
  /** Against gold or a label, whichever the grader used. Absent when it used neither. */
  verdict?: Verdict;
  /** Its reward is unknown. It then has no parts, no advantage, and no place in its group's baseline. */
  ungraded?: true;
  /** What the user's reward logged about the rollout, by column. */
  extra?: Columns;
}

/** What the user's code makes of a task, which its settings alone do not tell. */
export interface TaskTraits {
  hasReward: boolean;
  /** Nothing finds an answer in a rollout or says which answers are equal. */
  comparesWholeTexts: boolean;
  /** The module's prompt is a list of messages, to which no setting adds. */
  writesMessages: boolean;
  hasTurns: boolean;
}

/** How far training has come, for a reward that changes over a run. */
export interface Progress {
  /** Optimiser steps so far, and in the whole run. */
  step: number;
  steps: number;
  /** Passes over the training problems so far. */
  epoch: number;
}
