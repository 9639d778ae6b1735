import type { Logger } from 'pino';
import type { TagSetConfig } from '../../shared/config/change.ts';
import type { ConfigLoader } from '../../shared/config/config-loader.ts';
import { retry } from '../../shared/runtime/retry.ts';
import type { Turns } from '../../shared/runtime/turns.ts';
import type { ShardStatus } from '../../shared/status/status-record.ts';
import type { ConfigFeed } from '../config-feed.ts';
import type { ShardConfig } from '../core/rules/shard-config.ts';

/**
 * Loads a shard's tags ahead of the markers that need them: versions that are staged, and whatever the newest
 * config reads. It decides nothing, as a marker waits for all that it needs in any case.
 */
export class TagPreloader {
  private readonly feed: ConfigFeed;
  /** A worker's shards preload one at a time, which leaves the processor and the disk to matching. */
  private readonly turns: Turns;
  private readonly loader: ConfigLoader<ShardConfig>;
  private readonly log: Logger;
  private readonly loadedKeys = new Set<string>();
  private loadedConfigNumber = 0;
  private tagsLoaded = new Set<string>();

  constructor(
    context: { feed: ConfigFeed; preloadTurns: Turns },
    loader: ConfigLoader<ShardConfig>,
    log: Logger,
  ) {
    this.feed = context.feed;
    this.turns = context.preloadTurns;
    this.loader = loader;
    this.log = log;
  }

  report(): Pick<ShardStatus, 'preloads' | 'loadedConfigNumber' | 'isLoadingTags'> {
    const { loadedConfigNumber } = this;
    // Also while it is still busy with a staged version, so that the relay goes on waiting.
    const isLoadingTags = loadedConfigNumber < this.feed.book.latestNumber && this.lacksTags();
    const preloads = [...this.staged().keys()].map((key) => ({ key, isDone: this.loadedKeys.has(key) }));
    return { preloads: preloads.length > 0 ? preloads : undefined, loadedConfigNumber, isLoadingTags };
  }

  /** `onLoaded` hears when tags that no rule read before are in memory: the relay is waiting for that. */
  async run(signal: AbortSignal, onLoaded: () => void): Promise<void> {
    const { book, changed } = this.feed;
    while (!signal.aborted) {
      const number = book.latestNumber;
      await retry({ what: 'load tags ahead', signal, log: this.log }, () => this.loadAhead(signal, onLoaded));
      await changed.until(() => book.latestNumber !== number, signal);
    }
  }

  private lacksTags(): boolean {
    return [...this.feed.book.tagsRead()].some((tag) => !this.tagsLoaded.has(tag));
  }

  private staged(): Map<string, TagSetConfig> {
    const { entities, latestNumber } = this.feed.book;
    return entities['next-tag-set'].allAt(latestNumber);
  }

  private async loadAhead(signal: AbortSignal, onLoaded: () => void): Promise<void> {
    const { entities, latestNumber } = this.feed.book;
    const staged = this.staged();
    this.loader.dropUnneeded();
    for (const key of this.loadedKeys) if (!staged.has(key)) this.loadedKeys.delete(key);
    const tagsRead = this.feed.book.tagsRead();
    const hasNewTags = this.lacksTags();
    const loadCurrent = async (): Promise<void> => {
      for (const set of entities['tag-set'].allAt(latestNumber).values())
        await this.loader.preload(set, signal);
    };
    await (hasNewTags ? this.turns.take(loadCurrent) : loadCurrent());
    this.tagsLoaded = tagsRead;
    this.loadedConfigNumber = latestNumber;
    if (hasNewTags) onLoaded();
    for (const [key, set] of staged) {
      await this.turns.take(async () => {
        if (!signal.aborted) await this.loader.preload(set, signal);
      });
      this.loadedKeys.add(key);
    }
  }
}
