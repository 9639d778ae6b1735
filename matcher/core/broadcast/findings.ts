/**
 * What open broadcasts know of each subject: a mark, and what was found of the subject but is not sent yet.
 *
 *     slot ─▶ mark: it has been judged for every announcement through this id
 *          └▶ record ─▶ record      each with a bit for up to 32 announcements that found the very same
 *
 * A mark takes 4 bytes and a record 48. Both are freed when the last broadcast ends.
 */
import type { JsonObject } from '../../../shared/json.ts';
import { type EventFields, NO_FIELDS } from '../events/event-fields.ts';
import type { BlockReader, BlockWriter, SubjectState } from '../state/block.ts';
import { RowAllocator, setDense, withRoomFor } from '../state/columns.ts';

/** As much of a match as differs from one subject of an announcement to the next. */
export interface Finding {
  readonly announcementId: number;
  readonly fields: EventFields;
  readonly tags: JsonObject;
  readonly scopeValues: JsonObject | undefined;
  /** These three are a visit's, and 0 for a reading. */
  readonly origin: number;
  readonly enteredAtMs: number;
  readonly lastSeenAtMs: number;
}

const NONE = -1;
const MASK_BITS = 32;
const MAX_SHARED_TEXTS = 4096;

/** Empty for the many that show no tags. */
function tagsTextOf({ tags, scopeValues }: Finding): string {
  const isEmpty = scopeValues === undefined && Object.keys(tags).length === 0;
  return isEmpty ? '' : JSON.stringify([tags, scopeValues]);
}

/** The columns of a record. Bit N of its mask stands for the announcement with the id `firstId` + N. */
class Records {
  readonly rows = new RowAllocator();
  next = new Int32Array(0);
  firstId = new Int32Array(0);
  mask = new Int32Array(0);
  origin = new Int32Array(0);
  enteredAtMs = new Float64Array(0);
  lastSeenAtMs = new Float64Array(0);
  readonly fields: EventFields[] = [];
  /** The tags and the scope's values, as JSON. */
  readonly tags: string[] = [];
  private readonly sharedTexts = new Map<string, string>();

  add(finding: Omit<Finding, 'tags' | 'scopeValues'>, tags: string, mask: number, next: number): number {
    const row = this.rows.take();
    if (row >= this.next.length) {
      for (const name of ['next', 'firstId', 'mask', 'origin'] as const)
        this[name] = withRoomFor(this[name], row);
      for (const name of ['enteredAtMs', 'lastSeenAtMs'] as const) this[name] = withRoomFor(this[name], row);
    }
    this.next[row] = next;
    this.firstId[row] = finding.announcementId;
    this.mask[row] = mask;
    this.origin[row] = finding.origin;
    this.enteredAtMs[row] = finding.enteredAtMs;
    this.lastSeenAtMs[row] = finding.lastSeenAtMs;
    setDense(this.fields, row, finding.fields, NO_FIELDS);
    setDense(this.tags, row, this.share(tags), '');
    return row;
  }

  /** Whether the row can stand for this finding too. */
  fits(row: number, finding: Finding, tags: string): boolean {
    const bit = finding.announcementId - this.firstId[row];
    return (
      bit >= 0 &&
      bit < MASK_BITS &&
      this.enteredAtMs[row] === finding.enteredAtMs &&
      this.lastSeenAtMs[row] === finding.lastSeenAtMs &&
      this.origin[row] === finding.origin &&
      this.fields[row].json === finding.fields.json &&
      this.tags[row] === tags
    );
  }

  findingAt(row: number, announcementId: number): Finding {
    const [tags, scopeValues] = this.tags[row] === '' ? [{}] : JSON.parse(this.tags[row]);
    return {
      announcementId,
      fields: this.fields[row],
      tags,
      scopeValues: scopeValues ?? undefined,
      origin: this.origin[row],
      enteredAtMs: this.enteredAtMs[row],
      lastSeenAtMs: this.lastSeenAtMs[row],
    };
  }

  release(row: number): void {
    this.fields[row] = NO_FIELDS;
    this.tags[row] = '';
    this.rows.release(row);
  }

  private share(text: string): string {
    const shared = this.sharedTexts.get(text);
    if (shared !== undefined) return shared;
    if (this.sharedTexts.size === MAX_SHARED_TEXTS) this.sharedTexts.clear();
    this.sharedTexts.set(text, text);
    return text;
  }
}

