import { findDivergence } from '../../shared/kafka/leader-trail.ts';
import {
  LogTruncatedError,
  OffsetOutOfRangeError,
  TopicReplacedError,
  UnknownTopicError,
} from '../../shared/kafka/log.ts';
import { configsOfInternal } from '../../shared/topics.ts';

const toBuffer = (data) => (data === null ? null : Buffer.from(data));

function view({ offset, timestampMs, key, value }) {
  return {
    offset,
    timestampMs,
    bytes: value,
    valueStart: value === null ? -1 : 0,
    valueEnd: value === null ? -1 : value.length,
    key: () => key,
    value: () => value,
    headers: () => ({}),
  };
}

class Partition {
  /** Every record ever stored, for the checks at the end. */
  history = [];
  /** What a reader can still get. */
  records = [];
  earliestOffset = 0;
  endOffset = 0;
  waiters = new Set();
  topicId = 'first';
  /** Where each leader's records start. */
  leaders = [{ epoch: 0, startOffset: 0 }];

  append(records, isTransaction = false) {
    for (const { key, value, timestampMs = 0 } of records) {
      const record = { offset: this.endOffset++, timestampMs, key: toBuffer(key), value: toBuffer(value) };
      this.records.push(record);
      this.history.push(record);
    }
    const nextOffset = this.endOffset;
    if (isTransaction) this.endOffset++;
    for (const wake of [...this.waiters]) wake();
    return { nextOffset };
  }

  compact() {
    const latest = new Map(this.records.map((record) => [String(record.key), record]));
    this.records = this.records.filter((record) => latest.get(String(record.key)) === record);
  }

  trim(beforeOffset) {
    this.earliestOffset = Math.max(this.earliestOffset, beforeOffset);
    this.records = this.records.filter(({ offset }) => offset >= beforeOffset);
  }

  /** A new leader, which has only what lies before `endOffset`. */
  elect(endOffset = this.endOffset) {
    const epoch = this.leaders.at(-1).epoch + 1;
    this.leaders = this.leaders.filter(({ startOffset }) => startOffset < endOffset);
    this.leaders.push({ epoch, startOffset: endOffset });
    this.records = this.records.filter(({ offset }) => offset < endOffset);
    this.endOffset = endOffset;
    this.earliestOffset = Math.min(this.earliestOffset, endOffset);
    for (const wake of [...this.waiters]) wake();
  }

  /** Empties it, as if its topic had been made again. */
  replace() {
    this.elect(0);
    this.leaders = [{ epoch: 0, startOffset: 0 }];
    this.topicId += ' again';
  }

  /** Rejects as Weir's reader does if the log has lost some of what `trail` has read. */
  async checkTrail(offset, trail) {
    const { leaders, earliestOffset, endOffset } = this;
    const divergence = await findDivergence(trail, offset, async (asked) => {
      const next = leaders.findIndex(({ epoch }) => epoch > asked);
      if (next < 0) return undefined;
      return { leaderEpoch: leaders[next - 1]?.epoch ?? asked, endOffset: leaders[next].startOffset };
    });
    if (divergence) throw new LogTruncatedError('a partition', offset, earliestOffset, endOffset, divergence);
  }

  #spans(fromOffset, toOffset) {
    return this.leaders
      .map(({ epoch, startOffset }, index) => [
        epoch,
        Math.max(startOffset, fromOffset),
        Math.min(this.leaders[index + 1]?.startOffset ?? Infinity, toOffset),
      ])
      .filter(([, start, end]) => start < end);
  }

  fetch(offset, maxRecords, requestedAtMs) {
    if (offset < this.earliestOffset || offset > this.endOffset) {
      throw new OffsetOutOfRangeError('a partition', offset, this.earliestOffset, this.endOffset);
    }
    const first = this.records.findLastIndex((record) => record.offset < offset) + 1;
    const records = this.records.slice(first, first + maxRecords);
    const nextOffset = this.records[first + maxRecords]?.offset ?? this.endOffset;
    return {
      forEach: (visit) => records.map(view).forEach(visit),
      nextOffset,
      topicId: this.topicId,
      spans: this.#spans(offset, nextOffset),
      caughtUp: nextOffset === this.endOffset,
      requestedAtMs,
    };
  }
}

/** Kafka's logs and fencing, behind a network that delays calls, loses them, and loses their answers. */
export class Broker {
  topics = new Map();
  /** Those that have been deleted too. */
  everyTopic = new Map();
  /** Appends to these topics are refused. */
  brokenTopics = new Set();
  /** Reads of these topics fail, so that one source falls behind the others. */
  unreadableTopics = new Set();
  failureRate = 0;
  downUntilMs = 0;
  fencedCommits = 0;
  #epochs = new Map();

  constructor(world) {
    this.world = world;
  }

  /** Creates the topic, or adds partitions to it. */
  ensureTopic(name, count) {
    const partitions = this.topics.get(name) ?? [];
    while (partitions.length < count) partitions.push(new Partition());
    this.topics.set(name, partitions);
    if (!this.everyTopic.has(name)) this.everyTopic.set(name, partitions);
  }

