/**
 * What the shards have reported, folded from the status topic. A shard that has not reported has config 0 and no
 * clock, so nothing is ever claimed for it.
 *
 * While the cluster grows, the board shows the earlier shards until every heir has reported. So totals are never
 * counted twice or in part, and the horizon never passes a parent that has yet to bequeath.
 */

import { EventEmitter, once } from 'node:events';
import type { Layout, ShardId } from '../../../shared/layout.ts';
import { Condition } from '../../../shared/runtime/condition.ts';
import { addSigns, type FeedSigns, noSigns } from '../../../shared/status/feed-signs.ts';
import type { ShardRun } from '../../../shared/status/match-runs.ts';
import {
  type Alarm,
  COUNT_GROUP_SIZE,
  type Reporter,
  type ShardLoad,
  type ShardStatus,
  type SourceCounts,
  type StatusRecord,
} from '../../../shared/status/status-record.ts';
import type { Stop } from '../../../shared/status/stops.ts';
import { UsageBoard } from '../../../shared/status/usage-board.ts';
import { CostBoard } from './cost-board.ts';
import { LayoutReports, NO_TOTALS } from './layout-reports.ts';
import { MatcherBoard } from './matcher-board.ts';

const SETTLE_TIMEOUT_MS = 2000;

export interface MatchCounts {
  matched: number;
  delivered: number;
  suppressed: number;
  expired: number;
  held: number;
}

export interface SourceProgress {
  /** The slowest shard's clock; null until every shard has one. */
  clockMs: number | null;
  stalled: boolean;
  counts: SourceCounts & { deadLetters: number };
}

export interface ShardStops {
  shard: ShardId;
  /** Oldest first. */
  stops: readonly Stop[];
}

export class StatusBoard {
  /** False until the topic has been read to its end once. */
  isLoaded = false;
  readonly usage = new UsageBoard();
  readonly costs = new CostBoard();
  readonly matchers = new MatcherBoard();
  #nextOffset = 0;
  readonly #advanced = new Condition();
  readonly #firstShardCount: number;
  #shown: LayoutReports;
  /** By shard count: the later layouts, of which some shards have yet to report. */
  readonly #coming = new Map<number, LayoutReports>();
  readonly #alarms = new Map<string, Alarm>();
  readonly #deadLetters = new Map<number, number>();
  #signs = new Map<number, FeedSigns>();
  readonly #events = new EventEmitter().setMaxListeners(0);

  constructor(firstShardCount: number) {
    this.#firstShardCount = firstShardCount;
    this.#shown = new LayoutReports(firstShardCount);
  }

  /** The layout whose shards the board shows. */
  get layout(): Layout {
    return { shardCount: this.#shown.shards.length, firstShardCount: this.#firstShardCount };
  }

  /** Every record before this offset of the topic has been applied. */
  advanceTo(nextOffset: number): void {
    this.#nextOffset = nextOffset;
    this.#advanced.notify();
  }

  /** Resolves with whether the board has reached this offset in time. */
  reaches(offset: number, timeoutMs: number): Promise<boolean> {
    return this.#advanced.until(() => this.#nextOffset >= offset, undefined, timeoutMs);
  }

  apply(record: StatusRecord, writtenAtMs = Date.now()): void {
    if (record.type === 'heartbeat') {
      // By the gateway's own clock where it can, so that a broker's wrong one makes no matcher seem silent.
      this.matchers.apply(record, this.isLoaded ? Date.now() : Math.min(Date.now(), writtenAtMs));
    } else if (record.type === 'alarm') {
      this.#alarms.set(record.id, record);
    } else if (record.type === 'feed') {
      // One matcher may have heard of another's letters later than a third.
      this.#deadLetters.set(
        record.serial,
        Math.max(record.deadLetters, this.#deadLetters.get(record.serial) ?? 0),
      );
      if (record.signs) this.#addSigns(record.serial, record.signs);
    } else if (record.type === 'costs') {
      // Those read before the topic's end are of the past.
      if (this.isLoaded) this.costs.apply(record);
    } else if (record.type === 'counts') {
      this.#reportsOf(record)?.applyCounts(record);
    } else if (record.type === 'stops') {
      this.#reportsOf(record)?.applyStops(record);
    } else if (record.type === 'shard') {
      this.#applyStatus(record);
    }
  }

  #applyStatus(status: ShardStatus): void {
    const reports = this.#reportsOf(status);
    if (reports === undefined) return;
    for (const [serial, signs] of status.signs ?? []) this.#addSigns(serial, { ...noSigns(), ...signs });
    const hasNewConfig = reports.applyStatus(status);
    const takesOver = reports !== this.#shown && reports.isComplete;
    if (takesOver) {
      this.#shown = reports;
      this.costs.clear();
      this.#coming.delete(reports.shards.length);
    }
    if (hasNewConfig || takesOver) this.#events.emit('config');
  }

