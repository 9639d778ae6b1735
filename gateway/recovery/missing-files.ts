import type { Change } from '../../shared/config/change.ts';
import { latestOf } from '../../shared/config/latest.ts';
import type { Store } from '../../shared/storage/store.ts';
import { shardFile } from '../../shared/tags/shard-format.ts';

/** A version is put in force only once it is whole, so one of its files stands for all. */
function fileOf({ kind, value }: Change): string | undefined {
  if (value === null) return undefined;
  if (kind === 'cells') return value.file;
  const table = kind === 'live-tag' ? value.history : value;
  return kind !== 'next-tag-set' && table && 'directory' in table ? shardFile(table.directory, 0) : undefined;
}

export async function isStored(store: Store, file: string): Promise<boolean> {
  const folder = file.slice(0, file.lastIndexOf('/'));
  return (await store.list(folder)).some(({ key }) => key === file);
}

/** Names each table in force after these changes that storage lacks. A shard that needs one cannot start. */
export async function findMissingTables(store: Store, changes: readonly Change[]): Promise<string[]> {
  const missing: string[] = [];
  for (const change of latestOf(changes)) {
    const file = fileOf(change);
    if (file !== undefined && !(await isStored(store, file))) missing.push(`${change.kind} ${change.key}`);
  }
  return missing;
}