  deleteTopic(name) {
    const partitions = this.topics.get(name) ?? [];
    this.topics.delete(name);
    for (const wake of partitions.flatMap(({ waiters }) => [...waiters])) wake();
  }

  partition(topic, index) {
    const partition = this.topics.get(topic)?.[index];
    if (partition === undefined) throw new UnknownTopicError(topic);
    return partition;
  }

  /** `serve` runs on the broker, and calls `answer` with a function that computes the result. */
  call(serve) {
    const { world } = this;
    const { random, current: process } = world;
    const latencyMs = () =>
      random.chance(this.failureRate) ? random.between(100, 2500) : random.between(1, 15);
    return new Promise((resolve, reject) => {
      const fail = (error) => world.after(latencyMs(), process, () => reject(error));
      if (world.nowMs < this.downUntilMs) return fail(new Error('the broker is down'));
      const isLost = random.chance(this.failureRate);
      if (isLost) fail(new Error('timed out'));
      // A call that has timed out may still arrive, even after its retry.
      if (isLost && random.chance(0.5)) return;
      world.after(isLost ? random.between(1, 4000) : latencyMs(), null, () =>
        serve((compute) => {
          try {
            const result = compute();
            if (!isLost) world.after(latencyMs(), process, () => resolve(result));
          } catch (error) {
            if (!isLost) fail(error);
          }
        }),
      );
    });
  }

  /** The ports of one matcher. */
  client(group) {
    const { world } = this;
    const request = (compute) => this.call((answer) => answer(compute));
    const close = async () => {};
    return {
      admin: {
        partitionCounts: (topics) =>
          request(
            () =>
              new Map(
                topics
                  .filter((name) => this.topics.has(name))
                  .map((name) => [name, this.topics.get(name).length]),
              ),
          ),
        trim: (topic, index, beforeOffset) => request(() => this.partition(topic, index).trim(beforeOffset)),
        ensureTopic: ({ name, partitions }) => request(() => this.ensureTopic(name, partitions)),
        // Nobody but Weir makes topics here, so each has its settings from the start.
        topicConfigs: async (topic) => configsOfInternal(topic),
        deleteTopics: (names) => request(() => names.map((name) => this.deleteTopic(name))),
        offsets: (topic) =>
          request(() => {
            this.partition(topic, 0);
            return this.topics
              .get(topic)
              .map(({ earliestOffset, endOffset }, partition) => ({ partition, earliestOffset, endOffset }));
          }),
        offsetAtTime: (topic, index, timeMs) =>
          request(
            () =>
              this.partition(topic, index).records.find(({ timestampMs }) => timestampMs >= timeMs)?.offset,
          ),
        commitGroupOffsets: async () => {},
        groupOffsets: async () => new Map(),
      },
      openAppender: () => ({
        close,
        append: (topic, index, records) =>
          request(() => {
            if (this.brokenTopics.has(topic)) throw new Error(`${topic} is broken`);
            this.partition(topic, index).append(records);
          }),
      }),
      openReader: ({ maxWaitMs = 500 } = {}) => ({
        close,
        read: (topic, index, offset, topicId, trail = []) => {
          const requestedAtMs = world.nowMs;
          return this.call((answer) => {
            const partition = this.topics.get(topic)?.[index];
            if (partition === undefined) return answer(() => this.partition(topic, index));
            const respond = async () => {
              const { leaders } = partition;
              const cut = await partition.checkTrail(offset, trail).catch((error) => error);
              // Kafka would fence the fetch, and the reader would check again.
              if (partition.leaders !== leaders) return respond();
              answer(() => {
                if (!this.topics.has(topic)) throw new UnknownTopicError(topic);
                if (this.unreadableTopics.has(topic)) throw new Error(`${topic} has no leader`);
                const { earliestOffset, endOffset } = partition;
                if ((topicId ?? partition.topicId) !== partition.topicId)
                  throw new TopicReplacedError('a partition', offset, earliestOffset, endOffset);
                if (cut) throw cut;
                // A fetch that is throttled, or has no room left for this partition, is answered with no records.
                const maxRecords = world.random.chance(10 * this.failureRate)
                  ? 0
                  : world.random.between(1, 40);
                return partition.fetch(offset, maxRecords, requestedAtMs);
              });
            };
            if (offset !== partition.endOffset) return respond();
            const wake = () => {
              timeout.run = null;
              partition.waiters.delete(wake);
              respond();
            };
            // Empty reads of Weir's own topics change nothing, so they are made rare.
            const timeout = world.after(
              topic.startsWith('weir.') && maxWaitMs > 100 ? 30_000 : maxWaitMs,
              null,
              wake,
            );
            partition.waiters.add(wake);
          });
        },
      }),
      openFencedWriter: async (id, topic, index) => {
        const epoch = await request(() => this.#epochs.set(id, (this.#epochs.get(id) ?? 0) + 1).get(id));
        const commit = (records) =>
          request(() => {
            if (this.#epochs.get(id) === epoch) return this.partition(topic, index).append(records, true);
            this.fencedCommits++;
            throw new Error('fenced');
          });
        return { commit, close };
      },
      joinGroup: (options) => group.join(options),
    };
  }
}
