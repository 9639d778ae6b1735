import { ownedKey } from '../../../shared/config/change.ts';
import { PHASE } from '../firing.ts';
import type { Rule } from '../rules/rule.ts';
import type { ShardConfig } from '../rules/shard-config.ts';
import type { VisitTable } from '../state/visit-table.ts';
import type { Announced, Announcer, PresentFinder, TrackerContext } from './tracker.ts';
import type { VisitOffers } from './visit-offers.ts';

/** Finds the open visits of which subscriptions with `includePresent` must hear. */
export class PresentVisits implements Announcer {
  private readonly context: TrackerContext;
  private readonly visits: VisitTable;
  private readonly offers: VisitOffers;

  constructor(context: TrackerContext, visits: VisitTable, offers: VisitOffers) {
    this.context = context;
    this.visits = visits;
    this.offers = offers;
  }

  finderFor<Each extends Announced>(rule: Rule, announcements: readonly Each[]): PresentFinder<Each> {
    const { visits, offers } = this;
    const byFence = new Map<number, Each[]>();
    for (const announcement of announcements) {
      const fence = fenceNumberOf(rule, announcement.fenceId ?? '', this.context.emitter.config);
      byFence.set(fence, [...(byFence.get(fence) ?? []), announcement]);
    }
    return (slot, onFound) => {
      for (let visit = visits.first(slot); visit < visits.first(slot) + visits.count(slot); visit++) {
        for (const announcement of byFence.get(visits.fence(visit)) ?? NONE) {
          if (this.isNews(visit, rule, announcement))
            onFound(announcement, offers.describe(slot, visit, announcement.timeMs, PHASE.present));
        }
      }
    };
  }

  /** How many visits the subject has. */
  countAt(slot: number): number {
    return this.visits.count(slot);
  }

  /** The number of the fence of one of them. */
  fenceAt(slot: number, index: number): number {
    return this.visits.fence(this.visits.first(slot) + index);
  }

  isAnyoneInFencesOf(rule: Rule): boolean {
    const { config } = this.context.emitter;
    const { fences = [] } = rule.subscription.body.params;
    return fences.some((id) => this.visits.countIn(fenceNumberOf(rule, id, config)) > 0);
  }

  private isNews(visit: number, rule: Rule, announcement: Announced): boolean {
    const { visits } = this;
    const { sinceMs, sinceConfig, throughConfig, isOfFound } = announcement;
    // A visit that a change of config began has the negated number of that config as its origin.
    const foundBy = -visits.origin(visit);
    if (isOfFound) return foundBy === throughConfig;
    // An enter rule's level is 0. A dwell that has not had its turn will come by its timer, or at the return.
    const isToCome = rule.level > visits.dwelledSeconds(visit) || foundBy > throughConfig;
    if (isToCome || visits.enteredAtMs(visit) + rule.level * 1000 < sinceMs) return false;
    return !(rule.scenario.kind === 'enter' && foundBy > 0 && foundBy <= sinceConfig);
  }
}

const NONE: readonly never[] = [];

export function fenceNumberOf(
  { subscription }: Rule,
  fenceId: string,
  { book, number }: ShardConfig,
): number {
  const fence = book.entities.fence.at(ownedKey(subscription.subscriber, fenceId), number);
  if (fence === undefined) throw new Error(`a subscription in force names the missing fence ${fenceId}`);
  return book.fenceNumbers.of(fence.serial);
}
