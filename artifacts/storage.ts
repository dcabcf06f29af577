/** Whether a write must outlast a power cut, or may wait in the system's cache. */
export type Durability = 'synced' | 'cached';

/** Somewhere to keep bytes under keys such as `folder/name`. It knows nothing of hashes. */
export interface Storage {
  /** Readers see the old bytes or the new, never a part. */
  write(key: string, bytes: Uint8Array, durability: Durability): Promise<void>;
  /** Null when there is no such key. */
  read(key: string): Promise<Uint8Array | null>;
  /** As `write`, from a local file of any size. */
  upload(key: string, file: string): Promise<void>;
  /** As `upload`, for a file that is not needed afterwards. */
  move(key: string, file: string): Promise<void>;
  /** Where a key lies on this machine. Absent for storage that is no folder. */
  pathOf?(key: string): string;
  /** As `read`, into a local file. False when there is no such key. */
  download(key: string, file: string): Promise<boolean>;
  has(key: string): Promise<boolean>;
  /** The keys beneath a folder, at any depth. */
  list(folder: string): Promise<string[]>;
  remove(keys: string[]): Promise<void>;
  removeFolder(folder: string): Promise<void>;
}
