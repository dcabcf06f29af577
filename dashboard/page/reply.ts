/** Asks the server for data, and keeps what it last said on show until there is something newer. */
import type { ExtractSchema } from 'hono/types';
import { useLayoutEffect, useMemo, useState } from 'preact/hooks';
import type { createApi } from '../api.js';
import { ASKED_AGAIN } from './address.js';
import { useEvent } from './events.js';

type Routes = ExtractSchema<ReturnType<typeof createApi>>;

/** What the server sends for a route, as Hono infers it. */
export type ReplyOf<Route extends keyof Routes> = Routes[Route]['$get']['output'];

export type RunRow = ReplyOf<'/runs'>[number];
export type CollapseRow = ReplyOf<'/collapses'>[number];
export type RoundReply = ReplyOf<'/runs/:run/rounds/:round'>;
export type Group = RoundReply['problems'][number]['groups'][number];
export type RolloutRow = Group['rollouts'][number];

const POLL_MS = 1500;
const NO_SERVER = 'The dashboard does not answer. Is `cohort ui` still running?';

export interface Reply<Data> {
  data?: Data;
  error?: string;
  /** The data is for an earlier request, or has yet to come. */
  stale: boolean;
}

interface Options<Data> {
  /** Whether to keep asking: always, or for as long as the data says so. */
  live?: boolean | ((data: Data) => boolean);
  /** It asks again when this changes. */
  revision?: string;
}

interface Answer {
  path?: string;
  json?: string;
  error?: string;
  /** The server is down, or has started anew and waits for its token to be given in some tab. */
  isAway?: boolean;
  /** What was asked for is not there, though a live run may yet bring it. */
  isMissing?: boolean;
}

/** A null `path` asks nothing. A server that is away is asked until it is back. */
export function useReply<Route extends keyof Routes>(
  path: string | null,
  { live = false, revision }: Options<ReplyOf<Route>> = {},
): Reply<ReplyOf<Route>> {
  type Data = ReplyOf<Route>;
  const [answer, setAnswer] = useState<Answer>({});
  const [retries, setRetries] = useState(0);
  useEvent(window, ASKED_AGAIN, () => setRetries(retries + 1));

  useLayoutEffect(() => {
    if (path === null) return;
    const controller = new AbortController();
    const goesOn = ({ json, isAway, isMissing }: Answer): boolean => {
      if (live === true || isAway) return true;
      return live && (json === undefined ? isMissing === true : live(JSON.parse(json) as Data));
    };
    const keepAsking = async (): Promise<void> => {
      for (;;) {
        const fresh = await ask(path, controller.signal);
        if (controller.signal.aborted) return;
        setAnswer((last) => ({ json: last.path === path ? last.json : undefined, ...fresh, path }));
        if (!goesOn(fresh)) return;
        await nextPoll();
      }
    };
    void keepAsking();
    return () => controller.abort();
  }, [path, revision, retries]);

  // An unchanged reply keeps its identity, so that polling redraws no chart.
  const data = useMemo(() => (answer.json ? (JSON.parse(answer.json) as Data) : undefined), [answer.json]);
  return { data, error: answer.error, stale: path !== null && answer.path !== path };
}

/** The data that fills a page's menus. If a choice was refused, it comes from `plainPath`, so that another can be made. */
export function useMenus<Route extends keyof Routes>(
  { data, error }: Reply<ReplyOf<Route>>,
  plainPath: string,
): ReplyOf<Route> | undefined {
  const plain = useReply<Route>(error !== undefined && data === undefined ? plainPath : null);
  return data ?? plain.data;
}

async function ask(path: string, signal: AbortSignal): Promise<Answer> {
  try {
    const response = await fetch(`/api${path}`, { signal });
    const text = await response.text();
    return response.ok
      ? { json: text }
      : {
          error: text || response.statusText,
          isAway: response.status === 401,
          isMissing: response.status === 404,
        };
  } catch {
    return { error: NO_SERVER, isAway: true };
  }
}

/** A hidden tab gets no frames, and so does not poll. */
function nextPoll(): Promise<unknown> {
  return new Promise((resolve) => setTimeout(() => requestAnimationFrame(resolve), POLL_MS));
}
