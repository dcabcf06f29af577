/** A worker's checked copies of checkpoint artifacts, so that each leaves the store once and engines read a file. */
import { randomUUID } from 'node:crypto';
import { mkdir, rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { ArtifactFolder } from '../../artifacts/store.js';
import { temporaryFolder } from '../../system/temporary-folder.js';

interface Copy {
  file: Promise<string>;
  users: number;
}

/** The weights and moments of four policies. */
const UNUSED_KEPT = 8;

export class LocalCopies {
  /** By the artifact's folder and id, from the least to the most recently used. */
  private readonly copies = new Map<string, Copy>();
  private folder?: string;

  /** The files, by id, last until `work` ends. */
  async use<T>(
    from: ArtifactFolder,
    ids: string[],
    work: (files: Record<string, string>) => Promise<T>,
  ): Promise<T> {
    const used: Copy[] = [];
    const files: Record<string, string> = {};
    try {
      for (const id of ids) {
        const key = `${from.name}/${id}`;
        const copy = this.copies.get(key) ?? { file: this.download(from, id, key), users: 0 };
        this.copies.delete(key);
        this.copies.set(key, copy);
        copy.users++;
        used.push(copy);
        files[id] = await copy.file;
      }
      return await work(files);
    } finally {
      for (const copy of used) copy.users--;
      await this.evict();
    }
  }

  /** Lends a folder for files that may then be adopted. Unlike a temporary folder of its own, it costs no sweep of TMPDIR. */
  async inDraftFolder<T>(work: (folder: string) => Promise<T>): Promise<T> {
    const folder = this.newFile();
    await mkdir(folder);
    return work(folder).finally(() => rm(folder, { recursive: true, force: true, maxRetries: 3 }));
  }

  /** Takes over a file that was just stored under this id. */
  async adopt(from: ArtifactFolder, id: string, file: string): Promise<void> {
    const [key, kept] = [`${from.name}/${id}`, this.newFile()];
    if (this.copies.has(key)) return;
    await rename(file, kept);
    this.copies.set(key, { file: Promise.resolve(kept), users: 0 });
  }

  /** Deletes a copy that no later call is likely to need. */
  async drop(from: ArtifactFolder, id: string): Promise<void> {
    await this.remove(`${from.name}/${id}`);
  }

  async close(): Promise<void> {
    if (this.folder) await rm(this.folder, { recursive: true, force: true, maxRetries: 3 });
  }

  private newFile(): string {
    return join((this.folder ??= temporaryFolder()), randomUUID());
  }

  private async download(from: ArtifactFolder, id: string, key: string): Promise<string> {
    const file = this.newFile();
    try {
      await from.getFile(id, file);
      return file;
    } catch (error) {
      this.copies.delete(key);
      await rm(file, { force: true });
      throw error;
    }
  }

  private async evict(): Promise<void> {
    const unused = [...this.copies].filter(([, { users }]) => users === 0);
    for (const [key] of unused.slice(0, -UNUSED_KEPT)) await this.remove(key);
  }

  private async remove(key: string): Promise<void> {
    const copy = this.copies.get(key);
    if (!copy || copy.users > 0) return;
    this.copies.delete(key);
    await rm(await copy.file, { force: true });
  }
}
