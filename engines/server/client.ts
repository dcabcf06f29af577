/** Requests to one OpenAI-compatible server: its key, time-outs and retries, and its refusals in words. */
import { setTimeout as sleep } from 'node:timers/promises';
import type { Dispatcher, Response } from 'undici';
import * as z from 'zod';
import { codeOf, InputError, NonRetryableError } from '../../system/errors.js';
import { undici } from '../../system/undici.js';

const ATTEMPTS = 5;
const FIRST_PAUSE_MS = 250;
const MAX_REPLY_BYTES = 256 * 2 ** 20;
const QUOTED_CHARACTERS = 300;
/** With its regions, such as eu.api.openai.com. */
const OPENAI_ORIGIN = /^https:\/\/([a-z]{2}\.)?api\.openai\.com$/;

const explanationSchema = z.union([
  z.object({ error: z.object({ message: z.string() }) }).transform(({ error }) => error.message),
  z.object({ message: z.string() }).transform(({ message }) => message),
]);
const codeSchema = z.object({ error: z.object({ code: z.string() }) });

/** The server understood the request, and will refuse it again. */
export class Refusal extends InputError {
  constructor(
    message: string,
    readonly status: number,
    /** The server's own words, and its name for the error. */
    readonly reason: { said: string; code?: string } = { said: '' },
  ) {
    super(message);
  }
}

/** The server is away, busy or broken, and may be well later. */
export class Outage extends Error {
  constructor(
    message: string,
    readonly status?: number,
    readonly retryAfterMs?: number,
  ) {
    super(message);
  }
}

export interface Endpoint {
  url: string;
  /** Seconds to wait for one reply. */
  timeout: number;
  /** The environment variable that holds the key. */
  keyVariable?: string;
  /** For a server that cohort started. It is reached here, and has no `server` settings for an error to advise on. */
  socketPath?: string;
  title?: string;
}

/** A key that the user did not name for this server goes only to the service that issued it. */
export function keyVariableOf({ url, keyVariable }: Endpoint): string | undefined {
  return keyVariable ?? (OPENAI_ORIGIN.test(new URL(url).origin) ? 'OPENAI_API_KEY' : undefined);
}

export class ServerClient {
  /** Begins each error. */
  readonly title: string;
  private readonly base: string;
  private readonly keyVariable?: string;
  private readonly key?: string;
  private readonly dispatcher: Dispatcher;

  constructor(private readonly settings: Endpoint) {
    const { url, title, socketPath } = settings;
    this.base = url.replace(/\/+$/, '');
    this.title = title ?? `The server at ${this.base}`;
    this.keyVariable = keyVariableOf(settings);
    this.key = this.keyVariable && process.env[this.keyVariable]?.trim();
    // A reply that takes minutes is normal, and `timeout` alone bounds it.
    const patience = { headersTimeout: 0, bodyTimeout: 0 };
    const isLocal = /^(localhost|127(\.\d+){3}|\[::1\])$/.test(new URL(this.base).hostname);
    const { Agent, EnvHttpProxyAgent } = undici();
    this.dispatcher = isLocal
      ? new Agent({ ...patience, ...(socketPath && { connect: { socketPath } }) })
      : new EnvHttpProxyAgent(patience);
  }

  /** A GET when there is no body. */
  async json<T>(
    path: string,
    body: object | undefined,
    schema: z.ZodType<T>,
    signal: AbortSignal,
  ): Promise<T> {
    const reply = schema.safeParse(parseJson(await this.text(path, body, signal)));
    if (reply.success) return reply.data;
    const fix = this.settings.socketPath
      ? 'Set COHORT_VLLM to another version of vLLM.'
      : 'Check that `server.url` is the base of an OpenAI-compatible API, ending in /v1.';
    throw new InputError(`${this.title} did not answer ${path} in the form that cohort needs. ${fix}`);
  }

  async text(path: string, body: object | undefined, signal: AbortSignal): Promise<string> {
    for (let attempt = 1; ; attempt++) {
      try {
        return await this.once(path, body, signal);
      } catch (error) {
        if (!(error instanceof Outage) || attempt === ATTEMPTS) throw error;
        const pause = error.retryAfterMs ?? FIRST_PAUSE_MS * 2 ** (attempt - 1);
        if (pause > this.settings.timeout * 1000) throw error;
        await sleep(pause, undefined, { signal }).catch(() => signal.throwIfAborted());
      }
    }
  }

