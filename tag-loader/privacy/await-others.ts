/** Work that began before an erasure may still bring its subjects in, so the erasure lets it end first. */
import { IS_UNFINISHED } from '../../shared/jobs/job.ts';
import { follow } from '../../shared/kafka/follow.ts';
import { Condition } from '../../shared/runtime/condition.ts';
import { retry, sleep } from '../../shared/runtime/retry.ts';
import { runTogether } from '../../shared/runtime/task.ts';
import { decodeStatusRecord } from '../../shared/status/status-record.ts';
import { TOPICS } from '../../shared/topics.ts';
import type { LoadContext } from '../load.ts';

export const POLL_MS = 250;

/** Waits for the jobs or inquiries of these kinds that are unfinished now. Later ones do not hold it up. */
export async function awaitUnfinished(
  { db, signal }: LoadContext,
  table: 'jobs' | 'inquiries',
  kinds: readonly string[],
): Promise<void> {
  const select = `SELECT id FROM ${table} WHERE ${IS_UNFINISHED} AND`;
  let rows = await db.query<{ id: string }>(`${select} kind = ANY($1)`, [kinds]);
  while (rows.length > 0) {
    await sleep(POLL_MS, signal);
    signal.throwIfAborted();
    rows = await db.query(`${select} id = ANY($1)`, [rows.map(({ id }) => id)]);
  }
}

/** Until every shard has this config. One that is behind is still delivering the matches of those erased by then. */
export async function awaitShards(
  { kafka, log, signal }: LoadContext,
  shardCount: number,
  configNumber: number,
): Promise<void> {
  const { earliestOffset: offset } = await retry({ what: "find the shards' reports", signal, log }, () =>
    kafka.admin.partitionOffsets(TOPICS.status, 0),
  );
  const [arrived, reported] = [new Set<number>(), new Condition()];
  const reader = kafka.openReader();
  await runTogether(signal, [
    (stop) =>
      follow(reader, { topic: TOPICS.status, partition: 0, offset, signal: stop, log }, (fetched) => {
        fetched.forEach((record) => {
          const value = String(record.key()).startsWith('shard/') && record.value();
          const status = value ? decodeStatusRecord(value) : undefined;
          if (status?.type === 'shard' && status.configNumber >= configNumber) arrived.add(status.shard);
        });
        reported.notify();
      }),
    async (stop) => void (await reported.until(() => arrived.size === shardCount, stop)),
  ]).finally(reader.close);
  signal.throwIfAborted();
}
