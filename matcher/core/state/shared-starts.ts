import { RowAllocator } from './columns.ts';

export const NOT_SHARED = -1;

/**
 * A change of config finds people inside its fences all at one instant. Their visits share one row here, with that
 * origin and time, so that each keeps the short form. The rows count their visits.
 */
export class SharedStarts {
  private readonly rows = new RowAllocator();
  private readonly rowOfOrigin = new Map<number, number>();
  private readonly origins: number[] = [];
  private readonly timesMs: number[] = [];
  private readonly counts: number[] = [];
  private lastRow = 0;

  origin(row: number): number {
    return this.origins[row];
  }

  timeMs(row: number): number {
    return this.timesMs[row];
  }

  /** Each call needs its `release`, unless it gives NOT_SHARED: the origin's row has another time. */
  keep(origin: number, timeMs: number): number {
    if (this.origins[this.lastRow] !== origin)
      this.lastRow = this.rowOfOrigin.get(origin) ?? this.add(origin, timeMs);
    const row = this.lastRow;
    if (this.timesMs[row] !== timeMs) return NOT_SHARED;
    this.counts[row]++;
    return row;
  }

  release(row: number): void {
    if (--this.counts[row] > 0) return;
    this.rowOfOrigin.delete(this.origins[row]);
    this.origins[row] = 0;
    this.rows.release(row);
  }

  private add(origin: number, timeMs: number): number {
    const row = this.rows.take();
    this.rowOfOrigin.set(origin, row);
    this.origins[row] = origin;
    this.timesMs[row] = timeMs;
    this.counts[row] = 0;
    return row;
  }
}
