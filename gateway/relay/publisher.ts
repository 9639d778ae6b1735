import type { Logger } from 'pino';
import {
  type ConfigRecord,
  decodeConfigRecord,
  encodeConfigRecord,
} from '../../shared/config/config-record.ts';
import { lastChangeNumber } from '../../shared/database/change-config.ts';
import type { Queryable } from '../../shared/database/database.ts';
import type { KafkaClient } from '../../shared/kafka/client.ts';
import { readToEnd } from '../../shared/kafka/follow.ts';
import type { FencedWriter } from '../../shared/kafka/log.ts';
import { encodeMarker } from '../../shared/shard-log/entry.ts';
import { TOPICS } from '../../shared/topics.ts';
import { MarkerGate, type TagLoadStatus } from './marker-gate.ts';
import { changesAfter, forgetChanges, obsoleteChanges } from './outbox.ts';

const TRANSACTIONAL_ID = 'weir.relay';

export interface PublisherOptions {
  db: Queryable;
  kafka: KafkaClient;
  shardCount: number;
  status: TagLoadStatus;
  log: Logger;
}

/**
 * Copies the outbox to the config topic, and only then tells the shards. After any failure it must be
 * closed: the next one fences it, and learns from the topic what was really stored.
 */
export class Publisher {
  readonly #options: PublisherOptions;
  readonly #writer: FencedWriter;
  readonly #appender: ReturnType<KafkaClient['openAppender']>;
  readonly #gate: MarkerGate;
  #published = 0;
  #marked = -1;
  #horizon = 0;

  static async open(options: PublisherOptions): Promise<Publisher> {
    return new Publisher(options, await options.kafka.openFencedWriter(TRANSACTIONAL_ID, TOPICS.config, 0));
  }

  private constructor(options: PublisherOptions, writer: FencedWriter) {
    this.#options = options;
    this.#writer = writer;
    this.#gate = new MarkerGate(options.status);
    this.#appender = options.kafka.openAppender();
  }

  get published(): number {
    return this.#published;
  }

  /** When it last published nothing but subscriptions. */
  subscribedAtMs = -Infinity;

  get owesMarker(): boolean {
    return this.#marked < this.#published;
  }

  /** Finds where the last relay stopped, and repeats its marker, which may not have reached every shard. */
  async takeOver(signal: AbortSignal): Promise<void> {
    const { db, kafka, log } = this.#options;
    const { earliestOffset } = await kafka.admin.partitionOffsets(TOPICS.config, 0);
    const reader = kafka.openReader({ maxWaitMs: 10 });
    const from = { topic: TOPICS.config, partition: 0, offset: earliestOffset, signal, log };
    await readToEnd(reader, from, (fetched) =>
      fetched.forEach((record) => {
        const decoded = decodeConfigRecord(record);
        this.#note(decoded);
        if (decoded.type === 'change') this.#gate.recall(decoded.change);
      }),
    ).finally(reader.close);
    const last = await lastChangeNumber(db);
    if (last < this.#published) {
      throw new Error(
        `${TOPICS.config} is at change ${this.#published}, but PostgreSQL only at ${last}: ` +
          'the database is an older copy, or belongs to another cluster',
      );
    }
    await this.markShards();
  }

  /** Publishes one batch. False if there was nothing to publish. */
  async publishNext(): Promise<boolean> {
    const changes = await changesAfter(this.#options.db, this.#published);
    if (changes.length === 0) return false;
    if (changes[changes.length - 1].number !== this.#published + changes.length) {
      throw new Error(`${TOPICS.config} has lost changes that the outbox no longer holds`);
    }
    await this.#commit(changes.map((change) => ({ type: 'change', change })));
    if (changes.every(({ kind, value }) => kind === 'subscription' && value !== null))
      this.subscribedAtMs = performance.now();
    for (const change of changes) this.#gate.admit(change, performance.now());
    await this.markShards();
    return true;
  }

  /** Tells the shards of all that is published, as far as the gate lets it. */
  async markShards(): Promise<void> {
    const number = this.#gate.openThrough(this.#published, performance.now());
    if (number <= this.#marked) return;
    const marker = [{ key: null, value: encodeMarker(number) }];
    const shards = Array.from({ length: this.#options.shardCount }, (_, shard) => shard);
    await Promise.all(shards.map((shard) => this.#appender.append(TOPICS.shardLog, shard, marker)));
    this.#marked = number;
  }

  /** Forgets what no checkpoint can need, given that every shard has checkpointed config `checkpointed`. */
  async forgetBefore(checkpointed: number): Promise<void> {
    const horizon = Math.min(checkpointed, this.#published);
    if (horizon <= this.#horizon) return;
    const obsolete = await obsoleteChanges(this.#options.db, horizon);
    const forgotten = obsolete.map((number): ConfigRecord => ({ type: 'forgotten', number }));
    await this.#commit([{ type: 'horizon', number: horizon }, ...forgotten]);
    await forgetChanges(this.#options.db, obsolete);
  }

  async close(): Promise<void> {
    await Promise.all([this.#writer.close(), this.#appender.close()]);
  }

  async #commit(records: readonly ConfigRecord[]): Promise<void> {
    await this.#writer.commit(records.map(encodeConfigRecord));
    for (const record of records) this.#note(record);
  }

  #note(record: ConfigRecord): void {
    if (record.type === 'horizon') this.#horizon = record.number;
    // The newest change may be a deletion that has been compacted away; the horizon then vouches for it.
    this.#published = Math.max(
      this.#published,
      record.type === 'change' ? record.change.number : record.number,
    );
  }
}
