/**
 * One shard's matches on their way out, in a queue for each topic:
 *
 *     weir.out.a.dwell   [held][held][parcel][parcel…   ← over quota, or a broken topic: checkpoints hold its parcels
 *     weir.out.b.enter   [parcel…                       ← meanwhile this one flows
 *
 * Each queue sends one parcel at a time and retries it for ever, so a topic keeps its order and waits for no
 * other. A match leaves its parcel once Kafka has acknowledged it, or when it expires or may no longer be delivered.
 */

import type { Logger } from 'pino';
import type { Courier } from '../../shared/delivery/courier.ts';
import { Condition } from '../../shared/runtime/condition.ts';
import { backoffMs, isWorthLogging, sleep } from '../../shared/runtime/retry.ts';
import type { MatchRun } from '../../shared/status/match-runs.ts';
import type { DeliveryPolicy } from '../core/delivery/policy.ts';
import type { Match } from '../core/match.ts';
import type { PutState } from '../core/source-state.ts';
import type { Steps } from '../core/state/steps.ts';
import { deliveredMatches, noteDelay } from '../metrics.ts';
import type { DailyQuotas } from './daily-quotas.ts';
import { DropCounts, type DropReason } from './drop-counts.ts';
import { encodeParcel, Parcel } from './parcel.ts';

/** How often a queue that is over quota looks for room, and for matches that have expired. */
const OVER_QUOTA_WAIT_MS = 500;
/** Held parcels that have lost matches stay in memory until the next checkpoint, so only this many are judged. */
const MAX_CHANGED_PARCELS = 200;

export interface OutboxContext {
  courier: Pick<Courier<Match>, 'send'>;
  quotas: Pick<DailyQuotas, 'roomFor' | 'take' | 'giveBack'>;
  policy: DeliveryPolicy;
  /** Reads a held parcel back from the local copy of the checkpoint. */
  load(key: string): Promise<Buffer>;
  log: Logger;
}

export type Blockage = 'quota' | 'topic';

interface Undelivered {
  held: number;
  inFlight: number;
  heldRuns: MatchRun[];
}

interface Queue {
  parcels: Parcel[];
  isSending: boolean;
  blockage: Blockage | undefined;
}

/** The matches made up to one instant, which a checkpoint of that instant must account for. */
export interface Sealed {
  readonly unstored: readonly Parcel[];
  readonly endSequence: number;
}

export class Outbox {
  /** The matches that only this process knows of. */
  unstoredCount = 0;
  readonly changed = new Condition();
  readonly drops = new DropCounts();
  private readonly context: OutboxContext;
  private readonly queues = new Map<string, Queue>();
  /** Held parcels that have lost matches since they were stored. */
  private readonly changedParcels = new Set<Parcel>();
  private nextSequence = 0;

  constructor(context: OutboxContext) {
    this.context = context;
  }

  /** Whether a checkpoint would have held parcels to rewrite or release. */
  get hasChangedHeld(): boolean {
    return this.changedParcels.size > 0;
  }

  /** Held records must come in the order of their keys. */
  restore(key: string, value: Buffer): void {
    const parcel = Parcel.restored(key, value);
    this.queueOf(parcel.topic).parcels.push(parcel);
    this.nextSequence = parcel.sequence + 1;
  }

