/**
 * One shard's matches on their way out, in a queue for each topic:
 *
 *     weir.out.a.dwell   [held][held][parcel][parcel…   ← over quota, or a broken topic: checkpoints hold its parcels
 *     weir.out.b.enter   [parcel…                       ← meanwhile this one flows
 *
 * Each queue sends one parcel at a time and retries it for ever, so a topic keeps its order and waits for no
 * other. A match leaves its parcel once Kafka has acknowledged it, or when it expires or may no longer be delivered.
 * Nothing here makes the shard's log wait for a send.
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
import type { MatchRates } from './match-rates.ts';
import { Parcel } from './parcel.ts';
import type { SendShares } from './send-shares.ts';
import { type Blockage, TopicQueue } from './topic-queue.ts';

/** How often a queue that is over quota looks for room, and for matches that have expired. */
const OVER_QUOTA_WAIT_MS = 500;
/** Held parcels that have lost matches stay in memory until the next checkpoint, so only this many are judged. */
const MAX_CHANGED_PARCELS = 200;
/** One parcel on its way, and the next ready. */
const ROOM_MATCHES = 1000;
/** More would make sending no cheaper. */
const GATHERED_MATCHES = 2000;

export interface OutboxContext {
  courier: Pick<Courier<Match>, 'send'>;
  quotas: Pick<DailyQuotas, 'roomFor' | 'take' | 'giveBack'>;
  rates: Pick<MatchRates, 'hasCome' | 'leaveTogether' | 'isUnlimited'>;
  sendShares: Pick<SendShares, 'within'>;
  policy: DeliveryPolicy;
  isLive(timeMs: number): boolean;
  /** Reads a held parcel back from the local copy of the checkpoint. */
  load(key: string): Promise<Buffer>;
  log: Logger;
}

interface Undelivered {
  held: number;
  inFlight: number;
  heldRuns: MatchRun[];
}

/** What one subscription has waiting. */
export interface Backlog {
  subscriber: string;
  count: number;
  /** Of those, the ones that wait for the daily quota or for a topic. */
  blockedCount: number;
}

/** The matches made up to one instant, which a checkpoint of that instant must account for. */
export interface Sealed {
  readonly unstored: readonly Parcel[];
  readonly endSequence: number;
}

export class Outbox {
  /** The matches that only this process knows of, and that it still has as objects. */
  looseCount = 0;
  readonly changed = new Condition();
  readonly drops = new DropCounts();
  private readonly context: OutboxContext;
  private readonly queues = new Map<string, TopicQueue>();
  /** Held parcels that have lost matches since they were stored. */
  private readonly changedParcels = new Set<Parcel>();
  /** Those whose sending has not begun. */
  private readonly idleQueues: [topic: string, queue: TopicQueue][] = [];
  private gatherMs = 0;
  private newestAddedMs = 0;
  private nextSequence = 0;

  constructor(context: OutboxContext) {
    this.context = context;
  }

  /** Whether a checkpoint would have held parcels to rewrite or release. */
  get hasChangedHeld(): boolean {
    return this.changedParcels.size > 0;
  }

  /** What its parcels take up that are encoded, and wait for a checkpoint. */
  get encodedBytes(): number {
    return this.allParcels().reduce((sum, { encodedBytes }) => sum + encodedBytes, 0);
  }

  /** The matches that wait for nothing but their turn to be sent. */
  get flowingCount(): number {
    return this.countWhere(({ blockage }) => blockage === undefined);
  }

  /** Those of them whose subscribers have no `matchesPerSecond`. */
  get unlimitedCount(): number {
    const { rates } = this.context;
    return this.countWhere(({ blockage, subscriber }) => !blockage && rates.isUnlimited(subscriber));
  }

  /** The flowing matches, and the ones behind a send that Kafka is slow to answer. */
  get unrefusedCount(): number {
    return this.countWhere(({ refusal }) => refusal === undefined);
  }

