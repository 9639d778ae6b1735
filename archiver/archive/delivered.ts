/** Reads back subscribers' topics, so that the archive holds what was really delivered, whoever wrote it. */

import { z } from 'zod';
import type { Queryable } from '../../shared/database/database.ts';
import { groupedBy } from '../../shared/grouped.ts';
import type { RecordView } from '../../shared/kafka/log.ts';
import { AVRO_CONTENT_TYPE, avroMatchToJson } from '../../shared/model/match-avro.ts';
import { Pseudonyms } from '../../shared/pseudonym.ts';
import { unseal } from '../../shared/sealing/seal.ts';
import type { ArchiverContext } from '../context.ts';
import { type Cursor, type CursorStart, hasNews, startsOf } from './cursor.ts';
import { noteMatchGap } from './gaps.ts';
import type { MatchRow } from './tables.ts';

/** For a match whose scenario has been deleted since. */
const NO_SOURCE = 0;
const OPEN_BRACE = '{'.charCodeAt(0);

const deliveredMatch = z.object({
  id: z.string(),
  type: z.string(),
  subject: z.string(),
  time: z.iso.datetime(),
  data: z.object({ subscription: z.string(), fence: z.string().optional() }),
});

interface DeliveryTopic {
  name: string;
  subscriber: string;
  /** Undefined for a record that is no match at all. */
  read(record: RecordView, partition: number): { sourceSerial: number; row: MatchRow } | undefined;
}

function parse(record: RecordView): z.infer<typeof deliveredMatch> | undefined {
  try {
    const value = record.value() ?? Buffer.alloc(0);
    // No Avro match begins as JSON does, and reading the headers takes as long as parsing.
    const isAvro = value[0] !== OPEN_BRACE && record.headers()['content-type'] === AVRO_CONTENT_TYPE;
    const match = JSON.parse(isAvro ? avroMatchToJson(value) : value.toString());
    return deliveredMatch.safeParse(match).success ? match : undefined;
  } catch {
    return undefined;
  }
}

const ARCHIVED_TOPICS = `delivery_topics JOIN subscribers ON subscribers.id = subscriber
  WHERE delivery_topics.state = 'ready' AND subscribers.state = 'active'`;

/** The names of one subscriber's topics, or of everyone's. */
export async function archivedTopicsOf(db: Queryable, subscriber?: string): Promise<string[]> {
  const topics = await db.query<{ name: string }>(
    `SELECT name FROM ${ARCHIVED_TOPICS} AND coalesce(subscriber = $1, true)`,
    [subscriber],
  );
  return topics.map(({ name }) => name);
}

async function loadDeliveryTopics(db: Queryable, names: readonly string[]): Promise<DeliveryTopic[]> {
  const topics = await db.query<{ name: string; subscriber: string; secret: string }>(
    `SELECT name, subscriber, sealed_secret AS secret FROM ${ARCHIVED_TOPICS} AND name = ANY($1)`,
    [names],
  );
  const scenarios = await db.query<{ id: string; serial: number }>(
    'SELECT scenarios.id, sources.serial FROM scenarios JOIN sources ON sources.id = source',
  );
  const sourceSerials = new Map(scenarios.map(({ id, serial }) => [id, serial]));
  return topics.map(({ name, subscriber, secret }) => {
    const pseudonyms = new Pseudonyms(unseal(secret));
    return {
      name,
      subscriber,
      read(record, partition) {
        const match = parse(record);
        if (match === undefined) return undefined;
        const scenario = match.type.replace(/^weir\./, '');
        const row: MatchRow = {
          subscriber,
          subscription: match.data.subscription,
          scenario,
          id: match.id,
          subject: pseudonyms.resolve(match.subject) ?? match.subject,
          time_ms: Date.parse(match.time),
          fence: match.data.fence ?? null,
          data: JSON.stringify(match.data),
          topic: name,
          partition,
          record_offset: record.offset,
          delivered_at_ms: record.timestampMs,
        };
        return { sourceSerial: sourceSerials.get(scenario) ?? NO_SOURCE, row };
      },
    };
  });
}

/** What a round has read of one subscriber's topics, and has yet to store. */
interface Total {
  records: number;
  bytes: number;
}

function deliveryCursor(start: CursorStart, topic: DeliveryTopic, total: Total): Cursor {
  let hasLostRecords = false;
  let firstKeptMs: number | undefined;
  const cursor: Cursor = {
    ...start,
    ...start.state,
    read(record, { matches }) {
      const match = topic.read(record, start.partition);
      if (match) matches.add(match.sourceSerial, match.row);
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
      if (total.records > 0)
        await tx.query(
          `INSERT INTO delivery_totals AS old VALUES ($1, $2, $3)
         ON CONFLICT (subscriber) DO UPDATE SET records = old.records + $2, bytes = old.bytes + $3`,
          [topic.subscriber, total.records, total.bytes],
        );
      total.records = total.bytes = 0;
      return { topicId: cursor.topicId };
    },
  };
  return cursor;
}

/** For the partitions with news. Topics are asked about together, and one by one only if that fails. */
export async function deliveryCursors(
  context: ArchiverContext,
  onFailure: (topic: string, error: unknown) => void,
): Promise<Cursor[]> {
  const names = await archivedTopicsOf(context.db);
  const oneByOne = async (): Promise<CursorStart[]> => {
    const found: CursorStart[] = [];
    for (const name of names)
      found.push(...((await startsOf(context, [name]).catch((error) => onFailure(name, error))) ?? []));
    return found;
  };
  const starts = (await startsOf(context, names).catch(oneByOne)).filter(hasNews);
  if (starts.length === 0) return [];
  const topics = await loadDeliveryTopics(
    context.db,
    starts.map(({ topic }) => topic),
  );
  const totals = new Map<string, Total>();
  const startsByTopic = groupedBy(starts, ({ topic }) => topic);
  return topics.flatMap((topic) => {
    const total = totals.get(topic.subscriber) ?? { records: 0, bytes: 0 };
    totals.set(topic.subscriber, total);
    return (startsByTopic.get(topic.name) ?? []).map((start) => deliveryCursor(start, topic, total));
  });
}
