/** On-policy distillation: each student samples, and a frozen teacher scores every token that it wrote. */
import * as z from 'zod';
import { refuse, suggest } from '../faults.js';
import { defineMethod, forEachLearner, type Policies } from './method.js';

const options = {
  teacher: z
    .string()
    .optional()
    .describe('The policy that the others learn from, which does not learn. By default, the frozen one.'),
};

export const distill = defineMethod(
  options,
  (given, policies) => {
    const teacher = teacherAmong(policies, given.teacher);
    const frozen = { [teacher]: { ...policies[teacher], frozen: true } };
    return {
      policies: frozen,
      stages: forEachLearner({ ...policies, ...frozen }, (policy, rollouts) => ({
        [rollouts]: { do: 'generate', policy },
        [`${policy}-scores`]: { do: 'score', policy: teacher, rollouts },
        [`${policy}-advantages`]: { do: 'distill', scores: `${policy}-scores` },
        [`${policy}-update`]: { do: 'update', advantages: [`${policy}-advantages`] },
      })),
    };
  },
  () => ({ scale: 'distillation has no rewards' }),
);

function teacherAmong(policies: Policies, named: string | undefined): string {
  const [path, known] = [['method', 'teacher'], Object.keys(policies)];
  if (named !== undefined)
    return known.includes(named)
      ? named
      : refuse(path, `No policy is named "${named}". ${suggest(named, known)}`);
  const frozen = known.filter((name) => policies[name].frozen);
  if (frozen.length === 1) return frozen[0];
  return refuse(
    path,
    `Name the policy to learn from, as \`method: { name: distill, teacher: ${known.at(-1)} }\`.`,
  );
}
