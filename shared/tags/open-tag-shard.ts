import type { ShardId } from '../layout.ts';
import type { KeyIndex } from '../storage/key-index.ts';
import { inTurn, type PickedRows, pickRowsOf } from '../storage/pick-rows.ts';
import { filesFor } from '../storage/shard-files.ts';
import type { Pace, Store } from '../storage/store.ts';
import type { SubjectKey } from '../subject.ts';
import { decodeColumn } from './decode-column.ts';
import { narrowColumn } from './narrow-column.ts';
import { openTagFile, type TagFile } from './tag-file.ts';
import type { TagColumn, TagRows } from './tag-shard.ts';

export interface OpenTagShard extends TagRows {
  readonly index: KeyIndex;
  hasTag(name: string): boolean;
  isLoaded(name: string): boolean;
  /**
   * Loads the named columns that are missing, then drops the rest. Names that this set lacks are passed over.
   * Until it resolves, and if it rejects, the columns stay as they were. Calls take effect in order.
   */
  keepColumns(names: Iterable<string>): Promise<void>;
  /** The same, but it drops none. */
  addColumns(names: Iterable<string>, pace?: Pace): Promise<void>;
  /** Loads none. It takes effect after the calls before it. */
  dropColumnsBut(names: readonly string[]): void;
}

type LoadColumn = (name: string, pace?: Pace) => Promise<TagColumn>;

class TagShard implements OpenTagShard {
  readonly index: KeyIndex;
  readonly #stored: Set<string>;
  readonly #loadColumn: LoadColumn;
  #loaded = new Map<string, TagColumn>();
  #lastChange: Promise<void> = Promise.resolve();

  constructor(index: KeyIndex, tags: string[], loadColumn: LoadColumn) {
    this.index = index;
    this.#stored = new Set(tags);
    this.#loadColumn = loadColumn;
  }

  rowOf(key: SubjectKey): number {
    return this.index.rowOf(key);
  }

  hasTag(name: string): boolean {
    return this.#stored.has(name);
  }

  isLoaded(name: string): boolean {
    return this.#loaded.has(name);
  }

  column(name: string): TagColumn {
    const column = this.#loaded.get(name);
    if (!column) throw new Error(`the tag ${JSON.stringify(name)} is not loaded`);
    return column;
  }

  keepColumns(names: Iterable<string>): Promise<void> {
    return this.#load(names, 'drop');
  }

  addColumns(names: Iterable<string>, pace?: Pace): Promise<void> {
    return this.#load(names, 'keep', pace);
  }

  dropColumnsBut(names: readonly string[]): void {
    this.#lastChange = this.#lastChange.then(() => {
      this.#loaded = new Map([...this.#loaded].filter(([name]) => names.includes(name)));
    });
  }

  #load(names: Iterable<string>, others: 'keep' | 'drop', pace?: Pace): Promise<void> {
    const wanted = [...new Set(names)].filter((name) => this.#stored.has(name));
    const change = this.#lastChange.then(async () => {
      const next = new Map(others === 'keep' ? this.#loaded : []);
      for (const name of wanted)
        next.set(name, this.#loaded.get(name) ?? (await this.#loadColumn(name, pace)));
      this.#loaded = next;
    });
    this.#lastChange = change.catch(() => {});
    return change;
  }
}

/** One column of several files, whose rows follow each other. */
function joinColumns(columns: TagColumn[], rowCounts: number[]): TagColumn {
  if (columns.length === 1) return columns[0];
  return {
    valueAt(row) {
      let [part, rest] = [0, row];
      while (rest >= rowCounts[part]) rest -= rowCounts[part++];
      return columns[part].valueAt(rest);
    },
  };
}

/** From files of another layout. It keeps nothing of other shards' subjects. */
async function pickShard(files: TagFile[], shard: ShardId, pace?: Pace): Promise<OpenTagShard> {
  const pick = async (): Promise<PickedRows> =>
    pickRowsOf(shard, await Promise.all(files.map((file) => file.readIndex(pace))), pace);
  const { index, rows } = await inTurn(files[0].bytesOf(), pick, pace);
  const loadColumn: LoadColumn = async (name, columnPace) => {
    const columns: TagColumn[] = [];
    for (const [at, file] of files.entries()) {
      const { encoding, sections } = await narrowColumn(await file.readColumn(name, columnPace), rows[at]);
      columns.push(decodeColumn(encoding, sections));
    }
    return joinColumns(
      columns,
      rows.map(({ length }) => length),
    );
  };
  return new TagShard(index, files[0].tags, (name, columnPace) =>
    inTurn(files[0].bytesOf(name), () => loadColumn(name, columnPace), columnPace),
  );
}

/** Loads one shard's subjects, and none of their tags yet. The directory may be cut for any of the cluster's layouts. */
export async function openTagShard(
  store: Store,
  directory: string,
  shard: ShardId,
  pace?: Pace,
): Promise<OpenTagShard> {
  const stored = filesFor(directory, shard);
  const files = await Promise.all(stored.map((each) => openTagFile(store, directory, each)));
  if (stored[0].shardCount !== shard.shardCount) return pickShard(files, shard, pace);
  const [file] = files;
  return new TagShard(await file.readIndex(pace), file.tags, async (name, columnPace) => {
    const { encoding, sections } = await file.readColumn(name, columnPace);
    return decodeColumn(encoding, sections);
  });
}
