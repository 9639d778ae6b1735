import type { ShardRun } from '../../../shared/status/match-runs.ts';
import type { CountsStatus, ShardStatus, StopsStatus } from '../../../shared/status/status-record.ts';
import type { Stop } from '../../../shared/status/stops.ts';

type CountsRow = CountsStatus['rows'][number];

export const NO_TOTALS = { matched: 0, suppressed: 0, held: 0, expired: 0, shardCount: 0 };
type Totals = typeof NO_TOTALS;

/** The newest word of each shard of one layout. */
export class LayoutReports {
  readonly shards: (ShardStatus | undefined)[];
  /** The highest config number that each shard has ever had. */
  readonly highestConfig: number[];
  /** By serial, over all shards. A subscription that no shard reports has none. */
  readonly totals = new Map<number, Totals>();
  /** By group, shard and serial. */
  readonly undelivered = new Map<number, Map<number, ShardRun[]>[]>();
  /** By group, shard and serial. */
  readonly stops = new Map<number, Map<number, Map<number, readonly Stop[]>>>();
  /** By group and shard. */
  private readonly rows = new Map<number, CountsRow[][]>();

  constructor(shardCount: number) {
    this.shards = new Array(shardCount).fill(undefined);
    this.highestConfig = new Array(shardCount).fill(0);
  }

  get isComplete(): boolean {
    return !this.shards.includes(undefined);
  }

  applyCounts({ group, shard, rows, undelivered: own = [], inherited = [] }: CountsStatus): void {
    const byShard = this.rows.get(group) ?? [];
    for (const row of rows) this.addToTotals(row, 1);
    for (const row of byShard[shard] ?? []) this.addToTotals(row, -1);
    byShard[shard] = rows;
    this.rows.set(group, byShard);
    const undelivered = this.undelivered.get(group) ?? [];
    const runsOf = new Map(inherited.map(([serial, runs]) => [serial, [...runs]]));
    for (const [serial, runs] of own) {
      const placed = runs.map((run): ShardRun => [shard, ...run, this.shards.length]);
      runsOf.set(serial, [...(runsOf.get(serial) ?? []), ...placed]);
    }
    undelivered[shard] = runsOf;
    this.undelivered.set(group, undelivered);
  }

  applyStops({ group, shard, rows }: StopsStatus): void {
    const byShard = this.stops.get(group) ?? new Map();
    byShard.set(shard, new Map(rows));
    this.stops.set(group, byShard);
  }

  /** Returns whether the shard has a config that it never had before. */
  applyStatus(status: ShardStatus): boolean {
    this.shards[status.shard] = status;
    // A shard that falls back after a crash replays the same markers before any newer event.
    if (status.configNumber <= this.highestConfig[status.shard]) return false;
    this.highestConfig[status.shard] = status.configNumber;
    return true;
  }

  private addToTotals([serial, matched, suppressed, held, expired]: CountsRow, sign: 1 | -1): void {
    const totals = this.totals.get(serial) ?? { ...NO_TOTALS };
    totals.matched += sign * matched;
    totals.suppressed += sign * suppressed;
    totals.held += sign * held;
    totals.expired += sign * expired;
    totals.shardCount += sign;
    if (totals.shardCount === 0) this.totals.delete(serial);
    else this.totals.set(serial, totals);
  }
}
