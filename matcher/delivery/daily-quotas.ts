/**
 * One matcher's share of `matchesPerDay`. Far from a limit, it sends first and reports once a second. Near one,
 * it reports first, and the order of the usage topic decides who gets what is left:
 *
 *     limit 10     … A: 8 │ B: 2 + 5 wanted │ A: 8 + 1 wanted        B had 8 before it, and may send none; nor may A
 *
 * So only a crash, by its repeats and its unreported second, makes the count inexact.
 */
import { randomUUID } from 'node:crypto';
import { appendInOrder } from '../../shared/kafka/append-in-order.ts';
import type { Fetched } from '../../shared/kafka/log.ts';
import { Condition } from '../../shared/runtime/condition.ts';
import { runTogether } from '../../shared/runtime/task.ts';
import { encodeUsage, quotaDayOf, UsageBoard } from '../../shared/status/usage-board.ts';
import { DAY_MS } from '../../shared/time/calendar.ts';
import { TOPICS } from '../../shared/topics.ts';
import type { RuleBook } from '../core/rules/rule-book.ts';
import type { WorkerContext } from '../ports.ts';
import { TopicTail } from '../topic-tail.ts';

const REPORT_INTERVAL_MS = 1000;
/** A matcher sends at most this share of what is left before it says so. */
const UNREPORTED_SHARE = 1 / 100;
/** No time zone is this many days behind UTC. */
const DAYS_KEPT = 2;

interface Tally {
  day: number;
  count: number;
  reportedCount: number;
  /** Since the last report. Giving back does not lower it, as the report that claimed that share may never have won it. */
  takenCount: number;
}

export class DailyQuotas {
  private readonly worker: WorkerContext;
  private readonly book: RuleBook;
  private readonly tail: TopicTail;
  private readonly id = randomUUID();
  private readonly tallies = new Map<string, Tally>();
  private readonly board = new UsageBoard();
  private readonly changed = new Condition();
  /** The board as it stood at this matcher's last record. */
  private boardAtOwnRecord = new UsageBoard();
  private sequence = 0;
  private isReportAwaited = false;

  constructor(worker: WorkerContext, book: RuleBook) {
    this.worker = worker;
    this.book = book;
    this.tail = new TopicTail(worker, TOPICS.usage);
  }

  load(signal: AbortSignal): Promise<void> {
    return this.tail.load(signal, (fetched) => this.observe(fetched));
  }

  run(signal: AbortSignal): Promise<void> {
    return runTogether(signal, [
      (stop) => this.tail.follow(stop, (fetched) => this.observe(fetched)),
      (stop) => this.keepReporting(stop),
    ]);
  }

  roomFor(subscriber: string, board = this.board): number {
    const limit = this.book.entities.subscriber.at(subscriber, this.book.latestNumber)?.quotas.matchesPerDay;
    if (limit === null || limit === undefined) return Infinity;
    const { day, count } = this.tallyOf(subscriber);
    return limit - count - board.sentTo(subscriber, day, this.id);
  }

  sentByOthers(subscriber: string): number {
    return this.board.sentTo(subscriber, this.tallyOf(subscriber).day, this.id);
  }

  /** Resolves with how many may be sent. `giveBack` those that then are not. */
  async take(subscriber: string, wanted: number, signal: AbortSignal): Promise<number> {
    const room = this.roomFor(subscriber);
    const claimed = Math.max(0, Math.min(wanted, room));
    const tally = this.tallyOf(subscriber);
    tally.count += claimed;
    tally.takenCount += claimed;
    if (claimed === 0 || tally.takenCount <= room * UNREPORTED_SHARE) return claimed;

    const sequence = this.sequence + 1;
    this.isReportAwaited = true;
    this.changed.notify();
    const isSeen = await this.changed.until(
      () => (this.board.byMatcher.get(this.id)?.sequence ?? 0) >= sequence,
      signal,
    );
    const excess = isSeen ? -this.roomFor(subscriber, this.boardAtOwnRecord) : claimed;
    const refused = Math.max(0, Math.min(claimed, excess));
    tally.count -= refused;
    return claimed - refused;
  }

  giveBack(subscriber: string, count: number): void {
    const tally = this.tallyOf(subscriber);
    tally.count = Math.max(0, tally.count - count);
  }

  private tallyOf(subscriber: string): Tally {
    const { entities, latestNumber } = this.book;
    const day = quotaDayOf(entities.subscriber.at(subscriber, latestNumber)?.quotas ?? {}, Date.now());
    let tally = this.tallies.get(subscriber);
    if (tally?.day !== day) {
      tally = { day, count: 0, reportedCount: 0, takenCount: 0 };
      this.tallies.set(subscriber, tally);
    }
    return tally;
  }

  private observe(fetched: Fetched): void {
    fetched.forEach((record) => {
      if (this.board.apply(record) === this.id) this.boardAtOwnRecord = this.board.copy();
    });
    this.changed.notify();
  }

  private async keepReporting(signal: AbortSignal): Promise<void> {
    const target = { topic: TOPICS.usage, partition: 0, signal, log: this.worker.log };
    while (!signal.aborted) {
      await this.changed.until(() => this.isReportAwaited, signal, REPORT_INTERVAL_MS);
      const tallies = [...this.tallies];
      if (!this.isReportAwaited && tallies.every(([, tally]) => tally.count === tally.reportedCount))
        continue;
      this.isReportAwaited = false;
      for (const [, tally] of tallies) [tally.reportedCount, tally.takenCount] = [tally.count, 0];
      const rows = tallies.map(([subscriber, { day, count }]): [string, number, number] => [
        subscriber,
        day,
        count,
      ]);
      const own = encodeUsage(this.id, { sequence: ++this.sequence, rows });
      await appendInOrder(this.worker.appender, target, [
        ...this.outdated().map((id) => encodeUsage(id, null)),
        own,
      ]);
    }
  }

  /** The records of matchers that have sent nothing for days, most of them long stopped. */
  private outdated(): string[] {
    const firstDay = Math.floor(Date.now() / DAY_MS) - DAYS_KEPT;
    return [...this.board.byMatcher].flatMap(([id, { rows }]) =>
      rows.every(([, day]) => day < firstDay) ? id : [],
    );
  }
}
