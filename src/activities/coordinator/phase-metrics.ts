/** Decides which metrics each stage gives, and under which name and policy they are filed. */
import {
  creditMetrics,
  graderMetrics,
  labelMetrics,
  rewardMetrics,
  updateMetrics,
} from '../../analysis/metrics/learning.js';
import { peerMetrics, rivalMetrics, unanimousShare, type Measured } from '../../analysis/metrics/pairs.js';
import { rolloutMetrics } from '../../analysis/metrics/rollouts.js';
import { meanOfKnown, prefixed, ratio, type Values } from '../../analysis/metrics/values.js';
import type { Metric } from '../../db/metrics.js';
import { sum } from '../../methods/statistics.js';
import { generatorOf, policyOf, stagesOf } from '../../spec/graph.js';
import { measureName, peersBefore } from '../steps.js';
import type { PhaseOutputs } from './phase-outputs.js';

export function phaseMetrics(outputs: PhaseOutputs): Metric[] {
  const { graph, round, split, trains } = outputs.settings;
  const root = trains ? 'train' : `eval/${split}`;
  const file = (prefix: string, stage: string, policy: string, values: Values): Metric[] =>
    Object.entries(prefixed(prefix, values)).map(([name, value]) => ({ name, policy, round, stage, value }));

  const ofStages = Object.keys(graph).flatMap((stage) => {
    // A policy answers both alone and after a draft in one evaluation, and the two must not be confused.
    const isCascade =
      !trains && graph[stage].do !== 'rephrase' && generatorOf(graph, stage).rival !== undefined;
    const values = { ...stageValues(outputs, stage), ...costOf(outputs, stage) };
    return file(isCascade ? `${root}/cascade` : root, stage, policyOf(graph, stage, round) ?? '', values);
  });
  return [...ofStages, ...file(root, '', '', cohortValues(outputs))];
}

function stageValues(outputs: PhaseOutputs, name: string): Values {
  const stage = outputs.settings.graph[name];
  switch (stage.do) {
    case 'rephrase': {
      const rewrites = outputs.of<'problems'>(name);
      return { 'rewrite-fallbacks': meanOfKnown(rewrites.map(({ fallback }) => fallback !== undefined)) };
    }
    case 'generate': {
      const own = measuredOf(outputs, name);
      const rival = stage.rival && prefixed('rival', rivalMetrics(own, measuredOf(outputs, stage.rival)));
      return { ...rolloutMetrics(own.groups, own.measured), ...peerValues(outputs, name), ...rival };
    }
    case 'verify': {
      const graded = outputs.of<'rewards'>(name);
      return { ...graderMetrics(graded), ...(!outputs.settings.trains && rewardMetrics(graded)) };
    }
    case 'peer-grade':
      return labelValues(outputs, name);
    case 'self-grade':
    case 'rival-grade':
      return {};
    case 'embed': {
      const groups = outputs.of<'embeddings'>(name);
      const texts = sum(groups.map(({ vectors }) => vectors.length));
      return { 'embedding-truncated': ratio(sum(groups.map(({ truncated }) => truncated)), texts) };
    }
    case 'credit':
      return {
        ...rewardMetrics(outputs.of<'rewards'>(stage.rewards)),
        ...creditMetrics(outputs.of<'advantages'>(name)),
      };
    case 'update': {
      const update = outputs.updateOf(name);
      return update ? updateMetrics(update.steps) : {};
    }
  }
}

function measuredOf(outputs: PhaseOutputs, stage: string): Measured {
  return { groups: outputs.of<'rollouts'>(stage), measured: outputs.of<'measurements'>(measureName(stage)) };
}

function sameVotes(outputs: PhaseOutputs, later: string, earlier: string): (boolean | null)[] {
  return measuredOf(outputs, later).measured.map(({ sameMajority }) => sameMajority[earlier]);
}

/** Each pair is measured once, by its later stage, and filed under both. */
function peerValues(outputs: PhaseOutputs, stage: string): Values {
  const { settings } = outputs;
  const values: Values = {};
  for (const [peer] of stagesOf(settings.graph, 'generate')) {
    const [later, earlier] = peersBefore(settings, stage).includes(peer) ? [stage, peer] : [peer, stage];
    if (!peersBefore(settings, later).includes(earlier)) continue;
    const [own, theirs] = [stage, peer].map((name) => measuredOf(outputs, name).measured);
    const pair = peerMetrics(own, theirs, sameVotes(outputs, later, earlier));
    Object.assign(values, prefixed(`peers/${settings.authorOf(peer)}`, pair));
  }
  return values;
}

function cohortValues(outputs: PhaseOutputs): Values {
  const stages = stagesOf(outputs.settings.graph, 'generate').map(([name]) => name);
  const first = stages.find((name) => generatorOf(outputs.settings.graph, name).rival === undefined) ?? '';
  const others = stages.filter((name) => peersBefore(outputs.settings, name).includes(first));
  if (others.length < 2) return {};
  return { unanimous: unanimousShare(others.map((name) => sameVotes(outputs, name, first))) };
}

function labelValues(outputs: PhaseOutputs, stage: string): Values {
  const labels = outputs.of<'rewards'>(stage).flatMap(({ label }) => label ?? []);
  const correct = labels.map(
    ({ source }, index) => source && measuredOf(outputs, source.stage).measured[index].correct[source.sample],
  );
  return labelMetrics(labels, correct);
}

function costOf({ results, settings }: PhaseOutputs, stage: string): Values {
  const own = results.filter((result) => result.stage === stage);
  const seconds = (measuring: boolean): number =>
    sum(
      own.filter(({ step }) => (step === measureName(stage)) === measuring).map((result) => result.seconds),
    );
  const isMeasured = settings.graph[stage].do === 'generate';
  return { 'cost/seconds': seconds(false), ...(isMeasured && { 'cost/measuring-seconds': seconds(true) }) };
}