  close(): Promise<void> {
    return this.dispatcher.destroy();
  }

  /** Without retries. */
  async once(path: string, body: object | undefined, signal: AbortSignal): Promise<string> {
    const { timeout, socketPath } = this.settings;
    const deadline = AbortSignal.timeout(Math.ceil(timeout * 1000));
    let reply: Response, text: string;
    try {
      reply = await undici().fetch(this.base + path, {
        method: body ? 'POST' : 'GET',
        body: body && JSON.stringify(body),
        headers: this.headers(),
        redirect: 'manual',
        dispatcher: this.dispatcher,
        signal: AbortSignal.any([signal, deadline]),
      });
      text = await this.read(reply);
    } catch (error) {
      signal.throwIfAborted();
      if (error instanceof NonRetryableError) throw error;
      if (deadline.aborted) {
        const fix = socketPath ? '' : ' Raise `server.timeout`, or lower `server.concurrency`.';
        throw new Outage(`${this.title} gave no reply within ${timeout} s.${fix}`, undefined, Infinity);
      }
      const cause = codeOf(error instanceof Error && error.cause) ?? 'no answer';
      const fix = socketPath ? '' : ' Check that it is running.';
      throw new Outage(`${this.title} cannot be reached (${cause}).${fix}`);
    }
    if (reply.ok) return text;
    throw this.failure(path, reply, text);
  }

  private headers(): Record<string, string> {
    if (this.key && /[^ -~]/.test(this.key)) {
      throw new InputError(`${this.keyVariable} holds characters that no key has. Set it again.`);
    }
    return { 'content-type': 'application/json', ...(this.key && { authorization: `Bearer ${this.key}` }) };
  }

  private async read({ body }: Response): Promise<string> {
    const chunks: Uint8Array[] = [];
    let bytes = 0;
    for await (const chunk of (body ?? []) as AsyncIterable<Uint8Array>) {
      bytes += chunk.length;
      if (bytes > MAX_REPLY_BYTES) {
        throw new InputError(
          `${this.title} sent over ${MAX_REPLY_BYTES / 2 ** 20} MiB. Check \`server.url\`.`,
        );
      }
      chunks.push(chunk);
    }
    return Buffer.concat(chunks).toString();
  }

  private failure(path: string, { status, headers }: Response, text: string): Error {
    if (!this.settings.socketPath && (status === 401 || status === 403)) {
      return new Refusal(`${this.title} ${this.keyFault()}`, status);
    }
    if (status < 400) return new Refusal(`${this.title} redirects. Give its final address.`, status);
    const reason = {
      said: this.explanation(text),
      code: codeSchema.safeParse(parseJson(text)).data?.error.code,
    };
    const message = `${this.title} answered ${path} with status ${status} (${reason.said}).`;
    const isPassing = status >= 500 || status === 408 || status === 429;
    if (!isPassing) return new Refusal(message, status, reason);
    return new Outage(message, status, retryAfterMs(headers.get('retry-after')));
  }

  private keyFault(): string {
    const { key, keyVariable } = this;
    if (!keyVariable)
      return 'wants a key. Name the environment variable that holds it in `server.keyVariable`.';
    const fault = key ? `refused the key in ${keyVariable}` : `wants a key, and ${keyVariable} is not set`;
    return `${fault}. Set it, or name another in \`server.keyVariable\`.`;
  }

  /** One short line. Some servers quote the key, and errors are stored. */
  private explanation(text: string): string {
    const said = explanationSchema.safeParse(parseJson(text)).data ?? text;
    const safe = this.key ? said.replaceAll(this.key, '[key]') : said;
    return (
      safe
        .slice(0, QUOTED_CHARACTERS)
        .replace(/[\p{Cc}\s]+/gu, ' ')
        .trim() || 'no explanation'
    );
  }
}

/** The header holds seconds or a date. */
function retryAfterMs(header: string | null): number | undefined {
  if (!header) return undefined;
  const wait = /^[\d.]+$/.test(header) ? Number(header) * 1000 : Date.parse(header) - Date.now();
  return Number.isNaN(wait) ? undefined : Math.max(wait, 0);
}

function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
