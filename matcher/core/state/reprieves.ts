import type { BlockReader, BlockWriter, SubjectState } from './block.ts';

/**
 * The subjects that lately had an event from before the expiry line, of whom nothing expires for a while. What such
 * an event leaves may have ended already by its own time, and the next old event would never find it.
 */
export class Reprieves implements SubjectState {
  readonly name = 'reprieve';
  readonly version = 1;
  private readonly untilMsBySlot = new Map<number, number>();

  grant(slot: number, untilMs: number): void {
    this.untilMsBySlot.set(slot, untilMs);
  }

  covers(slot: number, expiryLineMs: number): boolean {
    return expiryLineMs < (this.untilMsBySlot.get(slot) ?? -Infinity);
  }

  write(slot: number, out: BlockWriter): void {
    out.unsigned(this.untilMsBySlot.size === 0 ? 0 : (this.untilMsBySlot.get(slot) ?? 0));
  }

  read(slot: number, input: BlockReader): void {
    const untilMs = input.unsigned();
    if (untilMs > 0) this.grant(slot, untilMs);
  }

  expire(slot: number, expiryLineMs: number): boolean {
    return !this.covers(slot, expiryLineMs) && this.untilMsBySlot.delete(slot);
  }

  holds(slot: number): boolean {
    return this.untilMsBySlot.has(slot);
  }

  clear(slot: number): void {
    this.untilMsBySlot.delete(slot);
  }
}
