import type { Change } from '../../shared/config/change.ts';
import { latestOf } from '../../shared/config/latest.ts';
import { endsAsWritten } from '../../shared/storage/sectioned-file.ts';
import type { Store } from '../../shared/storage/store.ts';
import { shardFile } from '../../shared/tags/shard-format.ts';

/** A copy that was cut short may have only some of a table's files, and may have stopped inside one. */
async function hasAll(store: Store, folder: string, files: readonly string[]): Promise<boolean> {
  const listed = new Set((await store.list(folder)).map(({ key }) => key));
  for (const file of files) {
    if (!listed.has(file)) return false;
    if (!(await endsAsWritten(await store.size(file), (range) => store.read(file, range)))) return false;
  }
  return true;
}

export function isWhole(store: Store, directory: string, shardCount: number): Promise<boolean> {
  const files = Array.from({ length: shardCount }, (_, shard) => shardFile(directory, shard));
  return hasAll(store, directory, files);
}

async function isStored(store: Store, shardCount: number, { kind, value }: Change): Promise<boolean> {
  if (value === null || kind === 'next-tag-set') return true;
  if (kind === 'cells') return hasAll(store, value.file.slice(0, value.file.lastIndexOf('/')), [value.file]);
  const table = kind === 'live-tag' ? value.history : value;
  return table && 'directory' in table ? isWhole(store, table.directory, shardCount) : true;
}

/** Names each table in force after one of these logs that storage lacks. A shard that needs one cannot start. */
export async function findMissingTables(
  store: Store,
  shardCount: number,
  logs: readonly Change[][],
): Promise<string[]> {
  const missing = new Set<string>();
  for (const change of logs.flatMap(latestOf))
    if (!(await isStored(store, shardCount, change))) missing.add(`${change.kind} ${change.key}`);
  return [...missing];
}
