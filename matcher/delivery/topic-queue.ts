import type { Match } from '../core/match.ts';
import { MatchTally } from './match-tally.ts';
import type { Parcel } from './parcel.ts';
import { HANGING_MS } from './send-shares.ts';

/** A queue that is no longer than this is quick to count afresh. */
const SHORT_QUEUE_MATCHES = 10_000;

/** What a queue waits for: the daily quota, its subscriber's rate, or a topic that fails or does not answer. */
export type Blockage = 'quota' | 'rate' | 'topic';

export interface Send {
  readonly matches: readonly Match[];
  readonly sinceMs: number;
  /** Set once one of its subjects is erased: the last config before that. */
  erasedAfterConfig?: number;
}

/** One topic's undelivered matches in one shard, oldest first. */
export class TopicQueue {
  readonly subscriber: string;
  parcels: Parcel[] = [];
  tally = new MatchTally();
  /** Why its last attempt left matches behind. */
  refusal: Blockage | undefined = undefined;
  /** What Kafka has yet to answer. */
  send: Send | undefined = undefined;
  private removedSinceCount = 0;

  constructor(subscriber: string) {
    this.subscriber = subscriber;
  }

  get blockage(): Blockage | undefined {
    return this.refusal ?? (this.send && Date.now() - this.send.sinceMs > HANGING_MS ? 'topic' : undefined);
  }

  noteRemoved(matches: readonly Match[]): void {
    for (const { subscriptionSerial } of matches) this.tally.removeOne(subscriptionSerial);
    this.removedSinceCount += matches.length;
  }

  /** Narrows the tally's times to the matches that are left. A long queue does so seldom, as it visits every parcel. */
  recount(): void {
    const { count } = this.tally;
    if (this.removedSinceCount <= (count > SHORT_QUEUE_MATCHES ? count / 4 : 0)) return;
    this.removedSinceCount = 0;
    this.tally = new MatchTally();
    for (const { tally } of this.parcels) this.tally.addAll(tally);
  }
}
