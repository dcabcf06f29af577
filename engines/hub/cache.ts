/**
 * One model's part of a Hugging Face cache, in the layout of Python's huggingface_hub: `blobs/` holds files under
 * their hashes, `snapshots/COMMIT/` links to them, `refs/` names commits and `trees/` lists their files.
 */
import { accessSync, constants, existsSync, readFileSync } from 'node:fs';
import { copyFile, symlink, writeFile } from 'node:fs/promises';
import { dirname, join, relative } from 'node:path';
import * as z from 'zod';
import { InputError } from '../../system/errors.js';
import { replace } from '../../system/files.js';
import { cacheFolder } from '../../system/installation.js';
import { COMMIT, hubFile, type HubFile, type Listing } from './client.js';
import { hubCacheFolder } from '../../system/hub-settings.js';

const cachedTree = z.object({ format_version: z.literal(1), files: z.record(z.string(), hubFile) });

export class ModelCache {
  private readonly root: string;

  constructor(cache: string, name: string) {
    this.root = join(cache, `models--${name.replace('/', '--')}`);
  }

  snapshot(commit: string): string {
    return join(this.root, 'snapshots', commit);
  }

  blob(file: HubFile): string {
    return join(this.root, 'blobs', file.lfs_sha256 ?? file.blob_id);
  }

  commitOf(revision: string): string | undefined {
    const ref = join(this.root, 'refs', revision);
    const commit = existsSync(ref) ? readFileSync(ref, 'utf8').trim() : '';
    return COMMIT.test(commit) ? commit : undefined;
  }

  saveCommit(revision: string, commit: string): Promise<void> {
    return replace(join(this.root, 'refs', revision), (aside) => writeFile(aside, commit));
  }

  /** Undefined also when the stored listing is damaged, since the hub can give it again. */
  listing(commit: string): Listing | undefined {
    try {
      return cachedTree.parse(JSON.parse(readFileSync(this.tree(commit), 'utf8'))).files;
    } catch {
      return undefined;
    }
  }

  saveListing(commit: string, files: Listing): Promise<void> {
    return replace(this.tree(commit), (aside) =>
      writeFile(aside, JSON.stringify({ format_version: 1, files })),
    );
  }

  /** Shows a downloaded blob in a snapshot, by copying it where the file system has no links. */
  link(commit: string, path: string, file: HubFile): Promise<void> {
    const target = join(this.snapshot(commit), path);
    const blob = this.blob(file);
    return replace(target, (aside) =>
      symlink(relative(dirname(target), blob), aside).catch(() => copyFile(blob, aside)),
    );
  }

  isWritable(): boolean {
    let existing = this.root;
    while (!existsSync(existing)) existing = dirname(existing);
    try {
      accessSync(join(existing, '/'), constants.W_OK | constants.X_OK);
      return true;
    } catch {
      return false;
    }
  }

  private tree(commit: string): string {
    return join(this.root, 'trees', `${commit}.json`);
  }
}

/** The cache that Python shares, then cohort's own, which takes downloads when the first is read-only. */
export function cachesOf(name: string): ModelCache[] {
  return [hubCacheFolder(), cacheFolder('hub')].map((cache) => new ModelCache(cache, name));
}

/** The cache that takes a branch's new commits is asked first. */
export function cachedCommit(name: string, branch: string): string | undefined {
  const caches = cachesOf(name);
  const writable = caches.find((cache) => cache.isWritable());
  return [writable, ...caches].map((cache) => cache?.commitOf(branch)).find(Boolean);
}

export function writableCache(name: string): ModelCache {
  const cache = cachesOf(name).find((candidate) => candidate.isWritable());
  if (cache) return cache;
  throw new InputError(
    `${name} has to be downloaded, but ${hubCacheFolder()} is read-only. Set HF_HUB_CACHE to a folder that you can write to.`,
  );
}
