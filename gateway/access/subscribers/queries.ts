import type { ConfigTransaction } from '../../../shared/database/change-config.ts';
import type { Queryable } from '../../../shared/database/database.ts';
import type { Quotas } from '../../../shared/model/subscriber.ts';
import { unseal } from '../../../shared/sealing/seal.ts';
import { notFound, Problem } from '../../http/problem.ts';
import { GRANTS_COLUMNS, type GrantsRow, grantsIn } from './large-grants.ts';
import type { Subscriber } from './model.ts';

export type { Subscriber };

/** Those that are not deleted. `clauses` is SQL that follows WHERE. */
export async function selectSubscribers(
  db: Queryable,
  clauses: string,
  values: unknown[] = [],
): Promise<Subscriber[]> {
  const rows = await db.query<Omit<Subscriber, 'grants'> & GrantsRow>(
    `SELECT id, sealed_secret AS secret, ${GRANTS_COLUMNS}, quota_defaults AS quotas, quotas AS overrides, suspended, generation,
            oidc_subject AS "oidcSubject", kafka_principal AS "kafkaPrincipal", fence_review AS "fenceReview"
     FROM subscribers, cluster WHERE state = 'active' AND ${clauses}`,
    values,
  );
  const grants = await Promise.all(rows.map((row) => grantsIn(db, row)));
  return rows.map(({ grantsDigest: _, ...row }, index) => ({
    ...row,
    grants: grants[index],
    secret: unseal(row.secret),
    quotas: { ...row.quotas, ...row.overrides },
    oidcSubject: row.oidcSubject ?? undefined,
    kafkaPrincipal: row.kafkaPrincipal ?? undefined,
    fenceReview: row.fenceReview ?? undefined,
  }));
}

/** Throws a 404 for one that has been deleted. */
export async function loadSubscriber(db: Queryable, id: string): Promise<Subscriber> {
  const [subscriber] = await selectSubscribers(db, 'id = $1', [id]);
  if (!subscriber) throw notFound('subscriber', id);
  return subscriber;
}

/** Tells the matchers of the subscriber as it is now stored. Returns the change's number. */
export async function publishSubscriber(tx: ConfigTransaction, id: string): Promise<number> {
  const { secret, grants, quotas, fenceReview, suspended } = await loadSubscriber(tx, id);
  return tx.recordChange('subscriber', id, {
    secret,
    grants,
    quotas,
    fenceReview,
    ...(suspended && { suspended }),
  });
}

const COUNTED_TABLES = {
  subscriptions: 'subscriptions',
  fences: 'fences',
  audiences: 'audiences',
  topics: 'delivery_topics',
} satisfies Partial<Record<keyof Quotas, string>>;

export async function countOwned(
  db: Queryable,
  id: string,
  what: keyof typeof COUNTED_TABLES,
): Promise<number> {
  const [{ count }] = await db.query<{ count: number }>(
    `SELECT count(*) FROM ${COUNTED_TABLES[what]} WHERE subscriber = $1`,
    [id],
  );
  return count;
}

export function countAllOwned(
  db: Queryable,
): Promise<{ subscriber: string; name: keyof typeof COUNTED_TABLES; used: number }[]> {
  const counts = Object.entries(COUNTED_TABLES).map(
    ([name, table]) => `SELECT subscriber, '${name}' AS name, count(*) AS used FROM ${table} GROUP BY 1`,
  );
  return db.query(counts.join(' UNION ALL '));
}

/** Throws a 403 unless there is room for one more. Counts hold only within a config change. */
export async function requireRoom(
  tx: Queryable,
  { id, quotas }: Subscriber,
  quota: keyof typeof COUNTED_TABLES,
): Promise<void> {
  const limit = quotas[quota];
  if (limit === null || limit === undefined) return;
  if ((await countOwned(tx, id, quota)) < limit) return;
  const remedy = quota === 'topics' ? ': share a channel, or delete one with DELETE /v1/channels/{id}' : '';
  throw new Problem('quota-exceeded', `the quota of ${quota} is ${limit}${remedy}`);
}
