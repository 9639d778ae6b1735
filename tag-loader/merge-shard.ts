/**
 * A partial load, in one shard. The new version has the old subjects in their order, then the table's new ones:
 *
 *     row        0   1   2   3
 *     oldRows    0   1   2  -1      where each was in the old version
 *     newRows   -1   1  -1   0      and where it is among the table's subjects
 */

import { InputError } from '../shared/input-error.ts';
import type { PartialMode } from '../shared/jobs/job.ts';
import { type KeyIndex, KeyIndexBuilder, MAX_KEYS } from '../shared/storage/key-index.ts';
import { inRowRanges } from '../shared/storage/pick-rows.ts';
import type { OpenTagShard } from '../shared/tags/open-tag-shard.ts';
import type { ColumnCoder } from './column-coder.ts';

/** In a column of the table: the row says nothing of this tag. */
export const KEPT_VALUE = -Infinity;
export interface Merge {
  mode: PartialMode;
  old: OpenTagShard;
  index: KeyIndex;
  oldRows: Int32Array;
  newRows: Int32Array;
}

export async function mergeSubjects(old: OpenTagShard, table: KeyIndex, mode: PartialMode): Promise<Merge> {
  const tableRowOfOld = new Int32Array(old.index.size).fill(-1);
  const unknown = new Int32Array(table.size);
  let unknownCount = 0;
  await inRowRanges(table.size, (from, to) => {
    for (let row = from; row < to; row++) {
      const oldRow = old.rowOf(table.keyAt(row));
      if (oldRow < 0) unknown[unknownCount++] = row;
      else tableRowOfOld[oldRow] = row;
    }
  });

  const isDeletion = mode === 'delete';
  const size = old.index.size + (isDeletion ? unknownCount - table.size : unknownCount);
  if (size > MAX_KEYS) throw new InputError(`the set would take a shard past its limit of ${MAX_KEYS} rows`);
  const builder = new KeyIndexBuilder(size);
  const oldRows = new Int32Array(size).fill(-1);
  const newRows = new Int32Array(size);
  await inRowRanges(old.index.size, (from, to) => {
    for (let oldRow = from; oldRow < to; oldRow++) {
      if (isDeletion && tableRowOfOld[oldRow] >= 0) continue;
      oldRows[builder.size] = oldRow;
      newRows[builder.size] = tableRowOfOld[oldRow];
      builder.copy(old.index, oldRow);
    }
  });
  await inRowRanges(isDeletion ? 0 : unknownCount, (from, to) => {
    for (let i = from; i < to; i++) newRows[builder.add(table.keyAt(unknown[i]))] = unknown[i];
  });
  return { mode, old, index: builder.finish(), oldRows, newRows };
}

/** One column of the new version. `stated` is the table's column, if it has one. */
export async function mergeColumn(
  { mode, old, oldRows, newRows }: Merge,
  name: string,
  coder: ColumnCoder,
  stated: Float64Array | undefined,
): Promise<Float64Array> {
  const keepsOld = old.hasTag(name) && !(stated && mode === 'columns');
  await old.keepColumns(keepsOld ? [name] : []);
  const column = keepsOld ? old.column(name) : undefined;
  const values = new Float64Array(oldRows.length);
  await inRowRanges(values.length, (from, to) => {
    for (let row = from; row < to; row++) {
      const value = stated && newRows[row] >= 0 ? stated[newRows[row]] : KEPT_VALUE;
      if (value !== KEPT_VALUE) values[row] = value;
      else {
        const kept = column?.valueAt(oldRows[row]);
        values[row] = kept === undefined ? coder.missing : coder.ofValue(kept);
      }
    }
  });
  return values;
}
