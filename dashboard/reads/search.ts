/**
 * Finds rollouts, newest first: by their words through the full-text indexes, or by exact text through a scan.
 * Either goes through the ids a window at a time, and the server answers other requests in between.
 */
import { setImmediate } from 'node:timers/promises';
import { and, eq, sql, type SQL } from 'drizzle-orm';
import type { Db } from '../../db/connection.js';
import { allRuns, type Run } from '../../db/runs.js';
import { rollouts } from '../../db/schema.js';
import { InputError } from '../../system/errors.js';
import { suggest } from '../../spec/faults.js';
import type { Range } from '../parameters.js';
import { exactTextsOf, patternOf, phrasesOf } from '../typed.js';
import { createConversationTables, indexConversations } from './conversations.js';
import { summariesOf } from './rollout.js';

export interface Search {
  q: string;
  exact: boolean;
  run?: Run;
  policy?: string;
  round?: Range;
  reward?: Range;
  correct?: boolean;
  /** Ends the search, as when the page has been left. */
  signal: AbortSignal;
}

/** Both ends are included. */
interface Ids {
  low: number;
  high: number;
}

/** The first that holds a rollout has all of its text. */
const INDEXES = [sql`conversation_search`, sql`rollout_search`];
const HITS_PER_PAGE = 50;
const FIRST_WINDOW = 1024;
const WINDOW_MS = 10;
const EXCERPT_WORDS = 48;
/** On each side of an exact match. */
const EXCERPT_CHARACTERS = 140;
/** Stands on both sides of each match. Unicode keeps it for a program's own use. */
const MARK = '\uFDD0';

/** The reply's `before` asks for the older hits, and its `after` for the newer. */
export async function readHits(
  db: Db,
  search: Search,
  from: { before?: number; after?: number },
): Promise<{ hits: ReturnType<typeof hitsOf>; before: number | null; after: number | null }> {
  createConversationTables(db);
  const all = idsOf(db, search);
  const { before, after } = from;
  if (after !== undefined) {
    const newer = await firstMatches(db, search, { ...all, low: Math.max(all.low, after + 1) }, 'ASC');
    if (newer.length <= HITS_PER_PAGE) return readHits(db, search, {});
    const page = newer.slice(0, HITS_PER_PAGE).reverse();
    return { hits: hitsOf(db, search, page), before: page[page.length - 1], after: page[0] };
  }
  const high = Math.min(all.high, (before ?? Infinity) - 1);
  const older = await firstMatches(db, search, { ...all, high }, 'DESC');
  const page = older.slice(0, HITS_PER_PAGE);
  return {
    hits: hitsOf(db, search, page),
    before: older.length > page.length ? page[page.length - 1] : null,
    after: high < all.high ? high : null,
  };
}

export async function countHits(db: Db, search: Search): Promise<number> {
  createConversationTables(db);
  let count = 0;
  for await (const window of windowsOf(idsOf(db, search), 'ASC', search.signal))
    count += db.values<[number]>(sql`SELECT count(*) ${matchesIn(db, window, search)}`)[0][0];
  return count;
}

/** The ids of one more than a page, which tells whether another follows. */
async function firstMatches(db: Db, search: Search, ids: Ids, order: 'ASC' | 'DESC'): Promise<number[]> {
  const found: number[] = [];
  for await (const window of windowsOf(ids, order, search.signal)) {
    const first = sql`ORDER BY id ${sql.raw(order)} LIMIT ${HITS_PER_PAGE + 1 - found.length}`;
    found.push(...db.values<[number]>(sql`SELECT id ${matchesIn(db, window, search)} ${first}`).flat());
    if (found.length > HITS_PER_PAGE) break;
  }
  return found;
}

/** Each window is sized by how long the last one took its reader. */
async function* windowsOf(
  { low, high }: Ids,
  order: 'ASC' | 'DESC',
  signal: AbortSignal,
): AsyncGenerator<Ids> {
  for (let done = 0, size = FIRST_WINDOW; done <= high - low;) {
    const start = performance.now();
    yield order === 'ASC'
      ? { low: low + done, high: Math.min(high, low + done + size - 1) }
      : { low: Math.max(low, high - done - size + 1), high: high - done };
    done += size;
    size = Math.ceil(size * Math.min(2, WINDOW_MS / (performance.now() - start)));
    await setImmediate(undefined, { signal });
  }
}

/** Ids grow with a run's rounds, so a run or a round bounds them. A search for nothing has none. */
function idsOf(db: Db, search: Search): Ids {
  const { run, policy, round, reward, correct } = search;
  const hasText = usesIndex(search) || textsOf(search).length > 0;
  if (!hasText && [policy, round, reward, correct].every((filter) => filter === undefined))
    return { low: 1, high: 0 };
  if (policy !== undefined) requirePolicy(policy, run ? [run] : allRuns(db));

  const edge = (end: SQL): SQL => {
    if (!run) return sql`(SELECT ${end}(id) FROM rollouts)`;
    const rounds = and(eq(rollouts.runId, run.id), round && within(rollouts.round, round));
    return sql`(
      SELECT ${end}(id) FROM rollouts
      WHERE run_id = ${run.id} AND round = (SELECT ${end}(round) FROM rollouts WHERE ${rounds}))`;
  };
  return db.get<Ids>(sql`SELECT ifnull(${edge(sql`min`)}, 1) AS low, ifnull(${edge(sql`max`)}, 0) AS high`);
}

