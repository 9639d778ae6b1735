import type { CellTable } from '../../../shared/cells/cell-table.ts';
import {
  CELL_TABLE_KEY,
  type ConfigKind,
  OPT_OUT_LIST_KEY,
  type TagSetConfig,
} from '../../../shared/config/change.ts';
import type { ConfigBuilder, LoadedTables, TableNeeds } from '../../../shared/config/config-loader.ts';
import type { TagRows } from '../../../shared/tags/tag-shard.ts';
import { listAsTag, listTag } from './audiences.ts';
import { Coverages, type Outlook } from './coverages.ts';
import type { RuleBook } from './rule-book.ts';
import type { ShardConfig } from './shard-config.ts';
import { SubjectTags } from './subject-tags.ts';

/** A matcher's shards are at most a few markers apart. One that is further behind builds its own. */
const COVERAGES_KEPT = 3;
const KINDS_THAT_SHAPE_COVERAGE: readonly ConfigKind[] = ['cells', 'fence', 'subscription', 'scenario'];

/** Says which tables a config needs, and makes a shard's config of them. The shards of one rule book share one. */
export class ShardConfigBuilder implements ConfigBuilder<ShardConfig> {
  private readonly book: RuleBook;
  private recent: Coverages[] = [];
  /** A list that has not changed must stay the same column, or the shard would take its tags for new. */
  private readonly listsAsTags = new WeakMap<TagRows, TagRows>();

  constructor(book: RuleBook) {
    this.book = book;
  }

  needsAt(number: number, current?: ShardConfig): TableNeeds {
    const { entities } = this.book;
    const tagsRead = this.book.tagsRead();
    const audienceLists = [...entities.audience.allAt(number).values()].flatMap((audience) =>
      'directory' in audience && tagsRead.has(listTag(audience)) ? audience.directory : [],
    );
    // A match that waits for another source outlives its rule, and then still reads the tag's history.
    const mayWait = entities.source.allAt(number).size > 1;
    return {
      cellsFile: this.keptCells(number, current)
        ? undefined
        : entities.cells.at(CELL_TABLE_KEY, number)?.file,
      sets: [...entities['tag-set'].allAt(number).values()],
      lists: audienceLists.concat(entities['opt-out-list'].at(OPT_OUT_LIST_KEY, number)?.directory ?? []),
      histories: [...entities['live-tag'].allAt(number)].flatMap(([name, tag]) =>
        tag.history !== null && (mayWait || tagsRead.has(name)) ? tag.history.directory : [],
      ),
    };
  }

  setsAhead(): TagSetConfig[] {
    const { entities, latestNumber } = this.book;
    return [entities['tag-set'], entities['next-tag-set']].flatMap((sets) => [
      ...sets.allAt(latestNumber).values(),
    ]);
  }

  tagsReadIn(set: TagSetConfig, through?: number): string[] {
    const tagsRead = this.book.tagsRead(through);
    return set.tags.map(({ name }) => name).filter((name) => tagsRead.has(name));
  }

  build(number: number, { cells, sets, lists, histories }: LoadedTables, current?: ShardConfig): ShardConfig {
    const { book } = this;
    const audienceLists = [...book.entities.audience.allAt(number).values()].flatMap((audience) => {
      const list = 'directory' in audience && lists.get(audience.directory);
      return list ? { rows: this.asTag(list), tags: [listTag(audience)] } : [];
    });
    const optOuts = book.entities['opt-out-list'].at(OPT_OUT_LIST_KEY, number);
    return {
      number,
      book,
      coverages: this.coveragesAt(number, this.keptCells(number, current) ?? cells, current),
      tags: new SubjectTags([...sets, ...audienceLists]),
      optOutList: optOuts && lists.get(optOuts.directory),
      liveHistories: histories,
    };
  }

  /**
   * The same config without the fences that a later change has cut off, or undefined if none has come. For a shard that
   * is far behind, and for one that is restored, since its last owner may have dropped them. See `findUse`.
   */
  lookAhead(config: ShardConfig): ShardConfig | undefined {
    const { number, coverages } = config;
    const { lastCut } = this.book.fenceUses;
    if (lastCut <= Math.max(number, coverages.outlook.foreseenThrough)) return undefined;
    const outlook = { number, foreseenThrough: lastCut };
    return { ...config, coverages: this.sharedCoverages(outlook, coverages.cells, coverages) };
  }

  private keptCells(number: number, current: ShardConfig | undefined): CellTable | undefined {
    return current && !this.hasChanged(['cells'], current, number) ? current.coverages.cells : undefined;
  }

  private hasChanged(kinds: readonly ConfigKind[], since: ShardConfig, number: number): boolean {
    return this.book.changesBetween(since.number, number).some(({ kind }) => kinds.includes(kind));
  }

  private coveragesAt(number: number, cells: CellTable, current: ShardConfig | undefined): Coverages {
    if (current && !this.hasChanged(KINDS_THAT_SHAPE_COVERAGE, current, number)) return current.coverages;
    const foreseen = current?.coverages.outlook.foreseenThrough ?? 0;
    const outlook = { number, foreseenThrough: foreseen > number ? foreseen : 0 };
    return this.sharedCoverages(outlook, cells, current?.coverages);
  }

  private sharedCoverages(outlook: Outlook, cells: CellTable, current: Coverages | undefined): Coverages {
    const known = this.recent.find(
      (each) =>
        each.cells === cells &&
        each.outlook.number === outlook.number &&
        each.outlook.foreseenThrough === outlook.foreseenThrough,
    );
    if (known !== undefined) return known;
    const coverages = new Coverages(this.book, outlook, cells, current ?? this.recent[0]);
    this.recent = [coverages, ...this.recent].slice(0, COVERAGES_KEPT);
    return coverages;
  }

  private asTag(list: TagRows): TagRows {
    const rows = this.listsAsTags.get(list) ?? listAsTag(list);
    this.listsAsTags.set(list, rows);
    return rows;
  }
}
