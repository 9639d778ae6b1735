import { storedShards, type TableStorage } from '../../shared/storage/shard-files.ts';
import { openTagShard } from '../../shared/tags/open-tag-shard.ts';

/** How many subjects of the list in `old` are also on the list in `next`. */
export async function countKept(storage: TableStorage, old: string, next: string): Promise<number> {
  let count = 0;
  for (const shard of storedShards(old, storage)) {
    const { index } = await openTagShard(storage.store, old, shard);
    const rows = await openTagShard(storage.store, next, shard);
    for (let row = 0; row < index.size; row++) if (rows.rowOf(index.keyAt(row)) >= 0) count++;
  }
  return count;
}
