/**
 * What nearly every event reads or writes of its subject, in one 48-byte row of 32-bit words:
 *
 *     key × 2 │ newest event's time, low bits │ its high 16 bits, its rank, visit count │ age of the position │
 *     wake-up │ place │ fields │ first visit │ tag sketch × 3
 *
 * With millions of subjects each row is a cache miss, which costs more than all the work on the event. A column
 * for each field would make that a dozen misses. The packed fields have methods here, and each of the others belongs
 * to one class. All zeros is a vacant row.
 */
import { grownLength } from './columns.ts';

const ROW_DOUBLES = 6;
const KEY = 0;

const ROW_WORDS = 12;
const NEWEST_LOW = 2;
const PACKED = 3;
/** How long before the newest event the position was. It stops at 24 days, when the position has long ended. */
const POSITION_AGE = 4;
const WAKE = 5;
const PLACE = 6;
const FIELDS = 7;
const FIRST_VISIT = 8;
const SKETCH = 9;
const SKETCH_WORDS = 3;

/** How many subjects are fetched together. */
const PREFETCH_GROUP = 64;
export const MAX_AGE_MS = 2 ** 31 - 1;
const RANK_SHIFT = 8;
const COUNT_SHIFT = 0;
/** A rank or a count has a byte. This one means that it is larger, and in a map. */
const IN_MAP = 255;

/** For copying into a module's own constants, which V8 compiles in. It reads an exported one anew at each use. */
export const ROWS = {
  ROW_DOUBLES,
  ROW_WORDS,
  KEY,
  WAKE,
  PLACE,
  FIELDS,
  FIRST_VISIT,
  SKETCH,
  SKETCH_WORDS,
  PREFETCH_GROUP,
} as const;

export class SubjectRows {
  /** Two views of the same memory. Both are replaced when it grows. */
  doubles = new Float64Array(0);
  words = new Int32Array(0);
  /** Every row that has been used is below this. */
  end = 0;
  /** Keeps the compiler from dropping reads that are made only to fill the cache. */
  touched = 0;
  private readonly largeRanks = new Map<number, number>();
  private readonly largeCounts = new Map<number, number>();

  include(slot: number): void {
    if (slot < this.end) return;
    this.end = slot + 1;
    if (this.end * ROW_WORDS <= this.words.length) return;
    const words = new Int32Array(grownLength(slot) * ROW_WORDS);
    words.set(this.words);
    this.words = words;
    this.doubles = new Float64Array(words.buffer);
  }

  /** Reads that do not depend on each other overlap, so a group of rows arrives in little more than one's time. */
  prefetch(slots: Int32Array, count: number): void {
    const { words } = this;
    let touched = 0;
    for (let i = 0; i < count; i++) {
      if (slots[i] >= 0) touched ^= words[slots[i] * ROW_WORDS] ^ words[slots[i] * ROW_WORDS + ROW_WORDS - 1];
    }
    this.touched = touched & 1;
  }

  /** 48 bits reach the year 10,000. */
  newestMsOf(slot: number): number {
    const at = slot * ROW_WORDS;
    return (this.words[at + PACKED] >>> 16) * 2 ** 32 + (this.words[at + NEWEST_LOW] >>> 0) - 1;
  }

  /** The rank of the newest event among the subject's events of that instant. */
  rankOf(slot: number): number {
    const rank = (this.words[slot * ROW_WORDS + PACKED] >>> RANK_SHIFT) & 255;
    return rank < IN_MAP ? rank : (this.largeRanks.get(slot) as number);
  }

  /** `stepMs` is how much later it is than the newest so far, which in a new row is -1. */
  setNewest(slot: number, timeMs: number, stepMs: number, rank: number): void {
    const { words } = this;
    const at = slot * ROW_WORDS;
    const ageMs = words[at + POSITION_AGE] + stepMs;
    words[at + POSITION_AGE] = Math.min(ageMs, MAX_AGE_MS);
    words[at + NEWEST_LOW] = timeMs + 1;
    const packed = words[at + PACKED];
    words[at + PACKED] = (((timeMs + 1) / 2 ** 32) << 16) | (packed & 0xffff);
    if (rank !== 0 || (packed & (255 << RANK_SHIFT)) !== 0)
      this.setByte(slot, RANK_SHIFT, this.largeRanks, rank);
  }

  /** The time of the last position, if the subject has one. */
  placedMsOf(slot: number): number {
    return this.newestMsOf(slot) - this.words[slot * ROW_WORDS + POSITION_AGE];
  }

  /** `ageMs` is how long before the newest event it was. */
  setPositionAge(slot: number, ageMs: number): void {
    this.words[slot * ROW_WORDS + POSITION_AGE] = ageMs;
  }

  visitCountOf(slot: number): number {
    const count = this.words[slot * ROW_WORDS + PACKED] & 255;
    return count < IN_MAP ? count : (this.largeCounts.get(slot) as number);
  }

  setVisitCount(slot: number, count: number): void {
    this.setByte(slot, COUNT_SHIFT, this.largeCounts, count);
  }

  clear(slot: number): void {
    this.largeRanks.delete(slot);
    this.largeCounts.delete(slot);
    this.words.fill(0, slot * ROW_WORDS, (slot + 1) * ROW_WORDS);
  }

  private setByte(slot: number, shift: number, large: Map<number, number>, value: number): void {
    const at = slot * ROW_WORDS + PACKED;
    const word = this.words[at];
    if (value >= IN_MAP) large.set(slot, value);
    else if (((word >>> shift) & 255) === IN_MAP) large.delete(slot);
    this.words[at] = (word & ~(255 << shift)) | (Math.min(value, IN_MAP) << shift);
  }
}

/** How a pass over many subjects is paced. */
export interface Pacing {
  /** Told of the next few subjects, before their turn. */
  prefetch?(subjects: Int32Array, count: number): void;
  /** Asked between subjects or instants. True ends the pass, which a later call takes up. */
  isFull?(): boolean;
}
