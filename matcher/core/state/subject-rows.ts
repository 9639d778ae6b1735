/**
 * What nearly every event reads or writes of its subject, in one 64-byte row:
 *
 *     doubles  key │ newest event │ last position's time │ wake-up
 *     words    rank │ place │ fields │ first visit │ visit count │ tag sketch × 3
 *
 * With millions of subjects each row is a cache miss, which costs more than all the work on the event. A column
 * for each field would make that a dozen misses. Each field belongs to one class; all zeros is a vacant row.
 */
import { grownLength } from './columns.ts';

export const ROW_DOUBLES = 8;
export const KEY = 0;
export const NEWEST_MS = 1;
export const PLACED_MS = 2;
export const WAKE_MS = 3;

export const ROW_WORDS = 16;
export const RANK = 8;
export const PLACE = 9;
export const FIELDS = 10;
export const FIRST_VISIT = 11;
export const VISIT_COUNT = 12;
export const SKETCH = 13;
export const SKETCH_WORDS = 3;

export class SubjectRows {
  /** Two views of the same memory. Both are replaced when it grows. */
  doubles = new Float64Array(0);
  words = new Int32Array(0);
  /** Every row that has been used is below this. */
  end = 0;
  /** Keeps the compiler from dropping reads that are made only to fill the cache. */
  touched = 0;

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

  clear(slot: number): void {
    this.words.fill(0, slot * ROW_WORDS, (slot + 1) * ROW_WORDS);
  }
}

/** How a pass over many subjects is paced. */
export interface Pacing {
  /** Told of the next few subjects, before their turn. */
  prefetch?(subjects: Int32Array, count: number): void;
  /** Asked between subjects or instants. True ends the pass, which a later call takes up. */
  isFull?(): boolean;
}

/** How many subjects are fetched together. */
export const PREFETCH_GROUP = 64;
