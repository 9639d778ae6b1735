/**
 * Which shard logs a round reads. While the cluster grows, the archive hands over where the shards do:
 *
 *     parent's log   ━━━━━━━━━━┫ split ┄┄ void ┄┄
 *     heirs' logs              ┣━━━━━━━━━━━━━▶    from offset 0, with the parent's clocks and repeat marks
 *
 * The transaction that archives a parent's last entry makes its heirs' positions, and no heir is read before that.
 */
import type { Queryable } from '../../shared/database/database.ts';
import { type ClusterLayout, heirsOf, layoutOf, type ShardId } from '../../shared/layout.ts';
import { topicsOf } from '../../shared/topics.ts';
import type { ArchiverContext } from '../context.ts';
import { type Cursor, type CursorStart, hasNews, startsOf } from './cursor.ts';
import { noteEventGap } from './gaps.ts';
import { latestStateOf, lineageOf } from './positions.ts';
import { ShardFollower, type ShardFollowerState } from './shard-follower.ts';

interface CursorState extends ShardFollowerState {
  /** The serial of the newest source when part of the log was last found missing. */
  lastSourceAtSkip?: number;
}

/** Where a parent's log ends, and who goes on from there. */
interface Succession {
  splitNumber: number;
  heirs: ShardId[];
}

async function startHeirs(tx: Queryable, heirs: readonly ShardId[], state: CursorState): Promise<void> {
  await tx.query(
    'INSERT INTO archive_positions SELECT $1, unnest($2::integer[]), 0, $3 ON CONFLICT DO NOTHING',
    [topicsOf(heirs[0]).shardLog, heirs.map(({ index }) => index), JSON.stringify(state)],
  );
}

function shardCursor(
  start: CursorStart<CursorState>,
  shard: ShardId,
  { log }: ArchiverContext,
  succession?: Succession,
): Cursor {
  const follower = new ShardFollower(shard, start.state, succession?.splitNumber);
  let { lastSourceAtSkip } = start.state;
  let isSkipNew = false;
  const cursor: Cursor = {
    ...start,
    read(record, { events }) {
      if (!follower.read(record.value() ?? Buffer.alloc(0), events)) cursor.cutOffset = record.offset;
    },
    skip() {
      log.warn({ shard: shard.index }, "part of the shard's log was trimmed before it was archived");
      follower.skip();
      isSkipNew = true;
    },
    async commit(tx) {
      if (follower.switches.length > 0)
        await tx.query(
          `INSERT INTO archive_switches (shard_count, shard, config_number, clocks)
         SELECT $1, $2, "configNumber", "clocksMs" FROM json_to_recordset($3) AS switch ("configNumber" bigint, "clocksMs" json)`,
          [shard.shardCount, shard.index, JSON.stringify(follower.switches)],
        );
      if (follower.stalls.ended.length > 0)
        await tx.query(
          `INSERT INTO archive_stalls (shard_count, shard, source_serial, clocks, under_config, late_events_seen)
         SELECT $1, $2, * FROM json_to_recordset($3)
           AS stall ("sourceSerial" bigint, "clocksMs" json, "underConfig" bigint, "lateEventsSeen" text)`,
          [shard.shardCount, shard.index, JSON.stringify(follower.stalls.ended)],
        );
      if (isSkipNew || follower.gaps.length > 0) {
        const sources = await tx.query<{ serial: number; latenessSeconds: number }>(
          `SELECT serial, body -> 'latenessSeconds' AS "latenessSeconds" FROM sources ORDER BY serial`,
        );
        if (isSkipNew) lastSourceAtSkip = sources.at(-1)?.serial ?? 0;
        const clocksMs = new Map(follower.gaps);
        for (const { serial, latenessSeconds } of sources) {
          const clockMs = clocksMs.get(serial);
          // A source that was made after the skip has lost nothing. Any other's lost events ran ahead of its clock.
          if (clockMs !== undefined && serial <= (lastSourceAtSkip ?? Infinity))
            await noteEventGap(tx, serial, clockMs + Math.ceil(1000 * latenessSeconds));
        }
      }
      const state = { ...follower.state, lastSourceAtSkip };
      if (succession && cursor.cutOffset !== undefined) await startHeirs(tx, succession.heirs, state);
      return state;
    },
  };
  return cursor;
}

/** Undefined if there is nothing to do. The shard's parent, if it had one, is past reading. */
async function openCursor(
  start: CursorStart,
  shard: ShardId,
  context: ArchiverContext,
  succession?: Succession,
): Promise<Cursor | undefined> {
  if (start.storedOffset !== undefined || shard.shardCount === shard.firstShardCount)
    return hasNews(start) ? shardCursor(start, shard, context, succession) : undefined;
  // The cluster grew while no archiver ran, and the rest of the earlier logs went with their topics.
  // The lock waits for a round that is still committing the last that was read of them.
  const earlierLogs = lineageOf(shard).map((each) => topicsOf(each).shardLog);
  await context.db.query('SELECT FROM archive_positions WHERE topic = ANY($1) FOR SHARE', [
    earlierLogs.slice(1),
  ]);
  const state = await latestStateOf(context.db, shard);
  const cursor = shardCursor({ ...start, state }, shard, context, succession);
  cursor.skip(0);
  return cursor;
}

/** For these shards of the layout. A parent's log is read by whoever has its eldest heir. */
export async function shardCursors(
  context: ArchiverContext,
  layout: ClusterLayout,
  ownShards: ReadonlySet<number>,
): Promise<Cursor[]> {
  const { growth, shardCount } = layout;
  const starts = (await startsOf(context, [topicsOf(layout).shardLog])).filter(({ partition }) =>
    ownShards.has(partition),
  );
  const cursors: (Cursor | undefined)[] = [];
  const awaitingParents = new Set<number>();
  for (const start of starts) {
    if (growth && start.storedOffset === undefined) awaitingParents.add(start.partition);
    else cursors.push(await openCursor(start, { ...layout, index: start.partition }, context));
  }
  if (growth && awaitingParents.size > 0) {
    const earlier = layoutOf(layout, growth.fromShardCount);
    for (const start of await startsOf(context, [topicsOf(earlier).shardLog])) {
      const parent = { ...earlier, index: start.partition };
      const heirs = heirsOf(parent, shardCount);
      if (awaitingParents.has(heirs[0].index))
        cursors.push(await openCursor(start, parent, context, { splitNumber: growth.splitNumber, heirs }));
    }
  }
  return cursors.filter((cursor) => cursor !== undefined);
}
