/** A set may keep its subjects and still lose their tags. A filter such as `none-of` would then pass everyone. */

import type { Queryable } from '../shared/database/database.ts';
import type { LoadMode } from '../shared/jobs/job.ts';
import { storedShards, type TableStorage } from '../shared/storage/shard-files.ts';
import { hasWholeShards } from '../shared/storage/whole-files.ts';
import { quoted } from '../shared/tables/table.ts';
import { openTagShard } from '../shared/tags/open-tag-shard.ts';
import { findTagUse } from '../shared/tags/tag-use.ts';
import type { SetInForce } from '../shared/tags/versions.ts';
import { isUnderHalf, shrinking } from './shrinking.ts';

export interface Replacement extends TableStorage {
  old: SetInForce;
  mode: LoadMode;
  /** For each column of the table, how many of its subjects have a value. */
  holders: ReadonlyMap<string, number>;
}

async function countOldHolders(names: string[], { old, ...storage }: Replacement): Promise<number[]> {
  const counts = names.map(() => 0);
  if (names.length === 0 || !(await hasWholeShards(storage, old.directory))) return counts;
  for (const shard of storedShards(old.directory, storage)) {
    const rows = await openTagShard(storage.store, old.directory, shard);
    for (const [at, name] of names.entries()) {
      await rows.keepColumns([name]);
      const column = rows.column(name);
      for (let row = 0; row < rows.index.size; row++) if (column.valueAt(row) !== undefined) counts[at]++;
    }
  }
  return counts;
}

/** A whole load may not empty a tag in use, and a load of columns may not take a tag from most who have it. */
export async function tagLosses(db: Queryable, replacement: Replacement): Promise<string[]> {
  const { old, mode, holders } = replacement;
  const countOf = (name: string): number => holders.get(name) ?? Infinity;
  const names = old.tags.map(({ name }) => name);
  if (mode === 'columns') {
    const sparse = names.filter((name) => isUnderHalf(countOf(name), old.subjects));
    const before = await countOldHolders(sparse, replacement);
    return sparse.flatMap((name, at) =>
      shrinking(`the tag ${quoted(name)}`, 'values', before[at], countOf(name)),
    );
  }
  if (mode !== 'replace') return [];
  const empty = names.filter((name) => countOf(name) === 0);
  if (!(await findTagUse(db, new Set(empty)))) return [];
  const before = await countOldHolders(empty, replacement);
  const use = await findTagUse(db, new Set(empty.filter((_, at) => before[at] > 0)));
  return use ? [`the tag ${quoted(use.tag)} is used by ${use.user}, and would lose every value`] : [];
}
