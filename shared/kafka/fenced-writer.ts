/**
 * Transactions on one partition, under one transactional id.
 *
 * The coordinator's word is not taken for a transaction's end: while a partition has no leader, Kafka 4 can
 * drop the marker and call the transaction complete (KAFKA-20734), which stops every reader there for good. So:
 *
 *     a commit resolves only once the partition shows it      ⇒  an open transaction was never acknowledged
 *     a new writer aborts whatever it finds open              ⇐  and so may always be thrown away
 */
import { encodeBatch, maxRecordBytes, TARGET_BATCH_BYTES } from './batch-encoder.ts';
import { baseOffsetIn, partitionName, produceRequest, type TopicPartition } from './data-requests.ts';
import { briefly, check, NotYetVisibleError, REPEAT_WRITE_CODES } from './errors.ts';
import { apis } from './kafkajs-internals.ts';
import type { FencedWriter, OutgoingRecord } from './log.ts';
import { endOffsetOf } from './offsets.ts';
import type { Sockets } from './sockets.ts';
import { recycle } from './spare-buffers.ts';
import type { Topology } from './topology.ts';

const TRANSACTION_TIMEOUT_MS = 120_000;
const SEQUENCE_MODULUS = 2 ** 31;

interface Producer {
  transactionalId: string;
  producerId: string;
  producerEpoch: number;
}

function* inBatches(records: readonly OutgoingRecord[]): Generator<OutgoingRecord[]> {
  let start = 0;
  let bytes = 0;
  for (let index = 0; index < records.length; index++) {
    const recordBytes = maxRecordBytes(records[index]);
    if (index > start && bytes + recordBytes > TARGET_BATCH_BYTES) {
      yield records.slice(start, index);
      start = index;
      bytes = 0;
    }
    bytes += recordBytes;
  }
  if (start < records.length) yield records.slice(start);
}

export class TransactionalWriter implements Pick<FencedWriter, 'commit'> {
  readonly #topology: Topology;
  readonly #sockets: Sockets;
  readonly #producer: Producer;
  readonly #target: TopicPartition;
  readonly #name: string;
  #nextSequence = 0;
  /** Each commit follows on the last, so one rejection rejects all that come after. */
  #lastCommit: Promise<unknown> = Promise.resolve();

  /** The coordinator answers CONCURRENT_TRANSACTIONS until the last writer's transaction is finished. */
  static async open(
    topology: Topology,
    sockets: Sockets,
    transactionalId: string,
    target: TopicPartition,
  ): Promise<TransactionalWriter> {
    const request = apis.initProducerId({ transactionalId, transactionTimeout: TRANSACTION_TIMEOUT_MS });
    const writer = await topology.onCoordinator('transaction', transactionalId, async (address) => {
      const answer = await sockets.send(address, request);
      check(answer, `Writer ${transactionalId}`);
      const { producerId, producerEpoch } = answer;
      return new TransactionalWriter(
        topology,
        sockets,
        { transactionalId, producerId, producerEpoch },
        target,
      );
    });
    await writer.#abortLeftovers();
    return writer;
  }

  private constructor(topology: Topology, sockets: Sockets, producer: Producer, target: TopicPartition) {
    this.#topology = topology;
    this.#sockets = sockets;
    this.#producer = producer;
    this.#target = target;
    this.#name = partitionName(target.topic, target.partition);
  }

  commit(records: readonly OutgoingRecord[]): Promise<{ nextOffset: number }> {
    const commit = this.#lastCommit.then(async () => {
      await this.#begin();
      let nextOffset: number | undefined;
      for (const batch of inBatches(records)) nextOffset = await this.#write(batch);
      nextOffset ??= await this.#endOffset('written');
      await this.#end('commit', nextOffset);
      return { nextOffset };
    });
    this.#lastCommit = commit;
    return commit;
  }

  /** Writers of one id share a producer id, so the marker of an empty transaction ends a predecessor's too. */
  async #abortLeftovers(): Promise<void> {
    const writtenOffset = await this.#endOffset('written');
    if ((await this.#endOffset('stable')) >= writtenOffset) return;
    await this.#begin();
    await this.#end('abort', writtenOffset);
  }

  #begin(): Promise<void> {
    const { topic, partition } = this.#target;
    const request = apis.addPartitionsToTxn({
      ...this.#producer,
      topics: [{ topic, partitions: [partition] }],
    });
    return this.#topology.onCoordinator('transaction', this.#producer.transactionalId, async (address) => {
      const { errors } = await this.#sockets.send(address, request);
      check(errors[0].partitionErrors[0], this.#name);
    });
  }

  /** A batch that is sent again is the same bytes, which the broker knows by their sequence. */
  async #write(records: OutgoingRecord[]): Promise<number> {
    const { transactionalId, producerId, producerEpoch } = this.#producer;
    const { topic, partition } = this.#target;
    const stamp = { producerId: BigInt(producerId), producerEpoch, baseSequence: this.#nextSequence };
    this.#nextSequence = (this.#nextSequence + records.length) % SEQUENCE_MODULUS;
    const batch = encodeBatch(records, Date.now(), stamp);
    const request = produceRequest([{ topic, partition, batch }], transactionalId);
    const send = (): Promise<number> =>
      this.#topology.onLeader(topic, partition, async (address) =>
        baseOffsetIn(await this.#sockets.send(address, request), this.#name),
      );
    const baseOffset = await briefly(send, REPEAT_WRITE_CODES);
    recycle(batch);
    return baseOffset + records.length;
  }

  #endOffset(kind: 'written' | 'stable'): Promise<number> {
    const { topic, partition } = this.#target;
    return this.#topology.onLeader(topic, partition, (address, leaderEpoch) =>
      endOffsetOf(this.#sockets, address, { topic, partition, leaderEpoch }, kind),
    );
  }

  async #end(outcome: 'commit' | 'abort', throughOffset: number): Promise<void> {
    const { transactionalId } = this.#producer;
    const request = apis.endTxn({ ...this.#producer, transactionResult: outcome === 'commit' });
    await this.#topology.onCoordinator('transaction', transactionalId, async (address) =>
      check(await this.#sockets.send(address, request), `Writer ${transactionalId}`),
    );
    await briefly(async () => {
      if ((await this.#endOffset('stable')) >= throughOffset) return;
      throw new NotYetVisibleError(
        `The ${outcome} of writer ${transactionalId} has not reached ${this.#name}`,
      );
    });
  }
}
