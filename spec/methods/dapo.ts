/**
 * DAPO (arXiv 2503.14476): GRPO with a higher upper clip, a penalty near the length cap, and no groups that are
 * all right or all wrong.
 * The paper samples until its batch is full; we oversample by a fixed factor, so that no stage loops on data.
 */
import * as z from 'zod';
import { credit } from '../../stages/credit.js';
import { defineMethod, forEachLearner, learning } from './method.js';

const options = {
  oversample: credit.settings.shape.oversample
    .unwrap()
    .default(2)
    .describe('Draw this many times the problems.'),
  part: credit.settings.shape.part,
  overlong: z.number().min(0).default(1).describe('The weight of the penalty near the length cap.'),
};

export const dapo = defineMethod(options, ({ overlong, ...filtering }, policies) => ({
  stages: forEachLearner(policies, (policy, rollouts) =>
    learning(policy, { do: 'verify', rollouts, add: { overlong } }, filtering),
  ),
  training: { clipHigh: 0.28 },
}));
