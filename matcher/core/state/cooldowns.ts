import type { ShardConfig } from '../rules/shard-config.ts';
import type { BlockReader, BlockWriter, SubjectState } from './block.ts';
import type { ChangedSubjects } from './changed-subjects.ts';
import { overSlots, type Steps } from './steps.ts';
import { subscribedLifetimesOf } from './subscribed-lifetimes.ts';

interface Context {
  readonly changed: ChangedSubjects;
  readonly emitter: { readonly config: ShardConfig };
}

/** Where the subscription's pair is, or belongs. */
function placeOf(serial: number, pairs: readonly number[]): number {
  let low = 0;
  for (let high = pairs.length / 2; low < high; ) {
    const middle = (low + high) >>> 1;
    if (pairs[2 * middle] < serial) low = middle + 1;
    else high = middle;
  }
  return 2 * low;
}

/** When each subject last had an unsuppressed match, for the subscriptions that limit repeats. */
export class Cooldowns implements SubjectState {
  readonly name = 'cooldowns';
  readonly version = 1;
  /** How many subjects each subscription has here. None has 0. */
  readonly countsBySerial = new Map<number, number>();
  /** slot → subscription serial, time, subscription serial, time… In order of serial. */
  private readonly pairsBySlot = new Map<number, number[]>();
  private readonly context: Context;

  constructor(context: Context) {
    this.context = context;
  }

  /** Whether a match at this time would be suppressed. */
  isRunning(slot: number, serial: number, cooldownMs: number, timeMs: number): boolean {
    const pairs = this.pairsBySlot.get(slot);
    if (pairs === undefined) return false;
    const at = placeOf(serial, pairs);
    return pairs[at] === serial && timeMs - pairs[at + 1] < cooldownMs;
  }

  /** False if the match is suppressed. Otherwise it starts the next cooldown. */
  admit(slot: number, serial: number, cooldownMs: number, timeMs: number): boolean {
    const pairs = this.pairsBySlot.get(slot);
    const at = pairs === undefined ? 0 : placeOf(serial, pairs);
    if (pairs?.[at] === serial) {
      if (timeMs - pairs[at + 1] < cooldownMs) return false;
      pairs[at + 1] = timeMs;
    } else {
      // An empty array that is pushed to takes room for eight more pairs, and most subjects have one.
      if (pairs === undefined) this.pairsBySlot.set(slot, [serial, timeMs]);
      else if (at === pairs.length) pairs.push(serial, timeMs);
      else pairs.splice(at, 0, serial, timeMs);
      this.count(serial, 1);
    }
    this.context.changed.touch(slot);
    return true;
  }

  /** A cooldown ends when it has run its time, or with its subscription. */
  expire(slot: number, expiryLineMs: number): boolean {
    if (!this.pairsBySlot.has(slot)) return false;
    const { cooldownMsBySerial } = subscribedLifetimesOf(this.context.emitter.config);
    return this.keepOnly(
      slot,
      (serial, timeMs) => timeMs + (cooldownMsBySerial.get(serial) ?? -Infinity) > expiryLineMs,
    );
  }

  /** Takes these subscriptions' cooldowns from the subjects below `end`. */
  *drop(serials: ReadonlySet<number>, end: number): Steps {
    if (![...serials].some((serial) => this.countsBySerial.has(serial))) return;
    const isKept = (serial: number): boolean => !serials.has(serial);
    yield* overSlots(end, (slot) => {
      if (this.keepOnly(slot, isKept)) this.context.changed.purge(slot);
    });
  }

  write(slot: number, out: BlockWriter): void {
    const pairs = this.pairsBySlot.size === 0 ? undefined : this.pairsBySlot.get(slot);
    out.unsigned(pairs?.length ?? 0);
    if (pairs !== undefined) for (const value of pairs) out.unsigned(value);
  }

  read(slot: number, input: BlockReader): void {
    const length = input.unsigned();
    if (length === 0) return;
    const pairs = Array.from({ length: length / 2 }, () => [input.unsigned(), input.unsigned()]);
    // Version 0.1.0 stored them in any order.
    this.pairsBySlot.set(slot, pairs.sort(([a], [b]) => a - b).flat());
    for (const [serial] of pairs) this.count(serial, 1);
  }

  holds(slot: number): boolean {
    return this.pairsBySlot.has(slot);
  }

  clear(slot: number): void {
    this.keepOnly(slot, () => false);
  }

  /** Returns whether the subject has lost any. */
  private keepOnly(slot: number, isKept: (serial: number, timeMs: number) => boolean): boolean {
    const pairs = this.pairsBySlot.get(slot);
    if (pairs === undefined) return false;
    let end = 0;
    for (let at = 0; at < pairs.length; at += 2) {
      if (isKept(pairs[at], pairs[at + 1])) {
        pairs[end++] = pairs[at];
        pairs[end++] = pairs[at + 1];
      } else this.count(pairs[at], -1);
    }
    if (end === pairs.length) return false;
    if (end === 0) this.pairsBySlot.delete(slot);
    else this.pairsBySlot.set(slot, pairs.slice(0, end));
    return true;
  }

  private count(serial: number, step: number): void {
    const count = (this.countsBySerial.get(serial) ?? 0) + step;
    if (count === 0) this.countsBySerial.delete(serial);
    else this.countsBySerial.set(serial, count);
  }
}
