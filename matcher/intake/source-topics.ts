import type { GroupOffset, PartitionOffsets } from '../../shared/kafka/client.ts';
import { connectionFromProperties } from '../../shared/kafka/connection.ts';
import type { Reader } from '../../shared/kafka/log.ts';
import type { Location } from '../../shared/model/source-cluster.ts';
import type { MatcherKafka, SourceCluster } from '../ports.ts';

/** A source's topics under their own names, on whichever cluster and under whichever prefix they are read. */
export class SourceTopics implements Reader {
  private readonly admin: SourceCluster['admin'];
  private readonly reader: Reader;
  private readonly prefix: string;
  readonly close: () => Promise<void>;

  constructor(own: MatcherKafka, { kafka, topicPrefix }: Location, gatherMs: number) {
    const other = kafka && own.openCluster(connectionFromProperties(kafka));
    const reader = (other ?? own).openReader({ gatherMs });
    this.admin = (other ?? own).admin;
    this.reader = reader;
    this.prefix = topicPrefix;
    this.close = () => (other ?? reader).close();
  }

  read(...[topic, ...position]: Parameters<Reader['read']>): ReturnType<Reader['read']> {
    return this.reader.read(this.prefix + topic, ...position);
  }

  offsetAtTime(topic: string, partition: number, timestampMs: number): Promise<number | undefined> {
    return this.admin.offsetAtTime(this.prefix + topic, partition, timestampMs);
  }

  async partitionCounts(topics: readonly string[]): Promise<Map<string, number>> {
    const counts = await this.admin.partitionCounts(topics.map((topic) => this.prefix + topic));
    return new Map([...counts].map(([topic, count]) => [topic.slice(this.prefix.length), count]));
  }

  offsets(topic: string): Promise<PartitionOffsets[]> {
    return this.admin.offsets(this.prefix + topic);
  }

  commitGroupOffsets(groupId: string, offsets: readonly GroupOffset[]): Promise<void> {
    const named = offsets.map((each) => ({ ...each, topic: this.prefix + each.topic }));
    return this.admin.commitGroupOffsets(groupId, named);
  }
}
