import { InputError } from '../input-error.ts';
import type { ClusterLayout } from '../layout.ts';
import type { Queryable } from './database.ts';

const DEFAULT_SHARD_COUNT = 16;

/** Rejects until a gateway has set the cluster up. */
export async function readShardCount(db: Queryable): Promise<number> {
  const [cluster] = await db.query<{ shard_count: number }>('SELECT shard_count FROM cluster');
  if (!cluster) throw new Error('the cluster is not set up yet: start a gateway');
  return cluster.shard_count;
}

/** Rejects until a gateway has set the cluster up. It changes while Weir runs, under the config lock. */
export async function readLayout(db: Queryable): Promise<ClusterLayout> {
  const [layout] = await db.query<ClusterLayout>(
    'SELECT shard_count AS "shardCount", first_shard_count AS "firstShardCount", growth FROM cluster',
  );
  if (!layout) throw new Error('the cluster is not set up yet: start a gateway');
  return layout;
}

/** The first call decides for good, since subjects are spread over shards by this number. */
export async function fixShardCount(db: Queryable, requested: number | undefined): Promise<number> {
  await db.query(
    'INSERT INTO cluster (shard_count, first_shard_count) VALUES ($1, $1) ON CONFLICT DO NOTHING',
    [requested ?? DEFAULT_SHARD_COUNT],
  );
  const shardCount = await readShardCount(db);
  if (requested !== undefined && requested !== shardCount) {
    throw new InputError(
      `WEIR_SHARDS is ${requested}, but this cluster was set up with ${shardCount} shards, which cannot change`,
    );
  }
  return shardCount;
}

/** SQL for the time before which nothing need be kept for the archive: now, if no archiver has ever run. */
export const ARCHIVE_START = "(SELECT now() - coalesce(archive_days, 0) * interval '1 day' FROM cluster)";

/** An older copy of the database knows nothing of the revocations since, so its accounts cannot be trusted. */
export async function setBehindKafka(db: Queryable, isBehind: boolean): Promise<void> {
  await db.query('UPDATE cluster SET is_behind_kafka = $1 WHERE is_behind_kafka <> $1', [isBehind]);
}

/** By the relay's last look, or by a config number that the shards have reported. */
export async function isBehindKafka(db: Queryable, reportedConfigNumber: number): Promise<boolean> {
  const rows = await db.query(
    'SELECT FROM cluster, config_counter WHERE is_behind_kafka OR last_change < $1',
    [reportedConfigNumber],
  );
  return rows.length > 0;
}
