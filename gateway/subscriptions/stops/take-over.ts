/** Turns the stops that shards report as ended into backfills, and gives up what the archive does not have. */

import {
  BACKFILL_COLUMNS,
  type Backfill,
  changeBackfills,
  selectBackfills,
  writeStretches,
} from '../../../shared/backfills/backfill.ts';
import { giveUpBefore } from '../../../shared/backfills/gaps.ts';
import { compactStretches } from '../../../shared/backfills/stretches.ts';
import type { Queryable } from '../../../shared/database/database.ts';
import { hasArchive } from '../../../shared/inquiries/inquiry.ts';
import { nameOf } from '../../../shared/layout.ts';
import type { StopCause } from '../../../shared/status/stops.ts';
import type { Services } from '../../sync/services.ts';
import type { StatusBoard } from '../../sync/status/status-board.ts';
import { selectMarks, stretchesBySource, untakenStops } from './untaken.ts';

/** Keeps the lock short when a subscriber's thousands resume at one instant. */
const MAX_BATCH_SUBSCRIPTIONS = 100;

/** Nobody chose these, so they raise an alert. */
export const isLimit = (cause: StopCause): boolean => cause === 'held' || cause === 'rate';

async function takeOver(tx: Queryable, status: StatusBoard, serials: readonly number[]): Promise<void> {
  // They cannot be deleted before this is done.
  const existing = await tx.query<{ serial: number }>(
    'SELECT serial FROM subscriptions WHERE serial = ANY($1) FOR KEY SHARE',
    [serials],
  );
  const marks = await selectMarks(tx, serials);
  const taken = existing.flatMap(({ serial }) => {
    const own = marks.filter(({ subscription }) => subscription === serial);
    return status.stops(serial).flatMap((reported) => {
      const ended = untakenStops(reported, own).filter(({ toMs }) => toMs !== null);
      const last = ended.at(-1);
      if (last === undefined) return [];
      return {
        subscription: serial,
        shard_count: reported.shard.shardCount,
        shard: reported.shard.index,
        bySource: stretchesBySource(ended),
        last_number: last.number,
        last_to_ms: last.toMs,
        is_limit: ended.some(({ cause }) => isLimit(cause)),
      };
    });
  });
  if (taken.length === 0) return;
  await tx.query(
    `INSERT INTO stop_ledger AS old (subscription, shard_count, shard, last_number, last_to_ms, limited_at)
     SELECT subscription, shard_count, shard, last_number, last_to_ms, CASE WHEN is_limit THEN now() END
     FROM json_to_recordset($1) AS taken
       (subscription bigint, shard_count integer, shard integer, last_number bigint, last_to_ms bigint, is_limit boolean)
     ON CONFLICT (subscription, shard_count, shard) DO UPDATE
       SET last_number = excluded.last_number, last_to_ms = excluded.last_to_ms, limited_at = coalesce(excluded.limited_at, old.limited_at)`,
    [JSON.stringify(taken)],
  );

  const keyOf = (each: Pick<Backfill, 'subscription' | 'shardCount' | 'shard' | 'sourceSerial'>): string =>
    `${each.subscription} ${each.shardCount} ${each.shard} ${each.sourceSerial}`;
  const waiting = new Map(
    (await selectBackfills(tx, 'subscription = ANY($1) AND began_at_ms IS NULL', [serials])).map((each) => [
      keyOf(each),
      each,
    ]),
  );
  const owed = taken.flatMap(({ subscription, shard_count: shardCount, shard, bySource }) =>
    bySource.map((ofSource) => ({ subscription, shardCount, shard, ...ofSource })),
  );
  await writeStretches(
    tx,
    owed.flatMap((each) => {
      const old = waiting.get(keyOf(each));
      return old ? { id: old.id, stretches: compactStretches([...old.stretches, ...each.stretches]) } : [];
    }),
  );
  await tx.query(
    `INSERT INTO backfills (subscription, shard_count, shard, source_serial, stretches)
     SELECT * FROM jsonb_to_recordset($1) AS owed
       (subscription bigint, "shardCount" integer, shard integer, "sourceSerial" bigint, stretches jsonb)`,
    [JSON.stringify(owed.filter((each) => !waiting.has(keyOf(each))))],
  );
  if (await hasArchive(tx)) return;
  await giveUpBefore(
    tx,
    'no-archive',
    await selectBackfills(tx, 'subscription = ANY($1)', [serials]),
    () => Infinity,
  );
}

/** A backfill that never gets a turn must not hide that its events have gone. */
function selectAgedOut(db: Queryable): Promise<(Backfill & { wholeFromMs: number })[]> {
  return db.query(
    `SELECT ${BACKFILL_COLUMNS}, before_ms AS "wholeFromMs" FROM backfills JOIN archive_gaps USING (source_serial)
     WHERE (stretches #> '{0,0}')::bigint < before_ms LIMIT 2000`,
  );
}

/** Returns a task that any gateway may repeat. It goes to PostgreSQL only for the subscriptions with news. */
export function stopTaker({
  db,
  status,
  signal,
}: Pick<Services, 'db' | 'status' | 'signal'>): () => Promise<void> {
  /** By serial: the last ended stop of each shard, when they were last taken over. */
  let seen = new Map<number, string>();
  return async () => {
    if (!status.isLoaded) return;
    const endedOf = (serial: number): string =>
      status
        .stops(serial)
        .map(({ shard, stops }) => `${nameOf(shard)}:${stops.findLast(({ toMs }) => toMs !== null)?.number}`)
        .join();
    const reported = new Map(status.everStopped().map((serial) => [serial, endedOf(serial)]));
    const withNews = [...reported].flatMap(([serial, ended]) => (seen.get(serial) === ended ? [] : serial));
    while (withNews.length > 0 && !signal.aborted) {
      const some = withNews.splice(0, MAX_BATCH_SUBSCRIPTIONS);
      await changeBackfills(db, (tx) => takeOver(tx, status, some));
    }
    seen = reported;
    if ((await selectAgedOut(db)).length === 0) return;
    await changeBackfills(db, async (tx) =>
      giveUpBefore(tx, 'events-gone', await selectAgedOut(tx), ({ wholeFromMs }) => wholeFromMs),
    );
  };
}
