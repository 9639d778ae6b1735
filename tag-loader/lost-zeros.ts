/**
 * A table that has been through a spreadsheet has 571 where it had 0571. It looks sound, and no event finds those
 * rows. Only the version before can show it, by an id that has given way to its own form as a number.
 */
import type { Store } from '../shared/storage/store.ts';
import { hasWholeShards } from '../shared/storage/whole-files.ts';
import { shardOf, subjectOf, toSubjectKey } from '../shared/subject.ts';
import { quoted } from '../shared/tables/table.ts';
import { type OpenTagShard, openTagShard } from '../shared/tags/open-tag-shard.ts';

const MAX_IDS_SEEN = 100_000;
/** Each may cost the reading of two shards' keys. */
const MAX_IDS_TRIED = 3;
/** In an id, or in each part of a cell's. */
const LEAD = /(?<=^|-)(?:\+0*|0+)(?=\d+(?:-|$))/g;

type Has = (id: string) => boolean | Promise<boolean>;

/** `oldIds` need only be a sample. */
export async function lostZeros(
  oldIds: Iterable<string> | AsyncIterable<string>,
  oldHas: Has,
  nextHas: Has,
): Promise<string[]> {
  let [seen, tried] = [0, 0];
  for await (const id of oldIds) {
    if (++seen > MAX_IDS_SEEN || tried === MAX_IDS_TRIED) break;
    const bare = id.replace(LEAD, '');
    if (bare === id || (await nextHas(id))) continue;
    tried++;
    if ((await nextHas(bare)) && !(await oldHas(bare))) {
      return [`the id ${quoted(id)} would become ${quoted(bare)}, as if its column had been read as numbers`];
    }
  }
  return [];
}

/** Holds one shard's keys at a time. */
function lookUpIn(store: Store, directory: string, shardCount: number): Has {
  let open: { shard: number; rows: OpenTagShard } | undefined;
  return async (id) => {
    const key = toSubjectKey(id);
    const shard = shardOf(key, shardCount);
    if (open?.shard !== shard)
      open = { shard, rows: await openTagShard(store, { directory, tags: [] }, shard) };
    return open.rows.rowOf(key) >= 0;
  };
}

/** Between two stored versions of a tag set or a list, by their directories. */
export async function lostZerosBetween(
  store: Store,
  old: string,
  next: string,
  shardCount: number,
): Promise<string[]> {
  if (!(await hasWholeShards(store, old, shardCount))) return [];
  async function* oldIds(): AsyncIterable<string> {
    for (let shard = 0; shard < shardCount; shard++) {
      const { index } = await openTagShard(store, { directory: old, tags: [] }, shard);
      for (let row = 0; row < index.size; row++) yield subjectOf(index.keyAt(row));
    }
  }
  return lostZeros(oldIds(), lookUpIn(store, old, shardCount), lookUpIn(store, next, shardCount));
}
