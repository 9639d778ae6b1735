import { InputError } from '../../shared/input-error.ts';
import { encodeHistoryShard, type HistoryShard } from '../../shared/live-tags/history-shard.ts';
import { COMBINE } from '../../shared/live-tags/live-tag.ts';
import { GrowingBytes } from '../../shared/storage/growing-bytes.ts';
import { KeyIndexBuilder, MAX_KEYS } from '../../shared/storage/key-index.ts';
import { cutOf, shardFile, type TableStorage } from '../../shared/storage/shard-files.ts';
import { shardOf } from '../../shared/subject.ts';
import { KeyList } from '../audiences/key-list.ts';
import { type HistoryOptions, readHistory } from './read-history.ts';

/** Rows wait in memory: 20 bytes each, and the text of a key that is not a number. */
const MAX_BYTES = 2 * 2 ** 30;
const ROW_BYTES = 12;

/** A shard's rows in the order read: the keys, and beside them each row's day and value. */
interface Rows {
  keys: KeyList;
  cells: GrowingBytes;
}

/** Sorts the rows by subject, by counting, and combines those of one day. */
function shardFrom({ keys, cells }: Rows, combine: (a: number, b: number) => number): HistoryShard {
  const everyRow = new KeyIndexBuilder(keys.count);
  const owners = new Uint32Array(keys.count);
  keys.forEach((key, row) => {
    owners[row] = everyRow.add(key);
  });
  // That index has room for a subject in every row.
  const [roomy, index] = [everyRow.finish(), new KeyIndexBuilder(everyRow.size)];
  for (let owner = 0; owner < roomy.size; owner++) index.add(roomy.keyAt(owner));

  const ends = new Uint32Array(index.size + 1);
  for (const owner of owners) ends[owner + 1]++;
  for (let owner = 0; owner < index.size; owner++) ends[owner + 1] += ends[owner];
  const order = new Uint32Array(keys.count);
  for (let row = 0; row < keys.count; row++) order[ends[owners[row]]++] = row;

  const [starts, days, values] = [
    new Uint32Array(index.size + 1),
    new Int32Array(keys.count),
    new Float64Array(keys.count),
  ];
  let filled = 0;
  for (let owner = 0, next = 0; owner < index.size; starts[++owner] = filled) {
    for (; next < ends[owner]; next++) {
      const day = cells.buffer.readInt32LE(order[next] * ROW_BYTES);
      const value = cells.buffer.readDoubleLE(order[next] * ROW_BYTES + 4);
      let at = starts[owner];
      while (at < filled && days[at] !== day) at++;
      values[at] = at < filled ? combine(values[at], value) : value;
      if (at === filled) days[filled++] = day;
    }
  }
  return {
    index: index.finish(),
    starts,
    days: days.subarray(0, filled),
    values: values.subarray(0, filled),
  };
}

/** Turns a table of subjects, days or times, and values into one file for each shard. */
export async function buildHistory(
  path: string,
  options: HistoryOptions & TableStorage & { directory: string },
): Promise<{ subjects: number; warnings: string[] }> {
  const { store, directory, tag, signal } = options;
  const { shardCount } = cutOf(directory, options);
  const shards = Array.from(
    { length: shardCount },
    (): Rows => ({ keys: new KeyList(), cells: new GrowingBytes() }),
  );
  let bytes = 0;
  const warnings = await readHistory(path, options, (subject, day, value) => {
    const { keys, cells } = shards[shardOf(subject, shardCount)];
    bytes += keys.add(subject) + ROW_BYTES;
    if (bytes > MAX_BYTES || keys.count > MAX_KEYS) {
      throw new InputError('the table has too many rows: sum it by subject and day, or shorten the window');
    }
    cells.reserve(ROW_BYTES);
    cells.length = cells.buffer.writeDoubleLE(value, cells.buffer.writeInt32LE(day, cells.length));
  });
  let subjects = 0;
  for (const [shard, rows] of shards.entries()) {
    signal?.throwIfAborted();
    const built = shardFrom(rows, COMBINE[tag.kind]);
    subjects += built.index.size;
    await store.put(shardFile(directory, shard), encodeHistoryShard(built));
  }
  return { subjects, warnings };
}
