/**
 *   append calls ─▶ a queue for each partition ─▶ one batch at a time ─▶ a backlog for each broker ─▶ Produce
 *
 * A partition has at most one batch under way, which keeps its order. A backlog has at most one request
 * in flight, and whatever gathers meanwhile makes up the next.
 */
import { setImmediate as nextTurn } from 'node:timers/promises';
import { encodeBatch, maxRecordBytes, TARGET_BATCH_BYTES } from './batch-encoder.ts';
import { baseOffsetIn, type Produced, partitionName, produceRequest } from './data-requests.ts';
import { KafkaError } from './errors.ts';
import type { Appender, OutgoingRecord } from './log.ts';
import type { Sockets } from './sockets.ts';
import { recycle } from './spare-buffers.ts';
import type { Topology } from './topology.ts';

const MAX_REQUEST_BYTES = 16 * 2 ** 20;

interface Call {
  records: readonly OutgoingRecord[];
  bytes: number;
  resolve(): void;
  reject(error: unknown): void;
}

interface Shipment {
  topic: string;
  partition: number;
  /** Called as the request leaves, so that the batch takes in every call made until then. */
  seal(): Buffer;
  resolve(answer: Promise<Map<string, Produced>>): void;
}

/** Removes the leading items that fit in `maxBytes`, and always at least one. */
function takeUpTo<T>(queue: T[], maxBytes: number, bytesOf: (item: T) => number): T[] {
  let bytes = 0;
  const firstLeft = queue.findIndex((item, index) => {
    bytes += bytesOf(item);
    return index > 0 && bytes > maxBytes;
  });
  return queue.splice(0, firstLeft < 0 ? queue.length : firstLeft);
}

/** Records are encoded when they are sent, so their bytes must stay as they are until `append` settles. */
export class BatchingAppender implements Appender {
  readonly #topology: Topology;
  readonly #sockets: Sockets;
  /** Both hold an entry only while a loop is draining it. */
  readonly #queues = new Map<string, Call[]>();
  readonly #backlogs = new Map<string, Shipment[]>();

  constructor(topology: Topology, sockets: Sockets) {
    this.#topology = topology;
    this.#sockets = sockets;
  }

  append(topic: string, partition: number, records: readonly OutgoingRecord[]): Promise<void> {
    return new Promise((resolve, reject) => {
      this.#sockets.throwIfClosed();
      if (records.length === 0) return resolve();
      const bytes = records.reduce((sum, record) => sum + maxRecordBytes(record), 0);
      const call = { records, bytes, resolve, reject };
      const queue = this.#queues.get(partitionName(topic, partition));
      if (queue) queue.push(call);
      else void this.#drainQueue(topic, partition, [call]);
    });
  }

  async #drainQueue(topic: string, partition: number, queue: Call[]): Promise<void> {
    const name = partitionName(topic, partition);
    this.#queues.set(name, queue);
    while (queue.length > 0) {
      let calls: Call[] | undefined;
      let batch: Buffer | undefined;
      const seal = (): Buffer => {
        calls ??= takeUpTo(queue, TARGET_BATCH_BYTES, (call) => call.bytes);
        batch ??= encodeBatch(
          calls.flatMap((call) => call.records),
          Date.now(),
        );
        return batch;
      };
      try {
        await this.#topology.onLeader(topic, partition, async (address) =>
          baseOffsetIn(await this.#ship(address, topic, partition, seal), name),
        );
        if (batch) recycle(batch);
        for (const call of calls ?? []) call.resolve();
      } catch (error) {
        // Unless the broker refused this very batch, those behind it would only wait to fail alike.
        const behind = calls && error instanceof KafkaError ? [] : queue.splice(0);
        for (const call of [...(calls ?? []), ...behind]) call.reject(error);
      }
    }
    this.#queues.delete(name);
  }

  #ship(
    address: string,
    topic: string,
    partition: number,
    seal: () => Buffer,
  ): Promise<Map<string, Produced>> {
    return new Promise((resolve) => {
      const shipment = { topic, partition, seal, resolve };
      const backlog = this.#backlogs.get(address);
      if (backlog) backlog.push(shipment);
      else void this.#drainBacklog(address, [shipment]);
    });
  }

  async #drainBacklog(address: string, backlog: Shipment[]): Promise<void> {
    this.#backlogs.set(address, backlog);
    for (await nextTurn(); backlog.length > 0; await nextTurn()) {
      const shipments = takeUpTo(backlog, MAX_REQUEST_BYTES, ({ seal }) => seal().length);
      const batches = shipments.map(({ topic, partition, seal }) => ({ topic, partition, batch: seal() }));
      const answer = this.#sockets.send(address, produceRequest(batches, null));
      for (const shipment of shipments) shipment.resolve(answer);
      await answer.catch(() => {
        for (const shipment of backlog.splice(0)) shipment.resolve(answer);
      });
    }
    this.#backlogs.delete(address);
  }
}
