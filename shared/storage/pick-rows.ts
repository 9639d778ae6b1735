/** Makes one index of some of the keys of others, for a shard that was not stored as such or for an erasure. */
import { setImmediate as yieldToEvents } from 'node:timers/promises';
import type { ShardId } from '../layout.ts';
import { Turns } from '../runtime/turns.ts';
import { type SubjectKey, shardOf } from '../subject.ts';
import { type KeyIndex, KeyIndexBuilder } from './key-index.ts';
import type { Pace } from './store.ts';

const SLICE_ROWS = 2 ** 14;

export type Keys = Pick<KeyIndex, 'size' | 'keyAt'>;

export interface PickedRows {
  /** The keys that were picked: those of the first source in their order, then those of the second, and so on. */
  index: KeyIndex;
  /** For each source, the rows that they had there. */
  rows: Uint32Array[];
}

/** Heartbeats and other shards' matching share this thread. */
export async function inSlices(
  count: number,
  work: (from: number, to: number) => void,
  pace: Pace = (slice) => slice,
): Promise<void> {
  for (let from = 0; from < count; from += SLICE_ROWS) {
    await pace(yieldToEvents().then(() => work(from, Math.min(count, from + SLICE_ROWS))));
  }
}

async function rowsWhere(
  keys: Keys,
  isWanted: (key: SubjectKey) => boolean,
  pace?: Pace,
): Promise<Uint32Array> {
  const rows = new Uint32Array(keys.size);
  let count = 0;
  const pick = (from: number, to: number): void => {
    for (let row = from; row < to; row++) if (isWanted(keys.keyAt(row))) rows[count++] = row;
  };
  await inSlices(keys.size, pick, pace);
  return rows.slice(0, count);
}

/** No key may be in two of the sources. */
export async function pickRows(
  sources: readonly Keys[],
  isWanted: (key: SubjectKey) => boolean,
  pace?: Pace,
): Promise<PickedRows> {
  const rows: Uint32Array[] = [];
  for (const keys of sources) rows.push(await rowsWhere(keys, isWanted, pace));
  const builder = new KeyIndexBuilder(rows.reduce((sum, { length }) => sum + length, 0));
  for (const [at, keys] of sources.entries()) {
    const add = (from: number, to: number): void => {
      for (let i = from; i < to; i++) builder.add(keys.keyAt(rows[at][i]));
    };
    await inSlices(rows[at].length, add, pace);
  }
  return { index: builder.finish(), rows };
}

export function pickRowsOf(shard: ShardId, sources: readonly Keys[], pace?: Pace): Promise<PickedRows> {
  return pickRows(sources, (key) => shardOf(key, shard.shardCount) === shard.index, pace);
}

const turns = new Turns();

/**
 * For work that reads a part of an ancestor's file whole, to keep a little of it. The heirs in a process all start
 * at once, and together they would hold many copies. Paced work takes no turn, as its rests would hold up the others.
 */
export function inTurn<T>(work: () => Promise<T>, pace?: Pace): Promise<T> {
  return pace ? work() : turns.take(work);
}
