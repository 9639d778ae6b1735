/**
 * Events that the clock has not passed yet, in columns, so that waiting costs the collector nothing.
 *
 * `waiting` lists the rows in arrival order. One lane's events arrive in offset order, so a stable sort by
 * time and lane gives the order that Weir promises: time, topic, partition, offset.
 */
import { RowAllocator, withRoomFor } from '../state/columns.ts';
import { compareLanes, Event, type Lane } from './event.ts';
import { type EventFields, NO_FIELDS } from './event-fields.ts';

export class ReorderBuffer {
  size = 0;
  private earliestMs = Infinity;
  private waiting = new Int32Array(0);
  private readonly rows = new RowAllocator();
  private timesMs = new Float64Array(0);
  private numericSubjects = new Float64Array(0);
  private lons = new Float64Array(0);
  private lats = new Float64Array(0);
  private readonly textSubjects: (string | null)[] = [];
  private readonly cells: (string | null)[] = [];
  private readonly fields: EventFields[] = [];
  private readonly lanes: Lane[] = [];
  private readonly event = new Event();

  add(event: Event): void {
    const row = this.rows.take();
    if (row >= this.timesMs.length) this.grow(row);
    this.waiting[this.size++] = row;
    this.timesMs[row] = event.timeMs;
    if (typeof event.subject === 'number') this.numericSubjects[row] = event.subject;
    this.textSubjects[row] = typeof event.subject === 'string' ? event.subject : null;
    this.cells[row] = event.cell;
    this.lons[row] = event.lon;
    this.lats[row] = event.lat;
    this.fields[row] = event.fields;
    this.lanes[row] = event.lane;
    if (event.timeMs < this.earliestMs) this.earliestMs = event.timeMs;
  }

  /** Removes the events earlier than `beforeMs`, and hands them to `apply` in order. */
  drain(beforeMs: number, apply: (event: Event) => void): void {
    if (this.earliestMs >= beforeMs) return;
    const { waiting, timesMs, lanes } = this;
    const due: number[] = [];
    let kept = 0;
    let earliestMs = Infinity;
    for (let i = 0; i < this.size; i++) {
      const row = waiting[i];
      if (timesMs[row] < beforeMs) {
        due.push(row);
      } else {
        waiting[kept++] = row;
        if (timesMs[row] < earliestMs) earliestMs = timesMs[row];
      }
    }
    this.size = kept;
    this.earliestMs = earliestMs;
    due.sort((a, b) => timesMs[a] - timesMs[b] || compareLanes(lanes[a], lanes[b]));
    for (const row of due) {
      apply(this.read(row));
      this.fields[row] = NO_FIELDS;
      this.rows.release(row);
    }
  }

  /** Visits the waiting events in arrival order. */
  forEach(visit: (event: Event) => void): void {
    for (let i = 0; i < this.size; i++) visit(this.read(this.waiting[i]));
  }

  private read(row: number): Event {
    const { event } = this;
    event.subject = this.textSubjects[row] ?? this.numericSubjects[row];
    event.timeMs = this.timesMs[row];
    event.cell = this.cells[row];
    event.lon = this.lons[row];
    event.lat = this.lats[row];
    event.fields = this.fields[row];
    event.lane = this.lanes[row];
    return event;
  }

  private grow(row: number): void {
    this.waiting = withRoomFor(this.waiting, row);
    this.timesMs = withRoomFor(this.timesMs, row);
    this.numericSubjects = withRoomFor(this.numericSubjects, row);
    this.lons = withRoomFor(this.lons, row);
    this.lats = withRoomFor(this.lats, row);
  }
}
