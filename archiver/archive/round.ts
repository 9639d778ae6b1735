/**
 * One round of archiving, which keeps nothing for the next:
 *
 *     1. read the stored positions, and Kafka from there
 *     2. store the rows as drafts
 *     3. in one transaction, make the drafts live and move the positions, unless anyone else has moved them
 *
 * So a crash or a zombie leaves only drafts, and the archive has neither gaps nor doubles.
 */
import { DatabaseUnavailableError, inTransaction, type Queryable } from '../../shared/database/database.ts';
import {
  type Fetched,
  OffsetOutOfRangeError,
  type Reader,
  type RecordView,
  UnknownTopicError,
} from '../../shared/kafka/log.ts';
import { ARCHIVED_GROUP, TOPICS } from '../../shared/topics.ts';
import type { ArchiverContext } from '../context.ts';
import { archivedRows } from '../metrics.ts';
import { Workspace } from '../workspace.ts';
import { type DeliveryTopic, loadDeliveryTopics } from './delivered.ts';
import { moveFiles, OvertakenError } from './files.ts';
import { noteEventGap, noteMatchGap } from './gaps.ts';
import { ShardFollower } from './shard-follower.ts';
import { Spool } from './spool.ts';

const MAX_ROUND_ROWS = 1_000_000;

export interface Position<State = object> {
  topic: string;
  partition: number;
  nextOffset: number;
  state: State;
}

export const selectPositions = <State>(
  db: Queryable,
  topics: readonly string[],
): Promise<Position<State>[]> =>
  db.query(
    'SELECT topic, partition, next_offset AS "nextOffset", state FROM archive_positions WHERE topic = ANY($1)',
    [topics],
  );

/** A partition that has something new. */
interface Cursor extends Omit<Position, 'state'> {
  /** Undefined before its first round. */
  storedOffset: number | undefined;
  endOffset: number;
  topicId?: string;
  read(record: RecordView): void;
  /** Kafka does not have the next offset. Reading goes on from this one. */
  skip(earliestOffset: number): void;
  /** Stores what it has learnt, and returns its state. */
  commit(tx: Queryable): Promise<object>;
}

type Spools = Record<'events' | 'matches', Spool>;
type CursorStart = Omit<Cursor, 'read' | 'skip' | 'commit'> & { state: object };

async function startsOf({ db, kafka }: ArchiverContext, topic: string): Promise<CursorStart[]> {
  const [stored, offsets] = await Promise.all([
    selectPositions<object>(db, [topic]),
    kafka.admin.offsetsIfAny(topic),
  ]);
  return offsets.flatMap(({ partition, endOffset }) => {
    const position = stored.find((each) => each.partition === partition);
    const { nextOffset = 0, state = {} } = position ?? {};
    return nextOffset === endOffset
      ? []
      : { topic, partition, nextOffset, storedOffset: position?.nextOffset, endOffset, state };
  });
}

