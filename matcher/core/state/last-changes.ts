import { READING_LIFETIME_MS } from '../../../shared/model/lifetimes.ts';
import type { BlockReader, BlockWriter } from './block.ts';
import { LastEvents } from './last-events.ts';
import { LastTimes } from './last-times.ts';

/** The event that gave each subject its value. It lasts from the last reading, though that changed nothing. */
export class LastChanges extends LastEvents {
  override readonly version = 2;
  private readonly readTimes = new LastTimes();

  constructor() {
    super('change');
  }

  noteReading(slot: number, timeMs: number): void {
    this.readTimes.set(slot, timeMs);
  }

  override write(slot: number, out: BlockWriter): void {
    super.write(slot, out);
    if (this.holds(slot)) out.unsigned(this.readTimes.of(slot) - this.timeMsOf(slot));
  }

  override read(slot: number, input: BlockReader, version: number): void {
    super.read(slot, input, version);
    if (!this.holds(slot)) return;
    this.noteReading(slot, version === 1 ? input.newestMs : this.timeMsOf(slot) + input.unsigned());
  }

  protected override endMsOf(slot: number): number {
    return this.readTimes.of(slot) + READING_LIFETIME_MS;
  }
}
