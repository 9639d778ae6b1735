import type { BlockReader, BlockWriter } from './block.ts';
import { withRoomFor } from './columns.ts';

/** A time for each subject that has one. It is kept plus one, so that a blank cell means none. */
export class LastTimes {
  private cells = new Float64Array(0);

  has(slot: number): boolean {
    return this.of(slot) >= 0;
  }

  /** -1 if it has none. */
  of(slot: number): number {
    return slot >= 0 && slot < this.cells.length ? this.cells[slot] - 1 : -1;
  }

  /** Whether it has a time, and that is `lifetimeMs` or more before `atMs`. */
  hasEnded(slot: number, lifetimeMs: number, atMs: number): boolean {
    return this.has(slot) && this.of(slot) + lifetimeMs <= atMs;
  }

  set(slot: number, timeMs: number): void {
    if (slot >= this.cells.length) this.cells = withRoomFor(this.cells, slot);
    this.cells[slot] = timeMs + 1;
  }

  clear(slot: number): void {
    if (this.has(slot)) this.cells[slot] = 0;
  }

  write(slot: number, out: BlockWriter): void {
    out.unsigned(this.of(slot) + 1);
  }

  read(slot: number, input: BlockReader): void {
    const timeMs = input.unsigned() - 1;
    if (timeMs >= 0) this.set(slot, timeMs);
  }
}
