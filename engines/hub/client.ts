/** The three requests that cohort makes of a Hugging Face hub. */
import type { Response } from 'undici';
import * as z from 'zod';
import {
  causeOf,
  Downloader,
  type DownloaderOptions,
  PassingError,
  type Request,
} from '../../system/downloader.js';
import { type InputError, NonRetryableError, UnavailableError } from '../../system/errors.js';
import { gated, hubRefusal } from '../../system/hub-refusals.js';
import { hubCacheFolder, hubEndpoint, hubToken, isOffline } from '../../system/hub-settings.js';

export const COMMIT = /^[0-9a-f]{40}$/;

/** What the hub lists in place of a hash, to those who may not read a gated model. */
const MASKED = /^\*+$/;

const NOT_A_HUB = 'its reply is not that of a Hugging Face hub';

export const hubFile = z.object({
  size: z.int().min(0),
  /** Git's hash of the file, or of its pointer when it is large. */
  blob_id: z.string().regex(COMMIT),
  lfs_sha256: z
    .string()
    .regex(/^[0-9a-f]{64}$/)
    .optional(),
  lfs_size: z.int().optional(),
  xet_hash: z.string().optional(),
});
export type HubFile = z.output<typeof hubFile>;

/** A commit's files by path, in the form that huggingface_hub caches. */
export type Listing = Record<string, HubFile>;

const treePage = z.array(
  z.object({
    type: z.string(),
    path: z.string(),
    oid: z.string(),
    size: z.number().optional(),
    lfs: z.object({ oid: z.string(), size: z.number() }).nullish(),
    xetHash: z.string().nullish(),
  }),
);

export class HubClient {
  private readonly endpoint = hubEndpoint();
  private readonly downloader: Downloader;

  constructor(
    private readonly name: string,
    private readonly options: Pick<DownloaderOptions, 'onProgress' | 'signal'>,
  ) {
    this.downloader = new Downloader({ name, onProgress: options.onProgress, signal: options.signal });
  }

  commitOf(revision: string): Promise<string> {
    return this.persist(() => this.lookUp(revision));
  }

  /**
   * One attempt. It finds the commit that files are served from, as transformers does: a mirror's API can name one
   * that it lacks.
   */
  async lookUp(revision: string): Promise<string> {
    const url = `${this.endpoint}/${this.name}/resolve/${encodeURIComponent(revision)}/config.json`;
    const reply = await this.request(url, { method: 'HEAD' });
    // The hub names the commit even when it has no such file.
    const commit = reply.headers.get('x-repo-commit');
    if (!reply.ok && commit === null) throw hubRefusal(this.name, reply);
    return parseReply(z.string().regex(COMMIT), commit);
  }

  list(commit: string): Promise<Listing> {
    return this.persist(async () => {
      const listing: Listing = {};
      let url: string | undefined = `${this.endpoint}/api/models/${this.name}/tree/${commit}?recursive=true`;
      while (url !== undefined) {
        const reply = await this.get(url);
        for (const { type, path, oid, size, lfs, xetHash } of parseReply(treePage, await reply.json())) {
          if (type !== 'file') continue;
          if (MASKED.test(lfs?.oid ?? oid)) throw gated(this.name);
          const large = lfs && { lfs_sha256: lfs.oid, lfs_size: lfs.size, xet_hash: xetHash ?? undefined };
          listing[path] = parseReply(hubFile, { size, blob_id: oid, ...large });
        }
        url = /<([^>]+)>;\s*rel="next"/.exec(reply.headers.get('link') ?? '')?.[1];
      }
      return listing;
    });
  }

  /** A file from byte `offset` on. `start` is 0 if the server sends all of it anyway. */
  async read(
    commit: string,
    path: string,
    offset: number,
  ): Promise<{ start: number; chunks: AsyncIterable<Uint8Array> | Uint8Array[] }> {
    const url = `${this.endpoint}/${this.name}/resolve/${commit}/${path}`;
    const reply = await this.get(url, offset > 0 ? { range: `bytes=${offset}-` } : {});
    return { start: reply.status === 206 ? offset : 0, chunks: reply.body ?? [] };
  }

  /** Repeats work that the network broke off. */
  async persist<T>(work: () => Promise<T>): Promise<T> {
    try {
      return await this.downloader.persist(work);
    } catch (error) {
      this.options.signal?.throwIfAborted();
      throw error instanceof NonRetryableError ? error : this.unreachable(error);
    }
  }

  private async get(url: string, headers: Record<string, string> = {}): Promise<Response> {
    const reply = await this.request(url, { headers });
    if (reply.ok) return reply;
    throw hubRefusal(this.name, reply);
  }

  private async request(url: string, { method, headers }: Request): Promise<Response> {
    if (isOffline()) {
      throw new UnavailableError(
        `${this.name} is not wholly in ${hubCacheFolder()}, and HF_HUB_OFFLINE is set. ` +
          'Unset it, or run `cohort prepare` on a machine with internet and copy that folder here.',
      );
    }
    const token = new URL(url).origin === new URL(this.endpoint).origin ? hubToken() : undefined;
    return this.downloader.get(url, {
      method,
      token,
      headers: { ...headers, 'accept-encoding': 'identity' },
    });
  }

  private unreachable(error: unknown): InputError {
    const cause = error instanceof SyntaxError ? NOT_A_HUB : causeOf(error);
    return new UnavailableError(
      `${this.name} could not be downloaded from ${this.endpoint} (${cause}). Check the connection and try ` +
        'again, or run `cohort prepare` on a machine with internet and copy its Hugging Face cache here.',
    );
  }
}

function parseReply<T>(schema: z.ZodType<T>, reply: unknown): T {
  const parsed = schema.safeParse(reply);
  if (!parsed.success) throw new PassingError(NOT_A_HUB);
  return parsed.data;
}
