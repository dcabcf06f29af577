import { expect, test } from 'vitest';
import { LOSSES, TRANSLATIONS } from '../../spec/foreign-keys.js';
import { resolved } from '../spec/written.js';
import { expectPage, read } from './pages.js';

const page = read('docs/from-trl.md');
const code = (names = []) => names.map((name) => `\`${name}\``).join(', ');

const TABLES = {
  settings: [
    ['TRL', 'verl', 'Cohort'],
    ...TRANSLATIONS.filter(({ trl, verl }) => trl ?? verl).map(({ key, trl, verl, note }) => [
      code(trl),
      code(verl),
      [key && code([key]), note].filter(Boolean).join('. '),
    ]),
  ],
  losses: [
    ["TRL's `loss_type`", 'verl', "Cohort's `training`"],
    ...LOSSES.map(({ trl, verl, settings }) => [code([trl]), code([verl]), settings]),
  ],
};

test("the manual's tables are those that refusals use", async () => {
  const current = page.replace(/<!-- (\w+) -->\n\n(?:\|.*\n)+/g, (_, name) => {
    const [head, ...rows] = TABLES[name].map((cells) => `| ${cells.join(' | ')} |\n`);
    return `<!-- ${name} -->\n\n${head}|-|-|-|\n${rows.join('')}`;
  });
  await expectPage('docs/from-trl.md', current);
});

test('each name in the manual is answered with the key that stands beside it', () => {
  const rows = page.split('<!-- settings -->')[1].split('\n## ')[0].match(/^\|.*/gm).slice(2);
  expect(rows.length).toBeGreaterThan(50);
  for (const row of rows) {
    const [, trl, verl, ours] = row.split('|');
    const advice = /^ `([\w.]+)`/.exec(ours)?.[1] ?? ours.trim();
    for (const [, name] of `${trl}${verl}`.matchAll(/`(.+?)`/g))
      expect(() => resolved({ method: 'grpo', storage: { [name]: 1 } })).toThrow(advice);
  }
});
