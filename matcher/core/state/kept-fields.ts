import { type EventFields, FIELD_HINTS, NO_FIELDS } from '../events/event-fields.ts';
import { RowAllocator, withRoomFor } from './columns.ts';

/** Numbers the event fields that rows refer to, and counts the references. 0 is no fields, and is not counted. */
export class KeptFields {
  private readonly byNumber: EventFields[] = [NO_FIELDS];
  private readonly numbers = new Map<EventFields, number>();
  private readonly likelyNumbers = new Int32Array(FIELD_HINTS);
  private counts = new Int32Array(0);
  private readonly rows = new RowAllocator();

  at(number: number): EventFields {
    return this.byNumber[number];
  }

  /** Each call needs its `release`. */
  keep(fields: EventFields): number {
    let number = this.likelyNumbers[fields.hint];
    if (this.byNumber[number] !== fields || fields === NO_FIELDS) number = this.numberOf(fields);
    this.counts[number]++;
    return number;
  }

  release(number: number): void {
    if (number === 0 || --this.counts[number] > 0) return;
    this.numbers.delete(this.byNumber[number]);
    this.byNumber[number] = NO_FIELDS;
    this.rows.release(number - 1);
  }

  private numberOf(fields: EventFields): number {
    let number = this.numbers.get(fields);
    if (number === undefined) {
      number = this.rows.take() + 1;
      this.numbers.set(fields, number);
      this.byNumber[number] = fields;
      this.counts = withRoomFor(this.counts, number);
    }
    this.likelyNumbers[fields.hint] = number;
    return number;
  }
}
