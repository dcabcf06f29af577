/**
 * Spares a second scan of large files. What a scan found is kept under the content of the files, the settings and
 * cohort's build. No timestamp is trusted, and a scan that was refused is not kept.
 */
import { stat } from 'node:fs/promises';
import { isDeepStrictEqual } from 'node:util';
import type { Source } from '../../spec/data.js';
import { tasksOf, type Experiment } from '../../spec/experiment.js';
import type { LoadedExperiment } from '../../spec/file/load.js';
import { buildId } from '../../system/build-id.js';
import { hashFile } from '../../system/files.js';
import { SealedCache } from '../../system/sealed-cache.js';
import { isUrl } from '../../tasks/data/download.js';
import { localFiles } from '../../tasks/data/local-files.js';
import { loadOnce, type SourceCache } from './data.js';
import { requireNamedSplits } from './eval-splits.js';
import { checkPolicies } from './models.js';
import { scan, type Findings, type Scan, type ScanOptions } from './scan.js';

/** Less is read in a moment. */
export const LARGE_BYTES = 2 ** 22;

/** The findings quote rows, which only someone who has the files can read back. */
const cache = new SealedCache<{ findings: Findings; models: unknown }>('scans');
/** The settings under which something has been kept. */
const settingsSeen = new SealedCache<true>('scanned-settings');

export async function rememberedScan(loaded: LoadedExperiment, given: ScanOptions): Promise<Scan> {
  const sources: SourceCache = given.sources ?? new Map<string, never>();
  const options = { ...given, sources };
  const { experiment, written } = loaded;
  if (runsOtherCode(experiment)) return scan(loaded, options);
  const settings = JSON.stringify([buildId(), process.version, forScan(experiment), forScan(written)]);
  // Whatever is wrong with a source, the scan says it in its turn.
  const currentKey = (): Promise<string | undefined> =>
    contentsOf(experiment, options).then(
      (contents) => contents && settings + contents,
      () => undefined,
    );

  // Where an entry is likely, the engines start while the files are hashed.
  const [key, policies] = await Promise.all([
    currentKey(),
    (await settingsSeen.get(settings)) &&
      checkPolicies(experiment, { ...options, hasImages: false }).catch(() => undefined),
  ]);
  if (key === undefined) return scan(loaded, options);
  const entry = await cache.get(key);
  if (entry && policies && isDeepStrictEqual(entry.models, modelsOf(policies))) {
    await requireNamedSplits(experiment);
    const remembered = { policies, findings: entry.findings };
    if (await rendersAlike(remembered)) return remembered;
  }

  const scanned = await scan(loaded, options);
  // Images may lie in other files, and the files may have been written to meanwhile.
  const hasImages = [...sources.values()].some(
    ({ layout, images }) => layout.images.length + images.size > 0,
  );
  if (!hasImages && key === (await currentKey())) {
    await cache.set(key, { findings: scanned.findings, models: modelsOf(scanned.policies) });
    await settingsSeen.set(settings, true);
  }
  return scanned;
}

/** Identifies all that the sources hold. Undefined if none is large. */
async function contentsOf(experiment: Experiment, options: ScanOptions): Promise<string | undefined> {
  const sources = sourcesOf(experiment);
  const listings = await Promise.all(sources.map(largeFilesOf));
  if (listings.every((listing) => listing === undefined)) return undefined;

  const contents: unknown[] = [];
  for (const [index, listing] of listings.entries()) {
    if (listing) {
      for (const path of listing.paths) contents.push(path, await hashFile(path));
      contents.push(listing.warnings);
    } else {
      const { hash, heldOut, warnings } = await loadOnce(sources[index], {}, options);
      contents.push([hash, heldOut.hash, warnings]);
    }
  }
  return JSON.stringify(contents);
}

function sourcesOf({ data }: Experiment): Source[] {
  const { mix, ...train } = data.train;
  const training = mix ? Object.values(mix).map(({ source }) => source) : [train];
  const others = Object.values(data.eval).flatMap(({ source }) => (source.holdout === true ? [] : [source]));
  return [...training, ...others];
}

/** The user's own code, a sandbox or a server may answer otherwise the next time. */
function runsOtherCode(experiment: Experiment): boolean {
  return (
    sourcesOf(experiment).some(({ module, prepare }) => module ?? prepare) ||
    tasksOf(experiment).some(
      ({ kind, module, reward, tools }) => kind === 'code' || (module ?? reward ?? tools),
    ) ||
    Object.values(experiment.policies).some(({ sampler }) => sampler.engine === 'server')
  );
}

/** Only for a source whose rows follow from local files, and that reads them to their end. */
async function largeFilesOf(source: Source): Promise<{ paths: string[]; warnings: string[] } | undefined> {
  const { path, split, shots, limit, holdout } = source;
  if (path === undefined || isUrl(path) || shots || (limit && !holdout)) return undefined;
  const warnings: string[] = [];
  const paths = (await localFiles(path, split, (warning) => warnings.push(warning))).map((file) => file.path);
  let bytes = 0;
  for (const each of paths) {
    const status = await stat(each);
    if (!status.isFile()) return undefined;
    bytes += status.size;
  }
  return bytes >= LARGE_BYTES ? { paths, warnings } : undefined;
}

/** Leaves out the settings that are changed most often, and that no check of the problems reads. */
function forScan({ policies, ...settings }: { policies?: unknown }): object {
  const ofPolicies = Object.entries(policies ?? {}).map(([name, policy]) => [
    name,
    { ...policy, training: null } as object,
  ]);
  return { ...settings, name: null, training: null, policies: ofPolicies };
}

function modelsOf(policies: Scan['policies']): unknown {
  return Object.values(policies).map(({ model, descriptions }) => ({ model, descriptions }));
}

/** A chat template may print today's date, and an engine may have been upgraded. */
async function rendersAlike({ policies, findings }: Scan): Promise<boolean> {
  for (const { policy, firstPrompt, first } of Object.values(findings.checks).flatMap(
    ({ readings }) => readings,
  )) {
    const [now] = await policies[policy].sampler.render([firstPrompt]);
    if (now.text !== first.text || now.ids.join() !== first.ids.join()) return false;
  }
  return true;
}