  /** No erasure up to this config is undone by a send that is still on its way. */
  get erasedThroughConfig(): number {
    return Math.min(...[...this.queues.values()].map(({ send }) => send?.erasedAfterConfig ?? Infinity));
  }

  /** Whether more matches for this topic would leave soon. `changed` tells when that may have become so. */
  hasRoom(topic: string): boolean {
    const queue = this.queues.get(topic);
    return queue === undefined || (queue.blockage === undefined && queue.tally.count < ROOM_MATCHES);
  }

  /** Held records must come in the order of their keys. */
  restore(key: string, value: Buffer): void {
    const parcel = Parcel.restored(key, value);
    const queue = this.queueOf(parcel);
    queue.parcels.push(parcel);
    queue.tally.addAll(parcel.tally);
    this.nextSequence = parcel.sequence + 1;
  }

  /** With a ticket, the match waits for its subscriber's rate. */
  add(match: Match, ticket = 0): void {
    const { parcels, tally } = this.queueOf(match);
    let parcel = parcels.at(-1);
    if (
      parcel === undefined ||
      parcel.isSealed ||
      (ticket > 0 && !this.context.rates.leaveTogether(match.subscriber, parcel.firstTicket, ticket))
    ) {
      if (parcel) parcel.isSealed = true;
      parcel = new Parcel(match, this.nextSequence++, ticket);
      parcels.push(parcel);
    }
    parcel.add(match);
    parcel.lastTicket = Math.max(parcel.lastTicket, ticket);
    tally.add(match.subscriptionSerial, match.timeMs, match.timeMs, 1);
    this.looseCount++;
    this.newestAddedMs = Math.max(this.newestAddedMs, match.timeMs);
  }

  /**
   * Starts sending what has been added. Calling it once for many matches makes for larger batches. Old matches, which a
   * moment's delay makes no worse, wait up to `gatherMs` for others to go with.
   */
  dispatch(gatherMs = 0): void {
    this.gatherMs = gatherMs;
    this.changed.notify();
  }