function shardCursor(start: CursorStart, { log }: ArchiverContext, spools: () => Spools): Cursor {
  const { partition: shard } = start;
  const follower = new ShardFollower(shard, start.state);
  let { lastSourceAtSkip } = start.state as { lastSourceAtSkip?: number };
  let isSkipNew = false;
  return {
    ...start,
    read: (record) =>
      follower.read(record.value() ?? Buffer.alloc(0), (serial, row) => spools().events.add(serial, row)),
    skip() {
      log.warn({ shard }, "part of the shard's log was trimmed before it was archived");
      follower.skip();
      isSkipNew = true;
    },
    async commit(tx) {
      await tx.query(
        `INSERT INTO archive_switches (shard, config_number, clocks)
         SELECT $1, "configNumber", "clocksMs" FROM json_to_recordset($2) AS switch ("configNumber" bigint, "clocksMs" json)`,
        [shard, JSON.stringify(follower.switches)],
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
      return { ...follower.state, lastSourceAtSkip };
    },
  };
}

function deliveryCursor(start: CursorStart, topic: DeliveryTopic, spools: () => Spools): Cursor {
  const total = { records: 0, bytes: 0 };
  let hasLostRecords = false;
  let firstKeptMs: number | undefined;
  const cursor: Cursor = {
    ...start,
    ...start.state,
    read(record) {
      const match = topic.read(record, start.partition);
      if (match) spools().matches.add(match.sourceSerial, match.row);
      if (hasLostRecords) firstKeptMs ??= match?.row.time_ms;
      total.records++;
      total.bytes += record.valueEnd - record.valueStart;
    },
    skip(earliestOffset) {
      if (earliestOffset <= cursor.nextOffset) return;
      hasLostRecords = true;
      firstKeptMs = undefined;
    },
    async commit(tx) {
      if (hasLostRecords) await noteMatchGap(tx, { topic: topic.name }, firstKeptMs ?? Date.now());
      await tx.query(
        `INSERT INTO delivery_totals AS old VALUES ($1, $2, $3)
         ON CONFLICT (subscriber) DO UPDATE SET records = old.records + $2, bytes = old.bytes + $3`,
        [topic.subscriber, total.records, total.bytes],
      );
      return { topicId: cursor.topicId };
    },
  };
  return cursor;
}

/** Returns whether it has reached its end. */
async function readOnce(
  cursor: Cursor,
  reader: Reader,
  onFailure: (error: unknown) => void,
): Promise<boolean> {
  let fetched: Fetched;
  try {
    fetched = await reader.read(cursor.topic, cursor.partition, cursor.nextOffset, cursor.topicId);
  } catch (error) {
    if (error instanceof OffsetOutOfRangeError) {
      cursor.skip(error.earliestOffset);
      cursor.nextOffset = error.earliestOffset;
      cursor.topicId = undefined;
      return false;
    }
    if (!(error instanceof UnknownTopicError)) onFailure(error);
    return true;
  }
  fetched.forEach(cursor.read);
  cursor.nextOffset = fetched.nextOffset;
  cursor.topicId = fetched.topicId;
  return cursor.nextOffset >= cursor.endOffset || fetched.caughtUp;
}

async function commitCursor(tx: Queryable, cursor: Cursor): Promise<void> {
  const { topic, partition, nextOffset, storedOffset } = cursor;
  // The position is claimed first, so that a zombie learns that it is one before its other rows collide.
  const moved = await tx.query(
    `INSERT INTO archive_positions AS old VALUES ($1, $2, $3, '{}')
     ON CONFLICT (topic, partition) DO UPDATE SET next_offset = $3 WHERE old.next_offset = $4 RETURNING topic`,
    [topic, partition, nextOffset, storedOffset],
  );
  if (moved.length === 0) throw new OvertakenError(`another archiver has moved on in ${topic}`);
  const state = JSON.stringify(await cursor.commit(tx));
  await tx.query('UPDATE archive_positions SET state = $3 WHERE topic = $1 AND partition = $2', [
    topic,
    partition,
    state,
  ]);
}

export interface Share {
  shards: ReadonlySet<number>;
  hasDeliveries: boolean;
}

/** Returns whether it has caught up with what the topics held when it began. */
export async function archiveRound(
  context: ArchiverContext,
  reader: Reader,
  { shards, hasDeliveries }: Share,
): Promise<boolean> {
  const { db, signal, log } = context;
  let spools: Spools;
  const ownShards = (await startsOf(context, TOPICS.shardLog)).filter(({ partition }) =>
    shards.has(partition),
  );
  const cursors = ownShards.map((start) => shardCursor(start, context, () => spools));
  // A subscriber's topic that cannot be read waits for the next round, and holds up nothing else.
  const passOver = (topic: string, error: unknown): void => {
    if (topic === TOPICS.shardLog || error instanceof DatabaseUnavailableError) throw error;
    log.warn({ topic, cause: String(error) }, 'could not read a topic for the archive');
  };
  for (const topic of hasDeliveries ? await loadDeliveryTopics(db) : []) {
    const starts = await startsOf(context, topic.name).catch((error) => passOver(topic.name, error));
    cursors.push(...(starts ?? []).map((start) => deliveryCursor(start, topic, () => spools)));
  }
  if (cursors.length === 0) return true;

  return Workspace.use(context, async (workspace) => {
    spools = { events: new Spool('events', workspace), matches: new Spool('matches', workspace) };
    let unread = cursors;
    while (unread.length > 0 && spools.events.rowCount + spools.matches.rowCount < MAX_ROUND_ROWS) {
      signal.throwIfAborted();
      const haveEnded = await Promise.all(
        unread.map((cursor) => readOnce(cursor, reader, (error) => passOver(cursor.topic, error))),
      );
      unread = unread.filter((_, index) => !haveEnded[index]);
      for (const spool of Object.values(spools)) await spool.flush();
    }
    const drafts = [
      ...(await spools.events.writeDrafts(context)),
      ...(await spools.matches.writeDrafts(context)),
    ];
    await inTransaction(db, async (tx) => {
      for (const cursor of cursors) await commitCursor(tx, cursor);
      await moveFiles(tx, drafts, 'draft');
    });
    for (const [table, { rowCount }] of Object.entries(spools)) archivedRows.inc({ table }, rowCount);
    return unread.length === 0;
  });
}

/** Kafka forgets these a week after the last archiver has stopped, and the shards then trim without it. */
export async function mirrorPositions({ db, kafka, shardCount }: ArchiverContext): Promise<void> {
  const stored = await selectPositions(db, [TOPICS.shardLog]);
  const offsets = Array.from({ length: shardCount }, (_, partition) => ({
    topic: TOPICS.shardLog,
    partition,
    offset: stored.find((each) => each.partition === partition)?.nextOffset ?? 0,
  }));
  await kafka.admin.commitGroupOffsets(ARCHIVED_GROUP, offsets);
}
