/**
 * One shard's matches on their way out, in a queue for each topic:
 *
 *     weir.out.a.dwell   [held][held][parcel][parcel…   ← a broken topic: checkpoints hold its parcels
 *     weir.out.b.enter   [parcel…                       ← meanwhile this one flows
 *
 * Each queue sends one parcel at a time and retries it for ever, so a topic keeps its order and waits for no
 * other. A parcel leaves its queue only once Kafka has acknowledged all of it.
 */
import type { Logger } from 'pino';
import { Condition } from '../../shared/runtime/condition.ts';
import { retry } from '../../shared/runtime/retry.ts';
import type { Match } from '../core/match.ts';
import type { PutState } from '../core/source-state.ts';
import type { Courier } from './courier.ts';
import { decodeHeldMatches, Parcel } from './parcel.ts';

export interface OutboxContext {
  courier: Pick<Courier, 'send'>;
  /** Reads a held parcel back from the local copy of the checkpoint. */
  load(key: string): Promise<Buffer>;
  /** Asked before each attempt, since a subscriber's grants may shrink while its matches wait. */
  isAllowed(match: Match): boolean;
  onDropped(match: Match): void;
  log: Logger;
}

interface Queue {
  readonly parcels: Parcel[];
  isSending: boolean;
  isFailing: boolean;
}

export class Outbox {
  /** The matches that only this process knows of. */
  unstoredCount = 0;
  readonly changed = new Condition();
  private readonly context: OutboxContext;
  private readonly queues = new Map<string, Queue>();
  private nextSequence = 0;
  private deliveredKeys: string[] = [];

  constructor(context: OutboxContext) {
    this.context = context;
  }

  /** Whether a checkpoint would have held parcels to release. */
  get hasDeliveredHeld(): boolean {
    return this.deliveredKeys.length > 0;
  }

  /** Held records must come in the order of their keys. */
  restore(key: string, value: Buffer): void {
    const parcel = Parcel.restored(key, value);
    this.queueOf(parcel.topic).parcels.push(parcel);
    this.nextSequence = parcel.sequence + 1;
  }

  add(match: Match): void {
    const { parcels } = this.queueOf(match.topic);
    if (parcels.at(-1)?.isSealed ?? true) parcels.push(new Parcel(match.topic, this.nextSequence++));
    parcels[parcels.length - 1].add(match);
    this.unstoredCount++;
  }

  /** Starts sending what has been added. Calling it once for many matches makes for larger batches. */
  dispatch(): void {
    this.changed.notify();
  }

  /** Rejects if a held parcel cannot be read back. */
  async run(signal: AbortSignal): Promise<void> {
    const errors: unknown[] = [];
    const idleQueues = (): [string, Queue][] => [...this.queues].filter(([, queue]) => !queue.isSending);
    while (await this.changed.until(() => errors.length > 0 || idleQueues().length > 0, signal)) {
      if (errors.length > 0) throw errors[0];
      for (const [topic, queue] of idleQueues()) {
        this.drain(topic, queue, signal).catch((error: unknown) => {
          errors.push(error);
          this.changed.notify();
        });
      }
    }
  }

  /** Every parcel that a checkpoint of the state as it is now must account for. */
  seal(): Parcel[] {
    const parcels = [...this.queues.values()].flatMap((queue) => queue.parcels);
    for (const parcel of parcels) parcel.isSealed = true;
    return parcels.filter(({ isStored }) => !isStored);
  }

  /** Gives healthy topics a moment to acknowledge these parcels, which spares holding them. */
  async settle(parcels: readonly Parcel[], signal: AbortSignal, timeoutMs: number): Promise<void> {
    const isSettled = ({ isDelivered, topic }: Parcel): boolean =>
      isDelivered || this.queues.get(topic)?.isFailing === true;
    this.dispatch();
    await this.changed.until(() => parcels.every(isSettled), signal, timeoutMs);
  }

  /** Puts those of the parcels that are still unsent, and deletes the held ones that have gone out. */
  hold(parcels: readonly Parcel[], put: PutState): void {
    for (const key of this.deliveredKeys.splice(0)) put(key, null);
    for (const parcel of parcels.filter(({ isDelivered }) => !isDelivered)) {
      put(parcel.key, parcel.store());
      this.unstoredCount -= parcel.size;
    }
  }

  /** Call once the local copy has what `hold` put. */
  release(parcels: readonly Parcel[]): void {
    for (const parcel of parcels) parcel.matches = null;
  }

  /** By subscription serial: matches that wait on a topic, and those that are merely on their way. */
  undelivered(): Map<number, { held: number; inFlight: number }> {
    const totals = new Map<number, { held: number; inFlight: number }>();
    for (const { parcels, isFailing } of this.queues.values()) {
      const state = isFailing || parcels[0]?.isStored ? 'held' : 'inFlight';
      for (const [serial, count] of parcels.flatMap(({ counts }) => [...counts])) {
        const total = totals.get(serial) ?? { held: 0, inFlight: 0 };
        total[state] += count;
        totals.set(serial, total);
      }
    }
    return totals;
  }

  private async drain(topic: string, queue: Queue, signal: AbortSignal): Promise<void> {
    const { courier, load, isAllowed, onDropped, log } = this.context;
    queue.isSending = true;
    while (queue.parcels.length > 0) {
      const [parcel] = queue.parcels;
      parcel.isSealed = true;
      let unsent = parcel.matches ?? decodeHeldMatches(await load(parcel.key));
      await retry({ what: `deliver to ${topic}`, signal, log }, async () => {
        for (const match of unsent) if (!isAllowed(match)) onDropped(match);
        const outcome = await courier.send(topic, unsent.filter(isAllowed));
        outcome.dropped.forEach(onDropped);
        unsent = outcome.unsent;
        queue.isFailing = unsent.length > 0;
        if (!queue.isFailing) return;
        this.changed.notify();
        throw outcome.error;
      });
      queue.parcels.shift();
      parcel.isDelivered = true;
      if (parcel.isStored) this.deliveredKeys.push(parcel.key);
      else this.unstoredCount -= parcel.size;
      this.changed.notify();
    }
    this.queues.delete(topic);
  }

  private queueOf(topic: string): Queue {
    const queue = this.queues.get(topic) ?? { parcels: [], isSending: false, isFailing: false };
    this.queues.set(topic, queue);
    return queue;
  }
}
