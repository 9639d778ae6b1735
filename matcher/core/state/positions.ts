import type { CellTable } from '../../../shared/cells/cell-table.ts';
import { POSITION_LIFETIME_MS } from '../../../shared/model/lifetimes.ts';
import type { Event } from '../events/event.ts';
import type { EventFields } from '../events/event-fields.ts';
import type { FenceLists } from '../rules/fence-lists.ts';
import type { BlockReader, BlockWriter, SubjectState } from './block.ts';
import { withRoomFor } from './columns.ts';
import type { KeptFields } from './kept-fields.ts';
import { overSlots, type Steps } from './steps.ts';
import { MAX_AGE_MS, ROWS, type SubjectRows } from './subject-rows.ts';

const { FIELDS, PLACE, ROW_WORDS } = ROWS;

export const NOWHERE = -1;
export const POINT = -2;
/** For `fencesAround`. */
export const UNKNOWN = -1;

/** Where an event is: its cell's row in the table, POINT for a lon and lat, or NOWHERE. */
export function placeOf(event: Event, cells: CellTable): number {
  if (event.station !== null) return event.station.rowIn(cells);
  return Number.isNaN(event.lon) ? NOWHERE : POINT;
}

/**
 * Each subject's last event that had a position, and that position. A place is a row of the cell table in force,
 * so a new table renumbers them. It is stored doubled, with the settled flag in the lowest bit.
 */
export class Positions implements SubjectState {
  readonly name = 'position';
  readonly version = 2;
  private readonly rows: SubjectRows;
  private readonly kept: KeptFields;
  /** lon, lat, lon, lat… It stays empty for a source of cells. */
  private points = new Float64Array(0);
  /** A copy of the places, 16 to a cache line, for passes that look for those in a few cells. */
  private places = new Int32Array(0);

  constructor(rows: SubjectRows, kept: KeptFields) {
    this.rows = rows;
    this.kept = kept;
  }

  has(slot: number): boolean {
    return this.rows.words[slot * ROW_WORDS + FIELDS] !== 0;
  }

  timeMsOf(slot: number): number {
    return this.rows.placedMsOf(slot);
  }

  fieldsOf(slot: number): EventFields {
    return this.kept.at(this.rows.words[slot * ROW_WORDS + FIELDS]);
  }

  placeOf(slot: number): number {
    return this.has(slot) ? this.rows.words[slot * ROW_WORDS + PLACE] >> 1 : NOWHERE;
  }

  /** The same as `placeOf` for a subject that has a position, and anything for one that has none. */
  quickPlaceOf(slot: number): number {
    return slot < this.places.length ? this.places[slot] : NOWHERE;
  }

  /** For the subject's newest event. */
  see(slot: number, fields: EventFields): void {
    const { words } = this.rows;
    const earlier = words[slot * ROW_WORDS + FIELDS];
    words[slot * ROW_WORDS + FIELDS] = this.kept.keep(fields);
    this.kept.release(earlier);
    this.rows.setPositionAge(slot, 0);
  }

  move(slot: number, place: number, lon: number, lat: number): void {
    this.rows.words[slot * ROW_WORDS + PLACE] = place << 1;
    this.places = withRoomFor(this.places, slot);
    this.places[slot] = place;
    if (place !== POINT) return;
    this.points = withRoomFor(this.points, 2 * slot + 1);
    this.points[2 * slot] = lon;
    this.points[2 * slot + 1] = lat;
  }

  /** Settled: the subject's open visits are exactly its cell's fences, so the same cell changes nothing. */
  isSettledAt(slot: number, place: number): boolean {
    return place >= 0 && this.rows.words[slot * ROW_WORDS + PLACE] === ((place << 1) | 1);
  }

  settle(slot: number): void {
    this.rows.words[slot * ROW_WORDS + PLACE] |= 1;
  }

  unsettle(slot: number): void {
    this.rows.words[slot * ROW_WORDS + PLACE] &= ~1;
  }

  /** Where in the lists the fences around the subject are, or UNKNOWN. */
  fencesAround(slot: number, fences: FenceLists): number {
    const place = this.placeOf(slot);
    if (place === POINT) return fences.atPoint(this.points[2 * slot], this.points[2 * slot + 1]);
    return place === NOWHERE ? UNKNOWN : fences.atCell(place);
  }

  /** A subject whose cell the new table lacks is nowhere from now on. */
  *renumber(from: CellTable, to: CellTable): Steps {
    const notYet = -3;
    const newRows = new Int32Array(from.size).fill(notYet);
    yield* overSlots(this.rows.end, (slot) => {
      const row = this.placeOf(slot);
      if (row < 0) return;
      if (newRows[row] === notYet) newRows[row] = to.indexOf(from.idAt(row));
      this.move(slot, newRows[row], 0, 0);
    });
  }

  write(slot: number, out: BlockWriter): void {
    const has = this.has(slot);
    out.unsigned(has ? this.rows.newestMsOf(slot) - this.timeMsOf(slot) + 1 : 0);
    if (!has) return;
    const place = this.placeOf(slot);
    out.fields(this.fieldsOf(slot));
    out.signed(place);
    if (place !== POINT) return;
    out.double(this.points[2 * slot]);
    out.double(this.points[2 * slot + 1]);
  }

  /** Version 1 has the position's time, and version 2 how long that is before the newest event. */
  read(slot: number, input: BlockReader, version: number): void {
    const storedMs = input.unsigned() - 1;
    if (storedMs < 0) return;
    this.see(slot, input.fields());
    this.rows.setPositionAge(
      slot,
      Math.min(MAX_AGE_MS, version === 1 ? input.newestMs - storedMs : storedMs),
    );
    const place = input.signed();
    if (place === POINT) this.move(slot, place, input.double(), input.double());
    else this.move(slot, place, 0, 0);
  }

  /** A visit's times are kept relative to the position, which therefore outlasts it. */
  expire(slot: number, expiryLineMs: number): boolean {
    const hasEnded =
      this.has(slot) &&
      this.timeMsOf(slot) + POSITION_LIFETIME_MS <= expiryLineMs &&
      this.rows.visitCountOf(slot) === 0;
    if (hasEnded) this.clear(slot);
    return hasEnded;
  }

  holds(slot: number): boolean {
    return this.has(slot);
  }

  clear(slot: number): void {
    const { words } = this.rows;
    this.kept.release(words[slot * ROW_WORDS + FIELDS]);
    words[slot * ROW_WORDS + FIELDS] = words[slot * ROW_WORDS + PLACE] = 0;
    this.points.fill(0, 2 * slot, 2 * slot + 2);
  }
}
