import { InputError } from '../shared/input-error.ts';
import { follow } from '../shared/kafka/follow.ts';
import { Condition } from '../shared/runtime/condition.ts';
import { sleep } from '../shared/runtime/retry.ts';
import { runTogether } from '../shared/runtime/task.ts';
import { decodeStatusRecord } from '../shared/status/status-record.ts';
import { TOPICS } from '../shared/topics.ts';
import type { LoadContext } from './load.ts';

/** A shard that has not begun by then has no matcher, or Kafka is down. It will load the version when it must. */
const BEGIN_TIMEOUT_MS = 10_000;
const FINISH_TIMEOUT_MS = 600_000;

/** Where the shards' next reports will be. Undefined if Kafka does not answer, or none will come. */
export async function statusEnd({ kafka, signal, isAlone }: LoadContext): Promise<number | undefined> {
  if (isAlone) return undefined;
  let end: number | undefined;
  const asking = kafka.admin.partitionOffsets(TOPICS.status, 0).then(
    ({ endOffset }) => {
      end = endOffset;
    },
    () => {},
  );
  await runTogether(signal, [(stop) => Promise.race([asking, sleep(BEGIN_TIMEOUT_MS, stop)])]);
  return end;
}

/** Waits until every shard that is at work holds the staged version `key`. */
export async function awaitPreloads(
  { kafka, log, signal }: LoadContext,
  { key, shardCount, offset }: { key: string; shardCount: number; offset: number },
): Promise<void> {
  const isLoaded = new Map<number, boolean>();
  const loading = (): number[] => [...isLoaded].flatMap(([shard, isDone]) => (isDone ? [] : [shard]));
  const reported = new Condition();
  const reader = kafka.openReader();
  await runTogether(signal, [
    (stop) =>
      follow(reader, { topic: TOPICS.status, partition: 0, offset, signal: stop, log }, (fetched) => {
        fetched.forEach((record) => {
          const value = record.value();
          const status = value && decodeStatusRecord(value);
          if (status?.type !== 'shard') return;
          const preload = status.preloads?.find((each) => each.key === key);
          if (preload) isLoaded.set(status.shard, preload.isDone);
        });
        reported.notify();
      }),
    async (stop) => {
      await reported.until(() => isLoaded.size === shardCount, stop, BEGIN_TIMEOUT_MS);
      await reported.until(() => loading().length === 0, stop, FINISH_TIMEOUT_MS);
    },
  ]).finally(reader.close);
  signal.throwIfAborted();
  if (loading().length === 0) return;
  // Switching would stop that shard until it could.
  throw new InputError(
    `shard ${loading()[0]} could not load the version in ${FINISH_TIMEOUT_MS / 60_000} minutes: its matcher's log says why`,
  );
}
