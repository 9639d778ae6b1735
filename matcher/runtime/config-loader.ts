import type { TagSetConfig } from '../../shared/config/change.ts';
import { sleep } from '../../shared/runtime/retry.ts';
import type { Pace, Store } from '../../shared/storage/store.ts';
import { type OpenTagShard, openTagShard } from '../../shared/tags/open-tag-shard.ts';
import type { RuleBook } from '../core/rules/rule-book.ts';
import type { ShardConfig } from '../core/rules/shard-config.ts';
import { SubjectTags } from '../core/rules/subject-tags.ts';
import type { Geography } from './geography.ts';
import { type LoadedSideTables, SideTables } from './side-tables.ts';

/** A read takes longer on a busy machine, and so earns a longer rest just when matching needs it. */
const REST_FACTOR = 3;
const MIN_REST_MS = 6;
const MAX_REST_MS = 100;

/** Loads what a config refers to, for one shard: the cell table, and that shard's tags that rules read. */
export class ConfigLoader {
  private readonly book: RuleBook;
  private readonly geography: Geography;
  private readonly store: Store;
  private readonly shard: number;
  private readonly sideTables: SideTables;
  /** By directory. */
  private readonly tagShards = new Map<string, Promise<OpenTagShard>>();
  /** The sets of the config that was last asked for. */
  private inForce: TagSetConfig[] = [];

  constructor(context: { book: RuleBook; geography: Geography; store: Store }, shard: number) {
    this.book = context.book;
    this.geography = context.geography;
    this.store = context.store;
    this.shard = shard;
    this.sideTables = new SideTables(context, shard);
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
    const { lists, ...sideTables } = await this.sideTables.load(number);
    return { number, book, coverage, ...sideTables, tags: await this.loadTags(number, lists) };
  }

  /** Loads now what a later config will need of a set. It rests between reads, so that matching keeps its pace. */
  async preload(set: TagSetConfig, signal: AbortSignal): Promise<void> {
    const tags = this.tagsReadIn(set);
    if (tags.length === 0) return;
    let owedMs = 0;
    const rested: Pace = async (work) => {
      const startedAtMs = Date.now();
      const result = await work;
      owedMs += REST_FACTOR * (Date.now() - startedAtMs);
      const restMs = owedMs < MIN_REST_MS ? 0 : Math.min(MAX_REST_MS, owedMs);
      if (restMs === 0) return result;
      owedMs = 0;
      await sleep(restMs, signal);
      return result;
    };
    const rows = await this.open(set, rested);
    for (const tag of tags) if (!signal.aborted) await rows.addColumns([tag], rested);
  }

  /** Lets go of all but the versions in force, the newest and the staged. */
  dropUnneeded(): void {
    const { history, latestNumber } = this.book;
    const ahead = [history['tag-set'], history['next-tag-set']].flatMap((sets) => [
      ...sets.allAt(latestNumber).values(),
    ]);
    const needed = [...this.inForce, ...ahead].filter((set) => this.tagsReadIn(set).length > 0);
    for (const directory of this.tagShards.keys()) {
      if (!needed.some((set) => set.directory === directory)) this.tagShards.delete(directory);
    }
  }

  private async loadTags(number: number, lists: LoadedSideTables['lists']): Promise<SubjectTags> {
    this.inForce = [...this.book.history['tag-set'].allAt(number).values()];
    this.dropUnneeded();
    const sets: { rows: OpenTagShard; tags: string[] }[] = [];
    for (const set of this.inForce) {
      const tags = this.tagsReadIn(set, number);
      if (tags.length === 0) continue;
      const rows = await this.open(set);
      // What only a later config reads is the preloader's to load.
      if (!tags.every((tag) => rows.isLoaded(tag))) await rows.addColumns(tags);
      rows.dropColumnsBut(this.tagsReadIn(set));
      sets.push({ rows, tags });
    }
    return new SubjectTags([...sets, ...lists]);
  }

  private tagsReadIn(set: TagSetConfig, through?: number): string[] {
    const tagsRead = this.book.tagsRead(through);
    return set.tags.map(({ name }) => name).filter((name) => tagsRead.has(name));
  }

  private open(set: TagSetConfig, pace?: Pace): Promise<OpenTagShard> {
    let opening = this.tagShards.get(set.directory);
    if (opening === undefined) {
      opening = openTagShard(this.store, set, this.shard, pace);
      opening.catch(() => this.tagShards.delete(set.directory));
      this.tagShards.set(set.directory, opening);
    }
    return opening;
  }
}
