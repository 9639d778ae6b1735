/** Reads from storage what a config refers to, for one shard of any layout. What that is, and what is made of it, the core says. */

import { CellTable } from '../cells/cell-table.ts';
import type { ShardId } from '../layout.ts';
import { type HistoryShard, openHistoryShard } from '../live-tags/history-shard.ts';
import { sleep } from '../runtime/retry.ts';
import type { Pace, Store } from '../storage/store.ts';
import { type OpenTagShard, openTagShard } from '../tags/open-tag-shard.ts';
import type { TagRows } from '../tags/tag-shard.ts';
import type { TagSetConfig } from './change.ts';

/** A read takes longer on a busy machine, and so earns a longer rest just when matching needs it. */
const REST_FACTOR = 3;
const MIN_REST_MS = 6;
const MAX_REST_MS = 100;
/** A matcher's shards are at most a few markers apart. One that is further behind reads its table again. */
const CELL_TABLES_KEPT = 3;

export interface TableNeeds {
  /** Undefined if there is no cell table, or if the one in force will do. */
  cellsFile: string | undefined;
  sets: TagSetConfig[];
  /** The directories of lists of subjects, and of live tags' histories. */
  lists: string[];
  histories: string[];
}

export interface LoadedTables {
  cells: CellTable;
  sets: { rows: OpenTagShard; tags: string[] }[];
  /** By directory. */
  lists: ReadonlyMap<string, TagRows>;
  histories: ReadonlyMap<string, HistoryShard>;
}

export interface ConfigBuilder<Config> {
  needsAt(number: number, current?: Config): TableNeeds;
  /** The newest version of each set, and those that are staged. */
  setsAhead(): TagSetConfig[];
  /** Leaves out the tags that are first read after config `through`. */
  tagsReadIn(set: TagSetConfig, through?: number): string[];
  build(number: number, tables: LoadedTables, current?: Config): Config;
}

/** The shards of one process share them. */
export class CellTables {
  private readonly store: Pick<Store, 'read'>;
  private readonly byFile = new Map<string, Promise<CellTable>>();

  constructor(store: Pick<Store, 'read'>) {
    this.store = store;
  }

  read(file: string): Promise<CellTable> {
    let table = this.byFile.get(file);
    if (table === undefined) {
      table = this.store.read(file).then(CellTable.decode);
      table.catch(() => this.byFile.delete(file));
      this.byFile.set(file, table);
      for (const older of [...this.byFile.keys()].slice(0, -CELL_TABLES_KEPT)) this.byFile.delete(older);
    }
    return table;
  }
}

/** Those of `directories`, reusing the ones that are `known`. */
async function loadEach<Table>(
  directories: readonly string[],
  known: ReadonlyMap<string, Table>,
  read: (directory: string) => Promise<Table>,
): Promise<Map<string, Table>> {
  const tables = new Map<string, Table>();
  for (const directory of directories) tables.set(directory, known.get(directory) ?? (await read(directory)));
  return tables;
}

export class ConfigLoader<Config> {
  private readonly builder: ConfigBuilder<Config>;
  private readonly store: Store;
  private readonly shard: ShardId;
  private readonly cellTables: CellTables;
  /** By directory. */
  private readonly tagShards = new Map<string, Promise<OpenTagShard>>();
  private lists = new Map<string, TagRows>();
  private histories = new Map<string, HistoryShard>();
  /** The sets of the config that was last asked for. */
  private inForce: TagSetConfig[] = [];

  constructor(
    builder: ConfigBuilder<Config>,
    store: Store,
    shard: ShardId,
    cellTables = new CellTables(store),
  ) {
    this.builder = builder;
    this.store = store;
    this.shard = shard;
    this.cellTables = cellTables;
  }

  /** The builder's rule book must have reached `number`. */
  async load(number: number, current?: Config): Promise<Config> {
    const { builder, store, shard } = this;
    const needs = builder.needsAt(number, current);
    const cells =
      needs.cellsFile === undefined ? CellTable.EMPTY : await this.cellTables.read(needs.cellsFile);
    const lists = await loadEach(needs.lists, this.lists, (directory) =>
      openTagShard(store, directory, shard),
    );
    const histories = await loadEach(needs.histories, this.histories, (directory) =>
      openHistoryShard(store, directory, shard),
    );
    this.lists = lists;
    this.histories = histories;
    const sets = await this.loadSets(needs.sets, number);
    return builder.build(number, { cells, sets, lists, histories }, current);
  }

  /** Loads now what a later config will need of a set. It rests between reads, so that matching keeps its pace. */
  async preload(set: TagSetConfig, signal: AbortSignal): Promise<void> {
    const tags = this.builder.tagsReadIn(set);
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
    const { builder } = this;
    const needed = [...this.inForce, ...builder.setsAhead()].filter(
      (set) => builder.tagsReadIn(set).length > 0,
    );
    for (const directory of this.tagShards.keys()) {
      if (!needed.some((set) => set.directory === directory)) this.tagShards.delete(directory);
    }
  }

  private async loadSets(inForce: TagSetConfig[], number: number): Promise<LoadedTables['sets']> {
    this.inForce = inForce;
    this.dropUnneeded();
    const sets: LoadedTables['sets'] = [];
    for (const set of inForce) {
      const tags = this.builder.tagsReadIn(set, number);
      if (tags.length === 0) continue;
      const rows = await this.open(set);
      // What only a later config reads is the preloader's to load.
      if (!tags.every((tag) => rows.isLoaded(tag))) await rows.addColumns(tags);
      rows.dropColumnsBut(this.builder.tagsReadIn(set));
      sets.push({ rows, tags });
    }
    return sets;
  }

  private open(set: TagSetConfig, pace?: Pace): Promise<OpenTagShard> {
    let opening = this.tagShards.get(set.directory);
    if (opening === undefined) {
      opening = openTagShard(this.store, set.directory, this.shard, pace);
      opening.catch(() => this.tagShards.delete(set.directory));
      this.tagShards.set(set.directory, opening);
    }
    return opening;
  }
}
