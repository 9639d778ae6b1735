/**
 * The open visits. A subject's lie side by side, in order of beginning, so that they share cache lines:
 *
 *     subject's row: first visit, count ─▶ [ visit │ visit │ visit ]
 *
 * Opening or closing a visit may move the subject's others, so a visit's number holds only until then. A visit
 * that is not in its grace has no `lastSeenAt` of its own: it is the time of the subject's last position. So an
 * event in the same cell writes nothing here.
 */

import type { EventFields } from '../events/event-fields.ts';
import type { FenceNumbers } from '../rules/fence-numbers.ts';
import type { BlockReader, BlockWriter, SubjectState } from './block.ts';
import type { KeptFields } from './kept-fields.ts';
import { ROWS, type SubjectRows } from './subject-rows.ts';
import { NOT_LEFT, VisitRecords } from './visit-records.ts';

const { FIRST_VISIT, ROW_WORDS } = ROWS;

export const NO_VISIT = -1;

const MAX_EXACT_RUN = 8;

/** Long runs get room to spare, or a subject in a thousand fences would be copied a thousand times. */
const capacityFor = (count: number): number =>
  count <= MAX_EXACT_RUN ? count : 2 ** (32 - Math.clz32(count - 1));

export class VisitTable extends VisitRecords implements SubjectState {
  readonly name = 'visits';
  readonly version = 2;
  private end = 0;
  /** By size of run: the capacity, or for a long run 8 more than its logarithm. The last freed is the first reused, and is still in the cache. */
  private readonly freeRuns: number[][] = [];
  private readonly rows: SubjectRows;
  private readonly kept: KeptFields;
  private readonly fenceNumbers: FenceNumbers;

  constructor(rows: SubjectRows, kept: KeptFields, fenceNumbers: FenceNumbers) {
    super();
    this.rows = rows;
    this.kept = kept;
    this.fenceNumbers = fenceNumbers;
  }

  first(slot: number): number {
    return this.rows.words[slot * ROW_WORDS + FIRST_VISIT];
  }

  count(slot: number): number {
    return this.rows.visitCountOf(slot);
  }

  find(slot: number, fence: number): number {
    const first = this.first(slot);
    for (let visit = first + this.count(slot) - 1; visit >= first; visit--) {
      if (this.fence(visit) === fence) return visit;
    }
    return NO_VISIT;
  }

  fields(visit: number): EventFields {
    return this.kept.at(this.fieldsNumber(visit));
  }

  /** Only in the grace. It is always within two days of the subject's last position. */
  leftAtMs(slot: number, visit: number): number {
    return this.leftAtMsNear(visit, this.rows.placedMsOf(slot));
  }

  lastSeenAtMs(slot: number, visit: number): number {
    if (!this.isInGrace(visit)) return this.rows.placedMsOf(slot);
    return this.leftAtMs(slot, visit) - this.unseenMs(visit);
  }

  open(slot: number, fence: number, enteredAtMs: number, origin: number, fields: EventFields): number {
    const count = this.count(slot);
    const visit = this.resize(slot, count + 1) + count;
    this.fill(visit, fence, enteredAtMs, origin, this.kept.keep(fields));
    return visit;
  }

  close(slot: number, visit: number): void {
    const count = this.count(slot) - 1;
    this.kept.release(this.fieldsNumber(visit));
    this.release(visit);
    this.move(visit, visit + 1, this.first(slot) + count - visit);
    this.resize(slot, count);
  }

  /** Brings these subjects' visits into the cache. Their rows should be there already. */
  prefetch(slots: Int32Array, count: number): void {
    let touched = 0;
    for (let i = 0; i < count; i++) {
      const visitCount = slots[i] < 0 ? 0 : this.count(slots[i]);
      if (visitCount > 0) touched ^= this.touch(this.first(slots[i]), visitCount);
    }
    this.rows.touched = touched & 1;
  }

  write(slot: number, out: BlockWriter): void {
    const first = this.first(slot);
    const end = first + this.count(slot);
    const placedMs = this.rows.placedMsOf(slot);
    out.unsigned(end - first);
    for (let visit = first; visit < end; visit++) {
      const origin = this.origin(visit);
      const unseenMs = this.unseenMs(visit);
      const isPlain = origin === 0 && unseenMs === NOT_LEFT;
      out.unsigned(this.fenceNumbers.serialOf(this.fence(visit)));
      out.signed(placedMs - this.enteredAtMs(visit));
      out.fields(this.fields(visit));
      out.unsigned(2 * this.dwelledSeconds(visit) + (isPlain ? 0 : 1));
      if (isPlain) continue;
      out.signed(origin);
      out.signed(unseenMs);
      if (unseenMs !== NOT_LEFT) out.signed(placedMs - this.leftAtMs(slot, visit));
    }
  }

  /** The subject's position must have been read. Version 1 has every visit's origin, before its fields, and unseen time. */
  read(slot: number, input: BlockReader, version: number): void {
    const placedMs = this.rows.placedMsOf(slot);
    for (let count = input.unsigned(); count > 0; count--) {
      const serial = input.unsigned();
      const enteredAtMs = placedMs - input.signed();
      let origin = version === 1 ? input.signed() : 0;
      const fields = input.fields();
      const dwelled = input.unsigned();
      const isPlain = version > 1 && dwelled % 2 === 0;
      if (version > 1 && !isPlain) origin = input.signed();
      const unseenMs = isPlain ? NOT_LEFT : input.signed();
      const leftAtMs = unseenMs === NOT_LEFT ? 0 : placedMs - input.signed();
      // What a later delta replaces may be older than the deletion of a fence.
      if (!this.fenceNumbers.has(serial)) continue;
      const visit = this.open(slot, this.fenceNumbers.of(serial), enteredAtMs, origin, fields);
      this.setDwelledSeconds(visit, version === 1 ? dwelled : Math.floor(dwelled / 2));
      if (unseenMs !== NOT_LEFT) this.startGrace(visit, leftAtMs, leftAtMs - unseenMs);
    }
  }

  /** A visit ends by its own timer, in an exit. */
  expire(): boolean {
    return false;
  }

  holds(slot: number): boolean {
    return this.count(slot) > 0;
  }

  clear(slot: number): void {
    while (this.holds(slot)) this.close(slot, this.first(slot));
  }

  /** Keeps as many of the subject's visits as fit, and returns where they now start. */
  private resize(slot: number, count: number): number {
    const oldFirst = this.first(slot);
    const oldCount = this.count(slot);
    const { words } = this.rows;
    this.rows.setVisitCount(slot, count);
    if (capacityFor(count) === capacityFor(oldCount)) return oldFirst;
    const first = count === 0 ? 0 : (this.freeRunsOf(count).pop() ?? this.extend(capacityFor(count)));
    this.move(first, oldFirst, Math.min(count, oldCount));
    if (oldCount > 0) this.freeRunsOf(oldCount).push(oldFirst);
    words[slot * ROW_WORDS + FIRST_VISIT] = first;
    return first;
  }

  private freeRunsOf(count: number): number[] {
    const size = count <= MAX_EXACT_RUN ? count : MAX_EXACT_RUN + 32 - Math.clz32(count - 1);
    while (this.freeRuns.length <= size) this.freeRuns.push([]);
    return this.freeRuns[size];
  }

  private extend(capacity: number): number {
    this.end += capacity;
    this.reserve(this.end);
    return this.end - capacity;
  }
}
