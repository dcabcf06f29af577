/**
 * The file that carries a run: a signature, the contents of a database and of some artifacts one after another, a JSON
 * manifest, and that manifest's length. It holds no paths, so nothing in it can choose where it is written.
 */
import { createHash } from 'node:crypto';
import { createReadStream, createWriteStream, statSync } from 'node:fs';
import { appendFile, writeFile } from 'node:fs/promises';
import { pipeline } from 'node:stream/promises';
import * as z from 'zod';
import { MIGRATIONS } from '../../db/migrate.js';
import { readRange } from '../../engines/safetensors.js';
import { InputError, messageOf } from '../../system/errors.js';
import { VERSION } from '../../system/installation.js';

const SIGNATURE = Buffer.from('cohort pack\n');
const LENGTH_BYTES = 4;
const MAX_MANIFEST_BYTES = 64 * 2 ** 20;

export const ARTIFACT_ID = /^[\da-f]{64}$/;

const entrySchema = z.object({
  kind: z.enum(['database', 'checkpoints', 'images']),
  hash: z.string().regex(ARTIFACT_ID),
  offset: z.int().min(0),
  bytes: z.int().min(1),
});
const versionSchema = z.object({ format: z.int(), version: z.string().max(100) });
const manifestSchema = versionSchema.extend({
  entries: z.array(entrySchema),
  /** What the run belongs with, in case the other workspace has that too. */
  parent: z.object({ name: z.string(), createdAt: z.string() }).nullable(),
  sweep: z.object({ name: z.string(), concurrency: z.int().min(1) }).nullable(),
});

export type Entry = z.output<typeof entrySchema>;
export type Manifest = z.output<typeof manifestSchema>;

export class PackWriter {
  private readonly entries: Entry[] = [];

  private constructor(private readonly file: string) {}

  static async create(file: string): Promise<PackWriter> {
    await writeFile(file, SIGNATURE);
    return new PackWriter(file);
  }

  async add(kind: Entry['kind'], local: string): Promise<void> {
    const offset = statSync(this.file).size;
    const hash = await copyAndHash(createReadStream(local), createWriteStream(this.file, { flags: 'a' }));
    this.entries.push({ kind, hash, offset, bytes: statSync(local).size });
  }

  async finish(relations: Pick<Manifest, 'parent' | 'sweep'>): Promise<void> {
    const manifest: Manifest = {
      format: MIGRATIONS.length,
      version: VERSION,
      entries: this.entries,
      ...relations,
    };
    const json = Buffer.from(JSON.stringify(manifest));
    const length = Buffer.alloc(LENGTH_BYTES);
    length.writeUInt32LE(json.length);
    await appendFile(this.file, Buffer.concat([json, length]));
  }
}

export function readManifest(file: string): Manifest {
  const stats = statSync(file, { throwIfNoEntry: false });
  if (!stats) throw new InputError(`${file} does not exist. Name a file that \`cohort pack\` wrote.`);
  if (
    !stats.isFile() ||
    stats.size < SIGNATURE.length ||
    !readRange(file, 0, SIGNATURE.length).equals(SIGNATURE)
  ) {
    throw new InputError(`${file} is no pack. Name a file that \`cohort pack\` wrote.`);
  }
  let json: unknown;
  try {
    const end = stats.size - LENGTH_BYTES;
    const length = readRange(file, end, LENGTH_BYTES).readUInt32LE();
    if (length > Math.min(end, MAX_MANIFEST_BYTES)) throw new Error('it is cut short');
    json = JSON.parse(readRange(file, end - length, length).toString());
  } catch (error) {
    throw damaged(file, error instanceof SyntaxError ? 'it is cut short' : messageOf(error));
  }
  const { format = 0, version } = versionSchema.safeParse(json).data ?? {};
  if (format > MIGRATIONS.length) {
    throw new InputError(
      `${file} was packed by a newer cohort (${version}) than this one (${VERSION}). Upgrade cohort to unpack it.`,
    );
  }
  const manifest = manifestSchema.safeParse(json).data;
  if (manifest) return manifest;
  throw damaged(file, 'its manifest is malformed');
}

export async function extract(file: string, { offset, bytes, hash }: Entry, out: string): Promise<void> {
  const found = await copyAndHash(
    createReadStream(file, { start: offset, end: offset + bytes - 1 }),
    createWriteStream(out),
  );
  if (found !== hash) throw damaged(file, 'a part of it does not match its hash');
}

export function damaged(file: string, cause: string): InputError {
  return new InputError(`${file} is damaged (${cause}), so nothing was unpacked. Copy or pack it again.`);
}

async function copyAndHash(from: NodeJS.ReadableStream, to: NodeJS.WritableStream): Promise<string> {
  const hash = createHash('sha256');
  await pipeline(
    from.on('data', (piece: Buffer) => hash.update(piece)),
    to,
  );
  return hash.digest('hex');
}