export class Findings implements SubjectState {
  readonly name = 'findings';
  readonly version = 1;
  private marks = new Int32Array(0);
  private firstRows = new Int32Array(0);
  private records = new Records();

  markOf(slot: number): number {
    return slot < this.marks.length ? this.marks[slot] : 0;
  }

  setMark(slot: number, announcementId: number): void {
    this.marks = withRoomFor(this.marks, slot);
    this.marks[slot] = announcementId;
  }

  /** Returns how many records the subject has then, or 0 if it needed no new one. */
  add(slot: number, finding: Finding): number {
    const { records } = this;
    const tags = tagsTextOf(finding);
    let count = 1;
    for (let row = this.firstRowOf(slot); row !== NONE; row = records.next[row], count++) {
      if (!records.fits(row, finding, tags)) continue;
      records.mask[row] |= 1 << (finding.announcementId - records.firstId[row]);
      return 0;
    }
    this.setFirstRow(slot, records.add(finding, tags, 1, this.firstRowOf(slot)));
    return count;
  }

  /** Removes the subject's findings for some announcements, and adds them to `taken`. Returns whether it had any. */
  take(slot: number, isWanted: (announcementId: number) => boolean, taken?: Finding[]): boolean {
    const { records } = this;
    let hadAny = false;
    for (let before = NONE, row = this.firstRowOf(slot); row !== NONE; row = records.next[row]) {
      for (let rest = records.mask[row]; rest !== 0; rest &= rest - 1) {
        const lowestBit = rest & -rest;
        const id = records.firstId[row] + 31 - Math.clz32(lowestBit);
        if (!isWanted(id)) continue;
        hadAny = true;
        records.mask[row] ^= lowestBit;
        taken?.push(records.findingAt(row, id));
      }
      if (records.mask[row] !== 0) {
        before = row;
        continue;
      }
      if (before === NONE) this.firstRows[slot] = records.next[row];
      else records.next[before] = records.next[row];
      records.release(row);
    }
    return hadAny;
  }

  /** Stored marks may stay: every later announcement has a higher id. */
  free(): void {
    this.marks = new Int32Array(0);
    this.firstRows = new Int32Array(0);
    this.records = new Records();
  }

  write(slot: number, out: BlockWriter): void {
    const { records } = this;
    let row = this.firstRowOf(slot);
    out.unsigned(2 * this.markOf(slot) + (row === NONE ? 0 : 1));
    for (; row !== NONE; row = records.next[row]) {
      out.unsigned(2 * records.firstId[row] + (records.next[row] === NONE ? 0 : 1));
      out.unsigned(records.mask[row] >>> 0);
      out.signed(records.origin[row]);
      out.unsigned(records.enteredAtMs[row]);
      out.signed(records.lastSeenAtMs[row] - records.enteredAtMs[row]);
      out.fields(records.fields[row]);
      out.text(records.tags[row]);
    }
  }

  /** The lowest bit of the mark, and of each record's id, says whether a record follows. */
  read(slot: number, input: BlockReader): void {
    let head = input.unsigned();
    if (head > 1) this.setMark(slot, Math.floor(head / 2));
    while (head % 2 === 1) {
      head = input.unsigned();
      const [mask, origin, enteredAtMs] = [input.unsigned(), input.signed(), input.unsigned()];
      const [lastSeenAtMs, fields] = [enteredAtMs + input.signed(), input.fields()];
      const finding = { announcementId: Math.floor(head / 2), fields, origin, enteredAtMs, lastSeenAtMs };
      this.setFirstRow(slot, this.records.add(finding, input.text(), mask, this.firstRowOf(slot)));
    }
  }

  /** A broadcast ends before the expiry line reaches its time. */
  expire(): boolean {
    return false;
  }

  holds(slot: number): boolean {
    return this.firstRowOf(slot) !== NONE;
  }

  clear(slot: number): void {
    if (this.holds(slot)) this.take(slot, () => true);
    if (slot < this.marks.length) this.marks[slot] = 0;
  }

  private firstRowOf(slot: number): number {
    return slot < this.firstRows.length ? this.firstRows[slot] : NONE;
  }

  private setFirstRow(slot: number, row: number): void {
    this.firstRows = withRoomFor(this.firstRows, slot, NONE);
    this.firstRows[slot] = row;
  }
}
