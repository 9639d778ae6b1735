/** Refuses what would take a subscriber past a quota. The answers hold only within a config change. */
import type { ConfigTransaction } from '../../../shared/database/change-config.ts';
import type { Queryable } from '../../../shared/database/database.ts';
import { describeExcess, type Excess, type StoredQuota } from '../../../shared/model/quotas.ts';
import { Problem } from '../../http/problem.ts';
import type { Subscriber } from '../subscribers/model.ts';
import { type Bounds, boundsOf, coverOf, overlapNear, roundedCover } from './fence-use.ts';
import { type SummedQuota, sumsOf } from './stored-use.ts';

type Owner = Pick<Subscriber, 'id' | 'quotas'>;

function refusal(excess: Excess): Problem {
  const { quota, used, wanted } = excess;
  const shown = quota === 'fenceCover' ? { used: roundedCover(used), wanted: roundedCover(wanted) } : {};
  return new Problem('quota-exceeded', describeExcess({ ...excess, ...shown }), { members: { quota } });
}

/** Throws a 403 unless there is room for so much more. What adds nothing is never refused. */
export async function requireRoom(
  tx: Queryable,
  { id, quotas }: Owner,
  quota: SummedQuota,
  added = 1,
): Promise<void> {
  const limit = quotas[quota] ?? Infinity;
  if (limit === Infinity || added <= 0) return;
  const used = (await sumsOf(tx, id, [quota]))[quota];
  if (used + added > limit) throw refusal({ quota, limit, used, wanted: used + added });
}

export interface Reach {
  /** The sums that the write may raise. */
  sums?: readonly SummedQuota[];
  /** The fences that it may put in use, or alter while they are. */
  fences?: readonly string[];
}

/**
 * Makes a write whose cost depends on other rows. Throws a 403 if it raises a use and leaves that past its quota, so
 * a subscriber that is over can still make any change that costs no more. `write` may be undone and called again.
 */
export async function writeWithinQuotas<T>(
  tx: ConfigTransaction,
  { id, quotas }: Owner,
  { sums = [], fences = [] }: Reach,
  write: () => Promise<T>,
): Promise<T> {
  await tx.query('SAVEPOINT before_write');
  const written = await write();

  const bounds: Bounds | null = fences.length > 0 ? await boundsOf(tx, id, fences) : null;
  let summed: Record<SummedQuota, number> | undefined;
  const measure = async (quota: StoredQuota, enough: number): Promise<number> => {
    if (quota === 'fenceCover') return coverOf(tx, id, enough);
    if (quota === 'fenceOverlap') return overlapNear(tx, id, bounds);
    summed ??= await sumsOf(tx, id, sums);
    return summed[quota];
  };
  const reached: StoredQuota[] = bounds === null ? [...sums] : [...sums, 'fenceCover', 'fenceOverlap'];
  const excesses: Omit<Excess, 'used'>[] = [];
  for (const quota of reached) {
    const limit = quotas[quota] ?? Infinity;
    const wanted = limit === Infinity ? 0 : await measure(quota, limit);
    if (wanted > limit) excesses.push({ quota, limit, wanted });
  }
  if (excesses.length === 0) return written;

  // Only now does the use before matter, which spares the usual request a second measuring.
  await tx.query('ROLLBACK TO before_write');
  summed = undefined;
  for (const excess of excesses) {
    const used = await measure(excess.quota, 0);
    if (excess.wanted > used) throw refusal({ ...excess, used });
  }
  return write();
}