  add(match: Match): void {
    const { parcels } = this.queueOf(match.topic);
    if (parcels.at(-1)?.isSealed ?? true) parcels.push(new Parcel(match, this.nextSequence++));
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

  seal(): Sealed {
    const parcels = this.allParcels();
    for (const parcel of parcels) parcel.isSealed = true;
    return { unstored: parcels.filter(({ isStored }) => !isStored), endSequence: this.nextSequence };
  }

  /** Gives healthy topics a moment to acknowledge these matches, which spares holding them. */
  async settle({ unstored }: Sealed, signal: AbortSignal, timeoutMs: number): Promise<void> {
    const isSettled = ({ size, topic }: Parcel): boolean =>
      size === 0 || this.queues.get(topic)?.blockage !== undefined;
    this.dispatch();
    await this.changed.until(() => unstored.every(isSettled), signal, timeoutMs);
  }

  /**
   * Puts the sealed matches that are still unsent, and what has become of those held before.
   * The first step takes them all at one instant, so sending may go on between steps.
   * Returns what to call once the local copy has it all.
   */
  *hold(
    { unstored, endSequence }: Sealed,
    put: PutState,
    exists: (serial: number) => boolean,
  ): Steps<() => void> {
    const unsent = unstored.filter(({ size }) => size > 0);
    const written = [...this.changedParcels, ...unsent];
    this.changedParcels.clear();
    const taken = written.map((parcel) => ({ key: parcel.key, matches: parcel.store() }));
    for (const { size } of unsent) this.unstoredCount -= size;
    this.drops.checkpoint(endSequence, exists, put);
    for (const { key, matches } of taken) {
      put(key, matches.length === 0 ? null : encodeParcel(matches));
      yield;
    }
    return () => {
      for (const parcel of written) parcel.noteWritten();
    };
  }

  async erase(subjects: ReadonlySet<string>): Promise<void> {
    for (const parcel of this.allParcels()) {
      await parcel.use(this.context.load, (matches) => {
        this.remove(
          parcel,
          matches().filter(({ subject }) => subjects.has(subject)),
          'suppressed',
        );
      });
    }
  }

  /** By subscription serial: matches that wait on a topic or a quota, and those that are merely on their way. */
  undelivered(): Map<number, Undelivered> {
    const totals = new Map<number, Undelivered>();
    for (const { parcels, blockage } of this.queues.values()) {
      const state = blockage !== undefined || parcels[0]?.isStored ? 'held' : 'inFlight';
      for (const { runs } of parcels) {
        for (const [serial, run] of runs) {
          const total = totals.get(serial) ?? { held: 0, inFlight: 0, heldRuns: [] };
          total[state] += run[2];
          if (state === 'held') total.heldRuns.push(run);
          totals.set(serial, total);
        }
      }
    }
    return totals;
  }

  private async drain(topic: string, queue: Queue, signal: AbortSignal): Promise<void> {
    queue.isSending = true;
    for (let failures = 0; queue.parcels.length > 0 && !signal.aborted; ) {
      const [parcel] = queue.parcels;
      parcel.isSealed = true;
      const error = await this.send(parcel, signal);
      failures = error === undefined ? 0 : failures + 1;
      if (parcel.size === 0) queue.parcels.shift();
      queue.blockage = parcel.size === 0 ? undefined : error === undefined ? 'quota' : 'topic';
      this.changed.notify();
      if (queue.blockage === undefined) continue;

      if (isWorthLogging(failures))
        this.context.log.warn({ failures, cause: String(error) }, `could not deliver to ${topic}; retrying`);
      await sleep(failures > 0 ? backoffMs(failures) : OVER_QUOTA_WAIT_MS, signal);
      if (!signal.aborted) await this.judgeWaiting(queue);
    }
    if (queue.parcels.length === 0) this.queues.delete(topic);
  }

  /** Sends as much of the parcel as the quota allows, and resolves with what went wrong, if anything. */
  private async send(parcel: Parcel, signal: AbortSignal): Promise<unknown> {
    const { courier, quotas, load } = this.context;
    const { subscriber, topic } = parcel;
    if (parcel.size === 0 || quotas.roomFor(subscriber) <= 0) return undefined;
    return parcel.use(load, async (matches) => {
      this.judge(parcel, matches);
      const sending = matches().slice(0, await quotas.take(subscriber, parcel.size, signal));
      if (sending.length === 0) return undefined;
      const { unsent, dropped, error } = await courier.send(topic, sending);
      quotas.giveBack(subscriber, unsent.length + dropped.length);
      const undelivered = new Set([...unsent, ...dropped]);
      const delivered = sending.filter((match) => !undelivered.has(match));
      this.remove(parcel, dropped, 'suppressed');
      this.remove(parcel, delivered);
      if (delivered.length > 0) {
        deliveredMatches.inc(delivered.length);
        noteDelay('delivery', parcel.openedAtMs);
        noteDelay('total', delivered[0].timeMs);
      }
      return error;
    });
  }

  /** So that counts are right, and what must not be kept is not, long before a parcel's turn comes. */
  private async judgeWaiting(queue: Queue): Promise<void> {
    const { policy, load } = this.context;
    for (const parcel of [...queue.parcels]) {
      if (this.changedParcels.size >= MAX_CHANGED_PARCELS) break;
      const isDue = parcel.firstExpiryMs <= Date.now() || parcel.judgedAt !== policy.revision();
      if (isDue && parcel.size > 0) await parcel.use(load, (matches) => this.judge(parcel, matches));
    }
    queue.parcels = queue.parcels.filter(({ size }) => size > 0);
  }

  private judge(parcel: Parcel, matches: () => readonly Match[]): void {
    const { policy } = this.context;
    const nowMs = Date.now();
    this.remove(
      parcel,
      matches().filter((match) => !policy.allows(match)),
      'suppressed',
    );
    this.remove(
      parcel,
      matches().filter(({ expiresAtMs = Infinity }) => expiresAtMs <= nowMs),
      'expired',
    );
    parcel.judgedAt = policy.revision();
  }

  /** With no reason, they were delivered. */
  private remove(parcel: Parcel, matches: readonly Match[], reason?: DropReason): void {
    if (matches.length === 0) return;
    parcel.remove(new Set(matches));
    if (parcel.isStored) this.changedParcels.add(parcel);
    else this.unstoredCount -= matches.length;
    if (reason) this.drops.add(parcel.sequence, matches, reason);
  }

  private allParcels(): Parcel[] {
    return [...this.queues.values()].flatMap((queue) => queue.parcels);
  }

  private queueOf(topic: string): Queue {
    const queue = this.queues.get(topic) ?? { parcels: [], isSending: false, blockage: undefined };
    this.queues.set(topic, queue);
    return queue;
  }
}
