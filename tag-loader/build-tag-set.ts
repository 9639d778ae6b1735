import { tmpdir } from 'node:os';
import { Readable } from 'node:stream';
import type { TagSetConfig, TagType } from '../shared/config/change.ts';
import { InputError } from '../shared/input-error.ts';
import { name as nameSchema } from '../shared/model/primitives.ts';
import type { Store } from '../shared/storage/store.ts';
import { openTable } from '../shared/tables/read-table.ts';
import { quoted, type Table } from '../shared/tables/table.ts';
import { shardFile } from '../shared/tags/shard-format.ts';
import { Spill } from './spill.ts';
import { Places, type Split, splitTable } from './split-table.ts';
import { TagValues } from './tag-values.ts';
import { shardBytes } from './write-shard.ts';

/** For all columns together, in the first pass. */
const DICTIONARY_ENTRIES = 2 ** 21;
/** About how much of a load's time the first pass takes. */
const SPLIT_SHARE = 0.75;

export interface BuildOptions {
  /** The column of subjects. */
  key: string;
  shardCount: number;
  store: Store;
  /** Where in `store` the shard files go. After a failure it may hold some of them. */
  directory: string;
  encoding?: string;
  delimiter?: string;
  /** Types that are not to be inferred. */
  types?: ReadonlyMap<string, TagType>;
  /** The type of a column that has no values, if not text. */
  typesIfEmpty?: ReadonlyMap<string, TagType>;
  /** A folder with room for about the table's size. The system's temporary folder by default. */
  scratchFolder?: string;
  signal?: AbortSignal;
  /** From 0 to 1. */
  onProgress?(fraction: number): void;
}

export interface BuiltTagSet extends TagSetConfig {
  subjects: number;
  warnings: string[];
}

function tagsOf(table: Table, { key, types }: BuildOptions): TagValues[] {
  const names = table.columns.filter((column) => column !== key);
  if (names.length === 0) throw new InputError(`the table has no column but ${quoted(key)}, and so no tags`);
  const unfit = names.find((name) => !nameSchema.safeParse(name).success);
  if (unfit !== undefined) {
    throw new InputError(`${quoted(unfit)} cannot name a tag: a name has 1 to 256 characters`);
  }
  const maxEntries = DICTIONARY_ENTRIES / names.length;
  return names.map((name) => new TagValues(name, table, types?.get(name), maxEntries));
}

/**
 * Turns a table into one file for each shard, in two passes: the first spills its rows by shard, and the second
 * encodes each shard a column at a time. Memory grows with the rows of one shard, and not with the columns.
 */
export async function buildTagSet(path: string, options: BuildOptions): Promise<BuiltTagSet> {
  const { key, shardCount, store, directory, encoding, delimiter, signal, onProgress } = options;
  const requiredColumns = [key, ...(options.types?.keys() ?? [])];
  const table = await openTable(path, { requiredColumns, encoding, delimiter, signal });
  const tags = tagsOf(table, options);
  const spill = await Spill.create(options.scratchFolder ?? tmpdir(), tags.length, shardCount);
  const split: Split = { key, tags, shardCount, spill, places: new Places() };
  let subjects = 0;
  let columnsDone = 0;
  try {
    await splitTable(table, split, (fraction) => onProgress?.(fraction * SPLIT_SHARE));
    for (let shard = 0; shard < shardCount; shard++) {
      const bytes = shardBytes(split, shard, {
        onSubjects(count) {
          subjects += count;
        },
        onColumn() {
          signal?.throwIfAborted();
          onProgress?.(SPLIT_SHARE + ((1 - SPLIT_SHARE) * ++columnsDone) / (shardCount * tags.length));
        },
      });
      await store.put(shardFile(directory, shard), Readable.from(bytes, { objectMode: false }));
    }
  } finally {
    await spill.close();
  }
  return {
    directory,
    tags: tags.map(({ name, type }) => ({ name, type: type ?? options.typesIfEmpty?.get(name) ?? 'string' })),
    subjects,
    warnings: tags.flatMap(({ warning }) => warning ?? []),
  };
}
