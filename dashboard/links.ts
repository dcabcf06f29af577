/** The address of each page. All that a page shows follows from its address, so any view can be shared. */

export type Query = Record<string, string | number | string[] | null | undefined>;

/** The most runs, and the most metrics, that one page charts. */
export const MAX_CHARTED = 100;

/** `:name` stands for one segment. */
export const PAGES = {
  runs: '/',
  run: '/runs/:run',
  round: '/runs/:run/rounds/:round',
  timeline: '/runs/:run/rounds/:round/timeline',
  answers: '/runs/:run/answers',
  problems: '/runs/:run/problems',
  problem: '/runs/:run/problem',
  sweep: '/sweeps/:sweep',
  compare: '/compare',
  search: '/search',
};

export interface Route {
  page: keyof typeof PAGES;
  parameters: Record<string, string>;
}

/** Null if no page has that path. */
export function routeOf(path: string): Route | null {
  for (const [page, pattern] of Object.entries(PAGES)) {
    const match = new RegExp(`^${pattern.replace(/:(\w+)/g, '(?<$1>[^/]+)')}$`).exec(path);
    if (!match) continue;
    const parameters = Object.entries(match.groups ?? {}).map(
      ([name, text]) => [name, decoded(text)] as const,
    );
    return { page: page as Route['page'], parameters: Object.fromEntries(parameters) };
  }
  return null;
}

/** A stray percent sign stays as it is, and the page then says that nothing has that name. */
function decoded(segment: string): string {
  try {
    return decodeURIComponent(segment);
  } catch {
    return segment;
  }
}

export function withQuery(path: string, query: Query = {}): string {
  const pairs = Object.entries(query).flatMap(([key, value]) =>
    [value ?? []].flat().map((item): [string, string] => [key, String(item)]),
  );
  // Slashes and at-signs are legal in a query, and metrics' names read better with them.
  const text = new URLSearchParams(pairs).toString().replace(/%2F|%40/g, decodeURIComponent);
  return text === '' ? path : `${path}?${text}`;
}

export function runLink(run: string): string {
  return `/runs/${encodeURIComponent(run)}`;
}

export function roundLink(
  run: string,
  round: number,
  choice: {
    split?: string;
    problem?: string;
    rollout?: number;
    page?: number;
    mark?: string[];
    exact?: 1;
  } = {},
): string {
  return withQuery(`${runLink(run)}/rounds/${round}`, choice);
}

/** The id of a problem's element among a round's, which an address can give after `#`. */
export function problemAnchor(id: string): string {
  return `problem-${encodeURIComponent(id)}`;
}

/** The id of the element that tells a page's collapses. */
export const COLLAPSES_ANCHOR = 'collapses';

export function collapsesLink(runs: string[]): string {
  return `${runs.length === 1 ? runLink(runs[0]) : compareLink(runs)}#${COLLAPSES_ANCHOR}`;
}

export function timelineLink(run: string, round: number, choice: Query = {}): string {
  return withQuery(`${runLink(run)}/rounds/${round}/timeline`, choice);
}

export function answersLink(run: string, choice: Query = {}): string {
  return withQuery(`${runLink(run)}/answers`, choice);
}

export function problemsLink(run: string, choice: Query = {}): string {
  return withQuery(`${runLink(run)}/problems`, choice);
}

export function sweepLink(sweep: string): string {
  return `/sweeps/${encodeURIComponent(sweep)}`;
}

/** The id is no part of the path, since a data set may give any text as an id, even `..`. */
export function problemLink(run: string, choice: { split: string; id: string; round?: number }): string {
  return withQuery(`${runLink(run)}/problem`, choice);
}

export function compareLink(runs: string[]): string {
  return withQuery('/compare', { run: runs });
}

export function searchLink(choice: Query): string {
  return withQuery('/search', choice);
}
