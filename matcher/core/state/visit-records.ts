/**
 * The fields of the open visits, by visit number. Most visits need 16 bytes:
 *
 *     short   fence │ entered at, low 32 bits │ its high 11 bits, dwelled │ fields
 *     found   fence │ row of `SharedStarts`   │ all ones, dwelled         │ fields
 *     long    fence │ ·                       │ ·                         │ ~detail ─▶ [ entered at │ fields │ origin │
 *                                                                                        dwelled │ left at │ unseen ]
 *
 * The second form is for a visit that a change of config began. A visit takes a detail of 32 bytes more in its grace,
 * if its origin is above 0, or if a time is too large for the short form: after the year 2248, or a dwell of 24 days.
 */
import { RowAllocator, withRoomFor } from './columns.ts';
import { NOT_SHARED, SharedStarts } from './shared-starts.ts';

export const NOT_LEFT = -1;

const VISIT_WORDS = 4;
const FENCE = 0;
const ENTERED_LOW = 1;
const HIGH_AND_DWELLED = 2;
const FIELDS_OR_DETAIL = 3;
const DWELLED_BITS = 21;
const MAX_SHORT_DWELLED = 2 ** DWELLED_BITS - 1;
const FOUND = 2 ** (32 - DWELLED_BITS) - 1;
const END_OF_SHORT_MS = FOUND * 2 ** 32;

const DETAIL_DOUBLES = 4;
const DETAIL_WORDS = 8;
const FIELDS = 2;
const ORIGIN = 3;
const DWELLED = 4;
const LEFT_AT = 5;
const UNSEEN = 6;

/** Above this, one call into the runtime is cheaper than a loop. */
const MAX_LOOPED_VISITS = 8;

export class VisitRecords {
  private words = new Int32Array(0);
  /** Two views of the same memory. */
  private detailDoubles = new Float64Array(0);
  private detailWords = new Int32Array(0);
  private readonly details = new RowAllocator();
  private readonly starts = new SharedStarts();

  /** Makes room for the visits below `end`. */
  reserve(end: number): void {
    this.words = withRoomFor(this.words, end * VISIT_WORDS - 1);
  }

  /** `fields` is a number of `KeptFields`. The visit is not in its grace, and has dwelled for 0 seconds. */
  fill(visit: number, fence: number, enteredAtMs: number, origin: number, fields: number): void {
    const { words } = this;
    const at = visit * VISIT_WORDS;
    words[at + FENCE] = fence;
    words[at + FIELDS_OR_DETAIL] = fields;
    if (origin === 0 && enteredAtMs < END_OF_SHORT_MS) {
      words[at + ENTERED_LOW] = enteredAtMs;
      words[at + HIGH_AND_DWELLED] = (enteredAtMs / 2 ** 32) << DWELLED_BITS;
      return;
    }
    const start = origin < 0 ? this.starts.keep(origin, enteredAtMs) : NOT_SHARED;
    words[at + ENTERED_LOW] = start;
    words[at + HIGH_AND_DWELLED] = start === NOT_SHARED ? 0 : FOUND << DWELLED_BITS;
    if (start !== NOT_SHARED) return;
    const detail = this.lengthen(visit);
    this.detailDoubles[detail * DETAIL_DOUBLES] = enteredAtMs;
    this.detailWords[detail * DETAIL_WORDS + ORIGIN] = origin;
  }

  release(visit: number): void {
    const detail = this.detailOf(visit);
    if (detail >= 0) this.details.release(detail);
    else if (this.isFound(visit)) this.starts.release(this.words[visit * VISIT_WORDS + ENTERED_LOW]);
  }

  /** Starts again with room for `end` visits. Returns what copies a run of the old ones to its new place. */
  protected renew(end: number): (to: number, from: number, count: number) => void {
    const old = this.words;
    this.words = new Int32Array(end * VISIT_WORDS);
    return (to, from, count) => {
      const { words } = this;
      for (let i = 0; i < count * VISIT_WORDS; i++) words[to * VISIT_WORDS + i] = old[from * VISIT_WORDS + i];
    };
  }

  /** Moves visits with their details. The ranges may overlap only if `to` is the lower. */
  move(to: number, from: number, count: number): void {
    const { words } = this;
    if (count > MAX_LOOPED_VISITS)
      words.copyWithin(to * VISIT_WORDS, from * VISIT_WORDS, (from + count) * VISIT_WORDS);
    else
      for (let i = 0; i < count * VISIT_WORDS; i++)
        words[to * VISIT_WORDS + i] = words[from * VISIT_WORDS + i];
  }

  /** Reads both ends of a run, to bring it into the cache. The result means nothing. */
  touch(first: number, count: number): number {
    return this.words[first * VISIT_WORDS] ^ this.words[(first + count) * VISIT_WORDS - 1];
  }

  fence(visit: number): number {
    return this.words[visit * VISIT_WORDS + FENCE];
  }

