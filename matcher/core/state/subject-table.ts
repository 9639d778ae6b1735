/**
 * Gives each subject a slot: its row in every column of per-subject state.
 *
 *     hash(key) → buckets[…] = slot + 1 → numericKeys[slot] or textKeys[slot]
 *
 * Open addressing with linear probing, at most half full. A `Map` would cost four times the memory, stop at
 * 16 million entries, and give the collector all of them to trace.
 */
import { hashSubject, type SubjectKey } from '../../../shared/subject.ts';
import { RowAllocator, setDense, withRoomFor } from './columns.ts';

/** Numeric keys start with a marker digit, so neither of these is one. */
const VACANT = 0;
const TEXT = -1;

export class SubjectTable {
  size = 0;
  private buckets = new Int32Array(64);
  private numericKeys = new Float64Array(0);
  private readonly textKeys: string[] = [];
  private readonly slots = new RowAllocator();

  /** Every slot in use is below this. */
  get end(): number {
    return this.slots.end;
  }

  has(slot: number): boolean {
    return slot < this.end && this.numericKeys[slot] !== VACANT;
  }

  keyAt(slot: number): SubjectKey {
    return this.numericKeys[slot] === TEXT ? this.textKeys[slot] : this.numericKeys[slot];
  }

  /** -1 if the subject is unknown. */
  find(key: SubjectKey): number {
    return this.buckets[this.bucketOf(key)] - 1;
  }

  add(key: SubjectKey): number {
    const slot = this.slots.take();
    this.place(key, slot);
    return slot;
  }

  /** Puts a subject back in the slot that a checkpoint recorded. Slots must come in rising order. */
  restore(key: SubjectKey, slot: number): void {
    this.slots.claim(slot);
    this.place(key, slot);
  }

  remove(slot: number): void {
    const { buckets } = this;
    const mask = buckets.length - 1;
    // Close the gap instead of leaving a tombstone: move back each follower whose probe path crosses it.
    let gap = this.bucketOf(this.keyAt(slot));
    for (let next = (gap + 1) & mask; buckets[next] !== 0; next = (next + 1) & mask) {
      const home = hashSubject(this.keyAt(buckets[next] - 1)) & mask;
      if (((next - home) & mask) >= ((next - gap) & mask)) {
        buckets[gap] = buckets[next];
        gap = next;
      }
    }
    buckets[gap] = 0;
    if (this.numericKeys[slot] === TEXT) this.textKeys[slot] = '';
    this.numericKeys[slot] = VACANT;
    this.slots.release(slot);
    this.size--;
  }

  private place(key: SubjectKey, slot: number): void {
    if (2 * ++this.size > this.buckets.length) this.rehash();
    this.numericKeys = withRoomFor(this.numericKeys, slot);
    this.numericKeys[slot] = typeof key === 'number' ? key : TEXT;
    if (typeof key === 'string') setDense(this.textKeys, slot, key, '');
    this.buckets[this.bucketOf(key)] = slot + 1;
  }

  /** The bucket that holds `key`, or the empty one where it belongs. */
  private bucketOf(key: SubjectKey): number {
    const { buckets } = this;
    const mask = buckets.length - 1;
    let bucket = hashSubject(key) & mask;
    while (buckets[bucket] !== 0 && this.keyAt(buckets[bucket] - 1) !== key) bucket = (bucket + 1) & mask;
    return bucket;
  }

  private rehash(): void {
    const old = this.buckets;
    this.buckets = new Int32Array(2 * old.length);
    for (const entry of old) {
      if (entry !== 0) this.buckets[this.bucketOf(this.keyAt(entry - 1))] = entry;
    }
  }
}
