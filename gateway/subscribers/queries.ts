import type { SubscriberConfig } from '../../shared/config/change.ts';
import type { Queryable } from '../../shared/database/database.ts';
import type { Quotas } from '../../shared/model/subscriber.ts';
import { notFound, Problem } from '../http/problem.ts';

export interface Subscriber extends SubscriberConfig {
  id: string;
}

/** Throws a 404 for one that has been deleted. */
export async function loadSubscriber(db: Queryable, id: string): Promise<Subscriber> {
  const [subscriber] = await db.query<Subscriber>(
    "SELECT id, secret, grants, quotas FROM subscribers WHERE id = $1 AND state = 'active'",
    [id],
  );
  if (!subscriber) throw notFound('subscriber', id);
  return subscriber;
}

const COUNTED_TABLES = {
  subscriptions: 'subscriptions',
  fences: 'fences',
  audiences: 'audiences',
  topics: 'delivery_topics',
} satisfies Partial<Record<keyof Quotas, string>>;

/** Throws a 403 unless there is room for one more. Counts hold only within a config change. */
export async function requireRoom(
  tx: Queryable,
  { id, quotas }: Subscriber,
  quota: keyof typeof COUNTED_TABLES,
): Promise<void> {
  const limit = quotas[quota];
  if (limit === null || limit === undefined) return;
  const [{ count }] = await tx.query<{ count: number }>(
    `SELECT count(*) FROM ${COUNTED_TABLES[quota]} WHERE subscriber = $1`,
    [id],
  );
  if (count < limit) return;
  const remedy = quota === 'topics' ? ': share a channel, or delete one with DELETE /v1/channels/{id}' : '';
  throw new Problem('quota-exceeded', `the quota of ${quota} is ${limit}${remedy}`);
}
