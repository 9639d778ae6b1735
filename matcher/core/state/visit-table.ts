/**
 * The open visits. A subject's lie side by side, in order of beginning, so that they share cache lines:
 *
 *     subject's row: first visit, count ─▶ [ visit │ visit │ visit ]
 *
 * Opening or closing a visit may move the subject's others, so a visit's number holds only until then. A visit
 * that is not in its grace has no `lastSeenAt` of its own: it is the time of the subject's last position. So an
 * event in the same cell writes nothing here.
 */

import { bill, fenceAccount, SHARED } from '../billing.ts';
import type { EventFields } from '../events/event-fields.ts';
import type { FenceNumbers } from '../rules/fence-numbers.ts';
import type { BlockReader, BlockWriter, SubjectState } from './block.ts';
import { withRoomFor } from './columns.ts';
import type { KeptFields } from './kept-fields.ts';
import { overSlots, type Steps } from './steps.ts';
import { ROWS, type SubjectRows } from './subject-rows.ts';
import { NOT_LEFT, VisitRecords } from './visit-records.ts';

const { FIRST_VISIT, ROW_WORDS } = ROWS;

export const NO_VISIT = -1;

const MAX_EXACT_RUN = 8;
const REBUILD_SHARE = 32;

/** A long run's capacity is a multiple of 2 to this power: 10, 12, 14, 16, 20, 24 and so on. */
const shiftFor = (count: number): number => 29 - Math.clz32(count - 1);

/** Long runs get room to spare, or a subject in a thousand fences would be copied a thousand times. */
const capacityFor = (count: number): number =>
  count <= MAX_EXACT_RUN ? count : (((count - 1) >> shiftFor(count)) + 1) << shiftFor(count);

/** What the table needs to know of its source. */
export interface VisitOwner {
  readonly coverage: { readonly fences: ReadonlyMap<number, unknown> };
  readonly changed: { touch(slot: number): void };
}

export class VisitTable extends VisitRecords implements SubjectState {
  readonly name = 'visits';
  readonly version = 2;
  /** Meanwhile the subjects whose turn is still to come seem to have others' visits. */
  isRebuilding = false;
  private end = 0;
  /** The sum of the subjects' runs' capacities. The rest, up to `end`, is in free runs. */
  private taken = 0;
  private countsByFence = new Int32Array(0);
  /** One list for each capacity, from the least. The last freed is the first reused, and is still in the cache. */
  private readonly freeRuns: number[][] = [];
  private readonly rows: SubjectRows;
  private readonly kept: KeptFields;
  private readonly fenceNumbers: FenceNumbers;
  private readonly owner: VisitOwner;