  /** Rejects if a held parcel cannot be read back. */
  async run(signal: AbortSignal): Promise<void> {
    const errors: unknown[] = [];
    const hasGathered = (): boolean =>
      this.gatherMs === 0 || this.context.isLive(this.newestAddedMs) || this.looseCount >= GATHERED_MATCHES;
    while (await this.changed.until(() => errors.length > 0 || this.idleQueues.length > 0, signal)) {
      if (errors.length > 0) throw errors[0];
      if (!hasGathered()) await this.changed.until(hasGathered, signal, this.gatherMs);
      for (const [topic, queue] of this.idleQueues.splice(0)) {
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

  /** Encodes loose parcels until at most `keptCount` matches are loose. It begins with those that have longest to wait. */
  *shrinkTo(keptCount: number): Steps {
    const turnOf = (queue: TopicQueue): number => (queue.blockage ? Infinity : queue.tally.count);
    for (const queue of [...this.queues.values()].sort((a, b) => turnOf(b) - turnOf(a) || 0)) {
      for (const parcel of queue.parcels.toReversed()) {
        if (this.looseCount <= keptCount) return;
        if (!parcel.isLoose) continue;
        this.looseCount -= parcel.size;
        parcel.encode();
        yield;
      }
    }
  }

  /**
   * Readies the matches for `hold`. It rids them of erased subjects, and gives healthy topics a moment to acknowledge
   * them, which spares holding them.
   */
  async settle({ unstored }: Sealed, signal: AbortSignal, timeoutMs: number): Promise<void> {
    const isSettled = ({ size, topic }: Parcel): boolean =>
      size === 0 || this.queues.get(topic)?.blockage !== undefined;
    this.dispatch();
    for (const parcel of this.allParcels()) {
      if (parcel.erasures.length === 0 || signal.aborted) continue;
      await this.use(parcel, () => {});
      await sleep(0, signal);
    }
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
    for (const { isLoose, size } of unsent) if (isLoose) this.looseCount -= size;
    const taken = written.map((parcel) => ({ key: parcel.key, encode: parcel.store() }));
    this.drops.checkpoint(endSequence, exists, put);
    for (const { key, encode } of taken) {
      put(key, encode());
      yield;
    }
    return () => {
      for (const parcel of written) parcel.noteWritten();
    };
  }

  /**
   * No send that starts from now on has these subjects, nor does the next checkpoint. For the sends that are under
   * way, see `erasedThroughConfig`. `configNumber` is the last before the erasure.
   */
  erase(subjects: ReadonlySet<string>, configNumber: number): void {
    for (const { parcels, send } of this.queues.values()) {
      if (send?.matches.some(({ subject }) => subjects.has(subject))) send.erasedAfterConfig ??= configNumber;
      for (const parcel of parcels) {
        parcel.isSealed = true;
        parcel.erasures.push(subjects);
        if (parcel.isLoose) this.applyErasures(parcel);
      }
    }
  }

  /** By subscription serial: matches that wait on a topic or a quota, and those that are merely on their way. */
  undelivered(): Map<number, Undelivered> {
    const totals = new Map<number, Undelivered>();
    for (const queue of this.queues.values()) {
      const state = queue.blockage !== undefined || queue.parcels[0]?.isStored ? 'held' : 'inFlight';
      if (state === 'held') queue.recount();
      for (const [serial, run] of queue.tally.runs) {
        const total = totals.get(serial) ?? { held: 0, inFlight: 0, heldRuns: [] };
        total[state] += run[2];
        if (state === 'held') total.heldRuns.push([...run]);
        totals.set(serial, total);
      }
    }
    return totals;
  }

  /** Adds what waits here to the totals, by subscription serial. */
  addBacklogsTo(totals: Map<number, Backlog>): Map<number, Backlog> {
    for (const { subscriber, tally, blockage } of this.queues.values()) {
      for (const [serial, [, , count]] of tally.runs) {
        const total = totals.get(serial) ?? { subscriber, count: 0, blockedCount: 0 };
        total.count += count;
        if (blockage === 'quota' || blockage === 'topic') total.blockedCount += count;
        totals.set(serial, total);
      }
    }
    return totals;
  }

  private async drain(topic: string, queue: TopicQueue, signal: AbortSignal): Promise<void> {
    const { quotas, rates, sendShares, log } = this.context;
    const { subscriber } = queue;
    for (let failures = 0; queue.parcels.length > 0 && !signal.aborted; ) {
      const [parcel] = queue.parcels;
      let refusal: Blockage = 'quota';
      let error: unknown;
      if (parcel.size > 0 && quotas.roomFor(subscriber) > 0) {
        if (rates.hasCome(subscriber, parcel.lastTicket)) {
          parcel.isSealed = true;
          error = await sendShares.within(subscriber, parcel.size, () => this.send(queue, parcel, signal));
        } else refusal = 'rate';
      }
      failures = error === undefined ? 0 : failures + 1;
      if (parcel.size === 0) queue.parcels.shift();
      queue.refusal = parcel.size === 0 ? undefined : error === undefined ? refusal : 'topic';
      this.changed.notify();
      if (queue.refusal === undefined) continue;

      if (isWorthLogging(failures))
        log.warn({ failures, cause: String(error) }, `could not deliver to ${topic}; retrying`);
      await sleep(failures > 0 ? backoffMs(failures) : OVER_QUOTA_WAIT_MS, signal);
      if (!signal.aborted) await this.judgeWaiting(queue);
    }
    if (queue.parcels.length > 0) return;
    this.queues.delete(topic);
    this.changed.notify();
  }

  /** Sends as much of the parcel as the quota allows, and resolves with what went wrong, if anything. */
  private async send(queue: TopicQueue, parcel: Parcel, signal: AbortSignal): Promise<unknown> {
    const { courier, quotas } = this.context;
    const { subscriber, topic } = parcel;
    if (signal.aborted) return undefined;
    return this.use(parcel, async () => {
      this.judge(parcel);
      const granted = await quotas.take(subscriber, parcel.size, signal);
      this.applyErasures(parcel);
      const sending = parcel.atHand.slice(0, granted);
      quotas.giveBack(subscriber, granted - sending.length);
      if (sending.length === 0) return undefined;
      queue.send = { matches: sending, sinceMs: Date.now() };
      const { unsent, dropped, error } = await courier.send(topic, sending);
      queue.send = undefined;
      quotas.giveBack(subscriber, unsent.length + dropped.length);
      const [refused, delivered] = [new Set(dropped), new Set(sending)];
      for (const match of [...unsent, ...dropped]) delivered.delete(match);
      if (refused.size > 0) this.remove(parcel, (match) => refused.has(match), 'suppressed');
      this.remove(parcel, (match) => delivered.has(match));
      if (delivered.size > 0) {
        deliveredMatches.inc(delivered.size);
        noteDelay('delivery', parcel.openedAtMs);
        noteDelay('total', sending[0].timeMs);
      }
      return error;
    });
  }

  /** So that counts are right, and what must not be kept is not, long before a parcel's turn comes. */
  private async judgeWaiting(queue: TopicQueue): Promise<void> {
    const { policy } = this.context;
    for (const parcel of [...queue.parcels]) {
      if (this.changedParcels.size >= MAX_CHANGED_PARCELS) break;
      const isDue = parcel.firstExpiryMs <= Date.now() || parcel.judgedAt !== policy.revision();
      if (!isDue || parcel.size === 0) continue;
      const wasEncoded = parcel.encodedBytes > 0;
      await this.use(parcel, () => this.judge(parcel));
      // Unlike a read of the disk, decoding lets no other work in.
      if (wasEncoded) await sleep(0);
    }
    queue.parcels = queue.parcels.filter(({ size }) => size > 0);
  }

  private use<T>(parcel: Parcel, work: () => T | Promise<T>): Promise<T> {
    return parcel.use(this.context.load, () => {
      this.applyErasures(parcel);
      return work();
    });
  }

  /** Its matches must be at hand. */
  private applyErasures(parcel: Parcel): void {
    for (const subjects of parcel.erasures.splice(0))
      this.remove(parcel, ({ subject }) => subjects.has(subject), 'suppressed');
  }

  private judge(parcel: Parcel): void {
    const { policy } = this.context;
    const nowMs = Date.now();
    this.remove(parcel, (match) => !policy.allows(match), 'suppressed');
    if (parcel.firstExpiryMs <= nowMs)
      this.remove(parcel, ({ expiresAtMs = Infinity }) => expiresAtMs <= nowMs, 'expired');
    parcel.judgedAt = policy.revision();
  }

  /** With no reason, they were delivered. */
  private remove(parcel: Parcel, isGone: (match: Match) => boolean, reason?: DropReason): void {
    const matches = parcel.remove(isGone);
    if (matches.length === 0) return;
    this.queues.get(parcel.topic)?.noteRemoved(matches);
    if (parcel.isStored) this.changedParcels.add(parcel);
    if (parcel.isLoose) this.looseCount -= matches.length;
    if (reason) this.drops.add(parcel.sequence, matches, reason);
  }

  private countWhere(holds: (queue: TopicQueue) => boolean): number {
    return [...this.queues.values()].filter(holds).reduce((sum, { tally }) => sum + tally.count, 0);
  }

  private allParcels(): Parcel[] {
    return [...this.queues.values()].flatMap((queue) => queue.parcels);
  }

  private queueOf({ topic, subscriber }: Pick<Match, 'topic' | 'subscriber'>): TopicQueue {
    let queue = this.queues.get(topic);
    if (queue === undefined) {
      queue = new TopicQueue(subscriber);
      this.queues.set(topic, queue);
      this.idleQueues.push([topic, queue]);
    }
    return queue;
  }
}
