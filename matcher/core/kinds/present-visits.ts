import { ownedKey } from '../../../shared/config/change.ts';
import { PHASE } from '../firing.ts';
import type { Rule } from '../rules/rule.ts';
import type { ShardConfig } from '../rules/shard-config.ts';
import type { SubjectRows } from '../state/subject-rows.ts';
import type { VisitTable } from '../state/visit-table.ts';
import type { Announcement, TrackerContext } from './tracker.ts';
import type { VisitOffers } from './visit-offers.ts';

/** Tells subscriptions with `includePresent` of the visits that are open. */
export class PresentVisits {
  private readonly context: TrackerContext;
  private readonly rows: SubjectRows;
  private readonly visits: VisitTable;
  private readonly offers: VisitOffers;

  constructor(context: TrackerContext, rows: SubjectRows, visits: VisitTable, offers: VisitOffers) {
    this.context = context;
    this.rows = rows;
    this.visits = visits;
    this.offers = offers;
  }

  announceAll(announcements: readonly Announcement[]): void {
    const { visits } = this;
    const byFence = new Map<number, Announcement[]>();
    for (const announcement of announcements) {
      const fence = fenceNumberOf(announcement.rule, announcement.fenceId ?? '', this.context.emitter.config);
      const ofFence = byFence.get(fence) ?? [];
      ofFence.push(announcement);
      byFence.set(fence, ofFence);
    }
    for (let slot = 0; byFence.size > 0 && slot < this.rows.end; slot++) {
      for (let visit = visits.first(slot); visit < visits.first(slot) + visits.count(slot); visit++)
        for (const announcement of byFence.get(visits.fence(visit)) ?? [])
          this.tell(slot, visit, announcement);
    }
  }

  private tell(
    slot: number,
    visit: number,
    { rule, timeMs, sinceMs, sinceConfig, origin }: Announcement,
  ): void {
    const { visits } = this;
    // An enter rule's level is 0. A dwell that has not had its turn will come by its timer, or at the return.
    const isToCome = rule.level > visits.dwelledSeconds(visit);
    if (isToCome || visits.enteredAtMs(visit) + rule.level * 1000 < sinceMs) return;
    const own = visits.origin(visit);
    if (rule.scenario.kind === 'enter' && own < 0 && -own <= sinceConfig) return;
    this.offers.describe(slot, visit, timeMs, PHASE.present).origin = `${own}/${origin}`;
    this.context.emitter.offerTo(rule);
  }
}

export function fenceNumberOf(
  { subscription }: Rule,
  fenceId: string,
  { book, number }: ShardConfig,
): number {
  const fence = book.entities.fence.at(ownedKey(subscription.subscriber, fenceId), number);
  if (fence === undefined) throw new Error(`a subscription in force names the missing fence ${fenceId}`);
  return book.fenceNumbers.of(fence.serial);
}