  constructor(rows: SubjectRows, kept: KeptFields, fenceNumbers: FenceNumbers, owner: VisitOwner) {
    super();
    this.owner = owner;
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

  countIn(fence: number): number {
    return fence < this.countsByFence.length ? this.countsByFence[fence] : 0;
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
    const visit = this.makeRoom(slot, 1);
    this.openAt(visit, fence, enteredAtMs, origin, fields);
    return visit;
  }

  /** Adds places for so many visits, and returns the first. Each needs its `openAt` at once. */
  makeRoom(slot: number, extra: number): number {
    const count = this.count(slot);
    return this.resize(slot, count + extra) + count;
  }

  openAt(visit: number, fence: number, enteredAtMs: number, origin: number, fields: EventFields): void {
    this.fill(visit, fence, enteredAtMs, origin, this.kept.keep(fields));
    if (fence >= this.countsByFence.length) this.countsByFence = withRoomFor(this.countsByFence, fence);
    this.countsByFence[fence]++;
  }

  /** How many more places the subject takes with so many more visits. */
  growthFor(slot: number, extra: number): number {
    const count = this.count(slot);
    return capacityFor(count + extra) - capacityFor(count);
  }

  /** Whether so much growth is better done by `rebuild`. Run by run, it would leave much of the table in free runs. */
  isWorthRebuilding(growth: number): boolean {
    return REBUILD_SHARE * growth > this.taken;
  }

  close(slot: number, visit: number): void {
    const count = this.count(slot) - 1;
    this.discard(visit);
    this.move(visit, visit + 1, this.first(slot) + count - visit);
    this.resize(slot, count);
  }

  /** Closes the subject's visits to the fences that `isGone` marks, by number. Returns whether it had any. */
  closeIn(slot: number, isGone: Uint8Array): boolean {
    const first = this.first(slot);
    const end = first + this.count(slot);
    let to = first;
    for (let visit = first; visit < end; visit++) {
      if (isGone[this.fence(visit)] === 1) this.discard(visit);
      else if (to++ < visit) this.move(to - 1, visit, 1);
    }
    if (to < end) this.resize(slot, to - first);
    return to < end;
  }

  /** Gives back the memory of the free runs, if they are over a third of the table. */
  *compact(): Steps {
    if (2 * (this.end - this.taken) <= this.taken) return;
    yield* this.rebuild(0, () => {});
  }

  /**
   * Moves the runs, in order of slot, to a new table that has `growth` places to spare. `act` is called for each slot
   * while its run is the last, where it grows with no copy. It must touch no other subject's visits.
   */
  *rebuild(growth: number, act: (slot: number) => void): Steps {
    const copy = this.renew(this.taken + growth);
    this.end = this.freeRuns.length = 0;
    this.isRebuilding = true;
    yield* overSlots(this.rows.end, (slot) => {
      const count = this.count(slot);
      if (count > 0) {
        const first = this.extend(capacityFor(count));
        copy(first, this.first(slot), count);
        this.rows.words[slot * ROW_WORDS + FIRST_VISIT] = first;
      }
      act(slot);
    });
    this.isRebuilding = false;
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
    if (end === first) return;
    // Every visit costs about the same here, so one of them can stand for the subject's.
    bill(fenceAccount(this.fence(first + (slot % (end - first)))));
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
    bill(SHARED);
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
      // The stored copy must go too, or the visit would come back with the fence's next use.
      if (!this.fenceNumbers.has(serial) || !this.owner.coverage.fences.has(this.fenceNumbers.of(serial))) {
        this.owner.changed.touch(slot);
        continue;
      }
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
    const first = this.first(slot);
    for (let visit = first + this.count(slot) - 1; visit >= first; visit--) this.discard(visit);
    this.resize(slot, 0);
  }

  private discard(visit: number): void {
    this.countsByFence[this.fence(visit)]--;
    this.kept.release(this.fieldsNumber(visit));
    this.release(visit);
  }

  /** Keeps as many of the subject's visits as fit, and returns where they now start. */
  private resize(slot: number, count: number): number {
    const oldFirst = this.first(slot);
    const oldCount = this.count(slot);
    const { words } = this.rows;
    this.rows.setVisitCount(slot, count);
    if (capacityFor(count) === capacityFor(oldCount)) return oldFirst;
    this.taken += capacityFor(count) - capacityFor(oldCount);
    if (count > oldCount && oldCount > 0 && oldFirst + capacityFor(oldCount) === this.end) {
      this.extend(capacityFor(count) - capacityFor(oldCount));
      return oldFirst;
    }
    const first = count === 0 ? 0 : (this.freeRunsOf(count).pop() ?? this.extend(capacityFor(count)));
    this.move(first, oldFirst, Math.min(count, oldCount));
    if (oldCount > 0) this.freeRunsOf(oldCount).push(oldFirst);
    words[slot * ROW_WORDS + FIRST_VISIT] = first;
    return first;
  }

  private freeRunsOf(count: number): number[] {
    const size =
      count <= MAX_EXACT_RUN ? count : 4 * shiftFor(count) + (capacityFor(count) >> shiftFor(count));
    while (this.freeRuns.length <= size) this.freeRuns.push([]);
    return this.freeRuns[size];
  }

  private extend(capacity: number): number {
    this.end += capacity;
    this.reserve(this.end);
    return this.end - capacity;
  }
}
