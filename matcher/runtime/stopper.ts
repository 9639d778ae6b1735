/**
 * Decides when one shard stops making a subscription's matches, and when it goes on. The shard's `Stops` records it.
 *
 *     cause                begins                                             ends
 *     held                 the matcher holds its share of the limit           nothing of it waits here
 *     rate                 its subscriber is far past `matchesPerSecond`      that, and the subscriber is within it
 *     suspended            the matcher hears of the suspension                it hears of the end
 *     paused, deleted      it has heard, but the marker is behind a backlog   the marker, or the pause is lifted
 *     paused, deleted      the shard has dropped its fences' visits early     the marker
 */
import type { Logger } from 'pino';
import { ownedKey, type SubscriptionConfig } from '../../shared/config/change.ts';
import type { StopCause } from '../../shared/status/stops.ts';
import type { Match } from '../core/match.ts';
import type { Shard } from '../core/shard.ts';
import type { Ledger, MatchRates } from '../delivery/match-rates.ts';
import type { Backlog, Outbox } from '../delivery/outbox.ts';
import type { Outboxes } from '../delivery/outboxes.ts';
import { TimeMadeUp } from '../delivery/time-made-up.ts';

/** A marker that the shard reaches within this time needs no stop. */
const MARKER_WAIT_MS = 2000;
/** How many subscriptions at the held limit a subscriber as a whole may amount to. */
const SUBSCRIBER_LIMITS = 2;
/** A topic that takes matches, but too slowly, gets this much room in each matcher, however low the held limit is. */
const MIN_FLOWING_LIMIT = 1_000_000;
/** In a backlog, a shard may have this many times its even share of the rate. */
const SKEW = 4;
/** A stop that soon follows another lasts twice as long, within these bounds. */
const MIN_STOP_MS = 1000;
const MAX_STOP_MS = 60_000;

export interface StopperContext {
  readonly rates: MatchRates;
  readonly outboxes: Outboxes;
  readonly maxHeldMatches: number;
  readonly log: Pick<Logger, 'debug'>;
}

interface Withdrawal {
  readonly subscription: SubscriptionConfig;
  readonly cause: StopCause;
  readonly heardAtMs: number;
  /** Its subscriber can read nothing, or its visits are gone, so nobody gains if the shard waits for the marker. */
  readonly isShutOut: boolean;
}

export class Stopper {
  private readonly context: StopperContext;
  private readonly outbox: Outbox;
  private readonly shardCount: number;
  private readonly shardOf: () => Shard;
  private readonly madeUp = new WeakMap<Ledger, Map<string, TimeMadeUp>>();
  /** By subscription serial: its last stop at a limit, while that is recent. */
  private readonly rests = new Map<number, { durationMs: number; untilMs: number }>();
  private withdrawals = new Map<number, Withdrawal>();
  private withdrawalsOf = '';
  private bySerial: { configNumber: number; subscriptions: Map<number, SubscriptionConfig> } | undefined;

  constructor(context: StopperContext, outbox: Outbox, shardCount: number, shardOf: () => Shard) {
    this.context = context;
    this.outbox = outbox;
    this.shardCount = shardCount;
    this.shardOf = shardOf;
  }

  /** Takes each match that the shard makes to the outbox. One pack can make a million, so the rate is judged here. */
  accept(match: Match): void {
    const nowMs = Date.now();
    const ledger = this.context.rates.ledgerOf(match.subscriber, nowMs);
    const isFree = match.isAnnouncement || ledger.quotaPerSecond === Infinity;
    const ticket = isFree || this.isMadeUpFor(match, ledger, nowMs) ? 0 : ledger.takeTicket();
    this.outbox.add(match, ticket);
    if (ticket > 0 && ledger.isFarPast) this.stopAtLimit(match.subscriptionSerial, 'rate');
  }

  /** Call it often, between two calls of the shard. `isBehind` says whether its log has a backlog. */
  review(isBehind: boolean): void {
    const { stops } = this.shardOf();
    const nowMs = Date.now();
    const backlogs = this.outbox.addBacklogsTo(new Map());
    this.followConfig(nowMs);
    for (const [serial, { cause }] of [...stops.open]) {
      const isOver =
        cause === 'held' || cause === 'rate'
          ? !backlogs.has(serial) && this.hasRested(serial, nowMs)
          : this.withdrawals.get(serial)?.cause !== cause;
      if (isOver) stops.end(serial);
    }
    for (const [serial, { subscription, cause, heardAtMs, isShutOut }] of this.withdrawals) {
      const isDue = isShutOut || (isBehind && nowMs - heardAtMs >= MARKER_WAIT_MS);
      if (isDue && stops.causeOf(serial) !== cause) this.stop(subscription, cause);
    }
    for (const [serial, backlog] of backlogs)
      if (this.isFull(serial, backlog)) this.stopAtLimit(serial, 'held');
    for (const [serial, { untilMs }] of this.rests)
      if (nowMs > untilMs + MAX_STOP_MS) this.rests.delete(serial);
  }

