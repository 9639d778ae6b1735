import type { Logger } from 'pino';
import type { KafkaAdmin, KafkaClient } from '../shared/kafka/client.ts';
import type { Appender } from '../shared/kafka/log.ts';

/** All that a matcher asks of Kafka. */
export interface MatcherKafka
  extends Pick<KafkaClient, 'openAppender' | 'openReader' | 'openFencedWriter' | 'joinGroup'> {
  readonly admin: Pick<KafkaAdmin, 'partitionCounts' | 'trim' | 'commitGroupOffsets'>;
}

/** What every part of one matcher shares. */
export interface WorkerContext {
  readonly kafka: MatcherKafka;
  /** For Weir's own topics. */
  readonly appender: Appender;
  readonly shardCount: number;
  readonly log: Logger;
  /** Stops the matcher: for what no retry can mend. */
  readonly fail: (error: unknown) => void;
}
