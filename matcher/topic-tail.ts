import { follow, readToEnd } from '../shared/kafka/follow.ts';
import { extendTrail } from '../shared/kafka/leader-trail.ts';
import { type Fetched, type LeaderTrail, OffsetOutOfRangeError } from '../shared/kafka/log.ts';
import { Condition } from '../shared/runtime/condition.ts';
import type { WorkerContext } from './ports.ts';
import { raiseAlarm } from './raise-alarm.ts';

/** A one-partition topic that a matcher reads whole when it starts, and then follows. */
export class TopicTail {
  private readonly worker: WorkerContext;
  private readonly topic: string;
  private readonly advanced = new Condition();
  private offset = 0;
  private topicId: string | undefined;
  private trail: LeaderTrail = [];

  constructor(worker: WorkerContext, topic: string) {
    this.worker = worker;
    this.topic = topic;
  }

  async load(signal: AbortSignal, onFetched: (fetched: Fetched) => void): Promise<void> {
    // Its own reader: an empty topic is known to be empty only once the poll has waited out.
    const reader = this.worker.kafka.openReader({ maxWaitMs: 10, maxPartitionBytes: 8 * 2 ** 20 });
    await readToEnd(reader, this.position(signal), (fetched) => {
      onFetched(fetched);
      this.pass(fetched);
    }).finally(() => reader.close());
  }

  async skipTrimmed(): Promise<void> {
    [{ earliestOffset: this.offset }] = await this.worker.kafka.admin.offsets(this.topic);
  }

  /** If the topic loses what was read, it rejects: the matcher must start afresh, from what the topic holds. */
  async follow(signal: AbortSignal, onFetched: (fetched: Fetched) => void): Promise<void> {
    const reader = this.worker.kafka.openReader({ maxWaitMs: 5000 });
    try {
      await follow(reader, this.position(signal), (fetched) => {
        onFetched(fetched);
        this.pass(fetched);
        this.advanced.notify();
      });
    } catch (error) {
      // A start that has passed this reader is Weir's own trimming, and no loss.
      if (error instanceof OffsetOutOfRangeError && this.offset >= error.earliestOffset) {
        const message = `Kafka has lost records of ${this.topic} that it had acknowledged: ${error.message}`;
        await raiseAlarm(
          this.worker,
          { id: `${this.topic}/${this.offset}`, code: 'topic-truncated', message },
          signal,
        );
      }
      throw error;
    } finally {
      await reader.close();
    }
  }

  /** Resolves once `follow` has passed on all that the topic holds now. */
  async catchUp(signal: AbortSignal): Promise<void> {
    const [{ endOffset }] = await this.worker.kafka.admin.offsets(this.topic);
    await this.advanced.until(() => this.offset >= endOffset, signal);
    signal.throwIfAborted();
  }

  private pass(fetched: Fetched): void {
    this.offset = fetched.nextOffset;
    if (this.offset > 0)
      [this.topicId, this.trail] = [fetched.topicId, extendTrail(this.trail, fetched.spans)];
  }

  private position(signal: AbortSignal): Parameters<typeof follow>[1] {
    const { topic, offset, topicId, trail } = this;
    return { topic, partition: 0, offset, topicId, trail, signal, log: this.worker.log };
  }
}
