import type { BlockReader, BlockWriter } from './block.ts';
import { withRoomFor } from './columns.ts';
import { LastEvents } from './last-events.ts';

/** Each subject's last event, and how many seconds of the silence since then have been dealt with. */
export class Silences extends LastEvents {
  private seconds = new Uint32Array(0);

  secondsOf(slot: number): number {
    return this.seconds[slot];
  }

  setSeconds(slot: number, seconds: number): void {
    this.seconds = withRoomFor(this.seconds, slot);
    this.seconds[slot] = seconds;
  }

  override write(slot: number, out: BlockWriter): void {
    super.write(slot, out);
    if (this.has(slot)) out.unsigned(this.seconds[slot]);
  }

  override read(slot: number, input: BlockReader): void {
    super.read(slot, input);
    if (this.has(slot)) this.setSeconds(slot, input.unsigned());
  }
}
