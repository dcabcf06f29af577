/**
 * Compiles a phase into plain values: every step with the settings that it runs under. Training and evaluation are
 * the same machinery, and this is where they differ.
 */
import type { Problem } from '../methods/vocabulary.js';
import { graphFor, type Experiment } from '../spec/experiment.js';
import { authorOf, findRollouts, generatorOf, policyOf, stagesOf } from '../spec/graph.js';
import { setOf, type Mix } from '../spec/mix.js';
import { SCREEN, TRAIN } from '../spec/names.js';
import { pooledAt } from '../spec/pooling.js';
import type { PolicySampling } from '../spec/sampling.js';
import type { Graph } from '../spec/stages.js';
import type { Pins } from '../spec/pins.js';
import type { TaskSettings } from '../spec/task.js';
import { stepsPerRound } from '../spec/training.js';
import { embeddedShareOf, measure } from '../stages/measure.js';
import { problemsPerRound } from './coordinator/schedule.js';

export interface CompiledPhase {
  experiment: Experiment;
  round: number;
  split: string;
  trains: boolean;
  graph: Graph;
  task: TaskSettings;
  /** The sets that the split mixes, if it does. */
  mix?: Mix;
  /** By the name of their stage, or by `measureName`. */
  steps: Record<string, CompiledStep>;
}

export interface CompiledStep {
  /** Its stage's, except that an update is named after the last of its optimiser steps. */
  name: string;
  /** What its definition is called with. */
  settings: object;
  /** The policy whose model it runs, or else its author. */
  policy: string | null;
  /** The policy that writes the rollouts or the rewrite that it is about. Empty for a rewrite by no policy. */
  author: string;
  /** How those are sampled. */
  sampling: PolicySampling;
  /** Problems in one shard. It follows from the experiment alone, never from the workers. */
  shardSize: number;
}

type Outline = Omit<CompiledPhase, 'steps'>;

/** No stage's name has a slash, so this one is never taken. */
export const measureName = (stage: string): string => `${stage}/measure`;

export function compilePhase(experiment: Experiment, round: number, split: string): CompiledPhase {
  const trains = split === TRAIN;
  const graph = graphFor(experiment, split);
  const task = trains ? experiment.task : experiment.data.eval[split].task;
  const mix = trains || SCREEN in experiment.data.eval ? experiment.data.train.mix : undefined;
  const phase = { experiment, round, split, trains, graph, task, mix };

  const steps = Object.fromEntries(Object.keys(graph).map((stage) => [stage, compileStep(phase, stage)]));
  for (const [stage] of stagesOf(graph, 'generate')) {
    const name = measureName(stage);
    steps[name] = { ...steps[stage], name, settings: measureSettings(phase, stage) };
  }
  return { ...phase, steps };
}

/** Whether grading starts processes: of the user's own code, or of a rollout's program. */
export function runsPrograms(phase: CompiledPhase, { code }: Pick<Pins, 'code'>): boolean {
  return Object.keys(code).length > 0 || tasksIn(phase).some(({ kind }) => kind === 'code');
}

export function tasksIn({ task, mix }: CompiledPhase): TaskSettings[] {
  return mix ? Object.values(mix).map((set) => set.task) : [task];
}

export function taskOf({ task, mix }: CompiledPhase, problem: Problem): TaskSettings {
  return mix ? mix[setOf(problem)].task : task;
}

/** The earlier generate stages whose vote is compared with this one's: other policies, answering unaided. */
export function peersBefore({ graph, round }: Outline, stage: string): string[] {
  const unaided = stagesOf(graph, 'generate').filter(([, { rival }]) => rival === undefined);
  const names = unaided.map(([name]) => name);
  const earlier = names.slice(0, Math.max(0, names.indexOf(stage)));
  return earlier.filter((other) => authorOf(graph, other, round) !== authorOf(graph, stage, round));
}

function compileStep(phase: Outline, stage: string): CompiledStep {
  const { experiment, graph, round } = phase;
  const author = policyOf(graph, findRollouts(graph, stage) ?? stage, round) ?? '';
  const sampling = samplingOf(phase, stage);
  const isUpdate = graph[stage].do === 'update';
  return {
    name: isUpdate ? `${stage}/step-${stepsPerRound(experiment.policies[author].training)}` : stage,
    settings: graph[stage],
    policy: policyOf(graph, stage, round),
    author,
    sampling,
    shardSize: Math.max(1, Math.floor(experiment.sampling.shardSize / sampling.group)),
  };
}

/** There is one challenge for each draft, one rewrite and one completion from the data. */
function samplingOf(phase: Outline, stage: string): PolicySampling {
  const { experiment, graph, round } = phase;
  if (findRollouts(graph, stage) === undefined) {
    const policy = policyOf(graph, stage, round);
    return { ...(policy === null ? experiment : experiment.policies[policy]).sampling, group: 1 };
  }
  const own = experiment.policies[authorOf(graph, stage, round)].sampling;
  const set = phase.trains ? null : experiment.data.eval[phase.split];
  const sampling = set ? { ...own, ...set.sampling, group: set.samples } : own;
  const { rival, from } = generatorOf(graph, stage);
  if (from === 'data') return { ...sampling, group: 1 };
  return rival === undefined ? sampling : { ...sampling, group: samplingOf(phase, rival).group };
}

function measureSettings(phase: Outline, stage: string): object {
  const { experiment, graph, trains } = phase;
  const { encoder } = experiment.metrics;
  const comparesTexts = trains || experiment.evaluation.diversity;
  return measure.settings.parse({
    do: 'measure',
    rollouts: stage,
    verifier: stagesOf(graph, 'verify').find(([, { rollouts }]) => rollouts === stage)?.[0],
    peers: peersBefore(phase, stage),
    pooled: trains ? [] : pooledAt(stage, graph, experiment.data.eval[phase.split]),
    comparesTexts,
    encoder: comparesTexts && encoder !== 'none' ? encoder : undefined,
    embeddedShare: trains
      ? embeddedShareOf(problemsPerRound(experiment) * samplingOf(phase, stage).group)
      : 1,
  });
}
