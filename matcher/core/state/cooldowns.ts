import type { Rule } from '../rules/rule.ts';
import type { BlockReader, BlockWriter, ChangedBlocks, SubjectState } from './block.ts';

/** When each subject last had an unsuppressed match, for the subscriptions that limit repeats. */
export class Cooldowns implements SubjectState {
  /** slot → subscription serial, time, subscription serial, time… Few subjects have any, and those few pairs. */
  private readonly pairsBySlot = new Map<number, number[]>();
  private readonly changed: ChangedBlocks;

  constructor(changed: ChangedBlocks) {
    this.changed = changed;
  }

  /** False if the match is suppressed. Otherwise it starts the next cooldown. */
  admit(slot: number, rule: Rule, timeMs: number): boolean {
    const { serial } = rule.subscription;
    const pairs = this.pairsBySlot.get(slot) ?? [];
    let at = 0;
    while (at < pairs.length && pairs[at] !== serial) at += 2;
    if (at < pairs.length && timeMs - pairs[at + 1] < rule.cooldownMs) return false;
    pairs[at] = serial;
    pairs[at + 1] = timeMs;
    this.pairsBySlot.set(slot, pairs);
    this.changed.touch(slot);
    return true;
  }

  /** Drops the cooldowns that ended before `beforeMs`, and those of subscriptions that are gone. */
  expire(beforeMs: number, cooldownMsBySerial: ReadonlyMap<number, number>): void {
    for (const [slot, pairs] of this.pairsBySlot) {
      const kept: number[] = [];
      for (let at = 0; at < pairs.length; at += 2) {
        const cooldownMs = cooldownMsBySerial.get(pairs[at]) ?? -Infinity;
        if (pairs[at + 1] + cooldownMs >= beforeMs) kept.push(pairs[at], pairs[at + 1]);
      }
      if (kept.length === pairs.length) continue;
      this.changed.touch(slot);
      if (kept.length === 0) this.pairsBySlot.delete(slot);
      else this.pairsBySlot.set(slot, kept);
    }
  }

  write(slot: number, out: BlockWriter): void {
    const pairs = this.pairsBySlot.get(slot);
    out.unsigned(pairs?.length ?? 0);
    if (pairs !== undefined) for (const value of pairs) out.unsigned(value);
  }

  read(slot: number, input: BlockReader): void {
    const length = input.unsigned();
    if (length === 0) return;
    this.pairsBySlot.set(
      slot,
      Array.from({ length }, () => input.unsigned()),
    );
  }

  holds(slot: number): boolean {
    return this.pairsBySlot.has(slot);
  }

  clear(slot: number): void {
    this.pairsBySlot.delete(slot);
  }
}
