/** The lists and tag sets that were loaded after a backup. Kafka says where they are, and storage may still have them. */

import type { Queryable } from '../../../shared/database/database.ts';
import { storedShards, type TableStorage } from '../../../shared/storage/shard-files.ts';
import { hasWholeShards } from '../../../shared/storage/whole-files.ts';
import { openTagShard } from '../../../shared/tags/open-tag-shard.ts';
import type { SinceBackup } from './since.ts';

/** How many subjects each holds, by directory, for those that storage has whole. */
export type TableSizes = ReadonlyMap<string, number>;

/** It reads storage, which is too slow for a transaction. */
export async function measureNewerTables(storage: TableStorage, since: SinceBackup): Promise<TableSizes> {
  const sizes = new Map<string, number>();
  for (const { value } of (['opt-out-list', 'audience', 'tag-set'] as const).flatMap((kind) =>
    since.newerOfKind(kind),
  )) {
    if (!value || !('directory' in value) || !(await hasWholeShards(storage, value.directory))) continue;
    let size = 0;
    for (const shard of storedShards(value.directory, storage))
      size += (await openTagShard(storage.store, value.directory, shard)).index.size;
    sizes.set(value.directory, size);
  }
  return sizes;
}

/** Enters it in the ledger. Its job is unknown, or was still running at the backup. Only a draft needs to name one. */
export async function adoptVersion(tx: Queryable, directory: string): Promise<void> {
  await tx.query(
    `INSERT INTO stored_versions (key, job, attempt, state) VALUES ($1, '', 0, 'live')
     ON CONFLICT (key) DO UPDATE SET state = 'live', retired_by = NULL, retired_at = NULL`,
    [directory],
  );
}
