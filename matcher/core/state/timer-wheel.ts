/**
 * One wake-up time for each subject, in its row, and a list of slots for each of the next 4,096 seconds:
 *
 *     tails[second mod 4096] ─▶ [ previous │ slot slot … ] ─▶ [ previous │ slot × 15 ]
 *
 * Subjects never affect each other, so their timers need no order among themselves, and a heap's logarithm is
 * not paid. The row has the truth: an entry that it contradicts is skipped, so moving a timer only appends.
 * When the seconds run out, or outdated entries pile up, one pass over the rows files them all again.
 *
 * A wake-up may be too early, never too late: an event that only postpones a silence leaves the wheel alone.
 * So a row has only 32 bits, counted from `originMs`, and a timer that is weeks away wakes its subject on the way.
 * Timers follow from state and rules, so they are not checkpointed.
 */
import { withRoomFor } from './columns.ts';
import { type Pacing, ROWS, SubjectRows } from './subject-rows.ts';

const { PREFETCH_GROUP, ROW_WORDS, WAKE } = ROWS;

const SECONDS = 4096;
const CHUNK_WORDS = 16;
/** As a tail or a link: no chunk. In a row: no timer. */
const NONE = 0;
/** A row's time reaches 12 days back from the first list, where all is overdue alike, and 37 days ahead. */
const REACH_BACK_MS = 2 ** 30;
const MAX_STORED = 2 ** 32 - 1;

const secondOf = (timeMs: number): number => Math.floor(timeMs / 1000);
const group = new Int32Array(PREFETCH_GROUP);

export class TimerWheel {
  private readonly rows: SubjectRows;
  /** For each second, the word after its last entry. */
  private readonly tails = new Int32Array(SECONDS);
  private chunks = new Int32Array(0);
  private chunksEnd = CHUNK_WORDS;
  private freeChunk = NONE;
  private entryCount = 0;
  /** The lists cover the seconds from the first to before the end. Earlier timers go in the first. */
  private firstSecond = 0;
  private endSecond = 0;
  private originMs: number;

  constructor(rows = new SubjectRows(), clockMs = 0) {
    this.rows = rows;
    this.originMs = clockMs - REACH_BACK_MS;
  }

  wakeMsOf(slot: number): number {
    const stored = slot < this.rows.end ? this.rows.words[slot * ROW_WORDS + WAKE] >>> 0 : NONE;
    return stored === NONE ? Infinity : this.originMs + stored;
  }

  /** Makes sure that the subject is woken no later than `dueMs`. */
  wakeBy(slot: number, dueMs: number): void {
    if (dueMs < this.wakeMsOf(slot)) this.set(slot, dueMs);
  }

  /** Infinity cancels. */
  set(slot: number, dueMs: number): void {
    this.rows.include(slot);
    this.store(slot, dueMs - this.originMs);
    this.file(slot, this.wakeMsOf(slot));
  }

  /**
   * Wakes each subject due at or before `throughMs`. `wake` must set that subject's timer later than that.
   * `prefetch` gets slots, with -1 for those that are not due after all. Returns false if it stopped early.
   */
  wakeThrough(throughMs: number, wake: (slot: number) => void, { prefetch, isFull }: Pacing = {}): boolean {
    const lastSecond = secondOf(throughMs);
    if (lastSecond >= this.endSecond || this.entryCount > 3 * this.rows.end + SECONDS)
      this.refile(lastSecond);
    for (; ; this.firstSecond++) {
      const list = this.firstSecond % SECONDS;
      let tail = this.tails[list];
      this.tails[list] = NONE;
      while (tail !== NONE) {
        let count = 0;
        while (tail !== NONE && count <= PREFETCH_GROUP - CHUNK_WORDS) {
          const chunk = (tail - 1) & -CHUNK_WORDS;
          for (let at = chunk + 1; at < tail; at++) group[count++] = this.chunks[at];
          tail = this.chunks[chunk];
          this.chunks[chunk] = this.freeChunk;
          this.freeChunk = chunk;
        }
        this.entryCount -= count;
        this.keepDue(count, throughMs);
        prefetch?.(group, count);
        // A slot may be listed twice, and is no longer due the second time.
        for (let i = 0; i < count; i++) {
          if (group[i] < 0 || this.wakeMsOf(group[i]) > throughMs) continue;
          wake(group[i]);
          if (!isFull?.()) continue;
          // The entries in hand are dropped, so the next call must file every row again.
          this.endSecond = 0;
          return false;
        }
      }
      if (this.firstSecond >= lastSecond) return true;
    }
  }

  private store(slot: number, sinceOriginMs: number): void {
    this.rows.words[slot * ROW_WORDS + WAKE] =
      sinceOriginMs === Infinity ? NONE : Math.max(1, Math.min(MAX_STORED, sinceOriginMs));
  }

  private keepDue(count: number, throughMs: number): void {
    this.rows.prefetch(group, count);
    for (let i = 0; i < count; i++) {
      const wakeMs = this.wakeMsOf(group[i]);
      if (wakeMs <= throughMs) continue;
      if (secondOf(wakeMs) <= this.firstSecond) this.file(group[i], wakeMs);
      group[i] = -1;
    }
  }

  private file(slot: number, dueMs: number): void {
    const second = Math.max(secondOf(dueMs), this.firstSecond);
    if (second >= this.endSecond) return;
    const list = second & (SECONDS - 1);
    let tail = this.tails[list];
    if (tail % CHUNK_WORDS === 0) {
      const chunk = this.takeChunk();
      this.chunks[chunk] = tail;
      tail = chunk + 1;
    }
    this.chunks[tail] = slot;
    this.tails[list] = tail + 1;
    this.entryCount++;
  }

  private takeChunk(): number {
    const chunk = this.freeChunk;
    if (chunk !== NONE) {
      this.freeChunk = this.chunks[chunk];
      return chunk;
    }
    this.chunksEnd += CHUNK_WORDS;
    this.chunks = withRoomFor(this.chunks, this.chunksEnd - 1);
    return this.chunksEnd - CHUNK_WORDS;
  }

  private refile(firstSecond: number): void {
    this.tails.fill(NONE);
    this.chunksEnd = CHUNK_WORDS;
    this.freeChunk = NONE;
    this.entryCount = 0;
    this.firstSecond = firstSecond;
    this.endSecond = firstSecond + SECONDS;
    const originMs = 1000 * firstSecond - REACH_BACK_MS;
    for (let slot = 0; slot < this.rows.end; slot++) {
      const wakeMs = this.wakeMsOf(slot);
      this.store(slot, wakeMs - originMs);
      this.file(slot, wakeMs);
    }
    this.originMs = originMs;
  }
}
