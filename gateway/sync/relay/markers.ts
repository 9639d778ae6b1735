import type { Change } from '../../../shared/config/change.ts';
import { layoutAfter } from '../../../shared/config/change.ts';
import type { KafkaClient } from '../../../shared/kafka/client.ts';
import { UnknownTopicError } from '../../../shared/kafka/log.ts';
import { type ClusterLayout, firstLayout, type Layout, layoutOf, shardsOf } from '../../../shared/layout.ts';
import { encodeMarker } from '../../../shared/shard-log/entry.ts';
import { topicsOf } from '../../../shared/topics.ts';

/** Writes "config is now N" to the shards' logs, whichever layout they have. */
export class Markers {
  /** The last number that every shard of the present layout has been told. */
  marked = -1;
  readonly #appender: ReturnType<KafkaClient['openAppender']>;
  #layout: ClusterLayout;
  #owesSplit = false;

  constructor(kafka: Pick<KafkaClient, 'openAppender'>, firstShardCount: number) {
    this.#appender = kafka.openAppender();
    this.#layout = firstLayout(firstShardCount);
  }

  /** The changes must be published. */
  followLayout(changes: readonly Change[]): void {
    const layout = layoutAfter(changes);
    if (layout === undefined) return;
    this.#layout = layout;
    this.#owesSplit = true;
    this.marked = -1;
  }

  /** The split does not wait for `number` to reach it: intake has left the earlier shards, so only their heirs can go on. */
  async mark(number: number): Promise<void> {
    await this.#markSplit();
    if (number <= this.marked) return;
    await this.#write(this.#layout, number);
    this.marked = number;
  }

  close(): Promise<void> {
    return this.#appender.close();
  }

  /**
   * The earlier logs are deleted once the database says that the growth has ended. That change may be the next to be
   * published, so their absence must not stop the relay. It may also be a broker's passing mistake, so it tries again.
   */
  async #markSplit(): Promise<void> {
    const { growth } = this.#layout;
    if (!growth || !this.#owesSplit) return;
    try {
      await this.#write(layoutOf(this.#layout, growth.fromShardCount), growth.splitNumber);
      this.#owesSplit = false;
    } catch (error) {
      if (!(error instanceof UnknownTopicError)) throw error;
    }
  }

  async #write(layout: Layout, number: number): Promise<void> {
    const [topic, marker] = [topicsOf(layout).shardLog, [{ key: null, value: encodeMarker(number) }]];
    await Promise.all(shardsOf(layout).map(({ index }) => this.#appender.append(topic, index, marker)));
  }
}
