/**
 * A backfill's progress and counts, in PostgreSQL. Deliveries are counted as they are made, so that the counts are
 * right while a piece waits for the next day's quota. A crash can leave some uncounted, so each piece is counted again
 * once it is done, from the archive's copies: `counted_ahead` is what has been counted for pieces that are not.
 */
import {
  type Backfill,
  changeBackfills,
  hashesLeft,
  selectBackfills,
} from '../../shared/backfills/backfill.ts';
import { type Gaps, noteGaps } from '../../shared/backfills/gaps.ts';
import type { Database, Queryable } from '../../shared/database/database.ts';
import type { Layout } from '../../shared/layout.ts';
import { compactRuns, joinRuns, type MatchRun } from '../../shared/status/match-runs.ts';
import type { Fate } from './sender.ts';

/** What became of one backfill's matches in one piece. */
export class Tally implements Record<Fate, number> {
  delivered = 0;
  expired = 0;
  withheld = 0;
  /** When the expired and withheld ones were made, and those that are in doubt. */
  dropped: MatchRun | undefined;
  doubted: MatchRun | undefined;

  add(fate: Fate | 'doubt', timeMs: number): void {
    if (fate !== 'doubt') this[fate]++;
    if (fate === 'delivered') return;
    const [kind, run] = [fate === 'doubt' ? 'doubted' : 'dropped', [timeMs, timeMs, 1] as const] as const;
    this[kind] = this[kind] ? joinRuns(this[kind], run) : run;
  }
}

const LEDGER_ROW = '(l.subscription, l.shard_count, l.shard) = (b.subscription, b.shard_count, b.shard)';

/** Gives the backfills of an earlier layout to their shards' heirs, and begins the oldest of each subscription and shard. */
export function beginBackfills(
  db: Database,
  serials: readonly number[],
  { shardCount }: Layout,
): Promise<unknown> {
  return changeBackfills(db, async (tx) => {
    await tx.query(
      `WITH parents AS (DELETE FROM backfills WHERE subscription = ANY($1) AND shard_count < $2 RETURNING *)
       INSERT INTO backfills (subscription, shard_count, shard, source_serial, stretches, began_at_ms, next_hash, counted_ahead, due_at)
       SELECT subscription, $2, heir, source_serial, stretches, began_at_ms, next_hash,
              CASE heir WHEN greatest(first, (next_hash * $2) >> 32) THEN counted_ahead ELSE 0 END, due_at
       FROM parents, LATERAL (SELECT shard * ($2::integer / shard_count) AS first) eldest,
            generate_series(greatest(first, (next_hash * $2) >> 32), first + $2 / shard_count - 1) AS heir`,
      [serials, shardCount],
    );
    await tx.query(
      `INSERT INTO stop_ledger (subscription, shard_count, shard)
       SELECT DISTINCT subscription, shard_count, shard FROM backfills WHERE subscription = ANY($1) ON CONFLICT DO NOTHING`,
      [serials],
    );
    await tx.query(
      `UPDATE backfills SET began_at_ms = $2 WHERE began_at_ms IS NULL AND id IN (
         SELECT DISTINCT ON (subscription, shard_count, shard) id FROM backfills WHERE subscription = ANY($1)
         ORDER BY subscription, shard_count, shard, began_at_ms NULLS LAST, stretches #> '{0,0}')`,
      [serials, Date.now()],
    );
  });
}

/** The oldest first. */
export const selectBegun = (db: Queryable, serials: readonly number[]): Promise<Backfill[]> =>
  selectBackfills(
    db,
    "subscription = ANY($1) AND began_at_ms IS NOT NULL ORDER BY stretches #> '{0,0}', id",
    [serials],
  );

