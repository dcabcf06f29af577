/** The address bar is the page's only state, so every view can be shared and the back button works. */
import { useState } from 'preact/hooks';
import { withQuery, type Query } from '../links.js';
import { useEvent } from './events.js';
import { rememberScroll, restoreScroll } from './scroll.js';

const MOVED = 'addresschange';
export const ASKED_AGAIN = 'askagain';

export function useAddress(): URL {
  const [address, setAddress] = useState(location.href);
  useEvent(window, 'popstate', () => setAddress(location.href));
  useEvent(window, MOVED, () => setAddress(location.href));
  return new URL(address);
}

/** With `replace`, as for each letter typed into a filter, the back button skips the address that is left. */
export function go(link: string, { replace = false } = {}): void {
  const leaves = placeOf(link) !== placeOf(location.href);
  rememberScroll();
  if (replace) history.replaceState(history.state, '', link);
  else history.pushState(null, '', link);
  dispatchEvent(new Event(MOVED));
  if (leaves) scrollTo(0, 0);
  if (location.hash !== '') restoreScroll();
}

/** Fetches the page's data anew. */
export function askAgain(): void {
  dispatchEvent(new Event(ASKED_AGAIN));
}

/** Within one place, as when a chart zooms, the window stays scrolled as it is. */
function placeOf(link: string): string {
  const { pathname, searchParams } = new URL(link, location.href);
  return [pathname, ...['page', 'problem', 'before', 'after'].map((key) => searchParams.get(key))].join();
}

/** The current address with some parameters changed. Null removes one. */
export function amended(changes: Query): string {
  const query = new URLSearchParams(location.search);
  return withQuery(location.pathname, { ...picked(query, [...query.keys()]), ...changes });
}

export function picked(query: URLSearchParams, keys: string[]): Query {
  return Object.fromEntries(keys.map((key) => [key, query.getAll(key)]));
}
