import type { CellTable } from '../../../shared/cells/cell-table.ts';
import { CELL_TABLE_KEY, OPT_OUT_LIST_KEY, type TagSetConfig } from '../../../shared/config/change.ts';
import type { ConfigBuilder, LoadedTables, TableNeeds } from '../../../shared/config/config-loader.ts';
import type { TagRows } from '../../../shared/tags/tag-shard.ts';
import { listAsTag, listTag } from './audiences.ts';
import { Coverage } from './coverage.ts';
import type { RuleBook } from './rule-book.ts';
import type { ShardConfig } from './shard-config.ts';
import { SubjectTags } from './subject-tags.ts';

/** A matcher's shards are at most a few markers apart. One that is further behind builds its own. */
const COVERAGES_KEPT = 3;

/** Says which tables a config needs, and makes a shard's config of them. The shards of one rule book share one. */
export class ShardConfigBuilder implements ConfigBuilder<ShardConfig> {
  private readonly book: RuleBook;
  private coverages: Coverage[] = [];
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
      cellsFile: this.keptCoverage(number, current)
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
      coverage: this.keptCoverage(number, current) ?? this.coverageOf(cells, number, current?.coverage),
      tags: new SubjectTags([...sets, ...audienceLists]),
      optOutList: optOuts && lists.get(optOuts.directory),
      liveHistories: histories,
    };
  }

  /** The coverage in force, unless a fence or the cell table has changed since. */
  private keptCoverage(number: number, current: ShardConfig | undefined): Coverage | undefined {
    const changes = current ? this.book.changesBetween(current.number, number) : [];
    return changes.some(({ kind }) => kind === 'fence' || kind === 'cells') ? undefined : current?.coverage;
  }

  private coverageOf(cells: CellTable, number: number, current: Coverage | undefined): Coverage {
    const fences = [...this.book.entities.fence.allAt(number).values()];
    const known = [current, ...this.coverages].find((coverage) => coverage?.isOf(cells, fences));
    if (known !== undefined) return known;
    const coverage = new Coverage(cells, fences, this.book.fenceNumbers, current ?? this.coverages[0]);
    this.coverages = [coverage, ...this.coverages].slice(0, COVERAGES_KEPT);
    return coverage;
  }

  private asTag(list: TagRows): TagRows {
    const rows = this.listsAsTags.get(list) ?? listAsTag(list);
    this.listsAsTags.set(list, rows);
    return rows;
  }
}
