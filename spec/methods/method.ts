/** A method is a function from its options to a stage graph. Nothing outside spec/ knows one by name. */
import * as z from 'zod';
import { scaleSetting } from '../../stages/credit.js';
import type { Policy, WrittenPolicy } from '../experiment.js';
import { parseSection, refuse } from '../faults.js';
import type { WrittenGraph } from '../stages.js';
import type { trainingSchema } from '../training.js';

export type Policies = Record<string, WrittenPolicy>;

export interface Recipe {
  stages: WrittenGraph;
  /** Defaults, which the experiment's own `training` overrides. */
  training?: z.input<typeof trainingSchema>;
  /** Policies that the method adds or adjusts. */
  policies?: Policies;
}

export interface Method {
  options: z.ZodObject;
  compile(options: unknown, policies: Policies): Recipe;
  /** Options that will do nothing, as key: reason, beyond those that its stages name. */
  unused(options: unknown, learners: Policy[]): Record<string, string>;
}

/** Every method also takes `scale`, for all its credit stages. */
export function defineMethod<Shape extends z.ZodRawShape>(
  shape: Shape,
  compile: (options: z.output<z.ZodObject<Shape>>, policies: Policies) => Recipe,
  unused?: (options: z.output<z.ZodObject<Shape>>, learners: Policy[]) => Record<string, string>,
): Method {
  const own = z.object(shape);
  const options = z.strictObject({ ...shape, scale: scaleSetting });
  return {
    options,
    compile(given, policies) {
      const { scale } = parseSection(options, given, ['method']) as Pick<CreditOptions, 'scale'>;
      const recipe = compile(own.parse(given), policies);
      for (const stage of Object.values(recipe.stages)) if (stage.do === 'credit') stage.scale = scale;
      return recipe;
    },
    unused: (given, learners) => unused?.(own.parse(given), learners) ?? {},
  };
}

export function learnersAmong(policies: Policies): string[] {
  const learners = Object.keys(policies).filter((name) => !policies[name].frozen && !policies[name].follows);
  if (learners.length === 0) refuse(['policies'], 'No policy can learn. Add one that is not frozen.');
  return learners;
}

type WrittenStage<Kind> = Extract<WrittenGraph[string], { do: Kind }>;
type Grader = WrittenStage<'verify' | 'peer-grade' | 'self-grade'>;
type CreditOptions = Omit<WrittenStage<'credit'>, 'do' | 'rewards'>;

/**
 * Methods agree on this name. It seeds the sampling, so two methods start from the same rollouts, and one
 * method's rollouts can be replayed under another.
 */
export function rolloutsName(policy: string): string {
  return `${policy}-rollouts`;
}

/** The path that most methods share, for one policy: sample, grade, credit, update. */
export function learning(policy: string, grader: Grader, credit: CreditOptions = {}): WrittenGraph {
  return {
    [rolloutsName(policy)]: { do: 'generate', policy },
    [`${policy}-rewards`]: grader,
    [`${policy}-advantages`]: { do: 'credit', rewards: `${policy}-rewards`, ...credit },
    [`${policy}-update`]: { do: 'update', advantages: [`${policy}-advantages`] },
  };
}

/** Joins one graph for each policy that learns. */
export function forEachLearner(
  policies: Policies,
  graphOf: (policy: string, rollouts: string) => WrittenGraph,
): WrittenGraph {
  const graphs = learnersAmong(policies).map((policy) => graphOf(policy, rolloutsName(policy)));
  return Object.fromEntries(graphs.flatMap((graph) => Object.entries(graph)));
}
