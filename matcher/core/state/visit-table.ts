/**
 * The open visits. A subject's lie side by side, in order of beginning, so that they share cache lines:
 *
 *     subject's row: first visit, count ─▶ [ visit │ visit │ visit ]
 *     visit (32 bytes): entered at │ fence │ fields │ origin │ dwelled │ left at │ unseen
 *
 * Opening or closing a visit may move the subject's others, so a visit's number holds only until then. A visit
 * that is not in its grace has no `lastSeenAt` of its own: it is the time of the subject's last position. So an
 * event in the same cell writes nothing here.
 */
import type { EventFields } from '../events/event-fields.ts';
import type { FenceNumbers } from '../rules/fence-numbers.ts';
import type { BlockReader, BlockWriter, SubjectState } from './block.ts';
import { grownLength } from './columns.ts';
import type { KeptFields } from './kept-fields.ts';
import {
  FIRST_VISIT,
  PLACED_MS,
  ROW_DOUBLES,
  ROW_WORDS,
  type SubjectRows,
  VISIT_COUNT,
} from './subject-rows.ts';

export const NO_VISIT = -1;

const VISIT_DOUBLES = 4;
const VISIT_WORDS = 8;
const FENCE = 2;
const FIELDS = 3;
const ORIGIN = 4;
const DWELLED = 5;
/** Its low 32 bits: it is always within two days of the subject's last position, which gives the rest. */
const LEFT_AT = 6;
const UNSEEN = 7;
const NOT_LEFT = -1;
const MAX_EXACT_RUN = 8;

/** Long runs get room to spare, or a subject in a thousand fences would be copied a thousand times. */
const capacityFor = (count: number): number =>
  count <= MAX_EXACT_RUN ? count : 2 ** (32 - Math.clz32(count - 1));

export class VisitTable implements SubjectState {
  readonly name = 'visits';
  readonly version = 1;
  private doubles = new Float64Array(0);
  private words = new Int32Array(0);
  private end = 0;
  /** By capacity. The last freed is the first reused, and is still in the cache. */
  private readonly freeRuns = new Map<number, number[]>();
  private readonly rows: SubjectRows;
  private readonly kept: KeptFields;
  private readonly fenceNumbers: FenceNumbers;

  constructor(rows: SubjectRows, kept: KeptFields, fenceNumbers: FenceNumbers) {
    this.rows = rows;
    this.kept = kept;
    this.fenceNumbers = fenceNumbers;
  }

  first(slot: number): number {
    return this.rows.words[slot * ROW_WORDS + FIRST_VISIT];
  }

  count(slot: number): number {
    return this.rows.words[slot * ROW_WORDS + VISIT_COUNT];
  }

  find(slot: number, fence: number): number {
    const first = this.first(slot);
    for (let visit = first + this.count(slot) - 1; visit >= first; visit--) {
      if (this.fence(visit) === fence) return visit;
    }
    return NO_VISIT;
  }

  fence(visit: number): number {
    return this.words[visit * VISIT_WORDS + FENCE];
  }

  enteredAtMs(visit: number): number {
    return this.doubles[visit * VISIT_DOUBLES];
  }

  fields(visit: number): EventFields {
    return this.kept.at(this.words[visit * VISIT_WORDS + FIELDS]);
  }

  /** The first event's rank within its instant; or minus the config number that found the subject inside. */
  origin(visit: number): number {
    return this.words[visit * VISIT_WORDS + ORIGIN];
  }

  /** Dwells of up to this many seconds have been dealt with. */
  dwelledSeconds(visit: number): number {
    return this.words[visit * VISIT_WORDS + DWELLED];
  }

  setDwelledSeconds(visit: number, seconds: number): void {
    this.words[visit * VISIT_WORDS + DWELLED] = Math.min(seconds, 2 ** 31 - 1);
  }

  isInGrace(visit: number): boolean {
    return this.words[visit * VISIT_WORDS + UNSEEN] !== NOT_LEFT;
  }

  /** Only in the grace. */
  leftAtMs(slot: number, visit: number): number {
    const nearMs = this.rows.doubles[slot * ROW_DOUBLES + PLACED_MS];
    return nearMs + ((this.words[visit * VISIT_WORDS + LEFT_AT] - (nearMs | 0)) | 0);
  }

  lastSeenAtMs(slot: number, visit: number): number {
    if (!this.isInGrace(visit)) return this.rows.doubles[slot * ROW_DOUBLES + PLACED_MS];
    return this.leftAtMs(slot, visit) - this.words[visit * VISIT_WORDS + UNSEEN];
  }

  startGrace(visit: number, leftAtMs: number, lastSeenAtMs: number): void {
    this.words[visit * VISIT_WORDS + LEFT_AT] = leftAtMs;
    this.words[visit * VISIT_WORDS + UNSEEN] = leftAtMs - lastSeenAtMs;
  }

