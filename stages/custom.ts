/** A user's own stage: a function in their file, called for each problem or once for the round. */
import { basename } from 'node:path';
import * as z from 'zod';
import { hasAdvantage } from '../methods/advantage.js';
import { meanOfKnown, type Values } from '../methods/metrics.js';
import {
  knownReward,
  type CastLabel,
  type CreditedGroup,
  type GradedGroup,
  type Outputs,
} from '../methods/outputs.js';
import { sampleDeviation } from '../methods/statistics.js';
import { messagesOf, ownValues } from '../methods/turns.js';
import type { Gold, Problem, Reward, Rollout } from '../methods/vocabulary.js';
import { sameAnswerIn, type SameAnswer } from '../methods/vote.js';
import type { Reports, Returned, StageRequest, Writable } from '../tasks/custom/load-stage.js';
import type { StageInputs, StageRollout } from '../tasks/custom/stage-module.js';
import { defineStage, type Remembering } from './definition.js';
import { explainAdvantage } from './explanation.js';
import { explainReward, labelMetrics, labelNotes, ownReward, reportedMetrics } from './grading.js';
import { GOLD, optional, outputOf, rolloutsOf } from './reads.js';
import type { StageContext, Tools } from './tools.js';

type Readable = Outputs[keyof StageInputs];
type Written = Outputs[Writable] & Partial<Pick<Reports, 'metrics'>>;

const readable = outputOf('rollouts', 'rewards', 'advantages', 'embeddings', 'scores', 'problems');

const settings = z.strictObject({
  do: z.literal('custom'),
  module: z.string().min(1).describe('A TypeScript, JavaScript or Python file, or FILE:FUNCTION.'),
  writes: z.enum(['rewards', 'advantages', 'problems', 'weights']).describe('What the function returns.'),
  scope: z
    .enum(['problem', 'round'])
    .default('problem')
    .describe('Call the function for each problem, or once for the whole round and with a memory.'),
  rollouts: z
    .string()
    .optional()
    .describe('The rollouts that it is about. Optional when it writes problems or weights.'),
  reads: z.array(z.string()).default([]).describe('Other stages, which the function gets as `inputs`.'),
  options: z.record(z.string(), z.json()).default({}).describe('Handed to the function as they are.'),
  queue: z
    .string()
    .regex(/^[A-Za-z][\w-]{0,63}$/, "Give a queue's name")
    .optional()
    .describe('Run it on the workers of this queue, and not on the host.'),
  gold: z.boolean().default(false).describe('Hand it the reference answer. The run then trains on gold.'),
});

type Settings = z.output<typeof settings>;
type Given = StageContext & Remembering & Pick<Tools, 'taskOf' | 'taskSettings' | 'module'>;

interface Input {
  problem: Problem;
  rollouts?: Rollout[];
  reads: Readable[];
  gold?: Gold;
}

export const custom = defineStage({
  settings,
  reads: ({ rollouts, reads, gold }) => ({
    rollouts: optional(rolloutsOf, rollouts),
    reads: reads.map(readable),
    gold: gold ? GOLD : undefined,
  }),
  writes: ({ writes }) => writes,
  uses: ['taskOf', 'taskSettings', 'module'],
  wholeRound: ({ scope }) => scope === 'round',
  module: ({ module }) => module,
  queue: ({ queue }) => queue,

  async all(inputs, stage, tools): Promise<Written[]> {
    const write = async <Kind extends Writable>(
      writes: Kind,
      outputFor: (returned: Returned<Kind>, input: Input) => Written,
    ): Promise<Written[]> =>
      (await callFunction(writes, inputs, stage, tools)).map((returned, at) => ({
        ...outputFor(returned, inputs[at]),
        metrics: returned.metrics,
      }));

    switch (stage.writes) {
      case 'problems':
        return write('problems', ({ result }, { problem }) => ({ ...problem, text: result }));
      case 'weights':
        return write('weights', ({ result }) => ({ weight: result }));
      case 'rewards':
        return write('rewards', (returned, input) => gradedGroup(returned, input, stage, tools));
      case 'advantages':
        return write('advantages', (returned, input) => creditedGroup(returned, input, stage, tools));
    }
  },

  check({ writes, rollouts }) {
    if (writes === 'problems' || writes === 'weights' || rollouts !== undefined) return undefined;
    return { message: `Name the \`rollouts\` that its ${writes} are for.` };
  },

  explain(records, { module, writes, scope, reads, options, gold }) {
    const given = [
      scope === 'round' ? "the round's groups, its memory" : 'the group',
      ...reads,
      ...(gold ? ['gold'] : []),
      ...(Object.keys(options).length > 0 ? [`the options ${JSON.stringify(options)}`] : []),
    ];
    const reason = `Your function in ${basename(module)} returned it, given ${given.join(', ')}.`;
    if (writes === 'advantages') return explainAdvantage(records, reason);
    return explainReward(records, {}, () => reason, labelNotes(records));
  },

  metrics(written: Written[], { writes }, phase) {
    const graded = written.filter(isGraded);
    return {
      ...(graded.some(({ label }) => label) && labelMetrics(graded, phase)),
      ...(writes === 'advantages' && creditMetrics(written.filter((item) => 'advantages' in item))),
      ...reportedMetrics(written),
    };
  },
});

