/**
 * Co-rewarding-II (arXiv 2508.00410): each policy is graded by the vote of its own moving average.
 * We average the adapter's matrices, where the paper averages all weights.
 */
import * as z from 'zod';
import { voting } from '../../stages/peer-grade.js';
import { refuse } from '../faults.js';
import {
  defineMethod,
  forEachLearner,
  learnersAmong,
  learning,
  rolloutsName,
  type Policies,
} from './method.js';

const options = {
  momentum: z
    .number()
    .min(0)
    .max(1)
    .default(0.99)
    .describe('The share of its own weights that the teacher keeps.'),
  ...voting,
};

const teacherOf = (policy: string): string => `${policy}-teacher`;

export const coRewarding = defineMethod(options, ({ momentum, ...vote }, policies) => ({
  policies: teachersFor(policies, momentum),
  stages: forEachLearner(policies, (policy, rollouts) => {
    const votes = rolloutsName(teacherOf(policy));
    return {
      [votes]: { do: 'generate', policy: teacherOf(policy) },
      ...learning(policy, { do: 'peer-grade', rollouts, by: [votes], ...vote }),
    };
  }),
}));

function teachersFor(policies: Policies, momentum: number): Policies {
  const teachers: Policies = {};
  for (const policy of learnersAmong(policies)) {
    const teacher = teacherOf(policy);
    if (teacher in policies) {
      refuse(
        ['policies', teacher],
        `co-rewarding gives this name to ${policy}'s teacher. Rename the policy.`,
      );
    }
    teachers[teacher] = { ...policies[policy], follows: policy, momentum };
  }
  return teachers;
}