  cancelGrace(visit: number): void {
    this.words[visit * VISIT_WORDS + UNSEEN] = NOT_LEFT;
  }

  open(slot: number, fence: number, enteredAtMs: number, origin: number, fields: EventFields): number {
    const count = this.count(slot);
    const visit = this.resize(slot, count + 1) + count;
    const { words } = this;
    this.doubles[visit * VISIT_DOUBLES] = enteredAtMs;
    words[visit * VISIT_WORDS + FENCE] = fence;
    words[visit * VISIT_WORDS + FIELDS] = this.kept.keep(fields);
    words[visit * VISIT_WORDS + ORIGIN] = origin;
    words[visit * VISIT_WORDS + DWELLED] = 0;
    words[visit * VISIT_WORDS + UNSEEN] = NOT_LEFT;
    return visit;
  }

  close(slot: number, visit: number): void {
    const count = this.count(slot) - 1;
    this.kept.release(this.words[visit * VISIT_WORDS + FIELDS]);
    this.copy(visit, visit + 1, this.first(slot) + count - visit);
    this.resize(slot, count);
  }

  /** Brings these subjects' visits into the cache. Their rows should be there already. */
  prefetch(slots: Int32Array, count: number): void {
    const { words } = this;
    let touched = 0;
    for (let i = 0; i < count; i++) {
      if (slots[i] < 0 || this.count(slots[i]) === 0) continue;
      const start = this.first(slots[i]) * VISIT_WORDS;
      const last = start + this.count(slots[i]) * VISIT_WORDS - 1;
      touched ^= words[start] ^ words[(start + last) >>> 1] ^ words[last];
    }
    this.rows.touched = touched & 1;
  }

  write(slot: number, out: BlockWriter): void {
    const first = this.first(slot);
    out.unsigned(this.count(slot));
    for (let visit = first; visit < first + this.count(slot); visit++) {
      const placedMs = this.rows.doubles[slot * ROW_DOUBLES + PLACED_MS];
      out.unsigned(this.fenceNumbers.serialOf(this.fence(visit)));
      out.signed(placedMs - this.enteredAtMs(visit));
      out.signed(this.origin(visit));
      out.fields(this.fields(visit));
      out.unsigned(this.dwelledSeconds(visit));
      out.signed(this.words[visit * VISIT_WORDS + UNSEEN]);
      if (this.isInGrace(visit)) out.signed(placedMs - this.leftAtMs(slot, visit));
    }
  }

  /** The subject's position must have been read. */
  read(slot: number, input: BlockReader): void {
    const placedMs = this.rows.doubles[slot * ROW_DOUBLES + PLACED_MS];
    for (let count = input.unsigned(); count > 0; count--) {
      const [serial, enteredAtMs, origin] = [input.unsigned(), placedMs - input.signed(), input.signed()];
      const [fields, dwelledSeconds, unseenMs] = [input.fields(), input.unsigned(), input.signed()];
      const leftAtMs = unseenMs === NOT_LEFT ? 0 : placedMs - input.signed();
      // What a later delta replaces may be older than the deletion of a fence.
      if (!this.fenceNumbers.has(serial)) continue;
      const visit = this.open(slot, this.fenceNumbers.of(serial), enteredAtMs, origin, fields);
      this.setDwelledSeconds(visit, dwelledSeconds);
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
    words[slot * ROW_WORDS + VISIT_COUNT] = count;
    if (capacityFor(count) === capacityFor(oldCount)) return oldFirst;
    const first = count === 0 ? 0 : (this.freeRunsOf(count).pop() ?? this.extend(capacityFor(count)));
    this.copy(first, oldFirst, Math.min(count, oldCount));
    if (oldCount > 0) this.freeRunsOf(oldCount).push(oldFirst);
    words[slot * ROW_WORDS + FIRST_VISIT] = first;
    return first;
  }

  private freeRunsOf(count: number): number[] {
    let runs = this.freeRuns.get(capacityFor(count));
    if (runs === undefined) {
      runs = [];
      this.freeRuns.set(capacityFor(count), runs);
    }
    return runs;
  }

  private copy(to: number, from: number, count: number): void {
    const { words } = this;
    if (count > MAX_EXACT_RUN)
      words.copyWithin(to * VISIT_WORDS, from * VISIT_WORDS, (from + count) * VISIT_WORDS);
    else
      for (let i = 0; i < count * VISIT_WORDS; i++)
        words[to * VISIT_WORDS + i] = words[from * VISIT_WORDS + i];
  }

  private extend(capacity: number): number {
    this.end += capacity;
    if (this.end * VISIT_WORDS > this.words.length) {
      const words = new Int32Array(grownLength(this.end) * VISIT_WORDS);
      words.set(this.words);
      this.words = words;
      this.doubles = new Float64Array(words.buffer);
    }
    return this.end - capacity;
  }
}
