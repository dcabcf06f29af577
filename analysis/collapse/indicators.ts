/** The kinds of collapse, and the indicator of each: a value that falls, and what makes its fall harmless. */
import { wilsonInterval } from '../../methods/statistics.js';
import { CeilingTest, WindowTest, ZeroStreakTest, type Fall, type FallTest } from './change-points.js';
import type { Observation } from './observations.js';
import type { RewardSeries } from './reward-series.js';
import type { Series, Segment } from './series.js';

export const KINDS = {
  'one-answer': 'one answer for everything',
  'degenerate-text': 'degenerate or unparseable text',
  'lost-diversity': 'lost diversity',
  'misleading-reward': 'reward rising while accuracy falls',
  'falling-accuracy': 'falling accuracy',
  'falling-reward': 'falling reward',
  'shared-errors': 'peers agreeing on wrong answers',
  'locked-in-errors': 'a vote locking in wrong answers',
  'no-learning-signal': 'no learning signal',
  'sampler-gap': 'sampler and trainer disagreeing',
} as const;

export type CollapseKind = keyof typeof KINDS;

/** How the policy did in training. Without gold, `accuracy` has no observations. */
export interface Context {
  accuracy: Series;
  /** The reward that stands in for accuracy. It has no observations if the policy can raise it by being sure. */
  standIn: RewardSeries;
  reward: Series;
  /** How many labels the task has, if it is of that kind. */
  labels?: number;
}

export interface Indicator {
  /** What the value counts, as a report says it. */
  measure: string;
  /** Set when the report gives one minus the share, which then rises. */
  inverted?: true;
  /** Set when the value is a reward, and no share. */
  ofReward?: true;
  value(observation: Observation): number | undefined;
  /** How many problems stand behind the share, when not all do. */
  problems?(observation: Observation): number;
  test(series: Series, context: Context): FallTest;
  /** Null when the fall is part of healthy learning. */
  kind(fall: Fall, context: Context): CollapseKind | null;
}

/** With fewer, one answer often is the commonest by chance. */
export const PROBLEMS_TO_SEE_ONE_ANSWER = 4;
const MOST_ANSWERS = 0.75;
const MASTERY = 0.8;
/** In nats. It is low, since a doubtful gain should be enough to keep an alarm quiet. */
const GAIN_THRESHOLD = 1;
/** In nats a token. Rounding in bfloat16 or int8 gives under 0.1. */
const MAX_SAMPLER_GAP = 0.3;

/** How good a round is: its accuracy, or else its reward. */
function qualityIndicators(minLength: number): Indicator[] {
  const test = (series: Series): FallTest => new WindowTest(series, { maxRatio: 0.75, minLength });
  return [
    {
      measure: 'right answers',
      value: ({ accuracy }) => accuracy,
      test,
      kind: (fall, { reward }) => (rose(reward, fall) ? 'misleading-reward' : 'falling-accuracy'),
    },
    {
      measure: 'mean reward',
      ofReward: true,
      value: ({ standIn }) => standIn,
      test,
      kind: () => 'falling-reward',
    },
  ];
}

const OTHER_ANSWERS = {
  measure: 'answers that are the commonest of their round',
  inverted: true,
  value: ({ takeover, answered, problems }) =>
    takeover === undefined || !answered || problems < PROBLEMS_TO_SEE_ONE_ANSWER
      ? undefined
      : 1 - takeover / answered,
  problems: ({ answered = 0, problems }) => answered * problems,
} satisfies Partial<Indicator>;

export const EVALUATION_INDICATORS = qualityIndicators(1);

/**
 * A policy that learns labels grows sure of them, its mistakes included. So like rollouts, flat groups and some wrong
 * labels held firmly are how its training ends, and no collapse.
 */
