import type { Store } from '../../shared/storage/store.ts';
import { type OpenTagShard, openTagShard } from '../../shared/tags/open-tag-shard.ts';
import type { RuleBook } from '../core/rules/rule-book.ts';
import type { ShardConfig } from '../core/rules/shard-config.ts';
import { SubjectTags } from '../core/rules/subject-tags.ts';
import type { Geography } from './geography.ts';

/** Loads what a config refers to, for one shard: the cell table, and that shard's tags that rules read. */
export class ConfigLoader {
  private readonly book: RuleBook;
  private readonly geography: Geography;
  private readonly store: Store;
  private readonly shard: number;
  /** By directory. */
  private tagShards = new Map<string, OpenTagShard>();

  constructor(context: { book: RuleBook; geography: Geography; store: Store }, shard: number) {
    this.book = context.book;
    this.geography = context.geography;
    this.store = context.store;
    this.shard = shard;
  }

  /** The book must have reached `number`. */
  async load(number: number, current?: ShardConfig): Promise<ShardConfig> {
    const { book } = this;
    const hasMapChanged =
      current === undefined ||
      book.changesBetween(current.number, number).some(({ kind }) => kind === 'fence' || kind === 'cells');
    const coverage = hasMapChanged
      ? await this.geography.coverageAt(number, current?.coverage)
      : current.coverage;
    return { number, book, coverage, tags: await this.loadTags(number) };
  }

  private async loadTags(number: number): Promise<SubjectTags> {
    const tagsRead = this.book.tagsRead();
    const tagShards = new Map<string, OpenTagShard>();
    const sets: { rows: OpenTagShard; tags: string[] }[] = [];
    for (const set of this.book.history['tag-set'].allAt(number).values()) {
      const tags = set.tags.map(({ name }) => name).filter((name) => tagsRead.has(name));
      if (tags.length === 0) continue;
      const rows = this.tagShards.get(set.directory) ?? (await openTagShard(this.store, set, this.shard));
      await rows.keepColumns(tags);
      tagShards.set(set.directory, rows);
      sets.push({ rows, tags });
    }
    this.tagShards = tagShards;
    return new SubjectTags(sets);
  }
}
