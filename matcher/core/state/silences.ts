import { READING_LIFETIME_MS } from '../../../shared/model/lifetimes.ts';
import type { BlockReader, BlockWriter } from './block.ts';
import { withRoomFor } from './columns.ts';
import { LastEvents } from './last-events.ts';

/** Each subject's last event, and how many seconds of the silence since then have been dealt with. */
export class Silences extends LastEvents {
  private seconds = new Uint32Array(0);
  private readonly longerLifetimeMs: () => number | undefined;

  /** `longerLifetimeMs` is the longest silence that a subscription waits for, if that outlasts a reading. */
  constructor(longerLifetimeMs: () => number | undefined) {
    super('silence');
    this.longerLifetimeMs = longerLifetimeMs;
  }

  secondsOf(slot: number): number {
    return this.seconds[slot];
  }

  setSeconds(slot: number, seconds: number): void {
    this.seconds = withRoomFor(this.seconds, slot);
    this.seconds[slot] = seconds;
  }

  override write(slot: number, out: BlockWriter): void {
    super.write(slot, out);
    if (this.holds(slot)) out.unsigned(this.seconds[slot]);
  }

  override read(slot: number, input: BlockReader, version: number): void {
    super.read(slot, input, version);
    if (this.holds(slot)) this.setSeconds(slot, input.unsigned());
  }

  protected override endMsOf(slot: number): number {
    return this.timeMsOf(slot) + (this.longerLifetimeMs() ?? READING_LIFETIME_MS);
  }
}
