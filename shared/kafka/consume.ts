import { once } from 'node:events';
import kafkajs, { type KafkaMessage } from 'kafkajs';
import { type KafkaConnection, securityOptions } from './connection.ts';
import { decompress } from './decompress.ts';
import './kafkajs-internals.ts';

const { CompressionCodecs, CompressionTypes, Kafka, logLevel } = kafkajs;

for (const codec of [CompressionTypes.Snappy, CompressionTypes.LZ4, CompressionTypes.ZSTD] as const) {
  CompressionCodecs[codec] = () => ({ decompress: async (bytes: Buffer) => decompress(codec, bytes) });
}

export interface ConsumeOptions {
  topics: string[];
  groupId: string;
  /** Where to start if the group has no committed offset. */
  fromBeginning: boolean;
  signal: AbortSignal;
}

export interface ConsumedRecord {
  topic: string;
  partition: number;
  offset: number;
  timestampMs: number;
  key: Buffer | null;
  value: Buffer | null;
  headers: Record<string, string>;
}

function toRecord(topic: string, partition: number, message: KafkaMessage): ConsumedRecord {
  const headers = Object.entries(message.headers ?? {}).map(([name, value]) => [name, String(value ?? '')]);
  return {
    topic,
    partition,
    offset: Number(message.offset),
    timestampMs: Number(message.timestamp),
    key: message.key,
    value: message.value,
    headers: Object.fromEntries(headers),
  };
}

/**
 * Reads as a subscriber would, in an ordinary consumer group, until `signal` aborts. It is for topics
 * that are neither transactional nor compacted: kafkajs's consumer misreads those, and a Reader does not.
 */
export async function consumeTopics(
  connection: KafkaConnection,
  { topics, groupId, fromBeginning, signal }: ConsumeOptions,
  onRecord: (record: ConsumedRecord) => void | Promise<void>,
): Promise<void> {
  const consumer = new Kafka({
    clientId: 'weir-consume',
    brokers: connection.brokers,
    ...securityOptions(connection),
    connectionTimeout: 10_000,
    logLevel: logLevel.NOTHING,
  }).consumer({ groupId, allowAutoTopicCreation: false, maxWaitTimeInMs: 500 });
  const failure = new AbortController();
  const stopped = AbortSignal.any([signal, failure.signal]);
  consumer.on(consumer.events.CRASH, ({ payload }) => {
    if (!payload.restart) failure.abort(payload.error);
  });

  try {
    await consumer.connect();
    await consumer.subscribe({ topics, fromBeginning });
    await consumer.run({
      // Only what `onRecord` has taken is committed.
      eachBatchAutoResolve: false,
      eachBatch: async ({ batch, resolveOffset, heartbeat }) => {
        for (const message of batch.messages) {
          if (stopped.aborted) return;
          try {
            await onRecord(toRecord(batch.topic, batch.partition, message));
          } catch (error) {
            return failure.abort(error);
          }
          resolveOffset(message.offset);
          await heartbeat();
        }
      },
    });
    if (!stopped.aborted) await once(stopped, 'abort');
  } finally {
    await consumer.disconnect();
  }
  failure.signal.throwIfAborted();
}
