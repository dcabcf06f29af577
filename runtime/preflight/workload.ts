/** What a run asks of each policy's model, which the estimates of memory, disk and time all start from. */
import { problemsPerRound } from '../../activities/coordinator/schedule.js';
import { compilePhase } from '../../activities/compile-phase.js';
import type { ModelDescription } from '../../engines/engine.js';
import { adaptedProjections, adapterSize } from '../../methods/adapter.js';
import { momentaOf, type Experiment, type Policy } from '../../spec/experiment.js';
import { learnersOf, rolloutsOf, stagesOf } from '../../spec/graph.js';
import { TRAIN } from '../../spec/names.js';
import type { Pins } from '../../spec/pins.js';
import { showingsOf } from '../../stages/judge.js';
import type { Role } from './models.js';
import type { CheckedReading } from './problems.js';

/** One stage's sampling in a round. */
export interface Generation {
  rollouts: number;
  prompts: number;
  promptTokens: number;
  maxTokens: number;
  /** Whether an update learns from these rollouts. */
  isTrained: boolean;
  /** With `kind: label`: how many labels are scored after each prompt, in place of writing rollouts. */
  labels?: number;
}

export interface Workload {
  name: string;
  policy: Policy;
  descriptions: Record<Role, ModelDescription>;
  /** What it trains. Null for a policy that does not learn in this run. */
  trains: 'lora' | 'full' | null;
  /** Whether it samples from weights of its own, which no other policy can share. */
  ownsWeights: boolean;
  /** The values that it trains. */
  trainedValues: number;
  /** The share of its projections that learn. */
  trainedShare: number;
  emaTeachers: number;
  samplesAhead: boolean;
  /** The longest prompt with its completion, in any split. */
  longestSequence: number;
  /** In the first round. */
  generations: Generation[];
}

export function workloadsOf(
  experiment: Experiment,
  checked: Record<string, Pick<Workload, 'descriptions'>>,
  readings: CheckedReading[],
  pins?: Pins,
): Workload[] {
  const { policies, stages } = experiment;
  const hasRounds = readings.some(({ split }) => split === TRAIN);
  const learners = learnersOf(stages);
  const hasFullWeights = (name: string): boolean =>
    learners.includes(name) && policies[name].training.weights === 'full';

  return Object.entries(policies).map(([name, policy]) => {
    const { descriptions } = checked[name];
    const { parameters, projections } = descriptions.trainer;
    const { weights, lora } = policy.training;
    const shape = pins?.policies[name].adapter ?? {
      projections: adaptedProjections(projections, lora),
      rank: lora.rank,
      scale: 1,
    };
    const own = readings.filter((reading) => reading.policy === name);
    return {
      name,
      policy,
      descriptions,
      trains: hasRounds && learners.includes(name) ? weights : null,
      ownsWeights: hasFullWeights(policy.follows?.policy ?? name),
      trainedValues: weights === 'full' ? parameters : adapterSize(shape),
      trainedShare: weights === 'full' ? 1 : shape.projections.length / (projections.length || 1),
      emaTeachers: Object.keys(momentaOf(experiment, name)).length,
      samplesAhead: experiment.sampling.ahead > 0,
      longestSequence: Math.max(0, ...own.map((each) => each.mostTokens + each.added + each.maxTokens)),
      generations: generationsOf(experiment, name, own),
    };
  });
}

function generationsOf(experiment: Experiment, policy: string, readings: CheckedReading[]): Generation[] {
  const { stages } = experiment;
  const phase = compilePhase(experiment, 1, TRAIN);
  const problems = problemsPerRound(experiment);
  const trained = stagesOf(stages, 'update').flatMap(([, { advantages }]) =>
    advantages.map((stage) => rolloutsOf(stages, stage)),
  );
  return readings
    .filter(({ split, stage }) => split === TRAIN && phase.steps[stage].policy === policy)
    .map(({ stage, first, added, maxTokens }) => {
      const { group } = phase.steps[stage].sampling;
      const definition = stages[stage];
      const isJudge = definition.do === 'judge';
      const rollouts = problems * (isJudge ? showingsOf(group, definition).length : group);
      const readsDrafts = definition.do === 'generate' && definition.rival !== undefined;
      return {
        rollouts,
        prompts: isJudge || readsDrafts ? rollouts : problems,
        promptTokens: first.ids.length + added,
        maxTokens,
        isTrained: trained.includes(stage),
        labels: definition.do === 'generate' ? phase.task.labels?.length : undefined,
      };
    });
}
