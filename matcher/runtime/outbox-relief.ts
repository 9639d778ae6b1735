/** Keeps the memory of a shard's outbox bounded, without making the log wait for any topic. */
import { Condition } from '../../shared/runtime/condition.ts';
import type { Steps } from '../core/state/steps.ts';
import type { Outbox } from '../delivery/outbox.ts';
import type { ShardContext } from './shard-context.ts';
import { inSlices } from './slices.ts';

/** What a loose match takes up, and so what each one that is allowed is worth in encoded bytes. */
const LOOSE_MATCH_BYTES = 400;
/** A thread that is less busy than this is waiting for Kafka, not for its own turn. */
const BUSY_SHARE = 0.5;
/** No burst within the default rate leaves a matcher with this many times a shard's loose matches: half a million. */
const FAR_BEYOND = 25;
const LOOK_INTERVAL_MS = 100;
const GATHER_MS = 1000;

export class OutboxRelief {
  private readonly context: Pick<ShardContext, 'busyShare' | 'maxLooseMatches' | 'outboxes'>;
  private readonly outbox: Outbox;
  private readonly changed = new Condition();
  private wantsCheckpoint = false;

  constructor(context: OutboxRelief['context'], outbox: Outbox) {
    this.context = context;
    this.outbox = outbox;
  }

  get isNeeded(): boolean {
    return this.outbox.looseCount >= this.context.maxLooseMatches;
  }

  /** A parcel costs as much as a match. So a busy matcher that is working off a backlog lets parcels fill. */
  dispatch(): void {
    this.outbox.dispatch(this.context.busyShare() < BUSY_SHARE ? 0 : GATHER_MS);
  }

  /** Call it between entries of the log, when it `isNeeded`. */
  async relieve(isBehind: boolean, signal: AbortSignal): Promise<void> {
    const { outbox } = this;
    const { maxLooseMatches } = this.context;
    outbox.dispatch();
    await this.shareThread(isBehind, signal);
    await inSlices(outbox.shrinkTo(maxLooseMatches / 2), signal);

    const maxEncodedBytes = maxLooseMatches * LOOSE_MATCH_BYTES;
    if (outbox.encodedBytes < maxEncodedBytes) return;
    this.wantsCheckpoint = true;
    this.changed.notify();
    // Only a checkpoint that is slow to take them makes the log wait.
    if (outbox.encodedBytes >= 2 * maxEncodedBytes)
      await this.changed.until(() => !this.wantsCheckpoint, signal);
  }

  /** For steps that make matches while no checkpoint can come: between them it encodes what would not fit loose. */
  *shrinking(steps: Steps): Steps {
    for (const _ of steps) {
      if (this.isNeeded) {
        this.outbox.dispatch();
        yield* this.outbox.shrinkTo(this.context.maxLooseMatches / 2);
      }
      yield;
    }
  }

  /** Checkpoints after the delay, or sooner if encoded matches have filled their room. */
  async checkpointWithin(
    delayMs: number,
    checkpoint: () => Promise<void>,
    signal: AbortSignal,
  ): Promise<void> {
    await this.changed.until(() => this.wantsCheckpoint, signal, delayMs);
    if (!signal.aborted) await checkpoint();
    this.wantsCheckpoint = false;
    this.changed.notify();
  }

  /**
   * Making matches is quicker than sending them. So in a long backlog the log leaves the thread to sending, for as long
   * as that is all that the matches lack. A rate bounds a live flood, which therefore never makes the log wait.
   */
  private async shareThread(isBehind: boolean, signal: AbortSignal): Promise<void> {
    const { outbox } = this;
    const { maxLooseMatches, outboxes, busyShare } = this.context;
    const isSwamped = (): boolean =>
      (isBehind && outbox.unlimitedCount > maxLooseMatches / 2) ||
      (outbox.flowingCount > maxLooseMatches / 2 && outboxes.flowingCount >= FAR_BEYOND * maxLooseMatches);
    const mayGoOn = (): boolean => busyShare() < BUSY_SHARE || !isSwamped();
    while (!signal.aborted && !mayGoOn()) await outbox.changed.until(mayGoOn, signal, LOOK_INTERVAL_MS);
  }
}
