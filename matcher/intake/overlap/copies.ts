/**
 * Tells the copies of records that were taken before a move from new records. A value that was taken n times has n
 * copies, and any further record with that value is new.
 *
 * Records with one value may lie in partitions that different matchers read. So a lane first claims every record that
 * may be a copy, in the print log, and the first n claims in that log win. Whoever reads the record again, after a
 * crash or beside a zombie, finds the same claims and comes to the same verdict.
 */
import type { Lane } from '../../core/events/event.ts';
import { type Chunk, forEachPrint } from './prints.ts';

const SLOTS_PER_RECORD = 1.3;

const keyOf = ({ partition, epoch }: Lane): string => `${partition}/${epoch}`;

export class Copies {
  private readonly fromMs: number;
  private readonly overlapMs: number;
  /** Open addressing. No print is 0. */
  private readonly prints: Float64Array;
  /** How often each was taken: from `fromMs` on, and before it. */
  private readonly recentCounts: Uint32Array;
  private readonly olderCounts: Uint32Array;
  private readonly wonCounts: Uint32Array;
  /** Every writer goes through its lane in order, so one offset a lane tells an entry that was written twice. */
  private readonly nextOffsets = new Map<string, number>();
  /** The claims that came after the last copy of their value. */
  private readonly lostClaims = new Set<string>();

  constructor(recordCount: number, fromMs: number, overlapMs: number) {
    const slotCount = Math.ceil(recordCount * SLOTS_PER_RECORD) + 1;
    this.fromMs = fromMs;
    this.overlapMs = overlapMs;
    this.prints = new Float64Array(slotCount);
    this.recentCounts = new Uint32Array(slotCount);
    this.olderCounts = new Uint32Array(slotCount);
    this.wonCounts = new Uint32Array(slotCount);
  }

  addTaken(chunk: Chunk): void {
    this.forEachNew(chunk, (_, timestampMs, print) => {
      const slot = this.slotOf(print);
      this.prints[slot] = print;
      (timestampMs < this.fromMs ? this.olderCounts : this.recentCounts)[slot]++;
    });
  }

  /** Claims must be added in the order of the print log. Adding one again changes nothing. */
  addClaim(chunk: Chunk): void {
    this.forEachNew(chunk, (offset, timestampMs, print) => {
      const slot = this.slotOf(print);
      if (this.wonCounts[slot] < this.countAt(slot, timestampMs)) this.wonCounts[slot]++;
      else this.lostClaims.add(`${keyOf(chunk)}/${offset}`);
    });
  }

  mayBeCopy(timestampMs: number, print: number): boolean {
    return this.countAt(this.slotOf(print), timestampMs) > 0;
  }

  /** Returns whether the value has a copy left, and counts this one. For a reader that shares the table with none. */
  spendCopy(print: number): boolean {
    const slot = this.slotOf(print);
    return this.wonCounts[slot]++ < this.countAt(slot, 0);
  }

  /** For a record whose claim has been added. */
  hasWon(lane: Lane, offset: number): boolean {
    return this.lostClaims.size === 0 || !this.lostClaims.has(`${keyOf(lane)}/${offset}`);
  }

  /**
   * Reading starts at `fromMs`, so the copy of an older record is met only if it is out of order or was stamped
   * anew. Further off than the overlap, the same value is another record.
   */
  private countAt(slot: number, timestampMs: number): number {
    return (
      this.recentCounts[slot] + (timestampMs < this.fromMs + this.overlapMs ? this.olderCounts[slot] : 0)
    );
  }

  private slotOf(print: number): number {
    const { prints } = this;
    let slot = (print >>> 0) % prints.length;
    while (prints[slot] !== 0 && prints[slot] !== print) slot = (slot + 1) % prints.length;
    return slot;
  }

  private forEachNew(chunk: Chunk, visit: Parameters<typeof forEachPrint>[1]): void {
    let nextOffset = this.nextOffsets.get(keyOf(chunk)) ?? 0;
    forEachPrint(chunk, (offset, timestampMs, print) => {
      if (offset < nextOffset) return;
      nextOffset = offset + 1;
      visit(offset, timestampMs, print);
    });
    this.nextOffsets.set(keyOf(chunk), nextOffset);
  }
}
