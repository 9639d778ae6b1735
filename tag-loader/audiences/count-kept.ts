import { readShardCount } from '../../shared/database/cluster.ts';
import { openTagShard } from '../../shared/tags/open-tag-shard.ts';
import type { LoadContext } from '../load.ts';

/** How many subjects of the list in `oldDirectory` are also on the list that this job has stored. */
export async function countKept(oldDirectory: string, { db, store, version }: LoadContext): Promise<number> {
  const shardCount = await readShardCount(db);
  let count = 0;
  for (let shard = 0; shard < shardCount; shard++) {
    const { index } = await openTagShard(store, { directory: oldDirectory, tags: [] }, shard);
    const next = await openTagShard(store, { directory: version, tags: [] }, shard);
    for (let row = 0; row < index.size; row++) if (next.rowOf(index.keyAt(row)) >= 0) count++;
  }
  return count;
}
