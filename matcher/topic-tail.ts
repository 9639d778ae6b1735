import { follow, readToEnd } from '../shared/kafka/follow.ts';
import type { Fetched } from '../shared/kafka/log.ts';
import { Condition } from '../shared/runtime/condition.ts';
import type { WorkerContext } from './ports.ts';

/** A one-partition topic that a matcher reads whole when it starts, and then follows. */
export class TopicTail {
  private readonly worker: WorkerContext;
  private readonly topic: string;
  private readonly advanced = new Condition();
  private offset = 0;

  constructor(worker: WorkerContext, topic: string) {
    this.worker = worker;
    this.topic = topic;
  }

  async load(signal: AbortSignal, onFetched: (fetched: Fetched) => void): Promise<void> {
    // Its own reader: an empty topic is known to be empty only once the poll has waited out.
    const reader = this.worker.kafka.openReader({ maxWaitMs: 10, maxPartitionBytes: 8 * 2 ** 20 });
    this.offset = await readToEnd(reader, this.position(signal), onFetched).finally(() => reader.close());
  }

  async skipTrimmed(): Promise<void> {
    [{ earliestOffset: this.offset }] = await this.worker.kafka.admin.offsets(this.topic);
  }

  follow(signal: AbortSignal, onFetched: (fetched: Fetched) => void): Promise<void> {
    return follow(this.worker.kafka.openReader({ maxWaitMs: 5000 }), this.position(signal), (fetched) => {
      onFetched(fetched);
      this.offset = fetched.nextOffset;
      this.advanced.notify();
    });
  }

  /** Resolves once `follow` has passed on all that the topic holds now. */
  async catchUp(signal: AbortSignal): Promise<void> {
    const [{ endOffset }] = await this.worker.kafka.admin.offsets(this.topic);
    await this.advanced.until(() => this.offset >= endOffset, signal);
    signal.throwIfAborted();
  }

  private position(signal: AbortSignal): Parameters<typeof follow>[1] {
    return { topic: this.topic, partition: 0, offset: this.offset, signal, log: this.worker.log };
  }
}
