import { type EventFields, NO_FIELDS } from '../events/event-fields.ts';
import type { Inspection } from '../inspection.ts';
import type { BlockReader, BlockWriter, SubjectState } from './block.ts';
import { setDense, withRoomFor } from './columns.ts';

const NEVER = -1;

/** Each subject's last event of some sort: when it was, and its fields. */
export class LastEvents implements SubjectState {
  private timesMs = new Float64Array(0);
  private readonly fields: EventFields[] = [];

  /** Every slot that has an event is below this. */
  get end(): number {
    return this.fields.length;
  }

  has(slot: number): boolean {
    return slot < this.timesMs.length && this.timesMs[slot] !== NEVER;
  }

  timeMsOf(slot: number): number {
    return this.timesMs[slot];
  }

  fieldsOf(slot: number): EventFields {
    return this.fields[slot];
  }

  inspect(slot: number, field?: string): Inspection['last'] {
    if (!this.has(slot)) return undefined;
    return { timeMs: this.timesMs[slot], value: field && this.fields[slot].valueOrNull(field) };
  }

  set(slot: number, timeMs: number, fields: EventFields): void {
    if (slot >= this.timesMs.length) this.timesMs = withRoomFor(this.timesMs, slot, NEVER);
    this.timesMs[slot] = timeMs;
    setDense(this.fields, slot, fields, NO_FIELDS);
  }

  write(slot: number, out: BlockWriter): void {
    out.unsigned(this.has(slot) ? this.timesMs[slot] + 1 : 0);
    if (this.has(slot)) out.fields(this.fields[slot]);
  }

  read(slot: number, input: BlockReader): void {
    const timeMs = input.unsigned() - 1;
    if (timeMs !== NEVER) this.set(slot, timeMs, input.fields());
  }

  holds(slot: number): boolean {
    return this.has(slot);
  }

  clear(slot: number): void {
    if (this.has(slot)) this.set(slot, NEVER, NO_FIELDS);
  }
}
