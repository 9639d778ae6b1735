import { decodeBatches } from './batch-decoder.ts';
import { BrokerFetcher } from './broker-fetcher.ts';
import { type FetchLimits, partitionName } from './data-requests.ts';
import { Code, check, errorFor } from './errors.ts';
import { type EpochEnd, findDivergence } from './leader-trail.ts';
import {
  type Fetched,
  type LeaderTrail,
  LogTruncatedError,
  OffsetOutOfRangeError,
  type Reader,
  TopicReplacedError,
} from './log.ts';
import { endOfEpoch, type LedPartition, OffsetLister } from './offsets.ts';
import type { Sockets } from './sockets.ts';
import type { Topology } from './topology.ts';

/** A read, as it is put to one leader. */
interface Read extends LedPartition {
  name: string;
  address: string;
  offset: number;
  trail: LeaderTrail;
}

export class FetchingReader implements Reader {
  readonly #topology: Topology;
  readonly #sockets: Sockets;
  readonly #limits: FetchLimits;
  readonly #offsets: OffsetLister;
  readonly #fetchers = new Map<string, BrokerFetcher>();
  readonly #pendingRejections = new Set<(error: Error) => void>();
  /** The last answer for each partition. It holds for the leader's whole term, so a quiet partition asks once. */
  readonly #epochEnds = new Map<string, { question: string; end: EpochEnd | undefined }>();

  constructor(topology: Topology, sockets: Sockets, limits: FetchLimits) {
    this.#topology = topology;
    this.#sockets = sockets;
    this.#limits = limits;
    this.#offsets = new OffsetLister(sockets);
  }

  read(
    topic: string,
    partition: number,
    offset: number,
    topicId?: string,
    trail: LeaderTrail = [],
  ): Promise<Fetched> {
    return new Promise((resolve, reject) => {
      this.#sockets.throwIfClosed();
      // Such a number could not be encoded, and would fail every read in its request.
      if (!Number.isSafeInteger(offset)) throw new RangeError(`${offset} is not an offset`);
      this.#pendingRejections.add(reject);
      const name = partitionName(topic, partition);
      this.#topology
        .onLeader(topic, partition, async (address, leaderEpoch) => {
          const read = { topic, partition, name, offset, trail, address, leaderEpoch };
          if (topicId !== undefined && (await this.#isReplaced(topic, topicId)))
            throw new TopicReplacedError(name, offset, ...(await this.#range(read)));
          await this.#checkTrail(read);
          return this.#fetch(read);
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

  async #range(read: Read): Promise<[earliestOffset: number, endOffset: number]> {
    const [{ earliestOffset, endOffset }] = await this.#offsets.list(read.address, [read]);
    return [earliestOffset, endOffset];
  }

  /** The fetch that follows names the same leader epoch, so no election can come between the two unnoticed. */
  async #checkTrail(read: Read): Promise<void> {
    const { name, offset, trail, leaderEpoch } = read;
    const lastEpoch = trail.at(-1)?.[0];
    if (lastEpoch === undefined || leaderEpoch < 0) return;
    if (trail.some(([epoch]) => epoch > leaderEpoch)) {
      this.#topology.askAnotherBroker();
      throw errorFor(Code.fencedLeaderEpoch, name, 'Its metadata names a leader older than one already read');
    }
    if (lastEpoch === leaderEpoch) return;
    const divergence = await findDivergence(trail, offset, (epoch) => this.#endOfEpoch(read, epoch));
    if (divergence) throw new LogTruncatedError(name, offset, ...(await this.#range(read)), divergence);
  }

  async #endOfEpoch(read: Read, epoch: number): Promise<EpochEnd | undefined> {
    const question = [this.#topology.topicId(read.topic), read.leaderEpoch, epoch].join();
    const known = this.#epochEnds.get(read.name);
    if (known?.question === question) return known.end;
    const end = await endOfEpoch(this.#sockets, read.address, read, epoch);
    this.#epochEnds.set(read.name, { question, end });
    return end;
  }

  async #fetch(read: Read): Promise<Fetched> {
    const { address, topic, name, offset, leaderEpoch } = read;
    const fetcher = this.#fetchers.get(address) ?? new BrokerFetcher(address, this.#sockets, this.#limits);
    this.#fetchers.set(address, fetcher);
    const topicId = this.#topology.topicId(topic);
    this.#topology.watchLeader(read);
    const outcome = await fetcher.fetch(read);

    // If the log has grown past the offset since, it is thrown all the same: those are other records.
    if (outcome.errorCode === Code.offsetOutOfRange)
      throw new OffsetOutOfRangeError(name, offset, ...(await this.#range(read)));
    check(outcome, name);

    const { requestedAtMs, release } = outcome;
    const { forEach, nextOffset, spans } = decodeBatches(outcome.batches, offset, outcome.aborted);
    // The high watermark, unlike the last stable offset, lies beyond any open transaction.
    const isAtEnd = nextOffset >= outcome.highWatermark;
    // Records never wait for a witness: the next read does.
    if (isAtEnd && nextOffset === offset) await this.#topology.hearOfLeader(read, requestedAtMs);
    const caughtUp = isAtEnd && this.#topology.isStillLeader(read, requestedAtMs);
    // A reader that starts at the end has no batch to take an epoch from.
    if (caughtUp && spans.length === 0 && read.trail.length === 0) spans.push([leaderEpoch, offset, offset]);
    return {
      forEach,
      nextOffset,
      caughtUp,
      topicId,
      // An epoch that this partition's leaders have not had says nothing of its log.
      spans: spans.filter(([epoch]) => epoch >= 0 && epoch <= leaderEpoch),
      requestedAtMs,
      release,
    };
  }
}
