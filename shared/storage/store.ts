import type { Readable } from 'node:stream';
import { DirectoryStore } from './directory-store.ts';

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
  read(key: string, range?: ByteRange): Promise<Buffer>;
  size(key: string): Promise<number>;
  /** The files in a folder, at any depth, with what interrupted writes left behind. */
  list(folder: string): Promise<StoredFile[]>;
  /** Removes a file or a folder, if it is there. */
  remove(key: string): Promise<void>;
  /** Lends the file as a path on this machine, which is good until `use` settles. */
  withLocalFile<T>(key: string, use: (path: string) => Promise<T>): Promise<T>;
}

export function openStore(location: string): Store {
  return new DirectoryStore(location);
}
