import { createHash } from 'node:crypto';
import type { Logger } from 'pino';
import type { Change } from '../../shared/config/change.ts';
import { decodeConfigRecord } from '../../shared/config/config-record.ts';
import { lastChangeNumber } from '../../shared/database/change-config.ts';
import type { Queryable } from '../../shared/database/database.ts';
import type { KafkaClient } from '../../shared/kafka/client.ts';
import { readToEnd } from '../../shared/kafka/follow.ts';
import { TOPICS } from '../../shared/topics.ts';

/** Whoever writes the config topic does so under this id, and so fences every other writer. */
export const TRANSACTIONAL_ID = 'weir.relay';

export interface PublishedConfig {
  /** Those that are not forgotten, in order. */
  changes: Change[];
  /** The newest change may be a deletion that has been compacted away; the horizon then vouches for it. */
  lastNumber: number;
  horizon: number;
}

export async function readPublished(
  kafka: KafkaClient,
  signal: AbortSignal,
  log: Logger,
): Promise<PublishedConfig> {
  const { earliestOffset } = await kafka.admin.partitionOffsets(TOPICS.config, 0);
  const reader = kafka.openReader({ maxWaitMs: 10 });
  const changes = new Map<number, Change>();
  let [lastNumber, horizon] = [0, 0];
  const from = { topic: TOPICS.config, partition: 0, offset: earliestOffset, signal, log };
  await readToEnd(reader, from, (fetched) =>
    fetched.forEach((stored) => {
      const record = decodeConfigRecord(stored);
      const { number } = record.type === 'change' ? record.change : record;
      lastNumber = Math.max(lastNumber, number);
      if (record.type === 'change') changes.set(number, record.change);
      else if (record.type === 'forgotten') changes.delete(number);
      else horizon = number;
    }),
  ).finally(reader.close);
  return { changes: [...changes.values()], lastNumber, horizon };
}

const digestOf = ({ kind, key, value }: Change): string =>
  createHash('md5')
    .update(`${kind}/${key}/${JSON.stringify(value)}`)
    .digest('hex');

/**
 * The first published change that the database does not have, if there is one. An older copy that has since taken
 * changes of its own has other changes under the same numbers.
 */
export async function findFork(
  db: Queryable,
  { changes, lastNumber }: PublishedConfig,
): Promise<number | undefined> {
  const rows = await db.query<{ number: number; digest: string; isDeletion: boolean }>(
    `SELECT number, md5(convert_to(kind || '/' || key || '/' || coalesce(value::text, 'null'), 'UTF8')) AS digest,
       value IS NULL AS "isDeletion"
     FROM outbox WHERE number <= $1`,
    [lastNumber],
  );
  const stored = new Map(rows.map((row) => [row.number, row]));
  const differing = changes.find((change) => stored.get(change.number)?.digest !== digestOf(change));
  const isLastForgotten = changes.at(-1)?.number !== lastNumber;
  const ownLast = await lastChangeNumber(db);
  const fork = Math.min(
    differing?.number ?? Infinity,
    ownLast < lastNumber ? ownLast + 1 : Infinity,
    isLastForgotten && stored.get(lastNumber)?.isDeletion === false ? lastNumber : Infinity,
  );
  return fork === Infinity ? undefined : fork;
}
