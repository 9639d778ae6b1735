/** Gives the archivers a turn at the backfills of each subscriber that has some which can go on. */

import { changeBackfills, MAY_BE_BACKFILLED } from '../../../shared/backfills/backfill.ts';
import type { Queryable } from '../../../shared/database/database.ts';
import { recordInquiry } from '../../../shared/inquiries/inquiry.ts';
import { isClearingRestoredArchive } from '../../../shared/privacy/erasure-jobs.ts';
import { quotaDayOf } from '../../../shared/status/usage-board.ts';
import { loadSubscriber, type Subscriber } from '../../access/subscribers/queries.ts';
import type { Services } from '../../sync/services.ts';
import type { StatusBoard } from '../../sync/status/status-board.ts';
import type { SubscriptionRow } from '../queries.ts';
import { loadMissed } from './missed.ts';

/** From one turn to the next, if it fails or meets an obstacle. */
const RETRY_SECONDS = 10;
/** One turn's share of a subscriber's subscriptions, which bounds its memory. */
const MAX_TURN_SUBSCRIPTIONS = 2000;

/**
 * Why a backfill gets no turn now. Live matches go first, so one that cannot even keep up with
 * those costs the archive nothing.
 */
export function backfillWaitsFor(
  status: StatusBoard,
  { id, quotas, suspended }: Subscriber,
  { serial, state, adminPause }: Pick<SubscriptionRow, 'serial'> & Partial<SubscriptionRow>,
): string | undefined {
  if (suspended) return 'its subscriber is suspended';
  if (state === 'paused' || adminPause) return 'it is paused';
  if (status.usage.sentTo(id, quotaDayOf(quotas, Date.now())) >= (quotas.matchesPerDay ?? Infinity))
    return `the quota of ${quotas.matchesPerDay} matches a day is used up`;
  if (status.broadcasting().includes(serial)) return 'its broadcast goes first';
  return status.counts(serial).held > 0 ? 'its held matches go first' : undefined;
}

/** The longest due first. A turn makes its own due anew, so those that it could not take have the next. */
export function selectDue(
  db: Queryable,
  subscriber?: string,
): Promise<{ subscriber: string; id: string; serial: number }[]> {
  return db.query(
    `SELECT subscriber, id, serial FROM subscriptions
     JOIN (SELECT subscription AS serial, min(due_at) AS due_at FROM backfills WHERE due_at <= now() GROUP BY 1) due USING (serial)
     WHERE coalesce(subscriber = $1, true) AND ${MAY_BE_BACKFILLED}
       AND NOT EXISTS (SELECT FROM inquiries
         WHERE kind = 'backfill' AND subscriber = subscriptions.subscriber AND state IN ('queued', 'running'))
     ORDER BY due_at, serial`,
    [subscriber],
  );
}

/** Any gateway may call it. */
export async function queueBackfills({ db, status }: Pick<Services, 'db' | 'status'>): Promise<void> {
  if (!status.isLoaded) return;
  const due = await selectDue(db);
  if (due.length === 0 || (await isClearingRestoredArchive(db))) return;
  for (const id of new Set(due.map(({ subscriber }) => subscriber))) {
    const subscriber = await loadSubscriber(db, id);
    const canGoOn = (each: (typeof due)[number]): boolean =>
      each.subscriber === id && backfillWaitsFor(status, subscriber, each) === undefined;
    if (!due.some(canGoOn)) continue;
    await changeBackfills(db, async (tx) => {
      const chosen = (await selectDue(tx, id)).filter(canGoOn).slice(0, MAX_TURN_SUBSCRIPTIONS);
      if (chosen.length === 0) return;
      const serials = chosen.map(({ serial }) => serial);
      const missedBy = await loadMissed(tx, status, serials);
      const subscriptions = chosen.map(({ id, serial }) => {
        const { undelivered, gaps } = missedBy(serial);
        const startsMs = [
          ...undelivered.map((run) => run[1]),
          ...gaps.map(({ stretches }) => stretches[0][0]),
        ];
        return { id, serial, undeliveredFromMs: startsMs.length > 0 ? Math.min(...startsMs) : undefined };
      });
      // A turn that failed could not say so itself.
      const [last] = await tx.query<{ error: string | null }>(
        "SELECT error FROM inquiries WHERE kind = 'backfill' AND subscriber = $1 AND state <> 'cancelled' ORDER BY serial DESC LIMIT 1",
        [id],
      );
      await tx.query(
        `UPDATE backfills SET due_at = now() + make_interval(secs => $2), obstacle = coalesce($3, obstacle)
         WHERE subscription = ANY($1)`,
        [serials, RETRY_SECONDS, last?.error],
      );
      await recordInquiry(tx, 'backfill', { subscriber: id, subscriptions }, id);
    });
  }
}
