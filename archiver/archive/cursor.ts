/** The reading of one partition in one round. */
import type { Queryable } from '../../shared/database/database.ts';
import {
  type Fetched,
  OffsetOutOfRangeError,
  type Reader,
  type RecordView,
  UnknownTopicError,
} from '../../shared/kafka/log.ts';
import type { ArchiverContext } from '../context.ts';
import type { EventSpool } from './event-spool.ts';
import { OvertakenError } from './files.ts';
import type { MatchSpool } from './match-spool.ts';
import { type Position, selectPositions } from './positions.ts';

export interface CursorStart<State = object> extends Position<State> {
  /** Undefined before its first round. */
  storedOffset: number | undefined;
  endOffset: number;
}

export interface Spools {
  events: EventSpool;
  matches: MatchSpool;
}

export interface Cursor extends Omit<CursorStart, 'state'> {
  topicId?: string;
  /** Set by `read` at a record from which on nothing in the partition counts. */
  cutOffset?: number;
  read(record: RecordView, spools: Spools): void;
  /** Kafka does not have the next offset. Reading goes on from this one. */
  skip(earliestOffset: number): void;
  /** Stores what it has learnt, and returns its state. */
  commit(tx: Queryable): Promise<object>;
}

/** One for each partition of each topic. */
export async function startsOf(
  { db, kafka }: ArchiverContext,
  topics: readonly string[],
): Promise<CursorStart[]> {
  const [stored, ends] = await Promise.all([
    selectPositions<object>(db, topics),
    kafka.admin.endOffsets(topics),
  ]);
  const positions = new Map(stored.map((position) => [`${position.topic}/${position.partition}`, position]));
  return ends.map(({ topic, partition, endOffset }) => {
    const { nextOffset: storedOffset, state = {} } = positions.get(`${topic}/${partition}`) ?? {};
    return { topic, partition, nextOffset: storedOffset ?? 0, storedOffset, endOffset, state };
  });
}

export const hasNews = ({ nextOffset, endOffset }: CursorStart): boolean => nextOffset !== endOffset;

/** Gives what it read to the spools, and returns whether the cursor has reached its end. */
export type Reading = (spools: Spools) => boolean;

/** Never rejects, so that many can be under way while one is taken. */
export async function fetchOnce(
  cursor: Cursor,
  reader: Reader,
  onFailure: (error: unknown) => void,
): Promise<Reading> {
  let fetched: Fetched;
  try {
    fetched = await reader.read(cursor.topic, cursor.partition, cursor.nextOffset, cursor.topicId);
  } catch (error) {
    return () => {
      if (error instanceof OffsetOutOfRangeError) {
        cursor.skip(error.earliestOffset);
        cursor.nextOffset = error.earliestOffset;
        cursor.topicId = undefined;
        return false;
      }
      if (!(error instanceof UnknownTopicError)) onFailure(error);
      return true;
    };
  }
  return (spools) => {
    fetched.forEach((record) => {
      if (cursor.cutOffset === undefined) cursor.read(record, spools);
    });
    fetched.release?.();
    cursor.nextOffset = cursor.cutOffset ?? fetched.nextOffset;
    cursor.topicId = fetched.topicId;
    return cursor.cutOffset !== undefined || cursor.nextOffset >= cursor.endOffset || fetched.caughtUp;
  };
}

/** Moves all the positions together, since a round may have read thousands of partitions. */
export async function commitCursors(tx: Queryable, cursors: readonly Cursor[]): Promise<void> {
  const places = cursors.map(({ topic, partition, nextOffset, storedOffset }) => ({
    topic,
    partition,
    nextOffset,
    storedOffset,
  }));
  // The positions are claimed first, so that a zombie learns that it is one before its other rows collide.
  const [{ movedCount }] = await tx.query<{ movedCount: number }>(
    `WITH places AS (
       SELECT * FROM json_to_recordset($1) AS (topic text, partition int, "nextOffset" bigint, "storedOffset" bigint)),
     added AS (
       INSERT INTO archive_positions SELECT topic, partition, "nextOffset", '{}' FROM places WHERE "storedOffset" IS NULL
       ON CONFLICT DO NOTHING RETURNING topic),
     moved AS (
       UPDATE archive_positions old SET next_offset = "nextOffset" FROM places
       WHERE (old.topic, old.partition, old.next_offset) = (places.topic, places.partition, "storedOffset")
       RETURNING old.topic)
     SELECT (SELECT count(*) FROM added) + (SELECT count(*) FROM moved) AS "movedCount"`,
    [JSON.stringify(places)],
  );
  if (movedCount < cursors.length) throw new OvertakenError('another archiver has moved on');
  const states = [];
  for (const [index, cursor] of cursors.entries())
    states.push({ ...places[index], state: JSON.stringify(await cursor.commit(tx)) });
  await tx.query(
    `UPDATE archive_positions old SET state = new.state::json
     FROM json_to_recordset($1) AS new (topic text, partition int, state text)
     WHERE (old.topic, old.partition) = (new.topic, new.partition)`,
    [JSON.stringify(states)],
  );
}
