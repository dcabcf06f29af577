import { readFileSync } from 'node:fs';
import { afterAll, describe, expect, it } from 'vitest';
import { InputError } from '../../system/errors.js';
import { packageFile } from '../../system/installation.js';
import { planSweep } from '../../runtime/sweeps/plan.js';
import { SWEEP_KEYS } from '../../spec/sweep/file.js';
import { Project } from '../support/project.js';

const project = new Project();
afterAll(() => project.remove());
project.experiment('tiny');

const planOf = (text: string, set: string[] = []) =>
  planSweep(project.home, project.path(project.write('study.yaml', text)), { set });
const membersOf = (text: string, set?: string[]) => planOf(`experiment: tiny.yaml\n${text}`, set).members;

describe('a sweep file', () => {
  it('crosses variants, grid and seeds, seed by seed', () => {
    const members = membersOf(
      'variants: { peer:, own: { method: ttrl } }\ngrid: { sampling.group: [2, 4] }\nseeds: [7, 8]',
    );
    expect(
      members.map(({ experiment: { seed, method, sampling } }) => `${seed} ${method} ${sampling.group}`),
    ).toEqual(
      [7, 8].flatMap((seed) => ['co-rl 2', 'co-rl 4', 'ttrl 2', 'ttrl 4'].map((rest) => `${seed} ${rest}`)),
    );
    expect(members[7]).toMatchObject({ variant: 'own,sampling.group=4', stem: 'study-own-group=4-seed8' });
  });

  it("is one run with the experiment's seed when it varies nothing", () => {
    expect(membersOf('')).toMatchObject([{ variant: 'base', stem: 'study-seed1' }]);
  });

  it('lays --set over `set`, and variants over both', () => {
    const members = membersOf('set: { rounds: 4, guard: stop }\nvariants: { x:, y: { rounds: 6 } }', [
      'rounds=5',
    ]);
    expect(members.map(({ experiment }) => [experiment.rounds, experiment.guard])).toEqual([
      [5, 'stop'],
      [6, 'stop'],
    ]);
  });

  it('reads paths from its own folder, and names runs plainly whatever the values', () => {
    const [member] = membersOf('grid: { data.train: [{ path: "my data/x.jsonl" }] }');
    expect(member.experiment.data.train.path).toBe(project.path('my data', 'x.jsonl'));
    expect(member.stem).toBe('study-train=path-my-data-x.jsonl-seed1');
  });

  it.each([
    'notify: ["curl -H SECRET1", "curl -H SECRET2"]',
    'data.train: [{ path: "https://example.org/x.csv?sig=SECRET1" }, { path: "https://example.org/x.csv?sig=SECRET2" }]',
    'data.train: [{ path: "https://me:SECRET1@example.org/x.csv" }, { path: "https://me:SECRET2@example.org/x.csv" }]',
  ])('keeps secrets out of the names of %s', (axis) => {
    const key = axis.split(':')[0];
    const members = membersOf(`grid: { ${axis} }`);
    expect(members.map(({ variant }) => variant)).toEqual([`${key}=#1`, `${key}=#2`]);
    expect(members.map(({ stem }) => stem).join()).not.toContain('SECRET');
    expect(JSON.stringify(members[1].experiment)).toContain('SECRET2');
  });

  it.each([
    ['seed: [1]', /study.yaml:2: seed: .*Did you mean "seeds"/],
    ['seeds: [1, 1]', /study.yaml:2: seeds: .*twice/],
    ['grid: { seed: [1, 2] }', /under `seeds`/],
    ['grid: { rounds: 3 }', /must be a list/],
    ['grid: { rounds: [] }', /at least 1/],
    ['grid:\n  sampling.gruop: [2]', /sampling.gruop=2: .*study.yaml:3: .*Did you mean "group"/],
    ['variants:\n  x:\n    rounds: many', /variant x: .*study.yaml:4: rounds/],
    ['fork: { run: x, round: 1 }', /either/],
    ['concurrency: 0', /at least 1/],
    [`grid: { ${[...'abcdefghijklmnopqrst'].map((key) => `${key}: [1, 2, 3]`)} }`, /limit is 500/],
  ])('refuses %j', (text, message) => {
    expect(() => membersOf(text)).toThrow(message);
    expect(() => membersOf(text)).toThrow(InputError);
  });

  it('says when it is given an experiment, or lacks one', () => {
    expect(() => planSweep(project.home, project.path('tiny.yaml'), { set: [] })).toThrow(/is an experiment/);
    expect(() => planOf('experiment: absent.yaml')).toThrow(/study.yaml:1: experiment: There is no file/);
  });

  it('has an example that loads, and every key in the manual', () => {
    expect(planSweep(project.home, packageFile('examples', 'sweep.yaml'), { set: [] }).members).toHaveLength(
      12,
    );
    const manual = readFileSync(packageFile('docs', 'ablations.md'), 'utf8');
    for (const key of SWEEP_KEYS) expect(manual).toContain(`| \`${key}\``);
  });
});
