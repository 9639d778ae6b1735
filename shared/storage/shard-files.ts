/**
 * A table of subjects is stored as a directory with one file for each shard. The directory's name says how many
 * shards it was cut for, so whoever has the name has the count:
 *
 *     tag-set/JOB-1.32-shards/shard-0 … shard-31
 *     tag-set/JOB-1/shard-0 …                        no count: cut for the cluster's first layout
 *
 * Files are never cut again when the cluster grows. A shard takes its own rows from the file of its ancestor.
 */
import { ancestorOf, heirsOf, type Layout, type ShardId, shardsOf } from '../layout.ts';
import { type SubjectKey, shardOf } from '../subject.ts';
import type { Store } from './store.ts';

const COUNT = /\.(\d+)-shards$/;

/** For a replay, which has all subjects in one shard. */
export const ONLY_SHARD: ShardId = { index: 0, shardCount: 1, firstShardCount: 1 };

/** All that is needed to read or write a directory by its name. Neither changes when the cluster grows. */
export interface TableStorage {
  store: Store;
  firstShardCount: number;
}

/** The name of a directory that is cut for `shardCount`. */
export const cutFor = (name: string, shardCount: number): string => `${name}.${shardCount}-shards`;

/** The layout that a directory is cut for. */
export function cutOf(directory: string, { firstShardCount }: Pick<Layout, 'firstShardCount'>): Layout {
  return { shardCount: Number(COUNT.exec(directory)?.[1] ?? firstShardCount), firstShardCount };
}

/** One for each of the directory's files. Going through a table by these reads nothing twice. */
export function storedShards(directory: string, cluster: Pick<Layout, 'firstShardCount'>): ShardId[] {
  return shardsOf(cutOf(directory, cluster));
}

export const shardFile = (directory: string, index: number): string => `${directory}/shard-${index}`;

export function shardHolding(key: SubjectKey, layout: Layout): ShardId {
  return { ...layout, index: shardOf(key, layout.shardCount) };
}

/** The shards of the directory's own layout whose files have this shard's subjects. */
export function filesFor(directory: string, shard: ShardId): ShardId[] {
  const { shardCount } = cutOf(directory, shard);
  return shardCount > shard.shardCount ? heirsOf(shard, shardCount) : [ancestorOf(shard, shardCount)];
}
