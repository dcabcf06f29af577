/**
 * A split of a data set on the Hugging Face hub. The hub converts public sets to Parquet and lists the files of each
 * subset and split. For a set that it has not converted, as with most private ones, the split is found by file name.
 */
import { existsSync } from 'node:fs';
import { readFile, rm } from 'node:fs/promises';
import * as z from 'zod';
import { InputError, UnavailableError } from '../../system/errors.js';
import { hubRefusal } from '../../system/hub-refusals.js';
import { hubEndpoint, hubToken, isOffline } from '../../system/hub-settings.js';
import { listed, quoted } from './columns.js';
import type { FileGetter } from './dataset.js';
import { cachedCopyOf, type Download, download, RefusedError } from './download.js';
import { areShards, dataFilesAmong, filesOfSplit, splitOf } from './shards.js';

const CONVERSION = '/parquet';

/** How the hub answers for a set that it has not converted. */
const NO_CONVERSION = [400, 401, 403, 404, 422, 501];

const conversionSchema = z.record(z.string(), z.record(z.string(), z.array(z.string())));
const folderSchema = z.array(z.object({ path: z.string() }));
const repositorySchema = z.object({
  sha: z.string(),
  siblings: z.array(z.object({ rfilename: z.string() })),
});

export interface HubSet extends Pick<Download, 'onProgress' | 'onWarning'> {
  hub: string;
  subset?: string;
  split: string;
}

interface HubFile {
  route: string;
  name: string;
}

/** The split's files, in order. */
export async function hubFiles(set: HubSet): Promise<FileGetter[]> {
  if (!/^\w[\w.-]*(\/\w[\w.-]*)?$/.test(set.hub)) {
    throw new InputError(`${quoted(set.hub)} is not the name of a hub data set. Write it as owner/name.`);
  }
  const files = (await convertedFiles(set)) ?? (await repositoryFiles(set));
  const shared = { folder: null, isShard: files.length > 1 };
  return files.map((file) => async () => ({
    path: await fetchFromHub(set, file),
    name: file.name,
    ...shared,
  }));
}

async function convertedFiles(set: HubSet): Promise<HubFile[] | undefined> {
  const { hub, subset, split } = set;
  const subsets = await conversionOf(set);
  const splitsBySubset = new Map(Object.entries(subsets ?? {}));
  const names = [...splitsBySubset.keys()];
  if (names.length === 0) return undefined;

  const chosen =
    subset ?? (names.length === 1 ? names[0] : ['default', 'main'].find((name) => names.includes(name)));
  const splits = chosen && splitsBySubset.get(chosen);
  if (!splits)
    throw new InputError(`${hub} has the subsets ${listed(names)}. Set \`subset\` to one of them.`);
  if (!Object.hasOwn(splits, split)) {
    throw new InputError(
      `${hub} has no split ${quoted(split)}. Set \`split\` to one of ${listed(Object.keys(splits))}.`,
    );
  }
  await warnIfPartial(set, chosen);
  // The listed addresses name the public hub even when a mirror serves them, so only their number is used.
  return splits[split].map((_, shard) => ({
    route: `api/datasets/${hub}/parquet/${encodeURIComponent(chosen)}/${encodeURIComponent(split)}/${shard}.parquet`,
    name: `${hub} (${chosen}/${split}/${shard}.parquet)`,
  }));
}

/** Undefined only if the hub says that it has none, or said so when it last answered. */
async function conversionOf(set: HubSet): Promise<z.output<typeof conversionSchema> | undefined> {
  const copyOf = (route: string): string => cachedCopyOf(`${hubEndpoint()}/${listingOf(set, route).route}`);
  try {
    return await fetchListing(set, CONVERSION, conversionSchema);
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    const { cause } = error;
    if (cause instanceof RefusedError && saysUnconverted(cause.reply)) {
      // The set itself must be readable, or it was the token that the hub refused.
      await fetchListing(set, '', repositorySchema);
      await rm(copyOf(CONVERSION), { force: true });
      return undefined;
    }
    // The repository is listed only for a set without a conversion.
    const wasUnconverted = existsSync(copyOf('')) && !existsSync(copyOf(CONVERSION));
    if (error instanceof UnavailableError && wasUnconverted) return undefined;
    throw error;
  }
}

/** The hub converts only the first 5 GB of a split, and then keeps it in a folder named partial-SPLIT. */
async function warnIfPartial(set: HubSet, subset: string): Promise<void> {
  const route = `/tree/${['refs/convert/parquet', subset].map(encodeURIComponent).join('/')}`;
  const folders = await fetchListing(set, route, folderSchema).catch(unlessRefused);
  if (!folders?.some(({ path }) => path === `${subset}/partial-${set.split}`)) return;
  set.onWarning(
    `The hub has converted only the first 5 GB of ${set.hub} (${subset}/${set.split}), so its later rows are not read. ` +
      'To use them, download its files and give their folder as `path`.',
  );
}

function saysUnconverted({ status, headers }: RefusedError['reply']): boolean {
  return NO_CONVERSION.includes(status) && headers.get('x-error-code') !== 'GatedRepo';
}

function unlessRefused(error: unknown): undefined {
  if (error instanceof InputError) return undefined;
  throw error;
}

async function repositoryFiles(set: HubSet): Promise<HubFile[]> {
  const { hub, subset, split } = set;
  const { sha, siblings } = await fetchListing(set, '', repositorySchema);
  const all = dataFilesAmong(siblings.map(({ rfilename }) => rfilename));
  const inSubset = all.filter((file) => !subset || file.split('/').includes(subset));
  const isWholeSet =
    split === 'train' && inSubset.every((file) => (splitOf(file) ?? split).startsWith(split));
  // LiveCodeBench's test split is test.jsonl, test2.jsonl and so on.
  const named = inSubset.filter(
    (file) => filesOfSplit([file, file.replace(/\d+(?=\.)/, '')], split).length > 0,
  );
  const files = named.length === 0 && isWholeSet ? inSubset : named;
  if (!areShards(files)) {
    throw new InputError(
      `${hub} has no single set of files for the split ${quoted(split)}. Its data files are ${listed(all)}. ` +
        'Set `subset` to a folder and `split` to a word of a file name.',
    );
  }
  return files.map((file) => ({
    route: `datasets/${hub}/resolve/${[sha, ...file.split('/')].map(encodeURIComponent).join('/')}`,
    name: `${hub} (${quoted(file)})`,
  }));
}

function listingOf({ hub }: HubSet, route: string): HubFile {
  return { route: `api/datasets/${hub}${route}`, name: hub };
}

async function fetchListing<T>(set: HubSet, route: string, schema: z.ZodType<T>): Promise<T> {
  const path = await fetchFromHub(set, listingOf(set, route));
  try {
    return schema.parse(JSON.parse(await readFile(path, 'utf8')));
  } catch {
    throw new InputError(`The answer about ${set.hub} is not the hub's. Check HF_ENDPOINT.`);
  }
}

async function fetchFromHub(
  { hub, onProgress, onWarning }: HubSet,
  { route, name }: HubFile,
): Promise<string> {
  const url = `${hubEndpoint()}/${route}`;
  try {
    return await download({ url, name, token: hubToken(), offline: isOffline(), onProgress, onWarning });
  } catch (error) {
    if (!(error instanceof RefusedError)) throw error;
    throw Object.assign(hubRefusal(`datasets/${hub}`, error.reply), { cause: error });
  }
}
