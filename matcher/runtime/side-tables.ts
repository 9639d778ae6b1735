import { OPT_OUT_LIST_KEY } from '../../shared/config/change.ts';
import { decodeHistoryShard, type HistoryShard } from '../../shared/live-tags/history-shard.ts';
import type { Store } from '../../shared/storage/store.ts';
import { openTagShard } from '../../shared/tags/open-tag-shard.ts';
import { shardFile } from '../../shared/tags/shard-format.ts';
import type { TagRows } from '../../shared/tags/tag-shard.ts';
import { listAsTag, listTag } from '../core/rules/audiences.ts';
import type { RuleBook } from '../core/rules/rule-book.ts';

export interface LoadedSideTables {
  lists: { rows: TagRows; tags: string[] }[];
  optOutList: TagRows | undefined;
  /** By directory. */
  liveHistories: ReadonlyMap<string, HistoryShard>;
}

/** One shard's part of the opt-out list, and of the audience lists and live tags' histories that rules read. */
export class SideTables {
  private readonly book: RuleBook;
  private readonly store: Store;
  private readonly shard: number;
  /** By directory. */
  private lists = new Map<string, TagRows>();
  private histories = new Map<string, HistoryShard>();

  constructor({ book, store }: { book: RuleBook; store: Store }, shard: number) {
    this.book = book;
    this.store = store;
    this.shard = shard;
  }

  async load(number: number): Promise<LoadedSideTables> {
    const { book, store, shard } = this;
    const tagsRead = book.tagsRead();
    const lists = new Map<string, TagRows>();
    const asTags: LoadedSideTables['lists'] = [];
    for (const audience of book.history.audience.allAt(number).values()) {
      if (!('directory' in audience && tagsRead.has(listTag(audience)))) continue;
      const { directory } = audience;
      const rows =
        this.lists.get(directory) ?? listAsTag(await openTagShard(store, { directory, tags: [] }, shard));
      lists.set(directory, rows);
      asTags.push({ rows, tags: [listTag(audience)] });
    }
    const optOuts = book.history['opt-out-list'].at(OPT_OUT_LIST_KEY, number);
    const optOutList =
      optOuts &&
      (this.lists.get(optOuts.directory) ?? (await openTagShard(store, { ...optOuts, tags: [] }, shard)));
    if (optOuts && optOutList) lists.set(optOuts.directory, optOutList);
    const histories = new Map<string, HistoryShard>();
    for (const [name, { history }] of book.history['live-tag'].allAt(number)) {
      if (history === null || !tagsRead.has(name)) continue;
      const { directory } = history;
      const rows =
        this.histories.get(directory) ?? decodeHistoryShard(await store.read(shardFile(directory, shard)));
      histories.set(directory, rows);
    }
    this.lists = lists;
    this.histories = histories;
    return { lists: asTags, optOutList, liveHistories: histories };
  }
}
