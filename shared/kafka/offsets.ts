import { partitionName, type TopicPartition } from './data-requests.ts';
import { check } from './errors.ts';
import { apis } from './kafkajs-internals.ts';
import type { Sockets } from './sockets.ts';

const EARLIEST = -2;
const LATEST = -1;
const READ_UNCOMMITTED = 0;
const READ_COMMITTED = 1;

export interface PartitionOffsets {
  partition: number;
  earliestOffset: number;
  /** The high watermark: it counts the records of open transactions too. */
  endOffset: number;
}

/** By partition: the first offset whose timestamp is this or later, or -1 if there is none. */
export async function offsetsAt(
  sockets: Sockets,
  address: string,
  topic: string,
  partitions: readonly number[],
  timestamp: number,
  isolationLevel: 0 | 1 = READ_UNCOMMITTED,
): Promise<Map<number, number>> {
  const topics = [{ topic, partitions: partitions.map((partition) => ({ partition, timestamp })) }];
  const { responses } = await sockets.send(address, apis.listOffsets({ isolationLevel, topics }));
  const found = responses.flatMap((response) => response.partitions);
  for (const entry of found) check(entry, partitionName(topic, entry.partition));
  return new Map(found.map(({ partition, offset }) => [partition, Number(offset)]));
}

/** What the given partitions hold, asked of the broker that leads them all. */
export async function listOffsets(
  sockets: Sockets,
  address: string,
  topic: string,
  partitions: readonly number[],
): Promise<PartitionOffsets[]> {
  // In this order, a trim between the two cannot put the start past the end.
  const earliest = await offsetsAt(sockets, address, topic, partitions, EARLIEST);
  const latest = await offsetsAt(sockets, address, topic, partitions, LATEST);
  return [...latest].map(([partition, endOffset]) => ({
    partition,
    earliestOffset: earliest.get(partition) ?? endOffset,
    endOffset,
  }));
}

/** A partition's end: of all that is written, or of what lies before its first open transaction. */
export async function endOffsetOf(
  sockets: Sockets,
  address: string,
  { topic, partition }: TopicPartition,
  kind: 'written' | 'stable',
): Promise<number> {
  const isolationLevel = kind === 'stable' ? READ_COMMITTED : READ_UNCOMMITTED;
  const [offset] = (await offsetsAt(sockets, address, topic, [partition], LATEST, isolationLevel)).values();
  return offset;
}
