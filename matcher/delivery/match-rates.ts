/**
 * One matcher's share of `matchesPerSecond`. Each match takes the next ticket of its subscriber, and may leave once
 * the turn has come to that ticket. The turn moves at the rate, and runs ahead of the tickets by at most the burst:
 *
 *     within the rate    ──── last ticket ········ turn      matches leave at once
 *     past it            ──── turn ──── last ticket          they wait, and far past it their subscriptions stop
 *
 * A matcher may always use its shards' share of the rate, and beyond that whatever the others leave. It learns what
 * they send from the daily counts, which they report anyway.
 */
import type { RuleBook } from '../core/rules/rule-book.ts';

export const BURST_SECONDS = 20;
/** A subscriber is far past its rate when this much of it is waiting. */
const MAX_WAITING_SECONDS = 10;
const TURN_INTERVAL_MS = 50;
/** Twice the time between two reports of another matcher. */
const OTHERS_INTERVAL_MS = 2000;

export interface RatesContext {
  book: RuleBook;
  /** Today, by the other matchers. */
  sentByOthers(subscriber: string): number;
  /** Of all subjects, from 0 to 1: those in the shards that run here. */
  ownShare(): number;
  /** However low its rate, a subscriber with no more matches waiting is not far past it. */
  minBacklog: number;
}

export class Ledger {
  /** The whole quota. */
  quotaPerSecond = Infinity;
  /** This matcher's share of it. */
  perSecond = Infinity;
  lastTicket = 0;
  turn = Infinity;
  turnedAtMs = -Infinity;
  maxWaitingCount = Infinity;
  others = { sentCount: Infinity, atMs: -Infinity, perSecond: 0 };

  get waitingCount(): number {
    return Math.max(0, this.lastTicket - this.turn);
  }

  get isFarPast(): boolean {
    return this.waitingCount > this.maxWaitingCount;
  }

  /** 0 if the match need not wait. */
  takeTicket(): number {
    return ++this.lastTicket > this.turn ? this.lastTicket : 0;
  }
}

export class MatchRates {
  private readonly context: RatesContext;
  private readonly ledgers = new Map<string, Ledger>();

  constructor(context: RatesContext) {
    this.context = context;
  }

  ledgerOf(subscriber: string, nowMs = Date.now()): Ledger {
    const ledger = this.ledgers.get(subscriber) ?? this.open(subscriber);
    if (Math.abs(nowMs - ledger.turnedAtMs) >= TURN_INTERVAL_MS) this.moveTurn(subscriber, ledger, nowMs);
    return ledger;
  }

  isUnlimited(subscriber: string): boolean {
    return this.ledgerOf(subscriber).quotaPerSecond === Infinity;
  }

  hasCome(subscriber: string, ticket: number): boolean {
    return ticket === 0 || ticket <= this.ledgerOf(subscriber).turn;
  }

  /** A parcel leaves at its last ticket's turn, which must not keep the first waiting for more than a second. */
  leaveTogether(subscriber: string, firstTicket: number, ticket: number): boolean {
    return firstTicket > 0 && ticket - firstTicket < this.ledgerOf(subscriber).perSecond;
  }

  private open(subscriber: string): Ledger {
    const { entities } = this.context.book;
    for (const id of this.ledgers.keys()) if (!entities.subscriber.hasAny(id)) this.ledgers.delete(id);
    const ledger = new Ledger();
    this.ledgers.set(subscriber, ledger);
    return ledger;
  }

  private moveTurn(subscriber: string, ledger: Ledger, nowMs: number): void {
    const { book, ownShare, sentByOthers, minBacklog } = this.context;
    const quota = book.entities.subscriber.at(subscriber, book.latestNumber)?.quotas.matchesPerSecond;
    const passedSeconds = Math.max(0, nowMs - ledger.turnedAtMs) / 1000;
    ledger.turnedAtMs = nowMs;
    ledger.quotaPerSecond = quota ?? Infinity;
    if (quota === null || quota === undefined) {
      ledger.turn = ledger.perSecond = Infinity;
      return;
    }
    const { others } = ledger;
    if (nowMs - others.atMs >= OTHERS_INTERVAL_MS) {
      const sentCount = sentByOthers(subscriber);
      const perSecond = (1000 * Math.max(0, sentCount - others.sentCount)) / (nowMs - others.atMs);
      ledger.others = { sentCount, atMs: nowMs, perSecond };
    }
    ledger.perSecond = Math.max(quota * ownShare(), quota - ledger.others.perSecond, Number.MIN_VALUE);
    ledger.maxWaitingCount = Math.max(minBacklog, MAX_WAITING_SECONDS * ledger.perSecond);
    ledger.turn = Math.min(
      ledger.turn + passedSeconds * ledger.perSecond,
      ledger.lastTicket + BURST_SECONDS * ledger.perSecond,
    );
  }
}
