import type { ConfigTransaction } from '../../../shared/database/change-config.ts';
import type { Queryable } from '../../../shared/database/database.ts';
import { QUOTA_LAYER_COLUMNS, type QuotaLayers, quotasInForce } from '../../../shared/model/quotas.ts';
import { unseal } from '../../../shared/sealing/seal.ts';
import { notFound } from '../../http/problem.ts';
import { GRANTS_COLUMNS, type GrantsRow, grantsIn } from './large-grants.ts';
import type { Subscriber } from './model.ts';

export type { Subscriber };

/** Those that are not deleted. `clauses` is SQL that follows WHERE. */
export async function selectSubscribers(
  db: Queryable,
  clauses: string,
  values: unknown[] = [],
): Promise<Subscriber[]> {
  const rows = await db.query<Omit<Subscriber, 'grants' | 'quotas'> & GrantsRow & QuotaLayers>(
    `SELECT id, sealed_secret AS secret, ${GRANTS_COLUMNS}, ${QUOTA_LAYER_COLUMNS}, suspended, generation,
            oidc_subject AS "oidcSubject", kafka_principal AS "kafkaPrincipal", fence_review AS "fenceReview"
     FROM subscribers, cluster WHERE state = 'active' AND ${clauses}`,
    values,
  );
  const grants = await Promise.all(rows.map((row) => grantsIn(db, row)));
  return rows.map(({ grantsDigest: _, defaults, ...row }, index) => ({
    ...row,
    grants: grants[index],
    secret: unseal(row.secret),
    quotas: quotasInForce({ ...row, defaults }),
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
