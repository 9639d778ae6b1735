/**
 * Fair sending. All of a matcher's shards and topics share one thread and one connection to each broker, so each
 * subscriber may have only so many matches on their way at once. However long its queues are, and however many,
 * another's match finds no more than that ahead of it.
 */
import { Condition } from '../../shared/runtime/condition.ts';
import { Turns } from '../../shared/runtime/turns.ts';

/** About 50 ms of rendering, and enough to keep a connection busy. */
export const MAX_MATCHES_UNDER_WAY = 4000;
/** A send that has taken this long uses no CPU, and must not keep its subscriber's other topics waiting. */
export const HANGING_MS = 2000;

interface Share {
  readonly underWay: Set<{ count: number; sinceMs: number }>;
  readonly line: Turns;
  readonly freed: Condition;
  users: number;
}

function hasRoom({ underWay }: Share): boolean {
  const earliestMs = Date.now() - HANGING_MS;
  let total = 0;
  for (const { count, sinceMs } of underWay) if (sinceMs >= earliestMs) total += count;
  return total < MAX_MATCHES_UNDER_WAY;
}

export class SendShares {
  private readonly shares = new Map<string, Share>();

  /** Calls `send` when the subscriber has room for `count` more matches, in the order asked. */
  async within<T>(subscriber: string, count: number, send: () => Promise<T>): Promise<T> {
    const share = this.shareOf(subscriber);
    const taken = { count, sinceMs: 0 };
    share.users++;
    try {
      await share.line.take(async () => {
        while (!hasRoom(share)) await share.freed.until(() => hasRoom(share), undefined, HANGING_MS / 4);
        taken.sinceMs = Date.now();
        share.underWay.add(taken);
      });
      return await send();
    } finally {
      share.underWay.delete(taken);
      share.freed.notify();
      if (--share.users === 0) this.shares.delete(subscriber);
    }
  }

  private shareOf(subscriber: string): Share {
    const share = this.shares.get(subscriber) ?? {
      underWay: new Set(),
      line: new Turns(),
      freed: new Condition(),
      users: 0,
    };
    this.shares.set(subscriber, share);
    return share;
  }
}
