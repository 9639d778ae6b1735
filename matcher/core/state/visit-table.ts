/**
 * The open visits, as rows in columns, linked into one list for each subject:
 *
 *     first[slot] → row → next[row] → … → NO_VISIT
 *
 * A list is in order of beginning. A visit that is not in its grace has no `lastSeenAt` of its own: it is the
 * time of the subject's last position. So an event in the same cell writes nothing here.
 */
import { type EventFields, NO_FIELDS } from '../events/event-fields.ts';
import type { BlockReader, BlockWriter, SubjectState } from './block.ts';
import { RowAllocator, withRoomFor } from './columns.ts';

export const NO_VISIT = -1;
/** The `leftAtMs` of a visit that is not in its grace. */
export const NOT_LEFT = -1;
/** Serials start at 1. */
const FREE_ROW = 0;

export class VisitTable implements SubjectState {
  fenceSerial = new Uint32Array(0);
  slot = new Int32Array(0);
  next = new Int32Array(0);
  enteredAtMs = new Float64Array(0);
  leftAtMs = new Float64Array(0);
  /** In the grace: how long before `leftAtMs` the subject was last seen inside. */
  unseenMs = new Int32Array(0);
  /** Dwells of up to this many seconds have been dealt with. */
  dwelledSeconds = new Uint32Array(0);
  /** The first event's rank within its instant; or minus the config number that found the subject inside. */
  origin = new Int32Array(0);
  readonly fields: EventFields[] = [];
  private firstRows = new Int32Array(0);
  private readonly rows = new RowAllocator();

  first(slot: number): number {
    return slot < this.firstRows.length ? this.firstRows[slot] : NO_VISIT;
  }

  find(slot: number, fenceSerial: number): number {
    let row = this.first(slot);
    while (row !== NO_VISIT && this.fenceSerial[row] !== fenceSerial) row = this.next[row];
    return row;
  }

  /** The rows of all visits to these fences. One pass over one dense column: no index to keep up. */
  rowsIn(fenceSerials: ReadonlySet<number>): number[] {
    const rows: number[] = [];
    const column = this.fenceSerial.subarray(0, this.rows.end);
    if (fenceSerials.size > 8) {
      for (let row = 0; row < column.length; row++) if (fenceSerials.has(column[row])) rows.push(row);
      return rows;
    }
    for (const serial of fenceSerials) {
      for (let row = column.indexOf(serial); row >= 0; row = column.indexOf(serial, row + 1)) rows.push(row);
    }
    return rows;
  }

  open(slot: number, fenceSerial: number, enteredAtMs: number, origin: number, fields: EventFields): number {
    const row = this.rows.take();
    if (row >= this.next.length) this.grow(row);
    if (slot >= this.firstRows.length) this.firstRows = withRoomFor(this.firstRows, slot, NO_VISIT);
    this.fenceSerial[row] = fenceSerial;
    this.slot[row] = slot;
    this.enteredAtMs[row] = enteredAtMs;
    this.leftAtMs[row] = NOT_LEFT;
    this.dwelledSeconds[row] = 0;
    this.origin[row] = origin;
    this.fields[row] = fields;
    this.next[row] = NO_VISIT;
    this.redirect(slot, NO_VISIT, row);
    return row;
  }

  close(row: number): void {
    this.redirect(this.slot[row], row, this.next[row]);
    this.fenceSerial[row] = FREE_ROW;
    this.fields[row] = NO_FIELDS;
    this.rows.release(row);
  }

  write(slot: number, out: BlockWriter): void {
    for (let row = this.first(slot); row !== NO_VISIT; row = this.next[row]) {
      out.unsigned(this.fenceSerial[row]);
      out.unsigned(this.enteredAtMs[row]);
      out.signed(this.origin[row]);
      out.fields(this.fields[row]);
      out.unsigned(this.dwelledSeconds[row]);
      const hasLeft = this.leftAtMs[row] !== NOT_LEFT;
      out.unsigned(hasLeft ? this.leftAtMs[row] - this.enteredAtMs[row] + 1 : 0);
      if (hasLeft) out.unsigned(this.unseenMs[row]);
    }
    out.unsigned(FREE_ROW);
  }

  read(slot: number, input: BlockReader): void {
    for (let serial = input.unsigned(); serial !== FREE_ROW; serial = input.unsigned()) {
      const row = this.open(slot, serial, input.unsigned(), input.signed(), input.fields());
      this.dwelledSeconds[row] = input.unsigned();
      const stayedMs = input.unsigned() - 1;
      if (stayedMs < 0) continue;
      this.leftAtMs[row] = this.enteredAtMs[row] + stayedMs;
      this.unseenMs[row] = input.unsigned();
    }
  }

  holds(slot: number): boolean {
    return this.first(slot) !== NO_VISIT;
  }

  clear(slot: number): void {
    while (this.holds(slot)) this.close(this.first(slot));
  }

  /** Makes the link in the subject's list that points at `from` point at `to`. */
  private redirect(slot: number, from: number, to: number): void {
    let row = this.firstRows[slot];
    if (row === from) {
      this.firstRows[slot] = to;
      return;
    }
    while (this.next[row] !== from) row = this.next[row];
    this.next[row] = to;
  }

  private grow(row: number): void {
    this.fenceSerial = withRoomFor(this.fenceSerial, row);
    this.slot = withRoomFor(this.slot, row);
    this.next = withRoomFor(this.next, row);
    this.enteredAtMs = withRoomFor(this.enteredAtMs, row);
    this.leftAtMs = withRoomFor(this.leftAtMs, row);
    this.unseenMs = withRoomFor(this.unseenMs, row);
    this.dwelledSeconds = withRoomFor(this.dwelledSeconds, row);
    this.origin = withRoomFor(this.origin, row);
  }
}
