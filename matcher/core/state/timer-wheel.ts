/**
 * One wake-up time for each subject, in a doubly linked list for each second:
 *
 *     heads: second → slot ⇄ slot ⇄ slot
 *
 * Subjects never affect each other, so their timers need no order among themselves, and a heap's logarithm
 * is not paid. A wake-up may be too early, never too late: an event that only postpones a silence leaves the
 * wheel alone. Timers follow from state and rules, so they are not checkpointed.
 */
import { withRoomFor } from './columns.ts';

const NONE = -1;
const secondOf = (timeMs: number): number => Math.floor(timeMs / 1000);

export class TimerWheel {
  private readonly heads = new Map<number, number>();
  private wakeMs = new Float64Array(0);
  private next = new Int32Array(0);
  private previous = new Int32Array(0);
  /** No list lies before this second. */
  private firstSecond = Infinity;

  wakeMsOf(slot: number): number {
    return slot < this.wakeMs.length ? this.wakeMs[slot] : Infinity;
  }

  /** Makes sure that the subject is woken no later than `dueMs`. */
  wakeBy(slot: number, dueMs: number): void {
    if (dueMs < this.wakeMsOf(slot)) this.set(slot, dueMs);
  }

  /** Infinity cancels. */
  set(slot: number, dueMs: number): void {
    if (this.wakeMsOf(slot) !== Infinity) this.unlink(slot);
    if (dueMs === Infinity) return;
    if (slot >= this.wakeMs.length) this.grow(slot);
    const second = secondOf(dueMs);
    const head = this.heads.get(second) ?? NONE;
    this.wakeMs[slot] = dueMs;
    this.next[slot] = head;
    this.previous[slot] = NONE;
    if (head !== NONE) this.previous[head] = slot;
    this.heads.set(second, slot);
    if (second < this.firstSecond) this.firstSecond = second;
  }

  /** Wakes each subject due at or before `throughMs`. `wake` must set that subject's timer later than that. */
  wakeThrough(throughMs: number, wake: (slot: number) => void): void {
    const lastSecond = secondOf(throughMs);
    if (lastSecond < this.firstSecond) return;
    if (lastSecond - this.firstSecond > this.heads.size) {
      const seconds = [...this.heads.keys()].filter((second) => second <= lastSecond);
      for (const second of seconds) this.wakeList(second, throughMs, wake);
    } else {
      for (let second = this.firstSecond; second <= lastSecond; second++)
        this.wakeList(second, throughMs, wake);
    }
    this.firstSecond = lastSecond;
  }

  private wakeList(second: number, throughMs: number, wake: (slot: number) => void): void {
    for (let slot = this.heads.get(second) ?? NONE; slot !== NONE; ) {
      const following = this.next[slot];
      if (this.wakeMs[slot] <= throughMs) wake(slot);
      slot = following;
    }
  }

  private unlink(slot: number): void {
    const next = this.next[slot];
    const previous = this.previous[slot];
    if (next !== NONE) this.previous[next] = previous;
    if (previous !== NONE) this.next[previous] = next;
    else if (next !== NONE) this.heads.set(secondOf(this.wakeMs[slot]), next);
    else this.heads.delete(secondOf(this.wakeMs[slot]));
    this.wakeMs[slot] = Infinity;
  }

  private grow(slot: number): void {
    this.wakeMs = withRoomFor(this.wakeMs, slot, Infinity);
    this.next = withRoomFor(this.next, slot);
    this.previous = withRoomFor(this.previous, slot);
  }
}
