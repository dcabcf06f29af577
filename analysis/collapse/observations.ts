/** Gathers the metrics that the detector needs into one observation for each set of rollouts. */
import type { Db } from '../../db/connection.js';
import { curvesOf } from '../../db/curves.js';
import type { Experiment } from '../../spec/experiment.js';
import { ancestorsOf, goldProblemsOf, learnersOf, rolloutsOf, stagesOf } from '../../spec/graph.js';
import { trainingLabelsOf } from '../../spec/labels.js';
import { TRAIN } from '../../spec/names.js';
import type { Graph } from '../../spec/stages.js';
import { answersBehind, qualityOf } from '../scores.js';
import type { Span } from './lineage.js';

/** A metric that was not measured, or is null, is left out. */
export interface Observation extends Partial<Record<Field, number>> {
  policy: string;
  split: string;
  /** The generate stage. */
  stage: string;
  round: number;
  /** The round whose checkpoint gave the rollouts: in training the one before, or two before if it samples ahead. */
  checkpoint: number;
  problems: number;
  /** The reward, where it is the measure of the round for want of accuracy. */
  standIn?: number;
  /** Set when the reward may come of the policies' own votes or confidence. */
  gradesItself?: boolean;
  /** How many labels the training task has, if it is of that kind. */
  labels?: number;
}

const FIELDS = {
  problems: 'problems',
  'pass@1': 'accuracy',
  answered: 'answered',
  truncated: 'truncated',
  'takeover/answer': 'takeover',
  'vote-share': 'voteShare',
  'diversity/self-bleu': 'selfBleu',
  reward: 'reward',
  'reward-deviation': 'rewardDeviation',
  'reward/correctness': 'matchedLabel',
  'label/locked-in': 'lockedIn',
  'flat-groups': 'flat',
  'skipped-steps': 'skipped',
  'sampler-gap': 'samplerGap',
} as const;

type Field = (typeof FIELDS)[keyof typeof FIELDS] | 'wrongAgreement';

const FROM_GOLD: Field[] = ['accuracy', 'lockedIn', 'wrongAgreement'];
const EVALUATION_METRICS = ['problems', 'pass@1', 'reward', 'reward-deviation'] as const;

/** By round, and training before evaluation. Only policies that learn can collapse. */
export function observationsOf(db: Db, { run, to }: Span, from: number): Observation[] {
  const { stages: graph, sampling } = run.experiment;
  const places = placesOf(run.experiment);
  const wanted = { names: [...places.keys()], policies: learnersOf(graph), from, to };
  const selfGraded = selfGradedOf(graph);
  const labels = trainingLabelsOf(run.experiment)?.length;
  const sources = new Map<string, Map<number, Observation>>();

  for (const { name, policy, stage: filedUnder, rounds, values } of curvesOf(db, run.id, wanted)) {
    const { split, field } = places.get(name) as Place;
    const stage = split === TRAIN ? learnedRolloutsOf(graph, filedUnder) : answersBehind(filedUnder);
    const unit = field === 'matchedLabel' ? voteWeightOf(graph, filedUnder) : 1;
    if (stage === undefined || !unit) continue;

    const key = `${policy}/${split}/${stage}`;
    const observations = sources.get(key) ?? new Map<number, Observation>();
    sources.set(key, observations);
    rounds.forEach((round, at) => {
      const checkpoint = split === TRAIN ? round - 1 - sampling.ahead : round;
      const observation = observations.get(round) ?? { policy, split, stage, round, checkpoint, problems: 0 };
      // Several peers give several values, and the worst counts.
      observation[field] = Math.max(observation[field] ?? -Infinity, values[at] / unit);
      observations.set(round, observation);
    });
  }
  return [...sources.keys()]
    .sort()
    .flatMap((key) => [...(sources.get(key)?.values() ?? [])])
    .filter(({ problems }) => problems > 0)
    .map((observation) => ({
      ...observation,
      standIn: standInOf(observation),
      gradesItself: selfGraded.includes(observation.stage),
      labels,
    }))
    .sort((a, b) => a.round - b.round || a.checkpoint - b.checkpoint);
}

function standInOf({ accuracy, reward }: Observation): number | undefined {
  const quality = qualityOf({ 'pass@1': accuracy, reward });
  return quality?.metric === 'reward' ? quality.value : undefined;
}

/** The generate stages that a vote or their own confidence grades. A custom stage without gold may be a vote. */
function selfGradedOf(graph: Graph): string[] {
  return Object.entries(graph).flatMap(([name, stage]) => {
    const mayVote = stage.do === 'custom' && stage.writes === 'rewards' && !stage.gold;
    return mayVote || stage.do === 'peer-grade' || stage.do === 'self-grade' ? rolloutsOf(graph, name) : [];
  });
}

interface Place {
  split: string;
  field: Field;
}

/** Where each metric goes, by its name. */
function placesOf({ policies, data, sampling, stages }: Experiment): Map<string, Place> {
  const places = new Map<string, Place>();
  for (const [name, field] of Object.entries(FIELDS)) places.set(`train/${name}`, { split: TRAIN, field });
  // The gap then includes a whole update, and says nothing of the sampler.
  if (sampling.ahead > 0) places.delete('train/sampler-gap');
  for (const peer of Object.keys(policies)) {
    places.set(`train/peers/${peer}/wrong-agreement`, { split: TRAIN, field: 'wrongAgreement' });
  }
  // The rows with gold are then a few of each round, and are learned by heart.
  if (goldProblemsOf(stages) > 0) {
    for (const [name, { field }] of places) if (FROM_GOLD.includes(field)) places.delete(name);
  }
  for (const split of Object.keys(data.eval)) {
    for (const name of EVALUATION_METRICS)
      places.set(`eval/${split}/${name}`, { split, field: FIELDS[name] });
  }
  return places;
}

/** The generate stage behind a stage, unless no update depends on that stage. */
function learnedRolloutsOf(graph: Graph, stage: string): string | undefined {
  const matters = stagesOf(graph, 'update').some(
    ([update]) => update === stage || ancestorsOf(graph, update).includes(stage),
  );
  return matters ? rolloutsOf(graph, stage) : undefined;
}

/** What matching the pseudo-label earns in a credit stage. Undefined when no vote grades its rollouts. */
function voteWeightOf(graph: Graph, name: string): number | undefined {
  const stage = graph[name];
  if (stage.do === 'peer-grade') return stage.weight;
  return 'rewards' in stage ? voteWeightOf(graph, stage.rewards) : undefined;
}
