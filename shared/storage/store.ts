import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Readable } from 'node:stream';
import { type S3Settings, s3LocationOf } from './s3-location.ts';

/** Is handed each few megabytes that are read from a disk, and may rest before it resolves. A network needs none. */
export type Pace = <T>(slice: Promise<T>) => Promise<T>;

export interface ByteRange {
  offset: number;
  length: number;
}

export interface StoredFile {
  key: string;
  writtenAtMs: number;
}

/** Immutable files by key. A key is a path such as `tags/crm/shard-3`; the keys below one form a folder. */
export interface Store {
  /** Atomic and durable: once it resolves the file survives a power cut, and until then nobody sees it. */
  put(key: string, data: Uint8Array | Readable): Promise<void>;
  /** Rejects if the file is missing or ends inside the range. */
  read(key: string, range?: ByteRange, pace?: Pace): Promise<Buffer>;
  size(key: string): Promise<number>;
  /** The files in a folder, at any depth, with what interrupted writes left behind. */
  list(folder: string): Promise<StoredFile[]>;
  /** Removes a file or a folder, if it is there. An old version that the store will not let go stays, out of sight. */
  remove(key: string): Promise<void>;
  /**
   * Removes what these folders hold out of sight: old versions of files, and writes that broke off before `idleSinceMs`.
   * Rejects with an InputError if the store refuses, or would refuse when one of the files or folders `due` is removed.
   */
  removeRemnants(folders: readonly string[], idleSinceMs: number, due?: readonly string[]): Promise<void>;
  /** Lends the file as a path on this machine, which is good until `use` settles. */
  withLocalFile<T>(key: string, use: (path: string) => Promise<T>): Promise<T>;
}

export interface StorageSettings extends S3Settings {
  WEIR_STORAGE: string;
  WEIR_SCRATCH_DIR?: string;
}

/** Beside the store if that is a directory, as the temporary folder is often small, or memory. */
export function scratchFolderOf(settings: StorageSettings): string {
  const { WEIR_STORAGE: location, WEIR_SCRATCH_DIR: given } = settings;
  return given ?? (s3LocationOf(location, settings) ? tmpdir() : join(location, 'scratch'));
}
