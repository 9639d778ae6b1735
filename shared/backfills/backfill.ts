/**
 * A backfill is what one subscription missed in one shard while it was stopped. A gateway records it from the shard's
 * stops, and an archiver makes its matches again and delivers them:
 *
 *     waiting ──an archiver begins it──▶ begun ──every subject done──▶ (no row)
 *        ▲ later stops are added to it
 *
 * So a subscription has two in a shard, however often it is stopped. The work goes by the subjects' hashes, as
 * shards do, so that its cursor names nobody and still holds after a resharding.
 */
import { type Database, inTransaction, type Queryable } from '../database/database.ts';
import type { Stretch } from './stretches.ts';

const HASH_COUNT = 2 ** 32;

export interface Backfill {
  id: number;
  /** Its serial. */
  subscription: number;
  shardCount: number;
  shard: number;
  sourceSerial: number;
  /** In order. There is at least one. */
  stretches: Stretch[];
  /** By the wall clock. Null while it waits. */
  beganAtMs: number | null;
  /** The subjects with a lower hash are done. */
  nextHash: number;
  /** What kept its last turn from going on. */
  obstacle: string | null;
}

export const BACKFILL_COLUMNS = `backfills.id, subscription, shard_count AS "shardCount", shard, source_serial AS "sourceSerial",
  stretches, began_at_ms AS "beganAtMs", next_hash AS "nextHash", obstacle`;

/** `clauses` is SQL that follows WHERE. */
export const selectBackfills = (
  db: Queryable,
  clauses: string,
  values: readonly unknown[],
): Promise<Backfill[]> => db.query(`SELECT ${BACKFILL_COLUMNS} FROM backfills WHERE ${clauses}`, values);

/** The hashes of its shard that are still to do. The end is exclusive, and no more than the start once all are done. */
export function hashesLeft({
  shardCount,
  shard,
  nextHash,
}: Pick<Backfill, 'shardCount' | 'shard' | 'nextHash'>): [fromHash: number, toHash: number] {
  const startOf = (index: number): number => Math.ceil((index * HASH_COUNT) / shardCount);
  return [Math.max(nextHash, startOf(shard)), startOf(shard + 1)];
}

/** The share of all subjects that lie in these ranges, which may overlap. */
export function shareOfHashes(ranges: readonly (readonly [fromHash: number, toHash: number])[]): number {
  let [count, reached] = [0, 0];
  for (const [fromHash, toHash] of ranges.toSorted((a, b) => a[0] - b[0])) {
    count += Math.max(0, toHash - Math.max(fromHash, reached));
    reached = Math.max(reached, toHash);
  }
  return count / HASH_COUNT;
}

/** Gateways and archivers both read these rows and then rewrite them, so they do it one at a time. */
export function changeBackfills<T>(db: Database, work: (tx: Queryable) => Promise<T>): Promise<T> {
  return inTransaction(db, async (tx) => {
    await tx.query("SELECT pg_advisory_xact_lock(hashtext('weir backfills'))");
    return work(tx);
  });
}

/** One that is left with no stretch is removed. */
export async function writeStretches(
  tx: Queryable,
  backfills: readonly Pick<Backfill, 'id' | 'stretches'>[],
): Promise<void> {
  await tx.query(
    `WITH new AS (SELECT * FROM jsonb_to_recordset($1) AS new (id bigint, stretches jsonb)),
     emptied AS (DELETE FROM backfills USING new WHERE backfills.id = new.id AND new.stretches = '[]')
     UPDATE backfills SET stretches = new.stretches FROM new WHERE backfills.id = new.id AND new.stretches <> '[]'`,
    [JSON.stringify(backfills.map(({ id, stretches }) => ({ id, stretches })))],
  );
}

/** Of a row of `subscriptions`. A pause or a suspension brings relief from backfills too, which wait for its end. */
export const MAY_BE_BACKFILLED = `subscriptions.state <> 'paused'
  AND NOT EXISTS (SELECT FROM admin_pauses p WHERE (p.subscriber, p.id) = (subscriptions.subscriber, subscriptions.id))
  AND EXISTS (SELECT FROM subscribers s WHERE s.id = subscriptions.subscriber AND s.state = 'active' AND NOT s.suspended)`;
