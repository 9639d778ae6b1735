/**
 * A table that has been through a spreadsheet has 571 where it had 0571. It looks sound, and no event finds those
 * rows. Only the version before can show it, by an id that has given way to its own form as a number.
 */
import { cutOf, shardHolding, storedShards, type TableStorage } from '../shared/storage/shard-files.ts';
import { hasWholeShards } from '../shared/storage/whole-files.ts';
import { subjectOf, toSubjectKey } from '../shared/subject.ts';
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
function lookUpIn(storage: TableStorage, directory: string): Has {
  let open: { index: number; rows: OpenTagShard } | undefined;
  return async (id) => {
    const key = toSubjectKey(id);
    const shard = shardHolding(key, cutOf(directory, storage));
    if (open?.index !== shard.index)
      open = { index: shard.index, rows: await openTagShard(storage.store, directory, shard) };
    return open.rows.rowOf(key) >= 0;
  };
}

/** Between two stored versions of a tag set or a list, by their directories. */
export async function lostZerosBetween(storage: TableStorage, old: string, next: string): Promise<string[]> {
  if (!(await hasWholeShards(storage, old))) return [];
  async function* oldIds(): AsyncIterable<string> {
    for (const shard of storedShards(old, storage)) {
      const { index } = await openTagShard(storage.store, old, shard);
      for (let row = 0; row < index.size; row++) yield subjectOf(index.keyAt(row));
    }
  }
  return lostZeros(oldIds(), lookUpIn(storage, old), lookUpIn(storage, next));
}
