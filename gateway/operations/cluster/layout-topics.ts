/** What a resharding does to Kafka's topics. Any number of gateways may do it at once, and do it again. */

import type { Logger } from 'pino';
import { appendInOrder } from '../../../shared/kafka/append-in-order.ts';
import type { KafkaAdmin, KafkaClient } from '../../../shared/kafka/client.ts';
import { earlierCountsOf, type Layout, layoutOf, shardsOf } from '../../../shared/layout.ts';
import { encodeLaneMark } from '../../../shared/sources/lane-mark.ts';
import { ARCHIVED_GROUP, layoutTopics, topicsOf } from '../../../shared/topics.ts';
import { prepareTopic, type TopicServers } from '../../sync/own-topics.ts';
import { readMarks } from '../../sync/read-marks.ts';

interface Servers {
  kafka: Pick<KafkaClient, 'openReader' | 'openAppender'> & {
    admin: TopicServers['kafka']['admin'] &
      Pick<KafkaAdmin, 'deleteTopics' | 'groupOffsets' | 'commitGroupOffsets'>;
  };
  log: Pick<Logger, 'warn'>;
}

/** Whether an archiver has lately followed the layout's logs. */
export async function isArchived({ kafka }: Servers, layout: Layout): Promise<boolean> {
  return (await kafka.admin.groupOffsets(ARCHIVED_GROUP, topicsOf(layout).shardLog)).size > 0;
}

export async function createTopics(servers: Servers, from: Layout, to: Layout): Promise<void> {
  const { admin } = servers.kafka;
  await Promise.all(layoutTopics(to).map((topic) => prepareTopic(servers, topic)));
  if (!(await isArchived(servers, from))) return;
  // With no position here, the new shards would trim their logs before the archiver got to them.
  const topic = topicsOf(to).shardLog;
  const positions = shardsOf(to).map(({ index }) => ({ topic, partition: index, offset: 0 }));
  await admin.commitGroupOffsets(ARCHIVED_GROUP, positions);
}

/**
 * Gives the new layout's intake its starting places. A mark that is read before the split stands only for events that
 * lie before the split in their logs. A later one may stand for events that no shard will ever read, so `isUnsplit` is
 * asked after the reading, and nothing is copied unless it holds.
 */
export async function copyMarks(
  servers: Servers,
  { from, to, isUnsplit }: { from: Layout; to: Layout; isUnsplit(): Promise<boolean> },
  signal: AbortSignal,
): Promise<void> {
  const marks = await readMarks(servers, from, signal);
  if (marks.length === 0 || !(await isUnsplit())) return;
  const appender = servers.kafka.openAppender();
  const target = { topic: topicsOf(to).progress, partition: 0, signal, log: servers.log };
  await appendInOrder(appender, target, marks.map(encodeLaneMark)).finally(() => appender.close());
  signal.throwIfAborted();
}

/** `layout` must be the oldest that is still at work. */
export function deleteEarlierTopics({ kafka }: Servers, layout: Layout): Promise<void> {
  return kafka.admin.deleteTopics(
    earlierCountsOf(layout).flatMap((count) => Object.values(topicsOf(layoutOf(layout, count)))),
  );
}
