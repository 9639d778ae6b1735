import { encodeBatch, maxRecordBytes, TARGET_BATCH_BYTES } from './batch-encoder.ts';
import { baseOffsetIn, partitionName, produceRequest } from './data-requests.ts';
import { check } from './errors.ts';
import { apis } from './kafkajs-internals.ts';
import type { FencedWriter, OutgoingRecord } from './log.ts';
import { listOffsets } from './offsets.ts';
import type { Sockets } from './sockets.ts';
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
  readonly #nextSequences = new Map<string, number>();
  /** Each commit follows on the last, so one rejection rejects all that come after. */
  #lastCommit: Promise<unknown> = Promise.resolve();

  /** The coordinator answers CONCURRENT_TRANSACTIONS until the last writer's transaction is finished. */
  static async open(
    topology: Topology,
    sockets: Sockets,
    transactionalId: string,
  ): Promise<TransactionalWriter> {
    const request = apis.initProducerId({ transactionalId, transactionTimeout: TRANSACTION_TIMEOUT_MS });
    return topology.onCoordinator('transaction', transactionalId, async (address) => {
      const answer = await sockets.send(address, request);
      check(answer, `Writer ${transactionalId}`);
      const { producerId, producerEpoch } = answer;
      return new TransactionalWriter(topology, sockets, { transactionalId, producerId, producerEpoch });
    });
  }

  private constructor(topology: Topology, sockets: Sockets, producer: Producer) {
    this.#topology = topology;
    this.#sockets = sockets;
    this.#producer = producer;
  }

  commit(
    topic: string,
    partition: number,
    records: readonly OutgoingRecord[],
  ): Promise<{ nextOffset: number }> {
    const commit = this.#lastCommit.then(async () => {
      await this.#begin(topic, partition);
      let nextOffset: number | undefined;
      for (const batch of inBatches(records)) nextOffset = await this.#write(topic, partition, batch);
      nextOffset ??= await this.#endOffset(topic, partition);
      await this.#end();
      return { nextOffset };
    });
    this.#lastCommit = commit;
    return commit;
  }

  #begin(topic: string, partition: number): Promise<void> {
    const request = apis.addPartitionsToTxn({
      ...this.#producer,
      topics: [{ topic, partitions: [partition] }],
    });
    return this.#topology.onCoordinator('transaction', this.#producer.transactionalId, async (address) => {
      const { errors } = await this.#sockets.send(address, request);
      check(errors[0].partitionErrors[0], partitionName(topic, partition));
    });
  }

  /** A batch sent again after a leader moves is the same bytes, which the broker knows by their sequence. */
  async #write(topic: string, partition: number, records: OutgoingRecord[]): Promise<number> {
    const { transactionalId, producerId, producerEpoch } = this.#producer;
    const name = partitionName(topic, partition);
    const baseSequence = this.#nextSequences.get(name) ?? 0;
    this.#nextSequences.set(name, (baseSequence + records.length) % SEQUENCE_MODULUS);
    const stamp = { producerId: BigInt(producerId), producerEpoch, baseSequence };
    const batch = encodeBatch(records, Date.now(), stamp);
    const request = produceRequest([{ topic, partition, batch }], transactionalId);
    const baseOffset = await this.#topology.onLeader(topic, partition, async (address) =>
      baseOffsetIn(await this.#sockets.send(address, request), name),
    );
    return baseOffset + records.length;
  }

  async #endOffset(topic: string, partition: number): Promise<number> {
    const [{ endOffset }] = await this.#topology.onLeader(topic, partition, (address) =>
      listOffsets(this.#sockets, address, topic, [partition]),
    );
    return endOffset;
  }

  #end(): Promise<void> {
    const { transactionalId } = this.#producer;
    const request = apis.endTxn({ ...this.#producer, transactionResult: true });
    return this.#topology.onCoordinator('transaction', transactionalId, async (address) =>
      check(await this.#sockets.send(address, request), `Writer ${transactionalId}`),
    );
  }
}