  private isMadeUpFor({ source, timeMs }: Match, ledger: Ledger, nowMs: number): boolean {
    let madeUp = this.madeUp.get(ledger)?.get(source);
    if (madeUp === undefined) {
      madeUp = new TimeMadeUp();
      this.madeUp.set(ledger, new Map(this.madeUp.get(ledger)).set(source, madeUp));
    }
    return madeUp.pays(timeMs, nowMs, Math.max(1, this.shardCount / SKEW) / ledger.quotaPerSecond);
  }

  /** A subscription whose own matches flow is not stopped for those that its subscriber holds elsewhere. */
  private isFull(serial: number, own: Backlog): boolean {
    const { outboxes, maxHeldMatches } = this.context;
    const { bySerial, bySubscriber } = outboxes.backlogs();
    const reaches = (total: Backlog | undefined, limits: number): boolean => {
      const share = Math.max(1, Math.round(limits * maxHeldMatches * outboxes.ownShare));
      if (total === undefined) return false;
      if (own.blockedCount > 0) return total.blockedCount >= share;
      return total.count - total.blockedCount >= Math.max(share, limits * MIN_FLOWING_LIMIT);
    };
    return reaches(bySerial.get(serial), 1) || reaches(bySubscriber.get(own.subscriber), SUBSCRIBER_LIMITS);
  }

  private stopAtLimit(serial: number, cause: StopCause): void {
    const subscription = this.shardOf().stops.open.has(serial) ? undefined : this.subscriptionOf(serial);
    if (subscription === undefined || subscription.activation === null) return;
    const durationMs = Math.min(MAX_STOP_MS, 2 * (this.rests.get(serial)?.durationMs ?? 0) || MIN_STOP_MS);
    this.rests.set(serial, { durationMs, untilMs: Date.now() + durationMs });
    this.stop(subscription, cause);
  }

  private stop(subscription: SubscriptionConfig, cause: StopCause): void {
    this.shardOf().stop(subscription, cause);
    this.context.log.debug({ subscriptionSerial: subscription.serial, cause }, 'stopped a subscription');
  }

  private hasRested(serial: number, nowMs: number): boolean {
    const subscriber = this.subscriptionOf(serial)?.subscriber;
    if (subscriber !== undefined && this.context.rates.ledgerOf(subscriber, nowMs).waitingCount > 0)
      return false;
    return nowMs >= (this.rests.get(serial)?.untilMs ?? 0);
  }

  private subscriptionOf(serial: number): SubscriptionConfig | undefined {
    const { book, number } = this.shardOf().config;
    if (this.bySerial?.configNumber !== number) {
      const all = [...book.entities.subscription.allAt(number).values()];
      this.bySerial = {
        configNumber: number,
        subscriptions: new Map(all.map((each) => [each.serial, each])),
      };
    }
    return this.bySerial.subscriptions.get(serial);
  }

  /** Finds the subscriptions that run in the shard, but would not by the newest config that the matcher has. */
  private followConfig(nowMs: number): void {
    const { book, number, coverages } = this.shardOf().config;
    const { entities, latestNumber } = book;
    const { foreseenThrough } = coverages.outlook;
    const basis = `${number} ${foreseenThrough} ${latestNumber}`;
    if (this.withdrawalsOf === basis) return;
    this.withdrawalsOf = basis;
    const subscribers = entities.subscriber.allAt(latestNumber);
    const changed = book.changesBetween(number, latestNumber).filter(({ kind }) => kind === 'subscription');
    const suspects = [...subscribers.values()].some(({ suspended }) => suspended)
      ? entities.subscription.allAt(number).values()
      : changed.flatMap(({ key }) => entities.subscription.at(key, number) ?? []);

    const causeOf = ({ subscriber, id, serial }: SubscriptionConfig): StopCause | undefined => {
      const newest = entities.subscription.at(ownedKey(subscriber, id), latestNumber);
      if (subscribers.get(subscriber)?.suspended) return 'suspended';
      if (newest?.serial !== serial) return 'deleted';
      return newest.activation === null ? 'paused' : undefined;
    };
    const earlier = this.withdrawals;
    this.withdrawals = new Map();
    for (const subscription of suspects) {
      const { serial, activation, body } = subscription;
      if (activation === null) continue;
      const sourceId = entities.scenario.at(body.scenario, number)?.body.source ?? '';
      // Lifting the pause brings no visits back, so only a stop gets it the matches from before the pause.
      const isCutOff = book.fenceUses.isCutOff(subscription, sourceId, number, foreseenThrough);
      const cause = causeOf(subscription) ?? (isCutOff ? 'paused' : undefined);
      const heardAtMs = earlier.get(serial)?.heardAtMs ?? nowMs;
      const isShutOut = isCutOff || cause === 'suspended' || !subscribers.has(subscription.subscriber);
      if (cause !== undefined) this.withdrawals.set(serial, { subscription, cause, heardAtMs, isShutOut });
    }
  }
}
