/**
 * What a subscriber's quotas leave to its backfills. They count in the usage topic as one more matcher would, and
 * always say what they mean to send before they send it. Of `matchesPerSecond` they take what live matches leave.
 */
import { appendInOrder } from '../../shared/kafka/append-in-order.ts';
import { readToEnd } from '../../shared/kafka/follow.ts';
import type { Appender, Reader } from '../../shared/kafka/log.ts';
import type { Quotas } from '../../shared/model/subscriber.ts';
import { encodeUsage, quotaDayOf, UsageBoard } from '../../shared/status/usage-board.ts';
import { TOPICS } from '../../shared/topics.ts';
import type { ArchiverContext } from '../context.ts';

type Context = Pick<ArchiverContext, 'signal' | 'log'>;

export class Allowance {
  readonly #subscriber: string;
  /** One turn of a subscriber's runs at a time, so each goes on from the record of the one before. */
  readonly #key: string;
  readonly #context: Context;
  readonly #reader: Reader;
  readonly #appender: Appender;
  readonly #board = new UsageBoard();
  #offset = 0;
  /** What the rate has left, and when that was worked out, with how many the matchers had sent. */
  #spare = 0;
  #measured: { atMs: number; liveCount: number } | undefined;

  constructor(subscriber: string, context: Context, kafka: { reader: Reader; appender: Appender }) {
    this.#subscriber = subscriber;
    this.#key = `backfill/${subscriber}`;
    this.#context = context;
    this.#reader = kafka.reader;
    this.#appender = kafka.appender;
  }

  /** How many may be sent now, or null if the day's quota is used up. `giveBack` those that then are not. */
  async take(quotas: Quotas, wanted: number): Promise<number | null> {
    const day = quotaDayOf(quotas, Date.now());
    const room = (): number => (quotas.matchesPerDay ?? Infinity) - this.#board.sentTo(this.#subscriber, day);
    await this.#read();
    if (room() <= 0) return null;
    const claimed = Math.min(wanted, room(), this.#leftOfRate(quotas, day));
    if (claimed === 0) return 0;
    await this.#add(day, claimed);
    // A matcher may have claimed the same room meanwhile.
    const refused = Math.min(claimed, Math.max(0, -room()));
    if (refused > 0) await this.#add(day, -refused);
    this.#spare -= claimed - refused;
    return claimed - refused;
  }

  async giveBack(quotas: Quotas, count: number): Promise<void> {
    if (count > 0) await this.#add(quotaDayOf(quotas, Date.now()), -count);
  }

  #leftOfRate({ matchesPerSecond: rate }: Quotas, day: number): number {
    if (rate === null || rate === undefined) return Infinity;
    const now = { atMs: Date.now(), liveCount: this.#board.sentTo(this.#subscriber, day, this.#key) };
    const before = this.#measured ?? now;
    const gained = (rate * (now.atMs - before.atMs)) / 1000 - Math.max(0, now.liveCount - before.liveCount);
    this.#measured = now;
    // Matchers report once a second, so up to a second's worth is saved or owed.
    this.#spare = Math.max(-rate, Math.min(rate, this.#spare + gained));
    return Math.max(0, Math.floor(this.#spare));
  }

  async #add(day: number, count: number): Promise<void> {
    const { sequence = 0, rows = [] } = this.#board.byMatcher.get(this.#key) ?? {};
    const total = Math.max(0, (rows.find((row) => row[1] === day)?.[2] ?? 0) + count);
    const record = encodeUsage(this.#key, { sequence: sequence + 1, rows: [[this.#subscriber, day, total]] });
    // A matcher that took an earlier record for outdated may remove this one with it.
    do {
      await appendInOrder(this.#appender, { topic: TOPICS.usage, partition: 0, ...this.#context }, [record]);
      while ((await this.#read()) <= sequence);
    } while (!this.#board.byMatcher.has(this.#key));
  }

  /** Returns the highest sequence among its own records that it has just read, or 0. */
  async #read(): Promise<number> {
    const { signal, log } = this.#context;
    const position = { topic: TOPICS.usage, partition: 0, offset: this.#offset, signal, log };
    let sequence = 0;
    this.#offset = await readToEnd(this.#reader, position, (fetched) =>
      fetched.forEach((record) => {
        if (this.#board.apply(record) === this.#key)
          sequence = Math.max(sequence, this.#board.byMatcher.get(this.#key)?.sequence ?? 0);
      }),
    );
    return sequence;
  }
}
