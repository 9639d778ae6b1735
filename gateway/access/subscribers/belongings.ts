import type { ConfigTransaction } from '../../../shared/database/change-config.ts';
import type { Grants } from '../../../shared/model/subscriber.ts';
import type { Aside } from '../../sync/asides.ts';
import type { Subscriber } from './model.ts';

/** A subscriber's subscriptions, fences and audiences, whose wing comes later. `app.ts` hands it in. */
export interface Belongings {
  /** Call it before the new grants are recorded, so that no config holds a running subscription that they forbid. */
  fitToGrants(tx: ConfigTransaction, aside: Aside, subscriber: Subscriber, grants: Grants): Promise<void>;
  deleteAll(tx: ConfigTransaction, subscriber: string): Promise<void>;
}
