/**
 * How far the archive has read each partition. A shard's position stays when its layout is replaced, and its heirs
 * get theirs once its log has been read to the split.
 */

import { readLayout } from '../../shared/database/cluster.ts';
import type { Queryable } from '../../shared/database/database.ts';
import { ancestorOf, layoutsAtWork, type ShardId, shardsOf } from '../../shared/layout.ts';
import { ARCHIVED_GROUP, topicsOf } from '../../shared/topics.ts';
import type { ArchiverContext } from '../context.ts';
import type { ShardFollowerState } from './shard-follower.ts';

export interface Position<State = object> {
  topic: string;
  partition: number;
  nextOffset: number;
  state: State;
}

export const selectPositions = <State>(
  db: Queryable,
  topics: readonly string[],
): Promise<Position<State>[]> =>
  db.query(
    'SELECT topic, partition, next_offset AS "nextOffset", state FROM archive_positions WHERE topic = ANY($1)',
    [topics],
  );

/** The shard, and then whichever had its subjects under each count that the cluster may have had before. */
export function lineageOf(shard: ShardId): ShardId[] {
  return shard.shardCount > shard.firstShardCount
    ? [shard, ...lineageOf(ancestorOf(shard, shard.shardCount / 2))]
    : [shard];
}

/** What the archive knows of the shard's subjects: its own state, or else that of its nearest ancestor with one. */
export async function latestStateOf(db: Queryable, shard: ShardId): Promise<ShardFollowerState> {
  const lineage = lineageOf(shard);
  const [latest] = await db.query<{ state: ShardFollowerState }>(
    `SELECT state FROM unnest($1::text[], $2::integer[]) WITH ORDINALITY AS lineage (topic, partition, age)
     JOIN archive_positions USING (topic, partition) ORDER BY age LIMIT 1`,
    [lineage.map((each) => topicsOf(each).shardLog), lineage.map(({ index }) => index)],
  );
  return latest?.state ?? {};
}

/** Kafka forgets these a week after the last archiver has stopped, and the shards then trim without it. */
export async function mirrorPositions({ db, kafka }: ArchiverContext): Promise<void> {
  for (const layout of layoutsAtWork(await readLayout(db))) {
    const topic = topicsOf(layout).shardLog;
    const stored = await selectPositions(db, [topic]);
    const offsets = new Map(stored.map(({ partition, nextOffset }) => [partition, nextOffset]));
    await kafka.admin.commitGroupOffsets(
      ARCHIVED_GROUP,
      shardsOf(layout).map(({ index }) => ({ topic, partition: index, offset: offsets.get(index) ?? 0 })),
    );
  }
}
