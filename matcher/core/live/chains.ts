/**
 * A chain of entries for each subject, in columns: 4 bytes a subject, and 20 an entry.
 *
 *     heads[slot] ─▶ (stamp, value) ─▶ (stamp, value) ─▶ END
 *
 * A ring of 90 days for each subject would be simpler, but most subjects have events on few of them.
 */
import type { BlockReader, BlockWriter } from '../state/block.ts';
import { RowAllocator, withRoomFor } from '../state/columns.ts';

export const END = -1;

/**
 * A subject's newest events are kept apart, so that a match that is a little behind them, being late or on a
 * source with a slower clock, does not see its future.
 */
export const EXACT_MS = 300_000;
export const MAX_EXACT_ENTRIES = 32;

export class Chains {
  stamps = new Float64Array(0);
  values = new Float64Array(0);
  next = new Int32Array(0);
  private heads = new Int32Array(0);
  private readonly rows = new RowAllocator();

  /** Slot -1, an unknown subject, has no entries. */
  head(slot: number): number {
    return slot >= 0 && slot < this.heads.length ? this.heads[slot] : END;
  }

  /** The entry that follows `previous`, or the first if that is END. */
  after(slot: number, previous: number): number {
    return previous === END ? this.head(slot) : this.next[previous];
  }

  insertAfter(slot: number, previous: number, stamp: number, value: number): number {
    const entry = this.rows.take();
    if (entry >= this.next.length) {
      this.stamps = withRoomFor(this.stamps, entry);
      this.values = withRoomFor(this.values, entry);
      this.next = withRoomFor(this.next, entry);
    }
    this.stamps[entry] = stamp;
    this.values[entry] = value;
    this.next[entry] = this.after(slot, previous);
    this.link(slot, previous, entry);
    return entry;
  }

  /** Returns the value of the entry that it removes, which must exist. */
  removeAfter(slot: number, previous: number): number {
    const entry = this.after(slot, previous);
    this.link(slot, previous, this.next[entry]);
    this.rows.release(entry);
    return this.values[entry];
  }

  /** Stamps are whole numbers, each stored as a step from the one before. */
  write(slot: number, out: BlockWriter, writeValue: (value: number, out: BlockWriter) => void): void {
    let count = 0;
    for (let entry = this.head(slot); entry !== END; entry = this.next[entry]) count++;
    out.unsigned(count);
    for (let entry = this.head(slot), stamp = 0; entry !== END; entry = this.next[entry]) {
      out.signed(this.stamps[entry] - stamp);
      stamp = this.stamps[entry];
      writeValue(this.values[entry], out);
    }
  }

  read(slot: number, input: BlockReader, readValue: (input: BlockReader) => number): void {
    for (let count = input.unsigned(), previous = END, stamp = 0; count > 0; count--) {
      stamp += input.signed();
      previous = this.insertAfter(slot, previous, stamp, readValue(input));
    }
  }

  private link(slot: number, previous: number, entry: number): void {
    if (previous !== END) {
      this.next[previous] = entry;
      return;
    }
    this.heads = withRoomFor(this.heads, slot, END);
    this.heads[slot] = entry;
  }
}

/** Most values are small counts, which take one byte. 0 announces a double. */
export function writeNumber(value: number, out: BlockWriter): void {
  const isCount = Number.isInteger(value) && value >= 0 && value < 2 ** 48;
  out.unsigned(isCount ? value + 1 : 0);
  if (!isCount) out.double(value);
}

export function readNumber(input: BlockReader): number {
  const count = input.unsigned();
  return count === 0 ? input.double() : count - 1;
}
