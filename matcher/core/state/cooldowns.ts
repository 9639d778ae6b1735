import type { ShardConfig } from '../rules/shard-config.ts';
import type { BlockReader, BlockWriter, SubjectState } from './block.ts';
import type { ChangedSubjects } from './changed-subjects.ts';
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
    const pairs = this.pairsBySlot.get(slot) ?? [];
    const at = placeOf(serial, pairs);
    if (at === pairs.length) pairs.push(serial, timeMs);
    else if (pairs[at] !== serial) pairs.splice(at, 0, serial, timeMs);
    else if (timeMs - pairs[at + 1] < cooldownMs) return false;
    else pairs[at + 1] = timeMs;
    this.pairsBySlot.set(slot, pairs);
    this.context.changed.touch(slot);
    return true;
  }

  serialsOf(slot: number): number[] {
    return this.pairsBySlot.get(slot)?.filter((_, at) => at % 2 === 0) ?? [];
  }

  /** A cooldown ends when it has run its time, or with its subscription. */
  expire(slot: number, expiryLineMs: number): boolean {
    const pairs = this.pairsBySlot.get(slot);
    if (pairs === undefined) return false;
    const { cooldownMsBySerial } = subscribedLifetimesOf(this.context.emitter.config);
    const kept: number[] = [];
    for (let at = 0; at < pairs.length; at += 2) {
      const cooldownMs = cooldownMsBySerial.get(pairs[at]) ?? -Infinity;
      if (pairs[at + 1] + cooldownMs > expiryLineMs) kept.push(pairs[at], pairs[at + 1]);
    }
    if (kept.length === 0) this.pairsBySlot.delete(slot);
    else if (kept.length < pairs.length) this.pairsBySlot.set(slot, kept);
    return kept.length < pairs.length;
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
  }

  holds(slot: number): boolean {
    return this.pairsBySlot.has(slot);
  }

  clear(slot: number): void {
    this.pairsBySlot.delete(slot);
  }
}