export const TRAINING_INDICATORS: Indicator[] = [
  {
    measure: 'rollouts with an answer',
    value: ({ answered }) => answered,
    test: (series) => new WindowTest(series, { maxRatio: 0.5, under: 0.5, minLength: 2 }),
    kind: unlessGaining('degenerate-text'),
  },
  {
    measure: 'rollouts cut off at the cap',
    inverted: true,
    value: ({ truncated }) => complement(truncated),
    test: (series) => new WindowTest(series, { maxRatio: 0.5, under: 0.5, minLength: 2 }),
    kind: unlessGaining('degenerate-text'),
  },
  {
    ...OTHER_ANSWERS,
    test: (series) => new WindowTest(series, { maxRatio: 0.5, under: 1 - MOST_ANSWERS, minLength: 2 }),
    // Most problems may truly have one label, unless gold says otherwise.
    kind: (fall, context) =>
      gained(context, fall) || (context.labels && !isAccuracyUnder(MOST_ANSWERS, context, fall))
        ? null
        : 'one-answer',
  },
  {
    ...OTHER_ANSWERS,
    value: (observation) => observation.labels && OTHER_ANSWERS.value(observation),
    test: (series, { labels }) =>
      new WindowTest(series, { maxRatio: 0.5, under: leastOtherLabels(labels), minLength: 2 }),
    // Always naming the largest class can raise accuracy, so a gain is no excuse.
    kind: (fall, { accuracy, labels }) =>
      (accuracy.during(fall.after)?.mean ?? 0) > 1 - leastOtherLabels(labels) ? null : 'one-answer',
  },
  {
    measure: 'likeness within a group',
    inverted: true,
    // Self-BLEU alone is 1 for one-word rollouts as soon as each has a twin.
    value: ({ selfBleu, voteShare = 1 }) => complement(selfBleu && Math.min(selfBleu, voteShare)),
    test: (series) => new WindowTest(series, { maxRatio: 0.5, under: 0.1, minLength: 2 }),
    kind: (fall, context) =>
      context.labels || gained(context, fall) || isMastery(context, fall) ? null : 'lost-diversity',
  },
  {
    measure: 'rollouts rewarded for a wrong answer',
    inverted: true,
    value: ({ matchedLabel, accuracy }) =>
      matchedLabel === undefined || accuracy === undefined
        ? undefined
        : 1 - Math.max(0, matchedLabel - accuracy),
    test: (series) => new WindowTest(series, { maxRatio: 0.75, under: 0.5, minLength: 2 }),
    kind: unlessGaining('misleading-reward'),
  },
  ...qualityIndicators(2),
  {
    measure: "problems on which its vote and a peer's are the same and wrong",
    inverted: true,
    value: ({ wrongAgreement, matchedLabel }) =>
      matchedLabel === undefined ? undefined : complement(wrongAgreement),
    test: (series) => new WindowTest(series, { maxRatio: 0.75, under: 2 / 3, minLength: 2 }),
    kind: unlessGaining('shared-errors'),
  },
  {
    measure: 'problems on which nearly all rollouts match a wrong pseudo-label',
    inverted: true,
    value: ({ lockedIn }) => complement(lockedIn),
    test: (series) => new WindowTest(series, { maxRatio: 0.95, under: 0.95, minLength: 2 }),
    // Gains on other problems can hide this loss in the mean, so they do not excuse it.
    kind: (_, { labels }) => (labels ? null : 'locked-in-errors'),
  },
  {
    measure: 'groups that taught nothing',
    inverted: true,
    value: ({ flat, skipped }) => (skipped === 1 ? 0 : complement(flat)),
    test: (series) => new ZeroStreakTest(series),
    kind: (fall, context) =>
      (context.labels && fall.before) || isMastery(context, fall) ? null : 'no-learning-signal',
  },
  {
    measure: 'sampler gap',
    value: ({ samplerGap }) => samplerGap,
    test: (series) => new CeilingTest(series, MAX_SAMPLER_GAP),
    kind: () => 'sampler-gap',
  },
];

/**
 * A policy that has mastered its problems gives like rollouts and flat groups, and has not collapsed. A reward has
 * no known top, so it counts as mastered when it is above where it began.
 */
function isMastery({ accuracy, standIn }: Context, { after }: Fall): boolean {
  const right = accuracy.during(after);
  if (right) return wilsonInterval(right.mean, right.problems).high >= MASTERY;
  const reward = standIn.during(after);
  return reward !== null && standIn.llrOfGap(reward, standIn.opening()) > GAIN_THRESHOLD;
}

/** The least share that all classes but the largest are taken to have together. */
function leastOtherLabels(labels: number | undefined): number {
  return labels === 2 ? 0.05 : 0.1;
}

function isAccuracyUnder(level: number, { accuracy }: Context, { after }: Fall): boolean {
  const right = accuracy.during(after);
  return right !== null && wilsonInterval(right.mean, right.problems).high < level;
}

function unlessGaining(kind: CollapseKind): Indicator['kind'] {
  return (fall, context) => (gained(context, fall) ? null : kind);
}

function gained({ accuracy, standIn }: Context, fall: Fall): boolean {
  return [accuracy, standIn].some((series) => {
    const [before, after] = bothSides(series, fall);
    return before !== null && after !== null && series.llrOfGap(after, before) > GAIN_THRESHOLD;
  });
}

/** An evaluation of round 0 has no training beside it, so each side takes in the next round too. */
function rose(reward: Series, { before, after }: Fall): boolean {
  const [was, is] = bothSides(reward, { before: before && { ...before, to: before.to + 1 }, after });
  return was !== null && is !== null && is.mean > was.mean;
}

function bothSides(series: Series, { before, after }: Fall): (Segment | null)[] {
  return [before && series.during(before), series.during(after)];
}

function complement(share: number | undefined): number | undefined {
  return share === undefined ? undefined : 1 - share;
}
