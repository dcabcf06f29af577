/** Storage in an S3 bucket. Keys, region and endpoint come from the usual AWS variables and files. */
import { createWriteStream, openAsBlob } from 'node:fs';
import { rm } from 'node:fs/promises';
import type { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import {
  AbortMultipartUploadCommand,
  CompleteMultipartUploadCommand,
  CreateMultipartUploadCommand,
  DeleteObjectCommand,
  GetObjectCommand,
  ListObjectsV2Command,
  NoSuchKey,
  paginateListObjectsV2,
  PutObjectCommand,
  S3Client,
  UploadPartCommand,
  type CompletedPart,
  type GetObjectCommandOutput,
} from '@aws-sdk/client-s3';
import { InputError } from '../system/errors.js';
import type { Storage } from './storage.js';

// The warning is about later versions of the client, which package.json rules out.
process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= 'true';

/** S3 takes 10,000 parts, so a file may have 670 GB. */
const PART_BYTES = 64 * 2 ** 20;

/** Faults that no retry cures. */
const REFUSALS = [
  'NoSuchBucket',
  'AccessDenied',
  'InvalidAccessKeyId',
  'SignatureDoesNotMatch',
  'CredentialsProviderError',
];

export class S3Storage implements Storage {
  private readonly bucket: string;
  private readonly prefix: string;
  private readonly client = new S3Client({
    // Other makers' stores seldom have a host name for each bucket, or any use for a region.
    ...((process.env.AWS_ENDPOINT_URL_S3 || process.env.AWS_ENDPOINT_URL) && {
      forcePathStyle: true,
      region: process.env.AWS_REGION || 'us-east-1',
    }),
    requestChecksumCalculation: 'WHEN_REQUIRED',
    requestHandler: { connectionTimeout: 10_000, socketTimeout: 120_000 },
  });

  constructor(private readonly url: string) {
    const [bucket, ...folders] = url.slice('s3://'.length).split('/').filter(Boolean);
    if (!bucket) throw new InputError(`${url} names no bucket. Write s3://bucket/prefix.`);
    this.bucket = bucket;
    this.prefix = folders.map((folder) => `${folder}/`).join('');
  }

  async write(key: string, bytes: Uint8Array): Promise<void> {
    await this.explained(this.client.send(new PutObjectCommand({ ...this.object(key), Body: bytes })));
  }

  async upload(key: string, file: string): Promise<void> {
    const content = await openAsBlob(file);
    const bytesAt = async (start: number): Promise<Uint8Array> =>
      new Uint8Array(await content.slice(start, start + PART_BYTES).arrayBuffer());
    if (content.size <= PART_BYTES) return this.write(key, await bytesAt(0));

    const { UploadId } = await this.explained(
      this.client.send(new CreateMultipartUploadCommand(this.object(key))),
    );
    const upload = { ...this.object(key), UploadId };
    try {
      const Parts: CompletedPart[] = [];
      for (let start = 0; start < content.size; start += PART_BYTES) {
        const PartNumber = Parts.length + 1;
        const part = new UploadPartCommand({ ...upload, PartNumber, Body: await bytesAt(start) });
        Parts.push({ PartNumber, ETag: (await this.client.send(part)).ETag });
      }
      await this.client.send(new CompleteMultipartUploadCommand({ ...upload, MultipartUpload: { Parts } }));
    } catch (error) {
      // The parts of an unfinished upload are billed, and no listing shows them.
      await this.client.send(new AbortMultipartUploadCommand(upload)).catch(() => undefined);
      throw error;
    }
  }

  async move(key: string, file: string): Promise<void> {
    await this.upload(key, file);
    await rm(file);
  }

  async read(key: string): Promise<Uint8Array | null> {
    return (await this.bodyOf(key))?.transformToByteArray() ?? null;
  }

  async download(key: string, file: string): Promise<boolean> {
    const body = await this.bodyOf(key);
    if (body) await pipeline(body as Readable, createWriteStream(file));
    return body !== undefined;
  }

  /** By a listing, whose refusals have names, as those of a HEAD request do not. */
  async has(key: string): Promise<boolean> {
    const request = new ListObjectsV2Command({ Bucket: this.bucket, Prefix: this.prefix + key, MaxKeys: 1 });
    return (await this.explained(this.client.send(request))).Contents?.at(0)?.Key === this.prefix + key;
  }

  async list(folder: string): Promise<string[]> {
    const request = { Bucket: this.bucket, Prefix: `${this.prefix}${folder}/` };
    const keys: string[] = [];
    for await (const page of paginateListObjectsV2({ client: this.client }, request)) {
      for (const { Key } of page.Contents ?? []) if (Key) keys.push(Key.slice(this.prefix.length));
    }
    return keys;
  }

  /** One by one, since not every compatible store deletes in batches. */
  async remove(keys: string[]): Promise<void> {
    for (const key of keys) await this.explained(this.client.send(new DeleteObjectCommand(this.object(key))));
  }

  async removeFolder(folder: string): Promise<void> {
    await this.remove(await this.list(folder));
  }

  private async bodyOf(key: string): Promise<GetObjectCommandOutput['Body']> {
    try {
      return (await this.explained(this.client.send(new GetObjectCommand(this.object(key))))).Body;
    } catch (error) {
      if (error instanceof NoSuchKey) return undefined;
      throw error;
    }
  }

  private object(key: string): { Bucket: string; Key: string } {
    return { Bucket: this.bucket, Key: this.prefix + key };
  }

  private async explained<T>(request: Promise<T>): Promise<T> {
    try {
      return await request;
    } catch (error) {
      if (!(error instanceof Error && REFUSALS.includes(error.name))) throw error;
      throw new InputError(
        `${this.url} cannot be used (${error.name}). Create the bucket, and check AWS_ACCESS_KEY_ID, ` +
          'AWS_SECRET_ACCESS_KEY, AWS_REGION and AWS_ENDPOINT_URL on this machine.',
      );
    }
  }
}