export async function countDelivered(db: Database, byBackfill: ReadonlyMap<number, number>): Promise<void> {
  if (byBackfill.size === 0) return;
  await changeBackfills(db, (tx) =>
    tx.query(
      `WITH b AS (
         UPDATE backfills SET counted_ahead = counted_ahead + count FROM unnest($1::bigint[], $2::bigint[]) AS sent (id, count)
         WHERE backfills.id = sent.id RETURNING subscription, shard_count, shard, count)
       UPDATE stop_ledger l SET delivered = delivered + count FROM b WHERE ${LEDGER_ROW}`,
      [[...byBackfill.keys()], [...byBackfill.values()]],
    ),
  );
}

/** Moves the backfills on to `toHash`, and removes those that are then done. One that another turn has moved stays as it is. */
export function finishPiece(
  db: Database,
  tallies: ReadonlyMap<Backfill, Tally>,
  toHash: number,
): Promise<void> {
  return changeBackfills(db, async (tx) => {
    const stored = await tx.query<{ id: number; nextHash: number; ahead: number; dropped: MatchRun[] }>(
      `SELECT id, next_hash AS "nextHash", counted_ahead AS ahead, dropped_runs AS dropped
       FROM backfills b JOIN stop_ledger l ON ${LEDGER_ROW} WHERE id = ANY($1)`,
      [[...tallies.keys()].map(({ id }) => id)],
    );
    const storedById = new Map(stored.map((row) => [row.id, row]));
    const gaps: Gaps[] = [];
    const rows = [...tallies].flatMap(([backfill, { delivered, expired, withheld, dropped, doubted }]) => {
      const { id, subscription, nextHash } = backfill;
      const old = storedById.get(id);
      if (old?.nextHash !== nextHash) return [];
      if (doubted)
        gaps.push({ subscription, cause: 'earlier-events-gone', stretches: [[doubted[0], doubted[1]]] });
      return {
        ...{ id, expired, withheld },
        uncounted: Math.max(0, delivered - old.ahead),
        ahead: Math.max(0, old.ahead - delivered),
        dropped: dropped ? compactRuns([...old.dropped, dropped]) : old.dropped,
        is_done: toHash >= hashesLeft(backfill)[1],
      };
    });
    await tx.query(
      `WITH b AS (
         SELECT * FROM json_to_recordset($1) AS piece
           (id bigint, uncounted bigint, ahead bigint, expired bigint, withheld bigint, dropped json, is_done boolean)
         JOIN backfills USING (id)),
       done AS (DELETE FROM backfills WHERE id IN (SELECT id FROM b WHERE is_done)),
       moved AS (
         UPDATE backfills SET next_hash = $2, counted_ahead = ahead, obstacle = NULL FROM b WHERE backfills.id = b.id AND NOT is_done),
       -- A piece that was under way at a resharding may go on in the next heir.
       handed_on AS (
         UPDATE backfills next SET counted_ahead = next.counted_ahead + ahead FROM b WHERE is_done AND ahead > 0
           AND (next.subscription, next.shard_count, next.shard, next.began_at_ms) = (b.subscription, b.shard_count, b.shard + 1, b.began_at_ms))
       UPDATE stop_ledger l SET delivered = delivered + uncounted, expired = l.expired + b.expired,
         withheld = l.withheld + b.withheld, dropped_runs = dropped
       FROM b WHERE ${LEDGER_ROW} AND uncounted + b.expired + b.withheld > 0`,
      [JSON.stringify(rows), toHash],
    );
    if (gaps.length > 0) await noteGaps(tx, gaps);
  });
}

/** A gateway puts off the backfills that it queues, in case the turn fails. Those that met no obstacle are due again at once. */
export function endTurn(
  db: Database,
  serials: readonly number[],
  obstacles: ReadonlyMap<number, string | null>,
): Promise<unknown> {
  return changeBackfills(db, (tx) =>
    tx.query(
      `UPDATE backfills SET obstacle = found, due_at = CASE WHEN found IS NULL THEN now() ELSE due_at END
       FROM unnest($1::bigint[], $2::text[]) AS turn (serial, found) WHERE subscription = serial`,
      [serials, serials.map((serial) => obstacles.get(serial) ?? null)],
    ),
  );
}
