import type { Backlog, Outbox } from './outbox.ts';

/** The shards of a matcher ask at about the same time, and share one count. */
const COUNT_INTERVAL_MS = 200;

type Counted = Pick<Outbox, 'addBacklogsTo' | 'flowingCount'>;

export interface Backlogs {
  bySerial: ReadonlyMap<number, Backlog>;
  bySubscriber: ReadonlyMap<string, Backlog>;
}

/** The outboxes of the shards that run in this matcher, for the limits that they share. */
export class Outboxes {
  private readonly shardCounts = new Map<Counted, number>();
  private counted: (Backlogs & { atMs: number }) | undefined;

  /** Of all subjects, from 0 to 1: those in these shards. */
  get ownShare(): number {
    return [...this.shardCounts.values()].reduce((sum, shardCount) => sum + 1 / shardCount, 0);
  }

  get flowingCount(): number {
    return [...this.shardCounts.keys()].reduce((sum, { flowingCount }) => sum + flowingCount, 0);
  }

  /** Counts the outbox in for as long as `work` runs. */
  async including(outbox: Counted, shardCount: number, work: () => Promise<void>): Promise<void> {
    this.shardCounts.set(outbox, shardCount);
    try {
      await work();
    } finally {
      this.shardCounts.delete(outbox);
      this.counted = undefined;
    }
  }

  backlogs(): Backlogs {
    const atMs = Date.now();
    if (this.counted && Math.abs(atMs - this.counted.atMs) < COUNT_INTERVAL_MS) return this.counted;
    const [bySerial, bySubscriber] = [new Map<number, Backlog>(), new Map<string, Backlog>()];
    for (const outbox of this.shardCounts.keys()) outbox.addBacklogsTo(bySerial);
    for (const { subscriber, count, blockedCount } of bySerial.values()) {
      const total = bySubscriber.get(subscriber) ?? { subscriber, count: 0, blockedCount: 0 };
      total.count += count;
      total.blockedCount += blockedCount;
      bySubscriber.set(subscriber, total);
    }
    this.counted = { bySerial, bySubscriber, atMs };
    return this.counted;
  }
}
