/** How much of each quota a subscriber's definitions take. Each row has its costs in small columns, so no body is read. */
import type { Queryable } from '../../../shared/database/database.ts';
import type { StoredQuota } from '../../../shared/model/quotas.ts';
import { coverOf, overlapOf, roundedCover } from './fence-use.ts';
import { BROADCAST_COVER, COOLDOWN_COVER, UNINDEXED_TESTS } from './subscription-use.ts';

const over = (table: string, aggregate: string): string =>
  `(SELECT coalesce(${aggregate}, 0) FROM ${table} WHERE subscriber = $1)`;

/** The matchers compile an audience's filter into each subscription that names it. */
const NAMED_AUDIENCES_BYTES = `(
  SELECT coalesce(sum(uses * (SELECT filter_bytes FROM audiences WHERE subscriber = $1 AND id = named.id)), 0)
  FROM (SELECT unnest(audiences) AS id, count(*) AS uses FROM subscriptions WHERE subscriber = $1 GROUP BY 1) AS named)`;

const SUMS = {
  subscriptions: over('subscriptions', 'count(*)'),
  fences: over('fences', 'count(*)'),
  audiences: over('audiences', 'count(*)'),
  topics: over('delivery_topics', 'count(*)'),
  fenceUses: over('subscriptions', 'sum(cardinality(fences))'),
  fenceVertices: over('fences', 'sum(vertex_count)'),
  filterBytes: `${over('subscriptions', 'sum(filter_bytes)')} + ${over('audiences', 'sum(filter_bytes)')} + ${NAMED_AUDIENCES_BYTES}`,
  unindexedTests: UNINDEXED_TESTS,
  cooldownCover: COOLDOWN_COVER,
  broadcastCover: BROADCAST_COVER,
  audienceMembers: over('audiences', 'sum(listed)'),
} satisfies Partial<Record<StoredQuota, string>>;

export type SummedQuota = keyof typeof SUMS;

export async function sumsOf<Quota extends SummedQuota>(
  db: Queryable,
  owner: string,
  quotas: readonly Quota[],
): Promise<Record<Quota, number>> {
  const columns = quotas.map((quota) => `(${SUMS[quota]})::bigint AS "${quota}"`);
  return (await db.query<Record<Quota, number>>(`SELECT ${columns.join(', ')}`, [owner]))[0];
}

export async function storedUseOf(db: Queryable, owner: string): Promise<Record<StoredQuota, number>> {
  const sums = await sumsOf(db, owner, Object.keys(SUMS) as SummedQuota[]);
  if (sums.fenceUses === 0) return { ...sums, fenceCover: 0, fenceOverlap: 0 };
  return {
    ...sums,
    fenceCover: roundedCover(await coverOf(db, owner)),
    fenceOverlap: await overlapOf(db, owner),
  };
}
