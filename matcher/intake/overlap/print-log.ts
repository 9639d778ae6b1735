import { appendInOrder } from '../../../shared/kafka/append-in-order.ts';
import { readToEnd } from '../../../shared/kafka/follow.ts';
import { type Appender, OffsetOutOfRangeError } from '../../../shared/kafka/log.ts';
import { retry } from '../../../shared/runtime/retry.ts';
import { printsTopic, printsTopicSpec } from '../../../shared/topics.ts';
import type { WorkerContext } from '../../ports.ts';
import { type Chunk, decodeChunk } from './prints.ts';

/** One source's topic of prints. Kafka's retention bounds it, and nobody reads it until the source moves. */
export class PrintLog {
  private readonly worker: WorkerContext;
  private readonly sourceSerial: number;
  private readonly place: { topic: string; partition: number };
  private created: Promise<void> | undefined;
  private reader: ReturnType<WorkerContext['kafka']['openReader']> | undefined;

  constructor(worker: WorkerContext, sourceSerial: number) {
    this.worker = worker;
    this.sourceSerial = sourceSerial;
    this.place = { topic: printsTopic(sourceSerial), partition: 0 };
  }

  /** Spares the first events the wait for the topic. A failure here is met again by `append`. */
  prepare(): void {
    this.onTopic(async () => {}).catch(() => {});
  }

  append(chunks: readonly Buffer[], signal: AbortSignal): Promise<void> {
    const { appender, log } = this.worker;
    const creating: Appender = { append: (...call) => this.onTopic(() => appender.append(...call)) };
    const records = chunks.map((value) => ({ key: null, value }));
    return appendInOrder(creating, { ...this.place, signal, log }, records);
  }

  /**
   * Visits the chunks from `fromOffset` to the end, or all that there are if Kafka does not have that offset.
   * `isWhole` is false in that case.
   */
  async read(
    fromOffset: number,
    signal: AbortSignal,
    visit: (chunk: Chunk, offset: number) => void,
  ): Promise<{ endOffset: number; isWhole: boolean }> {
    const { kafka, log } = this.worker;
    await retry({ what: `create ${this.place.topic}`, signal, log }, () => this.onTopic(async () => {}));
    signal.throwIfAborted();
    this.reader ??= kafka.openReader({ maxWaitMs: 10, maxPartitionBytes: 8 * 2 ** 20 });
    const { reader } = this;
    for (let offset = fromOffset, isWhole = true; ; isWhole = false) {
      try {
        const endOffset = await readToEnd(reader, { ...this.place, offset, signal, log }, (fetched) =>
          fetched.forEach((record) => {
            visit(decodeChunk(record.value() ?? Buffer.alloc(0)), record.offset);
          }),
        );
        return { endOffset, isWhole };
      } catch (error) {
        if (!(error instanceof OffsetOutOfRangeError)) throw error;
        offset = error.earliestOffset;
      }
    }
  }

  async close(): Promise<void> {
    await this.reader?.close();
  }

  /** If this fails, retention empties the topic all the same. */
  delete(): void {
    const { kafka, log } = this.worker;
    kafka.admin
      .deleteTopics([this.place.topic])
      .catch((error: unknown) => log.warn({ cause: String(error) }, `could not delete ${this.place.topic}`));
  }

  /** After a failure the topic is looked for again, as someone may have deleted it. */
  private async onTopic(work: () => Promise<void>): Promise<void> {
    try {
      this.created ??= this.worker.kafka.admin.ensureTopic(printsTopicSpec(this.sourceSerial));
      await this.created;
      await work();
    } catch (error) {
      this.created = undefined;
      throw error;
    }
  }
}
