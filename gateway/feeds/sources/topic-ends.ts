import { InputError } from '../../../shared/input-error.ts';
import { type KafkaAdmin, KafkaError, type PartitionOffsets } from '../../../shared/kafka/client.ts';
import { UnknownTopicError } from '../../../shared/kafka/log.ts';

const INVALID_TOPIC = 17;
const TOPIC_AUTHORIZATION_FAILED = 29;

/** The first and the end offset of each partition, by topic. A topic that does not exist is left out. */
export type TopicEnds = ReadonlyMap<string, PartitionOffsets[]>;

export async function readTopicEnds(admin: KafkaAdmin, topics: readonly string[]): Promise<TopicEnds> {
  const ends = new Map<string, PartitionOffsets[]>();
  const readOne = async (topic: string, index: number): Promise<void> => {
    try {
      ends.set(topic, await admin.offsets(topic));
    } catch (error) {
      if (error instanceof KafkaError && [INVALID_TOPIC, TOPIC_AUTHORIZATION_FAILED].includes(error.code)) {
        throw new InputError(`Weir cannot read this topic. ${error.message}`, ['topics', index]);
      }
      if (!(error instanceof UnknownTopicError)) throw error;
    }
  };
  await Promise.all(topics.map(readOne));
  return ends;
}