  /** Undefined for a layout that has ended. */
  #reportsOf({ shardCount = this.#firstShardCount }: Reporter): LayoutReports | undefined {
    const shownCount = this.#shown.shards.length;
    if (shardCount <= shownCount) return shardCount === shownCount ? this.#shown : undefined;
    const reports = this.#coming.get(shardCount) ?? new LayoutReports(shardCount);
    this.#coming.set(shardCount, reports);
    return reports;
  }

  /** Those read before the topic's end are of the past. */
  #addSigns(serial: number, signs: FeedSigns): void {
    if (this.isLoaded) this.#signs.set(serial, addSigns(this.#signs.get(serial) ?? noSigns(), signs));
  }

  /** By source serial: what has been reported since the last call. */
  takeSigns(): Map<number, FeedSigns> {
    const signs = this.#signs;
    this.#signs = new Map();
    return signs;
  }

  /** Every shard has had the changes up to this number. */
  get configNumber(): number {
    return Math.min(...this.#shown.highestConfig);
  }

  /** How long a change of config has lately held the thread of the matcher that it cost most. */
  get configCostMs(): number {
    return Math.max(...this.#shown.shards.map((shard) => shard?.load?.configCostMs ?? 0));
  }

  /** No shard will ever again need a config older than this. */
  get checkpointedConfigNumber(): number {
    return Math.min(...this.#shown.shards.map((shard) => shard?.checkpointedConfigNumber ?? 0));
  }

  /** How far the shards are with loading the tags that a config reads. */
  tagLoadFor(configNumber: number): 'done' | 'under way' | 'not begun' {
    const behind = this.#shown.shards.filter((shard) => (shard?.loadedConfigNumber ?? 0) < configNumber);
    if (behind.length === 0) return 'done';
    return behind.some((shard) => shard?.isLoadingTags) ? 'under way' : 'not begun';
  }

  /** Waits a moment for every shard to have a change, so that a caller reads its own write. Never rejects. */
  async settle(changeNumber: number | undefined): Promise<void> {
    // With a shard that has never reported, there is nothing to wait for.
    if (changeNumber === undefined || !this.#shown.isComplete) return;
    const signal = AbortSignal.timeout(SETTLE_TIMEOUT_MS);
    while (this.configNumber < changeNumber && !signal.aborted) {
      await once(this.#events, 'config', { signal }).catch(() => {});
    }
  }

  /** The serials of the sources that may have a clock on every shard. */
  sourceSerials(): number[] {
    return this.#shown.shards[0]?.sources.map(({ serial }) => serial) ?? [];
  }

  source(serial: number): SourceProgress {
    const reports = this.#shown.shards.map((shard) =>
      shard?.sources.find((source) => source.serial === serial),
    );
    const sum = (count: keyof SourceCounts): number =>
      reports.reduce((total, report) => total + (report?.[count] ?? 0), 0);
    const slowestMs = Math.min(...reports.map((report) => report?.clockMs ?? -Infinity));
    return {
      clockMs: Number.isFinite(slowestMs) ? slowestMs : null,
      stalled: reports.every((report) => report?.stalled),
      counts: {
        events: sum('events'),
        late: sum('late'),
        stale: sum('stale'),
        unplaced: sum('unplaced'),
        repeats: sum('repeats'),
        deadLetters: this.#deadLetters.get(serial) ?? 0,
      },
    };
  }

  /** The fastest shard's clock, or 0 if none has started. Undefined unless all report this config or a later one. */
  fastestClockMs(serial: number, configNumber: number): number | undefined {
    if (!this.#shown.shards.every((shard) => shard && shard.configNumber >= configNumber)) return undefined;
    const clocks = this.#shown.shards.map(
      (shard) => shard?.sources.find((source) => source.serial === serial)?.clockMs,
    );
    return Math.max(...clocks.map((clockMs) => clockMs ?? 0));
  }

  /** The ids of the sources that a subscription's matches are waiting for, in any shard. */
  waitingFor(serial: number): string[] {
    const holders = this.#shown.shards.flatMap((shard) => shard?.waitingFor ?? []);
    return [...new Set(holders.flatMap(([id, serials]) => (serials.includes(serial) ? id : [])))].sort();
  }

  /** The serials of the subscriptions whose matches are waiting for this source, or for any. */
  waitingSubscriptions(sourceId?: string): number[] {
    const holders = this.#shown.shards.flatMap((shard) => shard?.waitingFor ?? []);
    return [
      ...new Set(
        holders.flatMap(([id, serials]) => (sourceId === undefined || id === sourceId ? serials : [])),
      ),
    ];
  }

  /** The serials of the subscriptions whose broadcast some shard has not finished. */
  broadcasting(): number[] {
    return [...new Set(this.#shown.shards.flatMap((shard) => shard?.broadcasting ?? []))];
  }

  counts(serial: number): MatchCounts {
    const { matched, suppressed, held, expired } = this.#shown.totals.get(serial) ?? NO_TOTALS;
    return { matched, delivered: matched - suppressed - expired - held, suppressed, expired, held };
  }

  /** Matches that the core made and no topic has: held, expired or withheld. */
  undelivered(serial: number): ShardRun[] {
    const byShard = this.#shown.undelivered.get(Math.floor(serial / COUNT_GROUP_SIZE)) ?? [];
    return byShard.flatMap((bySerial) => bySerial.get(serial) ?? []);
  }

  /** A subscription's stops, in each shard that has had any. */
  stops(serial: number): ShardStops[] {
    const byShard = this.#shown.stops.get(Math.floor(serial / COUNT_GROUP_SIZE)) ?? [];
    return [...byShard].flatMap(([index, bySerial]) => {
      const stops = bySerial.get(serial);
      return stops?.length ? { shard: { ...this.layout, index }, stops } : [];
    });
  }

  /** From when each shard may have left out a subscription's matches, beyond the stops that it has reported. */
  pendingStops(serial: number): { shard: number; fromMs: number }[] {
    return this.#shown.shards.flatMap((status, shard) => {
      const pending = status?.pendingStops?.find(([stopped]) => stopped === serial);
      return pending ? { shard, fromMs: pending[1] } : [];
    });
  }

  /** The serials of the subscriptions that have ever been stopped. */
  everStopped(): number[] {
    const reports = [...this.#shown.stops.values()].flatMap((byShard) => [...byShard.values()]);
    return [...new Set(reports.flatMap((bySerial) => [...bySerial.keys()]))];
  }

  /** By shard, of the layout that has this many. */
  loads(shardCount: number): (ShardLoad | undefined)[] {
    return this.#reportsOf({ shard: 0, shardCount })?.shards.map((shard) => shard?.load) ?? [];
  }

  alarms(): Alarm[] {
    return [...this.#alarms.values()];
  }
}
