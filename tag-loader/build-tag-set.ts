import { tmpdir } from 'node:os';
import { Readable } from 'node:stream';
import type { TagSetConfig } from '../shared/config/change.ts';
import { InputError } from '../shared/input-error.ts';
import type { PartialMode } from '../shared/jobs/job.ts';
import { name as nameSchema } from '../shared/model/primitives.ts';
import type { CountryPrefix } from '../shared/sources/country-prefix.ts';
import { cutOf, shardFile, storedShards, type TableStorage } from '../shared/storage/shard-files.ts';
import { MAX_COLUMNS } from '../shared/tables/header.ts';
import { openTable } from '../shared/tables/read-table.ts';
import { type FileOptions, quoted, type Table } from '../shared/tables/table.ts';
import { openTagShard } from '../shared/tags/open-tag-shard.ts';
import { isListType, itemTypeOf, type TagType } from '../shared/tags/tag-type.ts';
import { Spill } from './spill.ts';
import { Places, type Split, splitTable } from './split-table.ts';
import { TagValues } from './tag-values.ts';
import { shardBytes } from './write-shard.ts';

/** For all columns together, in the first pass. */
const DICTIONARY_ENTRIES = 2 ** 21;
/** About how much of a load's time the first pass takes. */
const SPLIT_SHARE = 0.75;
const PARTIAL_SPLIT_SHARE = 0.125;

export const NO_ROWS = 'the table has a header, but no rows';

