/** The lists and tag sets that were loaded after a backup. Kafka says where they are, and storage may still have them. */
import type { Queryable } from '../../../shared/database/database.ts';
import type { Store } from '../../../shared/storage/store.ts';
import { hasWholeShards } from '../../../shared/storage/whole-files.ts';
import { openTagShard } from '../../../shared/tags/open-tag-shard.ts';
import type { SinceBackup } from './since.ts';

/** How many subjects each holds, by directory, for those that storage has whole. */
export type TableSizes = ReadonlyMap<string, number>;

/** It reads storage, which is too slow for a transaction. */
export async function measureNewerTables(
  store: Store,
  shardCount: number,
  since: SinceBackup,
): Promise<TableSizes> {
  const sizes = new Map<string, number>();
  for (const { value } of (['opt-out-list', 'audience', 'tag-set'] as const).flatMap((kind) =>
    since.newerOfKind(kind),
  )) {
    if (!value || !('directory' in value) || !(await hasWholeShards(store, value.directory, shardCount)))
      continue;
    let size = 0;
    for (let shard = 0; shard < shardCount; shard++)
      size += (await openTagShard(store, { directory: value.directory, tags: [] }, shard)).index.size;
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