function requirePolicy(policy: string, searched: Run[]): void {
  const known = [...new Set(searched.flatMap(({ experiment }) => Object.keys(experiment.policies)))];
  if (!known.includes(policy))
    throw new InputError(`No policy is named "${policy}". ${suggest(policy, known)}`);
}

/** The FROM and WHERE of a query. */
function matchesIn(db: Db, { low, high }: Ids, search: Search): SQL {
  const { run, policy, round, reward, correct } = search;
  // The index seeks only by integers, and a number is bound as a float.
  const window = sql`BETWEEN ${BigInt(low)} AND ${BigInt(high)}`;
  const conditions = and(
    usesIndex(search) ? holdsWords(db, window, search) : holdsTexts(window, search),
    // The rollouts of a removed run stay for a while.
    run ? eq(rollouts.runId, run.id) : sql`${rollouts.runId} IN (SELECT id FROM runs)`,
    policy === undefined ? undefined : eq(rollouts.policy, policy),
    round && within(rollouts.round, round),
    correct === undefined ? undefined : eq(rollouts.correct, correct),
    reward &&
      within(sql`(SELECT reward FROM advantages WHERE rollout_id = ${rollouts.id} AND learned)`, reward),
  );
  return sql`FROM rollouts NOT INDEXED WHERE ${conditions}`;
}

function holdsWords(db: Db, window: SQL, search: Search): SQL {
  indexConversations(db, window);
  const foundBy = (index: SQL): SQL =>
    sql`SELECT rowid FROM ${index}(${indexQueryOf(search)}) WHERE rowid ${window}`;
  return sql`${rollouts.id} IN (${sql.join(INDEXES.map(foundBy), sql` UNION ALL `)})`;
}

function holdsTexts(window: SQL, search: Search): SQL | undefined {
  const holds = (text: string): SQL => sql`(
    instr(${rollouts.text}, ${text})
    OR ${rollouts.id} IN (SELECT rollout_id FROM turns WHERE rollout_id ${window} AND instr(turns.text, ${text})))`;
  return and(sql`${rollouts.id} ${window}`, ...textsOf(search).map(holds));
}

function within(value: unknown, range: Range): SQL {
  const bounds = range.map(({ operator, number }) => sql`${value} ${sql.raw(operator)} ${number}`);
  return sql.join(bounds, sql` AND `);
}

function usesIndex({ q, exact }: Search): boolean {
  return !exact && phrasesOf(q).length > 0;
}

function textsOf({ q, exact }: Search): string[] {
  return exact ? exactTextsOf(q) : [];
}

/** Quotes each phrase, so that nothing typed is read as the index's own query language. */
function indexQueryOf({ q }: Search): string {
  return phrasesOf(q)
    .map((phrase) => `"${phrase}"`)
    .join(' ');
}

/** An excerpt is in pieces, of which every second one matched. */
function hitsOf(db: Db, search: Search, ids: number[]) {
  const excerptOf = usesIndex(search) ? excerptByWords : excerptByTexts;
  return summariesOf(db, ids)
    .sort((a, b) => b.id - a.id)
    .map((summary) => ({ ...summary, excerpt: excerptOf(db, search, BigInt(summary.id)) }));
}

function excerptByWords(db: Db, search: Search, id: bigint): string[] {
  const snippetIn = (index: SQL): SQL => sql`(
    SELECT snippet(${index}, 0, ${MARK}, ${MARK}, '…', ${EXCERPT_WORDS})
    FROM ${index}(${indexQueryOf(search)}) WHERE rowid = ${id})`;
  return firstText(db, INDEXES.map(snippetIn)).split(MARK);
}

/** The text around the first match, cut between whole characters. */
function excerptByTexts(db: Db, search: Search, id: bigint): string[] {
  const textIn = (table: SQL): SQL => sql`(SELECT text FROM ${table} WHERE id = ${id})`;
  const text = firstText(db, [sql`conversations`, sql`rollouts`].map(textIn));
  const pattern = patternOf(textsOf(search), true);
  const first = pattern?.exec(text);
  const [at, match] = first ? [first.index, first[0]] : [0, ''];
  const [head, tail] = [[...text.slice(0, at)], [...text.slice(at + match.length)]];
  const lead = (head.length > EXCERPT_CHARACTERS ? '…' : '') + head.slice(-EXCERPT_CHARACTERS).join('');
  const rest = tail.slice(0, EXCERPT_CHARACTERS).join('') + (tail.length > EXCERPT_CHARACTERS ? '…' : '');
  return pattern ? [lead, match, ...rest.split(pattern)] : [rest];
}

function firstText(db: Db, candidates: SQL[]): string {
  return db.values<[string]>(sql`SELECT coalesce(${sql.join(candidates, sql`, `)}, '')`)[0][0];
}