export interface BuildOptions extends FileOptions, TableStorage {
  /** The column of subjects. */
  key: string;
  countryPrefix?: CountryPrefix;
  /** Where in `store` the shard files go, and how many: see `cutFor`. After a failure it may hold some of them. */
  directory: string;
  /** Types that are not to be inferred. */
  types?: ReadonlyMap<string, TagType>;
  /** Between the values of a declared list. */
  separator?: string;
  /** In place of the usual marks for no value. */
  missing?: string[];
  /** For a partial load: the version whose other tags and subjects are kept. */
  partial?: { mode: PartialMode; old: TagSetConfig };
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

export interface TableCounts {
  rows: number;
  /** For each of its tags, how many subjects have a value. */
  holders: Map<string, number>;
}

/** An update keeps old values beside the new, so its columns keep their types. */
function fixedTypes({ types = new Map(), partial }: BuildOptions): ReadonlyMap<string, TagType> {
  if (partial?.mode !== 'update') return types;
  const changed = partial.old.tags.find(({ name, type }) => (types.get(name) ?? type) !== type);
  if (changed) {
    throw new InputError(`an update cannot change the type of ${quoted(changed.name)}: use mode=columns`);
  }
  return new Map([...types, ...partial.old.tags.map(({ name, type }) => [name, type] as const)]);
}

/** What is known only once the whole table has been read. Returns warnings. */
function settleColumns(columns: TagValues[], options: BuildOptions): string[] {
  for (const column of columns) column.refuseDoubts();
  const isText = (column: TagValues): boolean => itemTypeOf(typeOf(column, options)) === 'string';
  const amongNumbers = new Set(columns.flatMap((column) => (isText(column) ? [] : column.marks.found)));
  return columns.flatMap((column) => {
    column.marks.settle(amongNumbers);
    return [column.warning ?? [], column.marks.warnings(column.name, isText(column))].flat();
  });
}

/** A column `AGE` is meant for the set's tag `age`. As a new tag, it would leave that one stale. */
function spellAsBefore({ columns }: Table, old: TagSetConfig, named: string[]): void {
  const names = old.tags.map(({ name }) => name);
  const unstated = new Map(
    names.filter((name) => !columns.includes(name)).map((name) => [name.toLowerCase(), name]),
  );
  for (const [at, column] of columns.entries()) {
    const name = unstated.get(column.toLowerCase());
    if (
      name !== undefined &&
      ![names, named].some((list) => list.includes(column)) &&
      !columns.includes(name)
    )
      columns[at] = name;
  }
}

function tagsOf(table: Table, options: BuildOptions): TagValues[] {
  const { key, separator, partial } = options;
  if (partial?.mode === 'delete') return [];
  const types = fixedTypes(options);
  const names = table.columns.filter((column) => column !== key);
  if (names.length === 0) throw new InputError(`the table has no column but ${quoted(key)}, and so no tags`);
  const unfit = names.find((name) => !nameSchema.safeParse(name).success);
  if (unfit !== undefined) {
    throw new InputError(`${quoted(unfit)} cannot name a tag: a name has 1 to 256 characters`);
  }
  const missing = options.missing && new Set(options.missing);
  const maxEntries = DICTIONARY_ENTRIES / names.length;
  return names.map(
    (name) => new TagValues(name, table, { declared: types.get(name), separator, missing, maxEntries }),
  );
}

function typeOf({ name, type, isEmptyList }: TagValues, { typesIfEmpty }: BuildOptions): TagType {
  const before = typesIfEmpty?.get(name);
  return type ?? (isEmptyList && !isListType(before) ? 'string[]' : (before ?? 'string'));
}

function tagsOfVersion(columns: TagValues[], options: BuildOptions): TagSetConfig['tags'] {
  const types = new Map(options.partial?.old.tags.map(({ name, type }) => [name, type]));
  for (const column of columns) types.set(column.name, typeOf(column, options));
  if (types.size > MAX_COLUMNS) throw new InputError(`a set has at most ${MAX_COLUMNS} tags`);
  return [...types].map(([name, type]) => ({ name, type }));
}

/**
 * Turns a table into one file for each shard, in two passes: the first spills its rows by shard, and the second
 * encodes each shard a column at a time. Memory grows with the rows of one shard, and not with the columns.
 */
export async function buildTagSet(
  path: string,
  options: BuildOptions,
): Promise<BuiltTagSet & { counts: TableCounts }> {
  const { key, store, directory, encoding, delimiter, decimalMark, signal, onProgress, partial } = options;
  const { shardCount } = cutOf(directory, options);
  const requiredColumns = [key, ...(options.types?.keys() ?? [])];
  const marksUnstated = partial?.mode === 'update';
  const table = await openTable(path, {
    requiredColumns,
    encoding,
    delimiter,
    decimalMark,
    marksUnstated,
    signal,
  });
  if (partial) spellAsBefore(table, partial.old, requiredColumns);
  const tags = tagsOf(table, options);
  const spill = await Spill.create(options.scratchFolder ?? tmpdir(), tags.length, shardCount);
  const split: Split = {
    key,
    countryPrefix: options.countryPrefix,
    tags,
    shardCount,
    spill,
    places: new Places(),
  };
  let subjects = 0;
  let columnsDone = 0;
  let warnings: string[];
  const counts: TableCounts = { rows: 0, holders: new Map() };
  let versionTags: TagSetConfig['tags'];
  const splitShare = partial ? PARTIAL_SPLIT_SHARE : SPLIT_SHARE;
  try {
    counts.rows = await splitTable(table, split, (fraction) => onProgress?.(fraction * splitShare));
    warnings = [...table.warnings, ...settleColumns(tags, options)];
    versionTags = tagsOfVersion(tags, options);
    for (const shard of storedShards(directory, options)) {
      const bytes = shardBytes(split, {
        shard: shard.index,
        tags: versionTags,
        partial: partial && {
          mode: partial.mode,
          old: await openTagShard(store, partial.old.directory, shard),
        },
        onSubjects(count) {
          subjects += count;
        },
        onHolders: (tag, count) => void counts.holders.set(tag, (counts.holders.get(tag) ?? 0) + count),
        onColumn() {
          signal?.throwIfAborted();
          onProgress?.(splitShare + ((1 - splitShare) * ++columnsDone) / (shardCount * versionTags.length));
        },
      });
      await store.put(shardFile(directory, shard.index), Readable.from(bytes, { objectMode: false }));
    }
  } finally {
    await spill.close();
  }
  return {
    directory,
    tags: versionTags,
    subjects,
    warnings,
    counts,
  };
}
