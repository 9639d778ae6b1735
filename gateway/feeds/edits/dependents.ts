import type { ConfigTransaction } from '../../../shared/database/change-config.ts';
import type { Queryable } from '../../../shared/database/database.ts';
import type { Subscription } from '../../../shared/model/subscription.ts';

/** What an edit of a feed needs from the subscriptions, whose wing comes later. `app.ts` hands it in. */
export interface Dependents {
  subscriptionsTo(
    tx: Queryable,
    scenarioIds: readonly string[],
  ): AsyncIterable<{ subscriber: string; id: string; body: Subscription; state: string }>;
  /** One whose matches are waiting for the source, if there is any. */
  findWaitingFor(tx: Queryable, sourceId: string): Promise<{ subscriber: string; id: string } | undefined>;
  /** Pauses those that the edit has taken beyond their grants. */
  afterEdit(tx: ConfigTransaction): Promise<void>;
}
