/**
 * How subjects are spread over shards. A shard owns a range of hashes, so growing splits each one cleanly:
 *
 *     2 shards   │           0           │           1           │
 *     8 shards   │  0  │  1  │  2  │  3  │  4  │  5  │  6  │  7  │     4 to 7 are the heirs of 1, their parent
 *
 * A count is never used twice, so it names its layout. Each layout has topics of its own, and whoever still works
 * by an earlier one cannot disturb it.
 */

export const MAX_SHARDS = 4096;

export interface Layout {
  shardCount: number;
  /** The count that the cluster was set up with. Whatever is stored without a count was cut for this one. */
  firstShardCount: number;
}

/** One shard of one layout. */
export interface ShardId extends Layout {
  index: number;
}

/** A change of layout, from the moment that shards can learn of it until the earlier topics are gone. */
export interface Growth {
  fromShardCount: number;
  /** The earlier shards stop before the first entry of their logs that has this config number, or a later one. */
  splitNumber: number;
}

export interface ClusterLayout extends Layout {
  growth: Growth | null;
}

export function firstLayout(shardCount: number): ClusterLayout {
  return { shardCount, firstShardCount: shardCount, growth: null };
}

/** The same cluster's layout of another count. */
export function layoutOf({ firstShardCount }: Layout, shardCount: number): Layout {
  return { shardCount, firstShardCount };
}

/** The layouts whose topics are in use, oldest first. */
export function layoutsAtWork(layout: ClusterLayout): Layout[] {
  return layout.growth ? [layoutOf(layout, layout.growth.fromShardCount), layout] : [layout];
}

export function shardsOf({ shardCount, firstShardCount }: Layout): ShardId[] {
  return Array.from({ length: shardCount }, (_, index) => ({ index, shardCount, firstShardCount }));
}

/** The shard that had this one's subjects when there were `earlierCount`. */
export function ancestorOf(shard: ShardId, earlierCount: number): ShardId {
  return {
    ...layoutOf(shard, earlierCount),
    index: Math.floor((shard.index * earlierCount) / shard.shardCount),
  };
}

/** The shards that have this one's subjects once there are `laterCount`. */
export function heirsOf(shard: ShardId, laterCount: number): ShardId[] {
  const each = laterCount / shard.shardCount;
  return shardsOf(layoutOf(shard, laterCount)).slice(shard.index * each, (shard.index + 1) * each);
}

/** What tells the names of a layout's topics and files from the others'. The first layout's have nothing. */
export function suffixOf({ shardCount, firstShardCount }: Layout): string {
  return shardCount === firstShardCount ? '' : `-${shardCount}`;
}

/** Unique among all of a cluster's layouts. */
export function nameOf(shard: ShardId): string {
  return suffixOf(shard) === '' ? String(shard.index) : `${shard.index}-of-${shard.shardCount}`;
}

/** The counts that a cluster of this layout may have had before. */
export function earlierCountsOf({ shardCount, firstShardCount }: Layout): number[] {
  const counts: number[] = [];
  for (let count = firstShardCount; count < shardCount; count *= 2) counts.push(count);
  return counts;
}

/** A layout as the config has it. `fromShardCount` is there for as long as the earlier shards may be needed. */
export interface LayoutConfig extends Layout {
  fromShardCount?: number;
}

export function layoutSetBy(
  changeNumber: number,
  { fromShardCount, ...layout }: LayoutConfig,
): ClusterLayout {
  return { ...layout, growth: fromShardCount ? { fromShardCount, splitNumber: changeNumber } : null };
}
