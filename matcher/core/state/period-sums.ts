/**
 * Each subject's sums for its latest calendar periods, newest first:
 *
 *     cells[slot × 6 …] = period, sum, period, sum, period, sum
 *
 * The older ones are kept for records that arrive after their day or month has turned.
 */
import { SUMS_LIFETIME_MS } from '../../../shared/model/lifetimes.ts';
import type { BlockReader, BlockWriter, SubjectState } from './block.ts';
import { withRoomFor } from './columns.ts';
import { LastTimes } from './last-times.ts';

const PERIODS_KEPT = 3;
const STRIDE = 2 * PERIODS_KEPT;
const UNUSED = -Infinity;

export class PeriodSums implements SubjectState {
  readonly name = 'sums';
  readonly version = 2;
  private cells = new Float64Array(0);
  /** Of the newest event that was added. All of a subject's sums end together. */
  private readonly times = new LastTimes();

  /** Call it before an event is added. */
  noteEvent(slot: number, timeMs: number): void {
    this.expire(slot, timeMs);
    if (timeMs > this.times.of(slot)) this.times.set(slot, timeMs);
  }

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
    if (this.holds(slot)) this.times.write(slot, out);
  }

  read(slot: number, input: BlockReader, version: number): void {
    const count = input.byte();
    if (count === 0) return;
    for (let left = count; left > 0; left--) this.setSumAt(this.locate(slot, input.signed()), input.double());
    if (version === 1) this.times.set(slot, input.newestMs);
    else this.times.read(slot, input);
  }

  expire(slot: number, expiryLineMs: number): boolean {
    const hasEnded = this.times.hasEnded(slot, SUMS_LIFETIME_MS, expiryLineMs);
    if (hasEnded) this.clear(slot);
    return hasEnded;
  }

  holds(slot: number): boolean {
    return this.times.has(slot);
  }

  clear(slot: number): void {
    this.cells.fill(UNUSED, slot * STRIDE, (slot + 1) * STRIDE);
    this.times.clear(slot);
  }
}