  enteredAtMs(visit: number): number {
    const detail = this.detailOf(visit);
    if (detail >= 0) return this.detailDoubles[detail * DETAIL_DOUBLES];
    const at = visit * VISIT_WORDS;
    const high = this.words[at + HIGH_AND_DWELLED] >>> DWELLED_BITS;
    const low = this.words[at + ENTERED_LOW];
    return high === FOUND ? this.starts.timeMs(low) : high * 2 ** 32 + (low >>> 0);
  }

  fieldsNumber(visit: number): number {
    const word = this.words[visit * VISIT_WORDS + FIELDS_OR_DETAIL];
    return word >= 0 ? word : this.detailWords[~word * DETAIL_WORDS + FIELDS];
  }

  /** The first event's rank within its instant; or minus the config number that found the subject inside. */
  origin(visit: number): number {
    const detail = this.detailOf(visit);
    if (detail >= 0) return this.detailWords[detail * DETAIL_WORDS + ORIGIN];
    return this.isFound(visit) ? this.starts.origin(this.words[visit * VISIT_WORDS + ENTERED_LOW]) : 0;
  }

  /** Dwells of up to this many seconds have been dealt with. */
  dwelledSeconds(visit: number): number {
    const detail = this.detailOf(visit);
    if (detail >= 0) return this.detailWords[detail * DETAIL_WORDS + DWELLED];
    return this.words[visit * VISIT_WORDS + HIGH_AND_DWELLED] & MAX_SHORT_DWELLED;
  }

  setDwelledSeconds(visit: number, seconds: number): void {
    if (seconds <= MAX_SHORT_DWELLED && this.detailOf(visit) < 0) {
      const at = visit * VISIT_WORDS + HIGH_AND_DWELLED;
      this.words[at] = (this.words[at] & ~MAX_SHORT_DWELLED) | seconds;
      return;
    }
    const detail = this.lengthen(visit);
    this.detailWords[detail * DETAIL_WORDS + DWELLED] = Math.min(seconds, 2 ** 31 - 1);
  }

  isInGrace(visit: number): boolean {
    return this.unseenMs(visit) !== NOT_LEFT;
  }

  /** From when the subject was last seen inside to when it left, or NOT_LEFT. */
  unseenMs(visit: number): number {
    const detail = this.detailOf(visit);
    return detail < 0 ? NOT_LEFT : this.detailWords[detail * DETAIL_WORDS + UNSEEN];
  }

  /** Only its low 32 bits are kept, so `nearMs` must be within 24 days of it. It means nothing outside the grace. */
  leftAtMsNear(visit: number, nearMs: number): number {
    const detail = this.detailOf(visit);
    if (detail < 0) return nearMs;
    return nearMs + ((this.detailWords[detail * DETAIL_WORDS + LEFT_AT] - (nearMs | 0)) | 0);
  }

  startGrace(visit: number, leftAtMs: number, lastSeenAtMs: number): void {
    const at = this.lengthen(visit) * DETAIL_WORDS;
    this.detailWords[at + LEFT_AT] = leftAtMs;
    this.detailWords[at + UNSEEN] = leftAtMs - lastSeenAtMs;
  }

  /** It takes the short form again, if that fits. */
  cancelGrace(visit: number): void {
    const [enteredAtMs, origin] = [this.enteredAtMs(visit), this.origin(visit)];
    const [fields, dwelledSeconds] = [this.fieldsNumber(visit), this.dwelledSeconds(visit)];
    this.release(visit);
    this.fill(visit, this.fence(visit), enteredAtMs, origin, fields);
    this.setDwelledSeconds(visit, dwelledSeconds);
  }

  /** Only for a visit without a detail. */
  private isFound(visit: number): boolean {
    return this.words[visit * VISIT_WORDS + HIGH_AND_DWELLED] >>> DWELLED_BITS === FOUND;
  }

  /** Below 0 for a visit that has none. */
  private detailOf(visit: number): number {
    return ~this.words[visit * VISIT_WORDS + FIELDS_OR_DETAIL];
  }

  /** Returns the visit's detail, which it makes if there is none. */
  private lengthen(visit: number): number {
    if (this.detailOf(visit) >= 0) return this.detailOf(visit);
    const detail = this.details.take();
    const at = detail * DETAIL_WORDS;
    if (at + DETAIL_WORDS > this.detailWords.length) {
      this.detailDoubles = withRoomFor(this.detailDoubles, (detail + 1) * DETAIL_DOUBLES - 1);
      this.detailWords = new Int32Array(this.detailDoubles.buffer);
    }
    const { detailWords } = this;
    this.detailDoubles[detail * DETAIL_DOUBLES] = this.enteredAtMs(visit);
    detailWords[at + FIELDS] = this.fieldsNumber(visit);
    detailWords[at + ORIGIN] = this.origin(visit);
    detailWords[at + DWELLED] = this.dwelledSeconds(visit);
    detailWords[at + UNSEEN] = NOT_LEFT;
    this.release(visit);
    this.words[visit * VISIT_WORDS + FIELDS_OR_DETAIL] = ~detail;
    return detail;
  }
}
