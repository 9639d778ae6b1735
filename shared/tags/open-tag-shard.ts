import type { TagSetConfig } from '../config/change.ts';
import { KeyIndex } from '../storage/key-index.ts';
import {
  HEAD_BYTES,
  locateDirectory,
  type Section,
  TAIL_BYTES,
  verifiedInSlices,
  viewAs,
} from '../storage/sectioned-file.ts';
import type { Pace, Store } from '../storage/store.ts';
import type { SubjectKey } from '../subject.ts';
import { decodeColumn } from './decode-column.ts';
import { SHARD_FORMAT, type ShardDirectory, type StoredColumn, shardFile } from './shard-format.ts';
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

type ReadSection = (section: Section, pace?: Pace) => Promise<Buffer>;

class TagShard implements OpenTagShard {
  readonly index: KeyIndex;
  readonly #stored: Map<string, StoredColumn>;
  readonly #read: ReadSection;
  #loaded = new Map<string, TagColumn>();
  #lastChange: Promise<void> = Promise.resolve();

  constructor(index: KeyIndex, columns: StoredColumn[], read: ReadSection) {
    this.index = index;
    this.#stored = new Map(columns.map((column) => [column.name, column]));
    this.#read = read;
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
    const wanted = [...new Set(names)].flatMap((name) => this.#stored.get(name) ?? []);
    const change = this.#lastChange.then(async () => {
      const next = new Map(others === 'keep' ? this.#loaded : []);
      for (const { name, encoding, sections } of wanted) {
        const read = (): Promise<Buffer[]> =>
          Promise.all(sections.map((section) => this.#read(section, pace)));
        next.set(name, this.#loaded.get(name) ?? decodeColumn(encoding, await read()));
      }
      this.#loaded = next;
    });
    this.#lastChange = change.catch(() => {});
    return change;
  }
}

/** Loads one shard's subjects, and none of their tags yet. */
export async function openTagShard(
  store: Store,
  set: TagSetConfig,
  shard: number,
  pace?: Pace,
): Promise<OpenTagShard> {
  const file = shardFile(set.directory, shard);
  const format = { ...SHARD_FORMAT, name: `${SHARD_FORMAT.name} (${file})` };
  const read: ReadSection = async (section, sectionPace) =>
    verifiedInSlices(format, section, await store.read(file, section, sectionPace));

  const size = await store.size(file);
  const head = await store.read(file, { offset: 0, length: Math.min(size, HEAD_BYTES) });
  const tailBytes = Math.min(size, TAIL_BYTES);
  const tail = await store.read(file, { offset: size - tailBytes, length: tailBytes });
  const directory: ShardDirectory = JSON.parse(String(await read(locateDirectory(format, head, tail, size))));
  if (directory.shard !== shard) throw new Error(`${file} holds shard ${directory.shard}`);

  const index = new KeyIndex({
    slots: viewAs(Uint32Array, await read(directory.slots, pace)),
    keys: viewAs(Float64Array, await read(directory.keys, pace)),
    text: await read(directory.text, pace),
  });
  return new TagShard(index, directory.columns, read);
}
