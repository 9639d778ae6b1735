import { decodeBatches } from './batch-decoder.ts';
import { type FetchLimits, partitionName } from './data-requests.ts';
import { Code, check } from './errors.ts';
import { FetchLane } from './fetch-lane.ts';
import { type Fetched, OffsetOutOfRangeError, type Reader, TopicReplacedError } from './log.ts';
import { listOffsets } from './offsets.ts';
import type { Sockets } from './sockets.ts';
import type { Topology } from './topology.ts';

export class FetchingReader implements Reader {
  readonly #topology: Topology;
  readonly #sockets: Sockets;
  readonly #limits: FetchLimits;
  readonly #lanes = new Map<string, FetchLane>();
  readonly #pendingRejections = new Set<(error: Error) => void>();

  constructor(topology: Topology, sockets: Sockets, limits: FetchLimits) {
    this.#topology = topology;
    this.#sockets = sockets;
    this.#limits = limits;
  }

  read(topic: string, partition: number, offset: number, topicId?: string): Promise<Fetched> {
    return new Promise((resolve, reject) => {
      this.#sockets.throwIfClosed();
      // Such a number could not be encoded, and would fail every read in its request.
      if (!Number.isSafeInteger(offset)) throw new RangeError(`${offset} is not an offset`);
      this.#pendingRejections.add(reject);
      this.#topology
        .onLeader(topic, partition, async (address) => {
          if (topicId !== undefined && (await this.#isReplaced(topic, topicId))) {
            const [{ earliestOffset, endOffset }] = await listOffsets(this.#sockets, address, topic, [
              partition,
            ]);
            throw new TopicReplacedError(partitionName(topic, partition), offset, earliestOffset, endOffset);
          }
          return this.#readFrom(address, topic, partition, offset);
        })
        .then(resolve, reject)
        .finally(() => this.#pendingRejections.delete(reject));
    });
  }

  /** Rejects pending reads, even those that are still looking for their leader. */
  abandonReads(): void {
    for (const reject of this.#pendingRejections) reject(new Error('The Kafka reader is closed'));
  }

  async #isReplaced(topic: string, topicId: string): Promise<boolean> {
    const differs = (): boolean => (this.#topology.topicId(topic) ?? topicId) !== topicId;
    // The caller's id may be the newer one.
    if (differs()) await this.#topology.lookUp(topic);
    return differs();
  }

  async #readFrom(address: string, topic: string, partition: number, offset: number): Promise<Fetched> {
    const lane = this.#lanes.get(address) ?? new FetchLane(address, this.#sockets, this.#limits);
    this.#lanes.set(address, lane);
    const topicId = this.#topology.topicId(topic);
    const outcome = await lane.fetch(topic, partition, offset);

    const name = partitionName(topic, partition);
    if (outcome.errorCode === Code.offsetOutOfRange) {
      const [{ earliestOffset, endOffset }] = await listOffsets(this.#sockets, address, topic, [partition]);
      // If the log has grown past the offset since, it is thrown all the same: those are other records.
      throw new OffsetOutOfRangeError(name, offset, earliestOffset, endOffset);
    }
    check(outcome, name);

    const { forEach, nextOffset } = decodeBatches(outcome.batches, offset, outcome.aborted);
    // The high watermark, unlike the last stable offset, lies beyond any open transaction.
    const caughtUp = nextOffset >= outcome.highWatermark;
    return {
      forEach,
      nextOffset,
      caughtUp,
      topicId,
      requestedAtMs: outcome.requestedAtMs,
      release: outcome.release,
    };
  }
}
