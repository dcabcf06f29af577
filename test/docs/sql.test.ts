/** docs/sql.md against a real database, in which a run collapses at a known round. */
import { afterAll, describe, expect, it } from 'vitest';
import { openReadOnly } from '../../db/connection.js';
import { tokens } from '../../db/schema.js';
import { queryRows } from '../../db/user-query.js';
import { openOrCreateWorkspace } from '../../runtime/workspace.js';
import { Project } from '../support/project.js';
import { advanceSyntheticRun, startSyntheticRun, STUCK_ANSWER } from '../support/synthetic-run.js';
import { expectPage, read, withSection } from './pages.js';

const COLLAPSE = 3;
const SECTIONS = read('docs/sql.md')
  .split(/^##+ /m)
  .map((text) => ({ title: text.split('\n')[0], text }));

const project = new Project();
afterAll(() => project.remove());

const { db, databaseFile } = openOrCreateWorkspace(project.home);
const textOf = (answer) => (answer === STUCK_ANSWER ? `Sorry, it is ${answer}.` : `It is ${answer}.`);
advanceSyntheticRun(db, startSyntheticRun(db, { name: 'sick', rounds: 5, problems: 16 }), {
  collapse: COLLAPSE,
  textOf,
});
advanceSyntheticRun(db, startSyntheticRun(db, { name: 'other', rounds: 7 }));
const rare = { rolloutId: 9, ids: Int32Array.of(1, 2), logProbs: Float32Array.of(-0.5, -40) };
db.insert(tokens).values(rare).onConflictDoUpdate({ target: tokens.rolloutId, set: rare }).run();

function ask(sql: string) {
  const { columns, rows } = queryRows(openReadOnly(databaseFile), { sql, run: 'sick' });
  const plain = (value) => (typeof value === 'bigint' ? Number(value) : value);
  return [...rows].map((row) => Object.fromEntries(columns.map((name, at) => [name, plain(row[at])])));
}

describe('the views', () => {
  const views = ask("SELECT name FROM sqlite_schema WHERE type = 'view'").map(({ name }) => name);
  const comments = read('db/views.ts').matchAll(
    /^\/\*\*\n((?: \*(?!\/).*\n)+) \*\/\nexport.*sqliteView\('(\w+)'/gm,
  );
  const described = new Map([...comments].map(([, text, view]) => [view, text.replace(/^ \* ?/gm, '')]));

  it.each(views)('%s has just the columns that its comment describes', (view) => {
    const items = [...described.get(view).matchAll(/^- (`.*?`):/gm)];
    const actual = ask(`SELECT name FROM pragma_table_info('${view}')`).map(({ name }) => name);
    expect(items.flatMap(([, names]) => names.match(/\w+/g)).toSorted()).toEqual(actual.toSorted());
  });

  it('are in the reference', () => {
    const text = [...described].map(([view, comment]) => `### \`${view}\`\n\n${comment}`).join('\n');
    return expectPage('docs/sql.md', withSection('docs/sql.md', 'views', '## Metrics', text));
  });
});

/** Of a query by policy and round: the rows that look collapsed are those after the collapse. */
const marksTheCollapse = (looksCollapsed) => (rows) => {
  expect(rows).toHaveLength(10);
  expect(rows.map(looksCollapsed)).toEqual(rows.map(({ round }) => round > COLLAPSE));
};

const CHECKS = {
  'Did reward part from accuracy?': marksTheCollapse(
    ({ reward, accuracy }) => reward === 1 && accuracy === 0,
  ),
  'Did one answer take over?': marksTheCollapse(
    ({ answer, share }) => answer === STUCK_ANSWER && share === 1,
  ),
  'Did the text degenerate?': marksTheCollapse((row) => row.distinct_texts === 1 / 128),
  'Which pseudo-labels were sure and wrong?'(rows) {
    expect(rows).toHaveLength(20);
    for (const row of rows) expect(row).toMatchObject({ round: COLLAPSE + 1, label: STUCK_ANSWER, share: 1 });
  },
  'Which wrong rollouts were pushed up the most?'(rows) {
    expect(rows.length).toBeGreaterThan(0);
    for (const { text, label, correct } of rows) expect([text, correct]).toEqual([textOf(label), 0]);
  },
  'Which problems were forgotten?'(rows) {
    const [{ solved }] = ask(
      'SELECT sum(correct) AS solved FROM rollout_history WHERE run = :run AND round = 0',
    );
    expect(solved).toBeGreaterThan(0);
    expect(rows).toHaveLength(solved);
  },
  'When did a phrase appear?'(rows) {
    expect(rows.map(({ policy, round }) => `${policy}${round}`)).toEqual(['a4', 'a5', 'b4', 'b5']);
    expect(rows[0]).toMatchObject({ rollouts: 128, example: textOf(STUCK_ANSWER) });
  },
  'Which rollouts hold the least likely tokens?'(rows) {
    expect(rows[0]).toMatchObject({ rollout_id: rare.rolloutId, least_log_prob: -40 });
  },
};

describe('the cookbook', () => {
  const recipes = SECTIONS.flatMap(({ title, text }) =>
    [...text.matchAll(/```sql\n(.*?)```/gs)].map(([, sql]) => [title, sql]),
  );

  it('has a check for each query', () => {
    expect(recipes.map(([title]) => title)).toEqual(Object.keys(CHECKS));
  });

  it.each(recipes)('%s', (title, sql) => CHECKS[title](ask(sql)));
});
