import type { BlockReader, BlockWriter, SubjectState } from './block.ts';
import { withRoomFor } from './columns.ts';

/** Readings are finite. */
const NO_READING = Infinity;

/**
 * The readings as an announcement in a stall found them, by the clock of that stall, so that the announcement which
 * follows it tells only of what is new. A reading is kept only once a newer one takes its place.
 */
export class EarlyReadings implements SubjectState {
  readonly name = 'told-early';
  readonly version = 2;
  /** NaN for a subject whose reading has not changed since. */
  private readonly byClock = new Map<number, Float64Array>();
  private readonly field: () => string;

  constructor(field: () => string) {
    this.field = field;
  }

  get(slot: number, clockMs: number): number | undefined {
    const reading = this.cellOf(slot, clockMs);
    return Number.isFinite(reading) ? reading : undefined;
  }

  /** Only the first that is given for a subject and clock counts. */
  keep(slot: number, clockMs: number, reading = NO_READING): void {
    if (this.has(slot, clockMs)) return;
    const readings = withRoomFor(this.byClock.get(clockMs) ?? new Float64Array(0), slot, Number.NaN);
    readings[slot] = reading;
    this.byClock.set(clockMs, readings);
  }

  keepOnly(clocksMs: readonly number[]): void {
    for (const clockMs of this.byClock.keys()) if (!clocksMs.includes(clockMs)) this.byClock.delete(clockMs);
  }

  write(slot: number, out: BlockWriter): void {
    for (const clockMs of this.byClock.size === 0 ? [] : this.clocksOf(slot)) {
      out.unsigned(clockMs + 1);
      out.double(this.cellOf(slot, clockMs));
    }
    out.unsigned(0);
  }

  /** Version 1 has one clock at most, with all the event's fields. */
  read(slot: number, input: BlockReader, version: number): void {
    for (
      let clockMs = input.unsigned() - 1;
      clockMs >= 0;
      clockMs = version === 1 ? -1 : input.unsigned() - 1
    ) {
      const reading = version === 1 ? input.fields().valueOrNull(this.field()) : input.double();
      if (typeof reading === 'number') this.keep(slot, clockMs, reading);
    }
  }

  /** They end with the announcement that they are kept for, or with their subject. */
  expire(): boolean {
    return false;
  }

  holds(): boolean {
    return false;
  }

  clear(slot: number): void {
    for (const readings of this.byClock.values()) if (slot < readings.length) readings[slot] = Number.NaN;
  }

  private has(slot: number, clockMs: number): boolean {
    return !Number.isNaN(this.cellOf(slot, clockMs));
  }

  private clocksOf(slot: number): number[] {
    return [...this.byClock.keys()].filter((clockMs) => this.has(slot, clockMs));
  }

  private cellOf(slot: number, clockMs: number): number {
    return this.byClock.get(clockMs)?.[slot] ?? Number.NaN;
  }
}
