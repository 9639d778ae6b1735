/**
 * The matchers keep a visit for each subject in each fence that is in use. `fenceCover` bounds the visits of the
 * average subject, and `fenceOverlap` those of any subject, even when everyone has come to one spot.
 */
import type { Queryable } from '../../../shared/database/database.ts';
import { deepestPile } from './deepest-pile.ts';
import type { Footprint } from './footprint.ts';

/**
 * A paused subscription counts, so that resuming it is never refused. "IS TRUE" makes PostgreSQL hash the ids.
 * As a join it could compare every pair, while its statistics lag behind a burst of new rows.
 */
const IN_USE = `fences WHERE subscriber = $1
  AND (id IN (SELECT unnest(fences) FROM subscriptions WHERE subscriber = $1 AND state <> 'ended')) IS TRUE`;

const MAX_REMEMBERED_OVERLAPS = 10_000;
/** The monitor asks every few seconds, and the answer seldom changes. */
const overlapsByDigest = new Map<string, number>();

/** A box of PostgreSQL, as text. */
export type Bounds = string;

/** Around these fences. Null if they hold no ground. */
export async function boundsOf(db: Queryable, owner: string, ids: readonly string[]): Promise<Bounds | null> {
  const [{ bounds }] = await db.query<{ bounds: Bounds | null }>(
    `SELECT box(point(min((bounds[1])[0]), min((bounds[1])[1])), point(max((bounds[0])[0]), max((bounds[0])[1])))::text AS bounds
     FROM fences WHERE subscriber = $1 AND id = ANY($2)`,
    [owner, ids],
  );
  return bounds;
}

async function pileOf(db: Queryable, condition: string, values: unknown[]): Promise<number> {
  const rows = await db.query<{ footprint: Footprint }>(
    `SELECT footprint FROM ${IN_USE} AND ${condition}`,
    values,
  );
  return deepestPile(rows.flatMap(({ footprint }) => footprint.boxes));
}

/** Among the fences that reach into `bounds`, which are all that a change there can pile up. */
export function overlapNear(db: Queryable, owner: string, bounds: Bounds | null): Promise<number> {
  return pileOf(db, 'bounds && $2::box', [owner, bounds]);
}

export async function overlapOf(db: Queryable, owner: string): Promise<number> {
  const [{ digest }] = await db.query<{ digest: string | null }>(
    `SELECT sum(hashtextextended(footprint::text, 0))::text AS digest FROM ${IN_USE}`,
    [owner],
  );
  if (digest === null) return 0;
  const overlap = overlapsByDigest.get(digest) ?? (await pileOf(db, 'bounds IS NOT NULL', [owner]));
  if (overlapsByDigest.size >= MAX_REMEMBERED_OVERLAPS) overlapsByDigest.clear();
  overlapsByDigest.set(digest, overlap);
  return overlap;
}

/** Exact if it is over `enough`. Otherwise it may be too high, and is quicker. */
export async function coverOf(db: Queryable, owner: string, enough = 0): Promise<number> {
  // In decimals, so that the sum does not depend on the order of the rows.
  const [{ counted, guessed }] = await db.query<{ counted: number; guessed: number }>(
    `SELECT coalesce(sum(share) FILTER (WHERE NOT is_share_guessed), 0)::float8 AS counted,
            coalesce(sum(share) FILTER (WHERE is_share_guessed), 0)::float8 AS guessed
     FROM ${IN_USE}`,
    [owner],
  );
  if (guessed === 0 || counted + guessed <= enough) return counted + guessed;
  // A hundred cities side by side are each guessed to hold everyone, but nobody is in two of them.
  return counted + Math.min(guessed, await overlapOf(db, owner));
}

/** For showing. It rounds up, so that a use past its limit never looks to be within it. */
export const roundedCover = (cover: number): number => Math.ceil(Number((cover * 100).toFixed(6))) / 100;
