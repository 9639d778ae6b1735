import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import {
  type FetchedPartition,
  type FetchLimits,
  type FetchPosition,
  fetchRequest,
  partitionName,
} from './data-requests.ts';
import { Code } from './errors.ts';
import type { Sockets } from './sockets.ts';
import { recycle } from './spare-buffers.ts';

/** The wait of a fetch that another read is about to queue behind. */
const SHORT_WAIT_MS = 5;
/** How soon a caller is expected to read again, after getting data and after getting none. */
const RETURN_AFTER_DATA_MS = 100;
const RETURN_AFTER_NOTHING_MS = 20;
/** An empty read rides along with further fetches for this long, so that busy partitions do not spin quiet ones. */
const MIN_EMPTY_READ_MS = 50;
const ANSWER_TIMEOUT_MS = 15_000;

/** A throttled fetch is answered without its partitions. That says nothing of where they end. */
const LEFT_OUT: FetchedPartition = {
  errorCode: Code.none,
  highWatermark: Number.POSITIVE_INFINITY,
  aborted: [],
  batches: Buffer.alloc(0),
};

export type FetchOutcome = FetchedPartition & { requestedAtMs: number; release(): void };

interface Read extends FetchPosition {
  name: string;
  sinceMs: number;
  resolve(outcome: FetchOutcome): void;
  reject(error: unknown): void;
}

/** Gathers the reads that wait on one broker into one Fetch at a time. */
export class BrokerFetcher {
  readonly #address: string;
  readonly #sockets: Sockets;
  readonly #limits: FetchLimits;
  #waiting: Read[] = [];
  #running = false;
  /** Partitions just answered and not yet read again, and until when they are expected back. */
  readonly #expectedUntilMs = new Map<string, number>();
  readonly #lastServedMs = new Map<string, number>();

  constructor(address: string, sockets: Sockets, limits: FetchLimits) {
    this.#address = address;
    this.#sockets = sockets;
    this.#limits = limits;
  }

  fetch({ topic, partition, offset, leaderEpoch }: FetchPosition): Promise<FetchOutcome> {
    return new Promise((resolve, reject) => {
      const name = partitionName(topic, partition);
      this.#expectedUntilMs.delete(name);
      this.#waiting.push({
        topic,
        partition,
        name,
        offset,
        leaderEpoch,
        sinceMs: performance.now(),
        resolve,
        reject,
      });
      if (!this.#running) void this.#run();
    });
  }

  async #run(): Promise<void> {
    this.#running = true;
    for (await nextTurn(); this.#waiting.length > 0; await nextTurn()) {
      const { reads, positions } = this.#take();
      const hurry = this.#waiting.length > 0 || this.#expectsReads();
      const maxWaitMs = hurry ? Math.min(SHORT_WAIT_MS, this.#limits.maxWaitMs) : this.#limits.maxWaitMs;
      const request = fetchRequest(positions, { ...this.#limits, maxWaitMs });
      const requestedAtMs = Date.now();
      try {
        const answer = await this.#sockets.send(this.#address, request, maxWaitMs + ANSWER_TIMEOUT_MS);
        const holders = new Set(reads.filter(({ name }) => answer.get(name)?.batches.length));
        for (const read of reads) {
          const fetched = answer.get(read.name) ?? LEFT_OUT;
          const release = (): void => {
            if (holders.delete(read) && holders.size === 0) recycle(fetched.batches);
          };
          this.#settle(read, { ...fetched, requestedAtMs, release });
        }
        await this.#letGather([...answer.values()], requestedAtMs);
      } catch (error) {
        for (const read of [...reads, ...this.#waiting.splice(0)]) read.reject(error);
      }
    }
    this.#running = false;
  }

  /**
   * A fetch names a partition once, so a read of it at another offset waits for the next. The least
   * recently served go first, because only the first with data is sure to get a batch of any size.
   */
  #take(): { reads: Read[]; positions: Read[] } {
    const servedMs = (read: Read): number => this.#lastServedMs.get(read.name) ?? 0;
    const positions = new Map<string, Read>();
    const reads: Read[] = [];
    for (const read of this.#waiting.splice(0).sort((a, b) => servedMs(a) - servedMs(b))) {
      const position = positions.get(read.name) ?? read;
      positions.set(read.name, position);
      const isSame = position.offset === read.offset && position.leaderEpoch === read.leaderEpoch;
      (isSame ? reads : this.#waiting).push(read);
    }
    return { reads, positions: [...positions.values()] };
  }

  /** A request costs both ends as much as a thousand records, so a trickle is not asked for again at once. */
  async #letGather(answers: readonly FetchedPartition[], requestedAtMs: number): Promise<void> {
    const { gatherMs = 0, maxPartitionBytes } = this.#limits;
    const mostBytes = answers.reduce((most, { batches }) => Math.max(most, batches.length), 0);
    const leftMs = Math.min(gatherMs, requestedAtMs + gatherMs - Date.now());
    if (leftMs > 0 && mostBytes > 0 && mostBytes < maxPartitionBytes / 2) await sleep(leftMs);
  }

  #expectsReads(): boolean {
    const nowMs = performance.now();
    for (const [name, untilMs] of this.#expectedUntilMs) {
      if (untilMs > nowMs) return true;
      this.#expectedUntilMs.delete(name);
    }
    return false;
  }

  #settle(read: Read, fetched: FetchOutcome): void {
    const nowMs = performance.now();
    if (fetched.batches.length > 0) {
      this.#lastServedMs.set(read.name, nowMs);
      this.#expectedUntilMs.set(read.name, nowMs + RETURN_AFTER_DATA_MS);
    } else if (fetched.errorCode === Code.none) {
      if (nowMs - read.sinceMs < Math.min(MIN_EMPTY_READ_MS, this.#limits.maxWaitMs)) {
        this.#waiting.push(read);
        return;
      }
      this.#expectedUntilMs.set(read.name, nowMs + RETURN_AFTER_NOTHING_MS);
    }
    read.resolve(fetched);
  }
}
