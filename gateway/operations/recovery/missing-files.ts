import type { Change } from '../../../shared/config/change.ts';
import { latestOf } from '../../../shared/config/latest.ts';
import type { TableStorage } from '../../../shared/storage/shard-files.ts';
import { hasWholeFile, hasWholeShards } from '../../../shared/storage/whole-files.ts';

async function isStored(storage: TableStorage, { kind, value }: Change): Promise<boolean> {
  if (value === null || kind === 'next-tag-set') return true;
  if (kind === 'cells') return hasWholeFile(storage.store, value.file);
  const table = kind === 'live-tag' ? value.history : value;
  return table && 'directory' in table ? hasWholeShards(storage, table.directory) : true;
}

/** Names each table in force after one of these logs that storage lacks. A shard that needs one cannot start. */
export async function findMissingTables(storage: TableStorage, logs: readonly Change[][]): Promise<string[]> {
  const missing = new Set<string>();
  for (const change of logs.flatMap(latestOf))
    if (!(await isStored(storage, change))) missing.add(`${change.kind} ${change.key}`);
  return [...missing];
}
