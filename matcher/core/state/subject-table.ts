/**
 * Gives each subject a slot: its row in `SubjectRows`, and in every column of per-subject state.
 *
 *     hash(key) → buckets[…] = 5 more bits of the hash │ slot + 1 → the row's key, or textKeys[slot]
 *
 * Open addressing with linear probing, at most three quarters full. The hash bits spare a visit to the row of
 * nearly every other subject on the way. A `Map` would cost many times the memory, stop at 16 million entries,
 * and give the collector all of them to trace.
 */
import { hashSubject, type SubjectKey } from '../../../shared/subject.ts';
import { RowAllocator, setDense } from './columns.ts';
import { ROWS, SubjectRows } from './subject-rows.ts';

const { KEY, PREFETCH_GROUP, ROW_DOUBLES } = ROWS;

/** Numeric keys start with a marker digit, so neither of these is one. */
const VACANT = 0;
const TEXT = -1;
const SLOT_BITS = 27;
const SLOT_MASK = 2 ** SLOT_BITS - 1;

/** Multiplying moves the low bits up: the hash's own top bits are the same throughout a shard. */
const markOf = (hash: number): number => Math.imul(hash, 0x9e3779b1) & ~SLOT_MASK;
const slotIn = (entry: number): number => (entry & SLOT_MASK) - 1;

export class SubjectTable {
  size = 0;
  private buckets = new Int32Array(64);
  private readonly rows: SubjectRows;
  private readonly textKeys: string[] = [];
  private readonly slots = new RowAllocator();
  private readonly likelySlots = new Int32Array(PREFETCH_GROUP);

  constructor(rows = new SubjectRows()) {
    this.rows = rows;
  }

  /** Every slot in use is below this. */
  get end(): number {
    return this.slots.end;
  }

  has(slot: number): boolean {
    return slot < this.end && this.rows.doubles[slot * ROW_DOUBLES + KEY] !== VACANT;
  }

  keyAt(slot: number): SubjectKey {
    const key = this.rows.doubles[slot * ROW_DOUBLES + KEY];
    return key === TEXT ? this.textKeys[slot] : key;
  }

  /** -1 if the subject is unknown. */
  find(key: SubjectKey): number {
    return slotIn(this.buckets[this.bucketOf(key)]);
  }

  /** Brings the buckets and rows of a group of subjects into the cache. Returns their likely slots, or -1. */
  prefetch(hashes: Int32Array, count: number): Int32Array {
    const { buckets, likelySlots } = this;
    const mask = buckets.length - 1;
    for (let i = 0; i < count; i++) likelySlots[i] = buckets[hashes[i] & mask];
    for (let i = 0; i < count; i++) {
      const mark = markOf(hashes[i]);
      let entry = likelySlots[i];
      for (let bucket = hashes[i]; entry !== 0 && (entry & ~SLOT_MASK) !== mark; )
        entry = buckets[++bucket & mask];
      likelySlots[i] = slotIn(entry);
    }
    this.rows.prefetch(likelySlots, count);
    return likelySlots;
  }

  add(key: SubjectKey): number {
    const slot = this.slots.take();
    this.place(key, slot);
    return slot;
  }

  /** Puts a subject back in the slot that a checkpoint recorded. Blocks must come in rising order. */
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
      const home = hashSubject(this.keyAt(slotIn(buckets[next]))) & mask;
      if (((next - home) & mask) >= ((next - gap) & mask)) {
        buckets[gap] = buckets[next];
        gap = next;
      }
    }
    buckets[gap] = 0;
    if (typeof this.keyAt(slot) === 'string') this.textKeys[slot] = '';
    this.rows.clear(slot);
    this.slots.release(slot);
    this.size--;
  }

  private place(key: SubjectKey, slot: number): void {
    if (slot >= SLOT_MASK) throw new RangeError(`a shard holds at most ${SLOT_MASK} subjects of one source`);
    this.rows.include(slot);
    this.rows.doubles[slot * ROW_DOUBLES + KEY] = typeof key === 'number' ? key : TEXT;
    if (typeof key === 'string') setDense(this.textKeys, slot, key, '');
    if (4 * ++this.size <= 3 * this.buckets.length) {
      this.file(slot);
      return;
    }
    this.buckets = new Int32Array(2 * this.buckets.length);
    for (let each = 0; each < this.end; each++) if (this.has(each)) this.file(each);
  }

  private file(slot: number): void {
    const { buckets } = this;
    const hash = hashSubject(this.keyAt(slot)) | 0;
    let bucket = hash & (buckets.length - 1);
    while (buckets[bucket] !== 0) bucket = (bucket + 1) & (buckets.length - 1);
    buckets[bucket] = markOf(hash) | (slot + 1);
  }

  /** The bucket that holds `key`, or an empty one. */
  private bucketOf(key: SubjectKey): number {
    const { buckets } = this;
    const hash = hashSubject(key) | 0;
    const mark = markOf(hash);
    for (let bucket = hash & (buckets.length - 1); ; bucket = (bucket + 1) & (buckets.length - 1)) {
      const entry = buckets[bucket];
      if (entry === 0 || ((entry & ~SLOT_MASK) === mark && this.keyAt(slotIn(entry)) === key)) return bucket;
    }
  }
}
