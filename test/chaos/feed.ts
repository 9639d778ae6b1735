/**
 * A producer whose events are each stored exactly once, and none of which can rightly be late.
 *
 * One batch is under way at a time, to one partition after another, and each is wholly newer than the last.
 * So however long the producer is cut off, all that it has yet to send is newer than all that Weir has read.
 * Within a batch, which arrives at once, the events are shuffled.
 */
import { appendFileSync } from 'node:fs';
import { join } from 'node:path';
import { retry, sleep } from '../../shared/runtime/retry.ts';
import { seeded } from '../support/seeded.ts';

const TICK_MS = 40;
const MAX_BATCH_EVENTS = 4000;
const log = { warn() {} };

class PacedFeed {
  /** The events made so far. All but the last batch are stored. */
  count = 0;
  #running;
  #pace = new AbortController();

  /** Sends steadily until `pause`, making up for any time that it was cut off. */
  flow(eventsPerSecond) {
    const [startMs, startCount] = [performance.now(), this.count];
    this.#pace = new AbortController();
    const { signal } = this.#pace;
    this.#running = (async () => {
      for (; !signal.aborted; await sleep(TICK_MS, signal)) {
        const due = startCount + Math.floor(((performance.now() - startMs) * eventsPerSecond) / 1000);
        await this.send(due - this.count);
      }
    })();
  }

  async pause() {
    this.#pace.abort();
    await this.#running;
  }
}

export class Feed extends PacedFeed {
  #closing = new AbortController();
  #random = seeded(1);
  #batches = 0;

  /** The topic must be empty, and have no other writer. The events are also written to `file`, if given. */
  constructor(kafka, { topic, partitions, eventAt, file }) {
    super();
    Object.assign(this, { kafka, topic, eventAt, file });
    this.appender = kafka.openAppender();
    this.endOffsets = new Array(partitions).fill(0);
  }

  /** Sends this many events as fast as Kafka takes them. */
  async send(count, onlyPartition) {
    for (let left = count; left > 0; left -= MAX_BATCH_EVENTS) {
      const length = Math.min(left, MAX_BATCH_EVENTS);
      const lines = Array.from({ length }, () => JSON.stringify(this.eventAt(this.count++)));
      if (this.file) appendFileSync(this.file, `${lines.join('\n')}\n`);
      await this.#store(
        onlyPartition ?? this.#batches++ % this.endOffsets.length,
        this.#random.shuffle(lines),
      );
    }
  }

  async close() {
    this.#closing.abort();
    await this.pause().catch(() => {});
  }

  async #store(partition, lines) {
    const records = lines.map((value) => ({ key: null, value }));
    let isInDoubt = false;
    await retry({ what: 'produce', signal: this.#closing.signal, log }, async () => {
      if (isInDoubt) {
        const { endOffset } = await this.kafka.admin.partitionOffsets(this.topic, partition);
        if (endOffset > this.endOffsets[partition]) return;
      }
      isInDoubt = true;
      await this.appender.append(this.topic, partition, records);
    });
    this.endOffsets[partition] += lines.length;
  }
}

/** Several topics on one line of time. They too take turns, so a source that has stalled misses nothing older. */
export class Feeds extends PacedFeed {
  #shares;

  /** `shares` gives each topic's part of the events. With a `folder`, each has a file there too. */
  constructor(kafka, { shares, partitions, eventAt, folder }) {
    super();
    this.#shares = shares;
    this.each = Object.keys(shares).map((topic) => {
      const file = folder && join(folder, `${topic}.jsonl`);
      return new Feed(kafka, { topic, partitions, file, eventAt: () => eventAt(this.count++, topic) });
    });
  }

  async send(count, onlyPartition) {
    for (const endCount = this.count + count; this.count < endCount; ) {
      const dueCount = Math.min(endCount, this.count + MAX_BATCH_EVENTS);
      for (const feed of this.each)
        await feed.send(Math.ceil(dueCount * this.#shares[feed.topic]) - feed.count, onlyPartition);
    }
  }

  async close() {
    await Promise.all([...this.each.map((feed) => feed.close()), this.pause().catch(() => {})]);
  }
}
