import { sleep } from '../../shared/runtime/retry.ts';
import type { ReadyBroadcast } from '../core/broadcast/source-broadcasts.ts';
import type { Shard } from '../core/shard.ts';
import type { Outbox } from '../delivery/outbox.ts';
import type { Head } from './checkpoint-format.ts';
import type { OutboxRelief } from './outbox-relief.ts';

const SLICE_MATCHES = 500;
/** Not all that lets a broadcast go on is announced by the outbox: a checkpoint, say, or the end of a suspension. */
const LOOK_AGAIN_MS = 250;

export interface BroadcasterContext {
  shard: Shard;
  outbox: Pick<Outbox, 'hasRoom' | 'changed' | 'dispatch'>;
  relief: Pick<OutboxRelief, 'isNeeded' | 'relieve'>;
  maxLooseMatches: number;
  /** False while the shard is being checkpointed, or is half-way through an entry of its log. */
  mayChangeShard(): boolean;
  /** Whether a shard of this matcher is making a checkpoint or taking a config, for which its live matches wait. */
  isAnyLogHeld(): boolean;
  /** Runs a change of the shard, of which the next checkpoint must know. */
  alter(change: () => void): void;
}

/**
 * Draws one shard's broadcasts into its outbox, a slice at each turn of the event loop. So they have the thread when
 * the log has nothing, and a small share of it when the log always has. Subscribers take turns, as do one's topics.
 */
export class Broadcaster {
  private readonly context: BroadcasterContext;
  /** By subscriber and by topic: the number of its last slice. */
  private readonly lastSlices = { subscriber: new Map<string, number>(), topic: new Map<string, number>() };
  private sliceCount = 0;
  /** The serials of the subscriptions that have had a slice since the last capture, and in the interval before it. */
  private sliced = new Set<number>();
  private captured: { serials: Set<number>; head: Head } | undefined;

  constructor(context: BroadcasterContext) {
    this.context = context;
  }

  async run(signal: AbortSignal): Promise<void> {
    const { shard, outbox, relief, maxLooseMatches } = this.context;
    const maxMatches = Math.min(SLICE_MATCHES, Math.ceil(maxLooseMatches / 4));
    while (await outbox.changed.until(() => shard.isBroadcasting, signal)) {
      await outbox.changed.until(() => this.pickNext() !== undefined, signal, LOOK_AGAIN_MS);
      const broadcast = signal.aborted ? undefined : this.pickNext();
      if (broadcast === undefined) continue;
      this.context.alter(() => broadcast.sendSlice(maxMatches));
      this.noteSlice(broadcast);
      outbox.dispatch();
      if (relief.isNeeded) await relief.relieve(true, signal);
      await sleep(0, signal);
    }
  }

  noteCapture(head: Head): void {
    this.captured = { serials: this.sliced, head };
    this.sliced = new Set();
  }

  /**
   * The serials of the subscriptions whose broadcast is open, or would be again after a crash. One that is ended or
   * deleted before its last slice is committed could lose that slice.
   */
  unfinished(committed: Head): number[] {
    const { captured, sliced } = this;
    const uncommitted = captured === undefined || captured.head === committed ? [] : captured.serials;
    return [...new Set([...this.context.shard.broadcasting(), ...sliced, ...uncommitted])].sort(
      (a, b) => a - b,
    );
  }

  private pickNext(): ReadyBroadcast | undefined {
    const { shard, outbox, mayChangeShard, isAnyLogHeld } = this.context;
    if (!mayChangeShard() || isAnyLogHeld()) return undefined;
    const { subscriber, topic } = this.lastSlices;
    const byWait = (a: ReadyBroadcast, b: ReadyBroadcast): number =>
      (subscriber.get(a.subscriber) ?? 0) - (subscriber.get(b.subscriber) ?? 0) ||
      (topic.get(a.topic) ?? 0) - (topic.get(b.topic) ?? 0);
    return shard
      .readyBroadcasts()
      .filter((each) => each.isWanted && (each.isOverdue || outbox.hasRoom(each.topic)))
      .sort(byWait)[0];
  }

  private noteSlice(broadcast: ReadyBroadcast): void {
    this.sliceCount++;
    this.sliced.add(broadcast.subscriptionSerial);
    for (const kind of ['subscriber', 'topic'] as const) {
      if (this.context.shard.isBroadcasting) this.lastSlices[kind].set(broadcast[kind], this.sliceCount);
      else this.lastSlices[kind].clear();
    }
  }
}
