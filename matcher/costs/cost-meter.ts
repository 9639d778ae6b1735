/** Tells the gateways what each subscriber costs this matcher. None of it is state: a restart only loses a report. */

import { appendInOrder } from '../../shared/kafka/append-in-order.ts';
import { nameOf, type ShardId } from '../../shared/layout.ts';
import { sleep } from '../../shared/runtime/retry.ts';
import { type Cost, type CostsStatus, costIn } from '../../shared/status/costs.ts';
import { encodeStatusRecord } from '../../shared/status/status-record.ts';
import { TOPICS } from '../../shared/topics.ts';
import { bill, SHARED } from '../core/billing.ts';
import { takeCensus } from '../core/census.ts';
import type { RuleBook } from '../core/rules/rule-book.ts';
import type { Shard } from '../core/shard.ts';
import type { Steps } from '../core/state/steps.ts';
import type { Outbox } from '../delivery/outbox.ts';
import type { WorkerContext } from '../ports.ts';
import { inSlices, timed } from '../runtime/slices.ts';
import { findPayers, type Payers, sumBySubscriber } from './payers.ts';
import type { Profile } from './profiler.ts';

const MIN_INTERVAL_MS = 3000;
const MAX_INTERVAL_MS = 30_000;
/** Where a report is much work, as with very many subscriptions, reports come less often. */
const INTERVAL_PER_WORK = 100;

export interface MeteredShard {
  id: ShardId;
  shard: Shard;
  outbox: Pick<Outbox, 'undelivered'>;
}

export class CostMeter {
  private readonly book: RuleBook;
  private readonly takeProfile: () => Profile;
  private readonly shards = new Set<MeteredShard>();
  /** By subscription serial, since the last report. */
  private matchCounts = new Map<number, number>();
  private reportedAtMs = Date.now();
  private known: { configNumber: number; payers: Payers } | undefined;

  constructor(book: RuleBook, takeProfile: () => Profile) {
    this.book = book;
    this.takeProfile = takeProfile;
  }

  countMatch(serial: number): void {
    this.matchCounts.set(serial, (this.matchCounts.get(serial) ?? 0) + 1);
  }

  /** Counts a shard's state for as long as `work` runs. */
  async whileMetering(shard: MeteredShard, work: () => Promise<void>): Promise<void> {
    this.shards.add(shard);
    await work().finally(() => {
      this.shards.delete(shard);
      // It may have failed in the middle of someone's work.
      bill(SHARED);
    });
  }

  async run({ appender, log }: WorkerContext, signal: AbortSignal): Promise<void> {
    for (let workMs = 0; !signal.aborted; ) {
      await sleep(Math.min(MAX_INTERVAL_MS, Math.max(MIN_INTERVAL_MS, INTERVAL_PER_WORK * workMs)), signal);
      workMs = 0;
      const report = await inSlices(
        timed(this.report(), (ms) => (workMs += ms)),
        signal,
      );
      if (report.shards.length > 0)
        await appendInOrder(appender, { topic: TOPICS.status, partition: 0, signal, log }, [
          encodeStatusRecord(report),
        ]);
    }
  }

  /** Of the time since the last one. */
  *report(): Steps<CostsStatus> {
    const { cpuMsByAccount, cpuMs, busyShare, memoryBytes } = this.takeProfile();
    const { matchCounts, book } = this;
    const spanMs = Math.max(1, Date.now() - this.reportedAtMs);
    [this.matchCounts, this.reportedAtMs] = [new Map(), Date.now()];

    const byAccount = new Map<number, Cost>();
    for (const [account, ms] of cpuMsByAccount) costIn(byAccount, account).cores = ms / spanMs;
    for (const [serial, count] of matchCounts) costIn(byAccount, serial).matchRate = (1000 * count) / spanMs;
    const shards = [...this.shards];
    for (const { shard, outbox } of shards) {
      yield;
      for (const [serial, { held }] of outbox.undelivered()) costIn(byAccount, serial).held += held;
      for (const source of shard.sourceShards())
        takeCensus(
          source,
          this.reportedAtMs,
          (account, what, amount) => (costIn(byAccount, account)[what] += amount),
        );
    }

    if (this.known?.configNumber !== book.latestNumber)
      this.known = { configNumber: book.latestNumber, payers: yield* findPayers(book) };
    return {
      type: 'costs',
      shards: shards.map(({ id }) => nameOf(id)).sort(),
      spanMs,
      busyShare,
      cores: cpuMs / spanMs,
      memoryBytes,
      subscribers: yield* sumBySubscriber(byAccount, this.known.payers),
    };
  }
}
