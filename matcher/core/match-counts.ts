import type { GetState, PutState } from './source-state.ts';

export interface Counts {
  matched: number;
  suppressed: number;
}

const KEY = 'counts';

/** How many matches each subscription has had in one shard. They are state, so a repeat is not counted twice. */
export class MatchCounts {
  readonly bySerial = new Map<number, Counts>();
  /** The subscriptions whose counts changed since a reporter last cleared this. */
  readonly unreported = new Set<number>();
  private isStored = true;

  constructor(get: GetState) {
    const rows: [number, number, number][] = JSON.parse(get(KEY)?.toString() ?? '[]');
    for (const [serial, matched, suppressed] of rows) {
      this.bySerial.set(serial, { matched, suppressed });
      this.unreported.add(serial);
    }
  }

  add(serial: number, suppressed: boolean): void {
    let counts = this.bySerial.get(serial);
    if (counts === undefined) {
      counts = { matched: 0, suppressed: 0 };
      this.bySerial.set(serial, counts);
    }
    counts.matched++;
    if (suppressed) counts.suppressed++;
    this.touch(serial);
  }

  /** Gives the subscription a row, without which nothing is reported of it. */
  include(serial: number): void {
    if (!this.bySerial.has(serial)) this.bySerial.set(serial, { matched: 0, suppressed: 0 });
    this.touch(serial);
  }

  remove(serial: number): void {
    if (this.bySerial.delete(serial)) this.touch(serial);
  }

  checkpoint(put: PutState): void {
    if (!this.isStored) this.putRows(true, put);
    this.isStored = true;
  }

  /** Without totals the rows hold zeros: a shard reports held matches only for subscriptions that have a row. */
  putRows(hasTotals: boolean, put: PutState): void {
    const rows = [...this.bySerial].map(([serial, { matched, suppressed }]) =>
      hasTotals ? [serial, matched, suppressed] : [serial, 0, 0],
    );
    put(KEY, Buffer.from(JSON.stringify(rows)));
  }

  private touch(serial: number): void {
    this.unreported.add(serial);
    this.isStored = false;
  }
}
