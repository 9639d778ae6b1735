import type { CellTable } from '../../../shared/cells/cell-table.ts';
import type { Event } from '../events/event.ts';
import type { Coverage, Fence } from '../rules/coverage.ts';
import type { BlockReader, BlockWriter } from './block.ts';
import { withRoomFor } from './columns.ts';
import { LastEvents } from './last-events.ts';

export const NOWHERE = -1;
const POINT = -2;

/** Where an event is: its cell's row in the table, POINT for a lon and lat, or NOWHERE. */
export function placeOf(event: Event, cells: CellTable): number {
  if (event.cell !== null) return cells.indexOf(event.cell);
  return Number.isNaN(event.lon) ? NOWHERE : POINT;
}

/** Each subject's last event that had a position, and that position. */
export class Positions extends LastEvents {
  /** Rows of the cell table in force, so a new table renumbers them. */
  private places = new Int32Array(0);
  /** lon, lat, lon, lat… It stays empty for a source of cells. */
  private points = new Float64Array(0);

  isAtCell(slot: number, place: number): boolean {
    return place >= 0 && slot < this.places.length && this.places[slot] === place;
  }

  move(slot: number, place: number, lon: number, lat: number): void {
    if (slot >= this.places.length) this.places = withRoomFor(this.places, slot, NOWHERE);
    this.places[slot] = place;
    if (place !== POINT) return;
    this.points = withRoomFor(this.points, 2 * slot + 1);
    this.points[2 * slot] = lon;
    this.points[2 * slot + 1] = lat;
  }

  /** Null if the subject's position is unknown. */
  fencesAround(slot: number, coverage: Coverage): readonly Fence[] | null {
    const place = this.has(slot) ? this.places[slot] : NOWHERE;
    if (place === POINT) return coverage.atPoint(this.points[2 * slot], this.points[2 * slot + 1]);
    return place === NOWHERE ? null : coverage.atCell(place);
  }

  /** A subject whose cell the new table lacks is nowhere from now on. */
  renumber(from: CellTable, to: CellTable): void {
    const notYet = -3;
    const newRows = new Int32Array(from.size).fill(notYet);
    for (let slot = 0; slot < this.places.length; slot++) {
      const row = this.places[slot];
      if (row < 0) continue;
      if (newRows[row] === notYet) newRows[row] = to.indexOf(from.idAt(row));
      this.places[slot] = newRows[row];
    }
  }

  /** No fence's silence is as long as the one after which a subject is forgotten. */
  override holds(): boolean {
    return false;
  }

  override write(slot: number, out: BlockWriter): void {
    super.write(slot, out);
    if (!this.has(slot)) return;
    out.signed(this.places[slot]);
    if (this.places[slot] !== POINT) return;
    out.double(this.points[2 * slot]);
    out.double(this.points[2 * slot + 1]);
  }

  override read(slot: number, input: BlockReader): void {
    super.read(slot, input);
    if (!this.has(slot)) return;
    const place = input.signed();
    if (place === POINT) this.move(slot, place, input.double(), input.double());
    else this.move(slot, place, 0, 0);
  }

  override clear(slot: number): void {
    super.clear(slot);
    if (slot < this.places.length) this.places[slot] = NOWHERE;
  }
}
