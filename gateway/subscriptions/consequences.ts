/** What changes in the earlier wings mean for subscriptions, fences and audiences. */

import { recordDeletions } from '../../shared/database/change-config.ts';
import type { Belongings } from '../access/subscribers/belongings.ts';
import type { Dependents } from '../feeds/edits/dependents.ts';
import { isSameJson } from '../http/merge-patch.ts';
import type { Services } from '../sync/services.ts';
import { deleteAdminPausesOf } from './admin-pauses.ts';
import { pauseDisallowed, pausePositionReaders } from './allowed.ts';
import { deleteAudiencesOf } from './audiences/changes.ts';
import { type JudgingServices, noteFenceReview, rejudgeFences } from './fences/rejudge.ts';
import { eachSubscription, selectSubscriptions } from './queries.ts';
export const dependentsIn = ({ status }: Pick<Services, 'status'>): Dependents => ({
  findWaitingFor: async (tx, sourceId) =>
    (
      await selectSubscriptions(tx, 'serial = ANY($1) ORDER BY serial LIMIT 1', [
        status.waitingSubscriptions(sourceId),
      ])
    )[0],
  subscriptionsTo: (tx, scenarioIds) => eachSubscription(tx, 'scenario = ANY($1)', scenarioIds),
  afterEdit: pausePositionReaders,
});

export function belongingsIn(services: JudgingServices): Belongings {
  return {
    async fitToGrants(tx, aside, old, grants) {
      const regranted = { ...old, grants };
      const hasNewLimits = !isSameJson(
        [old.grants.area, old.grants.minFenceCells],
        [grants.area, grants.minFenceCells],
      );
      if (hasNewLimits) await rejudgeFences(services, tx, aside, regranted);
      await pauseDisallowed(tx, regranted);
      if (hasNewLimits) await noteFenceReview(tx, regranted);
    },
    async deleteAll(tx, subscriber) {
      for (const kind of ['subscription', 'fence'] as const) {
        const owned = await tx.query<{ id: string }>(
          `DELETE FROM ${kind}s WHERE subscriber = $1 RETURNING id`,
          [subscriber],
        );
        await recordDeletions(
          tx,
          kind,
          subscriber,
          owned.map(({ id }) => id),
        );
      }
      await deleteAudiencesOf(tx, subscriber);
      await deleteAdminPausesOf(tx, subscriber);
    },
  };
}
