import { follow } from '../shared/kafka/follow.ts';
import { Condition } from '../shared/runtime/condition.ts';
import { runTogether } from '../shared/runtime/task.ts';
import { decodeStatusRecord, type ShardStatus } from '../shared/status/status-record.ts';
import { TOPICS } from '../shared/topics.ts';
import type { LoadContext } from './load.ts';

export interface ShardWatcher {
  /** Where in the status topic to begin. */
  offset: number;
  /** While the cluster grows, shards of two layouts report. `shardCount` names the layout of this one. */
  onReport(status: ShardStatus, shardCount: number): void;
  /** `reported` is notified after each batch of reports. */
  wait(reported: Condition, stop: AbortSignal): Promise<unknown>;
}

/** Follows the shards' reports until `wait` resolves. Rejects if the attempt is stopped. */
export async function watchShards(
  { kafka, log, signal, firstShardCount }: LoadContext,
  { offset, onReport, wait }: ShardWatcher,
): Promise<void> {
  const reported = new Condition();
  const reader = kafka.openReader();
  await runTogether(signal, [
    (stop) =>
      follow(reader, { topic: TOPICS.status, partition: 0, offset, signal: stop, log }, (fetched) => {
        fetched.forEach((record) => {
          // Most of the topic's bytes are counts, which need not be parsed.
          const value = String(record.key()).startsWith('shard/') && record.value();
          const status = value ? decodeStatusRecord(value) : undefined;
          if (status?.type === 'shard') onReport(status, status.shardCount ?? firstShardCount);
        });
        reported.notify();
      }),
    async (stop) => void (await wait(reported, stop)),
  ]).finally(reader.close);
  signal.throwIfAborted();
}