async function callFunction<Kind extends Writable>(
  writes: Kind,
  inputs: Input[],
  stage: Settings,
  tools: Given,
): Promise<Returned<Kind>[]> {
  const { module, name, round, policy } = tools;
  const shared = { options: stage.options, round, policy };
  const requestOf = ({ problem, rollouts = [], reads, gold }: Input): StageRequest => ({
    stage: name,
    data: {
      problem,
      rollouts: rollouts.map(plainRollout),
      inputs: Object.fromEntries(stage.reads.map((read, at) => [read, plainInput(reads[at])])),
      ...shared,
    },
    gold,
    seed: tools.seed(problem.id),
    same: sameAnswerIn(tools.taskOf(problem)),
  });
  if (stage.scope === 'problem')
    return tools.oneByOne(inputs, (input) => module.forProblem(writes, requestOf(input)));

  const { values, memory } = await module.forRound(writes, {
    stage: name,
    data: { ...shared, memory: tools.memory.value },
    seed: tools.seed(),
    problems: inputs.map(requestOf),
  });
  if (memory !== undefined) tools.memory.keep(memory);
  return values;
}

function gradedGroup(
  { result, label }: Returned<'rewards'>,
  { problem, rollouts = [], reads }: Input,
  stage: Settings,
  tools: Given,
): GradedGroup {
  const rewards = result.map((parts, sample): Reward =>
    rollouts[sample].stop === 'refusal' ? { parts: {}, ungraded: true } : ownReward(parts, tools),
  );
  if (label === undefined) return { rewards };
  const groups = reads.flatMap((group, at) =>
    Array.isArray(group) ? { stage: stage.reads[at], group } : [],
  );
  const voters = groups.length > 0 ? groups : [{ stage: tools.rolloutsBehind(tools.name), group: rollouts }];
  return { rewards, label: castLabel(label, voters, sameAnswerIn(tools.taskOf(problem))) };
}

/** An advantage is stored beside its reward: the first that the stage reads for the same rollouts. */
function creditedGroup(
  { result }: Returned<'advantages'>,
  { reads }: Input,
  stage: Settings,
  { rolloutsBehind }: Given,
): CreditedGroup {
  const graded = reads.find(
    (read, at): read is GradedGroup => isGraded(read) && rolloutsBehind(stage.reads[at]) === stage.rollouts,
  );
  return {
    ...result,
    rewards: graded?.rewards.map(knownReward) ?? result.advantages.map(() => null),
    leftOut: false,
    label: graded?.label?.answer ?? null,
  };
}

function isGraded(value: Readable | Written): value is GradedGroup {
  return 'rewards' in value && !('advantages' in value);
}

function plainInput(value: Readable): StageInputs[keyof StageInputs] {
  if (Array.isArray(value)) return value.map(plainRollout);
  if ('advantages' in value) {
    return value.advantages.map((advantage, sample) => {
      const byToken = value.byToken?.[sample];
      return byToken ? Array.from(byToken) : advantage;
    });
  }
  if ('rewards' in value) return value.rewards.map(knownReward);
  if ('logProbs' in value) return value.logProbs.map((values) => Array.from(values));
  return 'vectors' in value ? value.vectors.map((vector) => Array.from(vector)) : value.text;
}

function plainRollout(rollout: Rollout): StageRollout {
  const { text, answer, stop, formatted, prompt, entropy, certainty } = rollout;
  const logProbs = ownValues(rollout, rollout.logProbs);
  return {
    text,
    answer,
    stop,
    formatted,
    prompt,
    tokenIds: ownValues(rollout, rollout.tokenIds),
    logProbs: logProbs.some(Number.isNaN) ? null : logProbs,
    ...(rollout.turns && { turns: messagesOf(rollout.turns) }),
    entropy,
    certainty,
  };
}

/** Its share is of the voters' answers, each counted once, however the function weighed them. */
function castLabel(
  answer: string | null,
  voters: { stage: string; group: Rollout[] }[],
  same: SameAnswer,
): CastLabel {
  const ballots = voters.flatMap(({ stage, group }) =>
    group.flatMap((rollout, sample) =>
      rollout.answer === null ? [] : { stage, sample, answer: rollout.answer },
    ),
  );
  const backers = ballots.filter((ballot) => answer !== null && same(ballot.answer, answer));
  const first = backers.at(0);
  return {
    answer,
    share: first ? backers.length / ballots.length : 0,
    source: first ? { stage: first.stage, sample: first.sample } : null,
    voters: voters.map(({ stage }) => stage),
  };
}

function creditMetrics(credited: CreditedGroup[]): Values {
  const rewards = credited.flatMap((group) => group.rewards).filter((reward) => reward !== null);
  return {
    reward: meanOfKnown(rewards),
    'reward-deviation': sampleDeviation(rewards),
    'flat-groups': meanOfKnown(
      credited.map((group) => !group.advantages.some((_, sample) => hasAdvantage(group, sample))),
    ),
  };
}
