import { READING_LIFETIME_MS } from '../../../shared/model/lifetimes.ts';
import { type EventFields, NO_FIELDS } from '../events/event-fields.ts';
import type { Inspection } from '../inspection.ts';
import type { BlockReader, BlockWriter, SubjectState } from './block.ts';
import { setDense } from './columns.ts';
import { LastTimes } from './last-times.ts';

/** Each subject's last event of some sort: when it was, and its fields. */
export class LastEvents implements SubjectState {
  readonly name: string;
  readonly version: number = 1;
  private readonly times = new LastTimes();
  private readonly fields: EventFields[] = [];

  constructor(name: string) {
    this.name = name;
  }

  /** Every slot that has an event is below this. */
  get end(): number {
    return this.fields.length;
  }

  /** Whether it has an event that still counts at that time. */
  hasAt(slot: number, timeMs: number): boolean {
    return this.holds(slot) && timeMs < this.endMsOf(slot);
  }

  timeMsOf(slot: number): number {
    return this.times.of(slot);
  }

  fieldsOf(slot: number): EventFields {
    return this.fields[slot];
  }

  inspect(slot: number, clockMs: number, field?: string): Inspection['last'] {
    if (!this.hasAt(slot, clockMs)) return undefined;
    return { timeMs: this.timeMsOf(slot), value: field && this.fields[slot].valueOrNull(field) };
  }

  set(slot: number, timeMs: number, fields: EventFields): void {
    this.times.set(slot, timeMs);
    setDense(this.fields, slot, fields, NO_FIELDS);
  }

  write(slot: number, out: BlockWriter): void {
    this.times.write(slot, out);
    if (this.holds(slot)) out.fields(this.fields[slot]);
  }

  read(slot: number, input: BlockReader, _version: number): void {
    this.times.read(slot, input);
    if (this.holds(slot)) setDense(this.fields, slot, input.fields(), NO_FIELDS);
  }

  expire(slot: number, expiryLineMs: number): boolean {
    const hasEnded = this.holds(slot) && !this.hasAt(slot, expiryLineMs);
    if (hasEnded) this.clear(slot);
    return hasEnded;
  }

  holds(slot: number): boolean {
    return this.times.has(slot);
  }

  clear(slot: number): void {
    if (this.holds(slot)) this.fields[slot] = NO_FIELDS;
    this.times.clear(slot);
  }

  protected endMsOf(slot: number): number {
    return this.timeMsOf(slot) + READING_LIFETIME_MS;
  }
}
