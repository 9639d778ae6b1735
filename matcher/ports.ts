import type { Logger } from 'pino';
import type { KafkaAdmin, KafkaClient, KafkaConnection } from '../shared/kafka/client.ts';
import type { Appender } from '../shared/kafka/log.ts';
import type { Layout } from '../shared/layout.ts';
import type { FetchSchema } from '../shared/sources/schema-registry.ts';

/** A cluster that holds a source's topics. */
export interface SourceCluster extends Pick<KafkaClient, 'openReader'> {
  /** `offsets` is called only for a partitioned source. */
  readonly admin: Pick<KafkaAdmin, 'partitionCounts' | 'offsets' | 'offsetAtTime' | 'commitGroupOffsets'>;
}

/** All that a matcher asks of Kafka. */
export interface MatcherKafka
  extends Pick<KafkaClient, 'openAppender' | 'openReader' | 'openFencedWriter' | 'joinGroup'> {
  readonly admin: SourceCluster['admin'] &
    Pick<KafkaAdmin, 'trim' | 'groupOffsets' | 'ensureTopic' | 'deleteTopics'>;
  /** Called only for a source on another cluster. */
  openCluster(connection: KafkaConnection): SourceCluster & { close(): Promise<void> };
}

/** What every part of one matcher shares. */
export interface WorkerContext {
  readonly kafka: MatcherKafka;
  /** For Weir's own topics. */
  readonly appender: Appender;
  /** Called only for a source with a schema registry. */
  readonly fetchSchema: FetchSchema;
  readonly log: Logger;
  /** Stops the matcher: for what no retry can mend. */
  readonly fail: (error: unknown) => void;
}

/** What the intake of one layout shares. */
export interface IntakeContext extends WorkerContext {
  readonly layout: Layout;
}
