/** A copy of storage that was cut short may have only some of a table's files, and may have stopped inside one. */

import { endsAsWritten } from './sectioned-file.ts';
import { shardFile, storedShards, type TableStorage } from './shard-files.ts';
import type { Store } from './store.ts';

async function hasAll(store: Store, folder: string, files: readonly string[]): Promise<boolean> {
  const listed = new Set((await store.list(folder)).map(({ key }) => key));
  for (const file of files) {
    if (!listed.has(file)) return false;
    if (!(await endsAsWritten(await store.size(file), (range) => store.read(file, range)))) return false;
  }
  return true;
}

/** For a table that is one file, as the cells are. */
export function hasWholeFile(store: Store, file: string): Promise<boolean> {
  return hasAll(store, file.slice(0, file.lastIndexOf('/')), [file]);
}

export function hasWholeShards(storage: TableStorage, directory: string): Promise<boolean> {
  const files = storedShards(directory, storage).map(({ index }) => shardFile(directory, index));
  return hasAll(storage.store, directory, files);
}
