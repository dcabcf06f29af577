import { expect, test } from 'vitest';
import { COMMANDS } from '../../bench/features/commands.js';
import { featureOf } from '../../bench/features/entry.js';
import { LIBRARY } from '../../bench/features/library.js';
import { PAGES as PAGE_ENTRIES } from '../../bench/features/pages.js';
import { createProgram } from '../../cli/program.js';
import { PAGES } from '../../dashboard/links.js';
import * as library from '../../index.js';

const featuresOf = (entries) => new Set(entries.map(featureOf));

test('bench:features has an entry for every command', async () => {
  const names = (await createProgram()).commands.map((command) => command.name());
  expect(featuresOf(COMMANDS)).toEqual(new Set(['--version', ...names]));
});

test('it has one for every function of the library', () => {
  const isFunction = (value) => typeof value === 'function' && !(value.prototype instanceof Error);
  const names = Object.keys(library).filter((name) => isFunction(library[name]));
  expect(featuresOf(LIBRARY)).toEqual(new Set(names.map((name) => `${name}()`)));
});

test('it has one for every page of the dashboard', () => {
  expect(featuresOf(PAGE_ENTRIES)).toEqual(new Set(Object.keys(PAGES).map((name) => `page ${name}`)));
});
