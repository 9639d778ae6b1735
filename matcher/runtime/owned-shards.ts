import type { Unit } from '../../shared/kafka/client.ts';
import {
  earlierCountsOf,
  type Layout,
  layoutOf,
  nameOf,
  type ShardId,
  shardsOf,
  suffixOf,
} from '../../shared/layout.ts';
import type { ShardContext } from './shard-context.ts';
import { ShardOwner } from './shard-owner.ts';

/** The group's name for a layout's shards. A source's topics go by `SERIAL/TOPIC`. */
const SHARDS = 'shards';
const resourceOf = (layout: Layout): string => SHARDS + suffixOf(layout);

export const isShard = ({ resource }: Unit): boolean => resource.startsWith(SHARDS);

/** The shards that the group gives this matcher. While the cluster grows they are of two layouts. */
export class OwnedShards {
  private readonly context: ShardContext;
  /** The latest owner of each, by name. */
  private readonly owners = new Map<string, ShardOwner>();

  constructor(context: ShardContext) {
    this.context = context;
  }

  /** The shard count of each layout that is at work, for the group to share out. */
  resources(): Record<string, number> {
    return Object.fromEntries(this.layouts().map((layout) => [resourceOf(layout), layout.shardCount]));
  }

  assign(unit: Unit, confirm: () => Promise<boolean>, signal: AbortSignal): void {
    const id = this.idOf(unit);
    const lease = { confirm, after: this.owners.get(nameOf(id))?.done, signal };
    this.owners.set(nameOf(id), new ShardOwner(this.context, id, lease));
  }

  async revoke(unit: Unit, how: 'handover' | 'lost'): Promise<void> {
    await this.owners.get(nameOf(this.idOf(unit)))?.release(how);
  }

  /** Calls `onResourcesChanged` at each change of layout, and removes the local copies of shards that have ended. */
  async followLayout(onResourcesChanged: () => void, signal: AbortSignal): Promise<void> {
    const { feed, worker } = this.context;
    for (let seen = feed.layout; ; seen = feed.layout, onResourcesChanged()) {
      this.removeEndedCopies().catch((error: unknown) =>
        worker.log.warn({ cause: String(error) }, 'could not remove the local copies of earlier shards'),
      );
      if (!(await feed.changed.until(() => feed.layout !== seen, signal))) return;
    }
  }

  private async removeEndedCopies(): Promise<void> {
    const { copies, feed } = this.context;
    const oldestAtWork = this.layouts()[0];
    const ended = earlierCountsOf(oldestAtWork).flatMap((count) => shardsOf(layoutOf(feed.layout, count)));
    for (const name of ended.map(nameOf)) {
      await this.owners.get(name)?.done;
      await copies.destroy(name);
    }
  }

  /** Oldest first. */
  private layouts(): Layout[] {
    const { layout } = this.context.feed;
    return layout.growth ? [layoutOf(layout, layout.growth.fromShardCount), layout] : [layout];
  }

  private idOf({ resource, partition }: Unit): ShardId {
    const { layout } = this.context.feed;
    const shardCount = resource === SHARDS ? layout.firstShardCount : Number(resource.split('-')[1]);
    return { ...layoutOf(layout, shardCount), index: partition };
  }
}
