/** How a stage says why a rollout has its reward or its advantage. It goes by what was stored, and grades nothing again. */
import type { Reward, StopReason } from '../methods/vocabulary.js';
import type { Tally } from '../methods/vote.js';

export interface Term {
  name: string;
  value: number;
  reason: string;
}

export interface Explanation {
  terms: Term[];
  notes?: string[];
  /** The answers that led a calibrated vote. */
  calibration?: Tally['calibrated'];
  /** Each token's advantage, in the order in which they were written. */
  byToken?: number[];
  /** Other rollouts that it went by. */
  sources?: { id: number; title: string }[];
}

export interface StoredRollout {
  id: number;
  sample: number;
  tokens: number;
  stop: StopReason;
  answer: string | null;
  formatted: boolean;
  rivalId: number | null;
  leaked: boolean | null;
}

export interface StoredCredit {
  /** Null if the rollout is ungraded. */
  reward: number | null;
  advantage: number;
  /** Set where `advantage` is the mean of these. */
  byToken?: Float32Array | null;
  leftOut: boolean;
}

export interface StoredLabel {
  voters: string;
  label: string | null;
  /** Such as "1 of 8 votes; 7 gave no answer". */
  support: string;
  correct: boolean | null;
  tally: Tally | null;
}

/** What was stored about one rollout, as the stage that explains it may ask. */
export interface Records {
  rollout: StoredRollout;
  gold: string | null;
  task: { kind: string; module?: string; reward?: string };
  maxTokens: number;
  /** The rollouts behind a stage, on the same problem and by sample. */
  groupBehind(stage: string): StoredRollout[];
  /** What this stage sampled on the same problem, by sample. */
  replies(): StoredRollout[];
  /** By default, from this stage and for this rollout. Whether one without parts is ungraded is not stored. */
  reward(stage?: string, rollout?: StoredRollout): Reward;
  /** From this stage. The group's are by sample. */
  credits(of: 'group' | 'round'): StoredCredit[];
  /** From this stage's vote. */
  label(): StoredLabel | undefined;
}

/** For a stage whose advantages need no arithmetic. */
export function explainAdvantage(records: Records, reason: string): Explanation {
  const { advantage, byToken } = records.credits('group')[records.rollout.sample];
  const terms = [{ name: 'advantage', value: advantage, reason }];
  if (!byToken?.length) return { terms };
  const sorted = byToken.toSorted();
  const range = `from ${numeral(sorted[0])} to ${numeral(sorted[sorted.length - 1])}`;
  return {
    terms,
    notes: [`Each token has an advantage of its own, ${range}. This is their mean.`],
    byToken: [...byToken],
  };
}

export function noAnswerReason({ stop, tokens }: StoredRollout): string {
  if (stop !== 'length') return 'No answer could be read in it.';
  return (
    `It was cut off after ${tokens} tokens, before it had finished stating an answer. ` +
    'An answer that it only mentioned, or broke off in, does not count. A higher sampling.maxTokens lets it go on.'
  );
}

/** Enough digits to check a sum by hand. */
export function numeral(value: number): string {
  return String(Number(value.toPrecision(4)));
}
