/** Makes one index of some of the keys of others, for a shard that was not stored as such or for an erasure. */

import { setImmediate as yieldToEvents } from 'node:timers/promises';
import type { ShardId } from '../layout.ts';
import { Turns } from '../runtime/turns.ts';
import { shardOfHash } from '../subject.ts';
import { KeyIndex, KeyIndexBuilder } from './key-index.ts';
import type { Pace } from './store.ts';

const STEP_ROWS = 2 ** 12;
const SLICE_MS = 5;
/** Less is read at once by all who want it, as waiting in line on a busy thread would take longer than the work. */
const MIN_BYTES_IN_TURN = 2 ** 22;

type RowTest = (keys: KeyIndex, row: number) => boolean;

export interface PickedRows {
  /** The keys that were picked: those of the first source in their order, then those of the second, and so on. */
  index: KeyIndex;
  /** For each source, the rows that they had there. */
  rows: Uint32Array[];
}

/** Heartbeats and other shards' matching share this thread. */
export async function inRowRanges(
  count: number,
  work: (from: number, to: number) => void,
  pace: Pace = (slice) => slice,
): Promise<void> {
  let from = 0;
  const slice = async (): Promise<void> => {
    const endMs = performance.now() + SLICE_MS;
    for (; from < count && performance.now() < endMs; from += STEP_ROWS)
      work(from, Math.min(count, from + STEP_ROWS));
    if (from < count) await yieldToEvents();
  };
  while (from < count) await pace(slice());
}

async function rowsWhere(keys: KeyIndex, isWanted: RowTest, pace?: Pace): Promise<Uint32Array> {
  const rows = new Uint32Array(keys.size);
  let count = 0;
  const pick = (from: number, to: number): void => {
    for (let row = from; row < to; row++) if (isWanted(keys, row)) rows[count++] = row;
  };
  await inRowRanges(keys.size, pick, pace);
  return rows.slice(0, count);
}

/** No key may be in two of the sources. */
export async function pickRows(
  sources: readonly KeyIndex[],
  isWanted: RowTest,
  pace?: Pace,
): Promise<PickedRows> {
  const rows: Uint32Array[] = [];
  for (const keys of sources) rows.push(await rowsWhere(keys, isWanted, pace));
  const builder = new KeyIndexBuilder(rows.reduce((sum, { length }) => sum + length, 0));
  for (const [at, keys] of sources.entries()) {
    const add = (from: number, to: number): void => {
      for (let i = from; i < to; i++) builder.copy(keys, rows[at][i]);
    };
    await inRowRanges(rows[at].length, add, pace);
  }
  const { arrays } = builder.finish();
  // The builder's buffer of text has room to spare, which a shard would hold for as long as the table.
  return { index: new KeyIndex({ ...arrays, text: new Uint8Array(arrays.text) }), rows };
}

export function pickRowsOf(shard: ShardId, sources: readonly KeyIndex[], pace?: Pace): Promise<PickedRows> {
  return pickRows(
    sources,
    (keys, row) => shardOfHash(keys.hashAt(row), shard.shardCount) === shard.index,
    pace,
  );
}

const turns = new Turns();

/**
 * For work that reads `bytes` of an ancestor's file, to keep a little of it. The heirs in a process all start
 * at once, and together they would hold many copies. Paced work takes no turn, as its rests would hold up the others.
 */
export function inTurn<T>(bytes: number, work: () => Promise<T>, pace?: Pace): Promise<T> {
  return pace || bytes < MIN_BYTES_IN_TURN ? work() : turns.take(work);
}
