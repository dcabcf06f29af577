import { readdirSync } from 'node:fs';
import { dirname } from 'node:path';
import { describe, expect, it } from 'vitest';
import { packageFile } from '../../src/installation.js';
import { planSweep } from '../../src/runtime/sweeps/plan.js';
import { loadExperiment } from '../../src/spec/file/load.js';
import { learnersOf, stagesOf } from '../../src/spec/graph.js';
import { METHODS } from '../../src/spec/methods/index.js';

const shipped = (file: string) => loadExperiment(packageFile('experiments', file)).experiment;

const ALL = readdirSync(packageFile('experiments'), { recursive: true, encoding: 'utf8' }).filter((file) =>
  file.endsWith('.yaml'),
);
const STUDIES = ALL.filter((file) => dirname(file) === 'studies');
const FILES = ALL.filter((file) => !STUDIES.includes(file));

describe('the shipped experiments', () => {
  it.each(FILES)('%s loads, trains a policy and evaluates it', (file) => {
    const { stages, data, rounds } = shipped(file);
    expect(learnersOf(stages)).not.toEqual([]);
    expect(data.eval).not.toEqual({});
    expect(rounds).toBeGreaterThan(0);
  });

  it('have different names', () => {
    expect(new Set(FILES.map((file) => shipped(file).name)).size).toBe(FILES.length);
  });

  it.each(Object.keys(METHODS))('include a small recipe for %s', (method) => {
    expect(shipped(`small/${method}.yaml`).method).toBe(method);
  });

  it.each(['co-rl-coverage', 'agon-without-gold'])(
    'mark %s experimental, and keep gold out of it',
    (name) => {
      const { description, stages } = shipped(`mixtures/${name}.yaml`);
      expect(description).toMatch(/^Experimental/);
      expect(stagesOf(stages, 'verify')).toEqual([]);
    },
  );

  it('give both roles of Agon without gold the same voters', () => {
    const graders = stagesOf(shipped('mixtures/agon-without-gold.yaml').stages, 'peer-grade');
    expect(graders.map(([, { by }]) => by)).toEqual([
      ['drafts', 'challenges'],
      ['drafts', 'challenges'],
    ]);
  });

  it.each(['co-rl', 'gcpo', 'agon'])('run the %s paper on torch and cuda, with a hub set', (method) => {
    const experiment = shipped(`papers/${method}.yaml`);
    expect(experiment.method).toBe(method);
    expect(experiment.data.train.hub).toBeDefined();
    for (const { trainer } of Object.values(experiment.policies)) {
      expect(trainer).toMatchObject({ engine: 'torch', device: 'cuda' });
    }
  });
});

describe('the studies', () => {
  it.each(STUDIES)('%s has three seeds and 200 held-out problems', (file) => {
    const { members } = planSweep('no-workspace', packageFile('experiments', file), { set: [] });
    expect(new Set(members.map(({ experiment }) => experiment.seed)).size).toBeGreaterThanOrEqual(3);
    for (const { experiment } of members) {
      expect(experiment.data.eval['held-out'].source.limit).toBeGreaterThanOrEqual(200);
    }
  });
});
