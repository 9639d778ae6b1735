/**
 * Each subject's sums for its latest calendar periods, newest first:
 *
 *     cells[slot × 6 …] = period, sum, period, sum, period, sum
 *
 * The older ones are kept for records that arrive after their day or month has turned.
 */
import type { BlockReader, BlockWriter, SubjectState } from './block.ts';
import { withRoomFor } from './columns.ts';

const PERIODS_KEPT = 3;
const STRIDE = 2 * PERIODS_KEPT;
const UNUSED = -Infinity;

export class PeriodSums implements SubjectState {
  private cells = new Float64Array(0);

  /** Returns the period's place, for `sumAt` and `setSumAt`; or -1 if it is older than all that are kept. */
  locate(slot: number, period: number): number {
    const end = (slot + 1) * STRIDE;
    this.cells = withRoomFor(this.cells, end - 1, UNUSED);
    for (let at = end - STRIDE; at < end; at += 2) {
      if (this.cells[at] > period) continue;
      if (this.cells[at] < period) {
        this.cells.copyWithin(at + 2, at, end - 2);
        this.cells[at] = period;
        this.cells[at + 1] = 0;
      }
      return at;
    }
    return -1;
  }

  sumIn(slot: number, period: number): number {
    for (let at = slot * STRIDE; at < (slot + 1) * STRIDE; at += 2)
      if (this.cells[at] === period) return this.sumAt(at);
    return 0;
  }

  sumAt(place: number): number {
    return this.cells[place + 1];
  }

  setSumAt(place: number, sum: number): void {
    this.cells[place + 1] = sum;
  }

  write(slot: number, out: BlockWriter): void {
    let count = 0;
    while (count < PERIODS_KEPT && this.cells[slot * STRIDE + 2 * count] > UNUSED) count++;
    out.byte(count);
    for (let at = slot * STRIDE; count-- > 0; at += 2) {
      out.signed(this.cells[at]);
      out.double(this.cells[at + 1]);
    }
  }

  read(slot: number, input: BlockReader): void {
    for (let count = input.byte(); count > 0; count--) {
      this.setSumAt(this.locate(slot, input.signed()), input.double());
    }
  }

  /** A subject is forgotten only after a silence longer than any period. */
  holds(): boolean {
    return false;
  }

  clear(slot: number): void {
    this.cells.fill(UNUSED, slot * STRIDE, (slot + 1) * STRIDE);
  }
}
