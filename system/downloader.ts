/** How cohort fetches models, data and programs: proxies, time limits, redirects, tokens, retries and rate limits. */
import { setTimeout as sleep } from 'node:timers/promises';
import type { Headers, Response } from 'undici';
import { codeOf, InputError, NonRetryableError } from './errors.js';
import { hubTimeoutMs } from './hub-settings.js';
import type { OnProgress } from './progress.js';
import { undici } from './undici.js';

const ATTEMPTS = 4;
const FIRST_PAUSE_MS = 250;
const MAX_REDIRECTS = 10;
const NOT_IMPLEMENTED = 501;

/** The Hugging Face hub counts requests over five minutes. */
const MAX_WAIT_SECONDS = 310;

export interface DownloaderOptions {
  /** What messages call the download. It must hold no secret, as an address may. */
  name: string;
  /** Refuses plain http, unless every address on the way is this machine's. */
  httpsOnly?: boolean;
  onProgress?: OnProgress;
  signal?: AbortSignal;
}

export interface Request {
  method?: 'GET' | 'HEAD';
  headers?: Record<string, string>;
  /** A bearer token. It goes to the origin of the address, and no redirect passes it on to another. */
  token?: string;
}

/** A failure that another attempt may mend. Its message holds no secret. */
export class PassingError extends Error {
  constructor(
    message: string,
    /** How long the server asked to be left alone. */
    readonly waitSeconds?: number,
  ) {
    super(message);
  }
}

export class Downloader {
  private readonly dispatcher = new (undici().EnvHttpProxyAgent)({
    headersTimeout: hubTimeoutMs(),
    bodyTimeout: hubTimeoutMs(),
  });

  constructor(private readonly options: DownloaderOptions) {}

  /** One attempt. A server that is busy or broken is a `PassingError`; any other status is the caller's to judge. */
  async get(url: string, request: Request = {}): Promise<Response> {
    const reply = await this.follow(new URL(url), request);
    if (reply.ok) return reply;
    await reply.body?.cancel();
    const { status, headers } = reply;
    if ((status < 500 || status === NOT_IMPLEMENTED) && status !== 429 && status !== 408) return reply;
    const seconds = waitSecondsIn(headers, status);
    throw new PassingError(`HTTP ${status}${seconds ? `, with a wait of ${seconds} s` : ''}`, seconds);
  }

  /** Repeats work that the network broke off, and throws the last failure. */
  async persist<T>(work: () => Promise<T>): Promise<T> {
    for (let attempt = 1; ; attempt++) {
      try {
        return await work();
      } catch (error) {
        const { signal } = this.options;
        signal?.throwIfAborted();
        const seconds = (error instanceof PassingError && error.waitSeconds) || 0;
        if (error instanceof NonRetryableError || attempt === ATTEMPTS || seconds > MAX_WAIT_SECONDS)
          throw error;
        if (seconds > 0) await this.wait(seconds);
        else await sleep(FIRST_PAUSE_MS * 2 ** (attempt - 1), undefined, { signal });
      }
    }
  }

  close(): Promise<void> {
    return this.dispatcher.destroy();
  }

  private async wait(total: number): Promise<void> {
    const { name, onProgress, signal } = this.options;
    for (let done = 0; done < total; done++) {
      onProgress?.({ what: name, done, total, unit: 'seconds' });
      await sleep(1000, undefined, { signal });
    }
  }

  /** Follows redirects by hand, so that every address on the way is checked. */
  private async follow(first: URL, { method, headers, token }: Request): Promise<Response> {
    const { name, httpsOnly, signal } = this.options;
    let address = first;
    for (let hop = 0; hop <= MAX_REDIRECTS; hop++) {
      if (httpsOnly && address.protocol !== 'https:' && !(isLocalHttp(address) && isLocalHttp(first))) {
        throw new InputError(`${name} is not served over https. Use an https address, or download the file.`);
      }
      if (address.username || address.password) {
        throw new InputError(
          `The address of ${name} holds a password. Download the file, and give its path.`,
        );
      }
      const isAuthorised = token && address.origin === first.origin;
      const reply = await undici().fetch(address, {
        method,
        dispatcher: this.dispatcher,
        signal,
        redirect: 'manual',
        headers: isAuthorised ? { ...headers, authorization: `Bearer ${token}` } : headers,
      });
      const location = reply.headers.get('location');
      if (!location || reply.ok) return reply;
      await reply.body?.cancel();
      address = new URL(location, address);
    }
    throw new InputError(`${name} redirects more than ${MAX_REDIRECTS} times. Use the file's final address.`);
  }
}

/** A code or a status, since the messages of `fetch` may quote an address or a header. */
export function causeOf(error: unknown): string {
  if (error instanceof PassingError) return error.message;
  if (error instanceof Error && error.cause) return causeOf(error.cause);
  return codeOf(error) ?? 'no answer';
}

/** The error to give if the disk, and not the network, stopped a download. `variable` names the cache. */
export function unsavable(
  error: unknown,
  name: string,
  { folder, variable }: { folder: string; variable: string },
): InputError | undefined {
  if (!['ENOSPC', 'EDQUOT', 'EACCES', 'EROFS'].includes(codeOf(error) ?? '')) return undefined;
  return new InputError(
    `${name} could not be saved in ${folder} (${codeOf(error)}). ` +
      `Free some space there, or set ${variable} to another folder.`,
  );
}

/** From `RateLimit: "api";r=0;t=55`, which comes with other statuses too, or from `Retry-After`. */
function waitSecondsIn(headers: Headers, status: number): number | undefined {
  const reset = status === 429 ? /;\s*t=(\d+)/.exec(headers.get('ratelimit') ?? '')?.[1] : undefined;
  const after = reset ?? headers.get('retry-after') ?? '';
  const seconds = /^\d+$/.test(after) ? Number(after) : Math.ceil((Date.parse(after) - Date.now()) / 1000);
  return seconds > 0 ? seconds : undefined;
}

function isLocalHttp({ protocol, hostname }: URL): boolean {
  return protocol === 'http:' && /^(localhost|127(\.\d+){3}|\[::1\])$/.test(hostname);
}
