import { expect, it } from 'vitest';
import { parse } from 'yaml';
import { REWARD_RULES } from '../../methods/rules/index.js';
import { METHODS } from '../../spec/methods/index.js';
import { resolved } from '../spec/written.js';
import { documentedKeys, withKeyTables } from './key-tables.js';
import { blocksOf, expectPage, PAGES, read } from './pages.js';

it("has the schema's keys and defaults", () =>
  expectPage('docs/experiments.md', withKeyTables(read('docs/experiments.md'))));

it('has a table for each stage, and for each method with options', () => {
  expect(read('docs/experiments.md').match(/^\| `(stages|method)\..*/gm)).toBeNull();
});

it('says what each key means', () => {
  const unexplained = documentedKeys().filter(({ schema }) => !schema.description);
  expect(unexplained.map(({ path }) => path)).toEqual([]);
});

it.each([...Object.keys(METHODS), ...Object.keys(REWARD_RULES)])('lists %s', (name) => {
  expect(read('docs/methods.md')).toMatch(new RegExp(`^\\| \\[?\`${name}\``, 'm'));
});

const experiments = PAGES.flatMap((page) => blocksOf(page, 'yaml').map((text) => [page, parse(text)])).filter(
  // Sweeps are run with the pages' commands.
  ([, settings]) => !settings.experiment,
);

it.each(experiments)('has valid settings in %s (%#)', (_, example) => {
  const policies = { small: { model: 'org/a', engine: 'torch' }, large: { model: 'org/b', engine: 'torch' } };
  const data = { train: { builtin: 'arithmetic' }, eval: { sums: { builtin: 'arithmetic' } } };
  const method = example.stages ? {} : { method: 'grpo' };
  expect(() => resolved({ policies, data, ...method, ...example })).not.toThrow();
});
