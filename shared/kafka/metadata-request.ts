/** Metadata, at the first version that gives topics' ids, which kafkajs lacks. A list's length is written plus one. */
import {
  type ApiVersions,
  apis,
  Decoder,
  Encoder,
  type Exchange,
  type MetadataAnswer,
} from './kafkajs-internals.ts';

const API_KEY = 3;
const VERSION_WITH_IDS = 10;
const NO_TAGS = 0;
const ID_BYTES = 16;
const NO_ID = '00'.repeat(ID_BYTES);

async function decode(payload: Buffer): Promise<MetadataAnswer> {
  const decoder = new Decoder(payload);
  const skipTags = (): void => {
    for (let left = decoder.readUVarInt(); left > 0; left--) {
      decoder.readUVarInt();
      decoder.forward(decoder.readUVarInt());
    }
  };
  const structures = <T>(read: () => T): T[] =>
    Array.from({ length: decoder.readUVarInt() - 1 }, () => {
      const item = read();
      skipTags();
      return item;
    });

  skipTags();
  decoder.forward(4); // throttle time
  const brokers = structures(() => {
    const [nodeId, host, port] = [
      decoder.readInt32(),
      decoder.readUVarIntString() ?? '',
      decoder.readInt32(),
    ];
    decoder.readUVarIntString(); // rack
    return { nodeId, host, port };
  });
  decoder.readUVarIntString(); // cluster id
  const controllerId = decoder.readInt32();
  const topicMetadata = structures(() => {
    const topicErrorCode = decoder.readInt16();
    const topic = decoder.readUVarIntString() ?? '';
    const id = decoder.readBytes(ID_BYTES).toString('hex');
    const isInternal = decoder.readBoolean();
    const partitionMetadata = structures(() => {
      decoder.forward(2); // error code
      const partition = {
        partitionId: decoder.readInt32(),
        leader: decoder.readInt32(),
        leaderEpoch: decoder.readInt32(),
      };
      const replicas = Array.from({ length: decoder.readUVarInt() - 1 }, () => decoder.readInt32());
      // Those in sync, and those offline.
      for (let list = 0; list < 2; list++) decoder.forward(4 * (decoder.readUVarInt() - 1));
      return { ...partition, replicas };
    });
    decoder.forward(4); // authorized operations
    return { topic, topicId: id === NO_ID ? undefined : id, topicErrorCode, isInternal, partitionMetadata };
  });
  return { brokers, controllerId, topicMetadata };
}

/** No topics means all of them. Brokers before 2.8 give no ids, and no leader epochs. */
export function metadataRequest(topics: string[], versions: ApiVersions): Exchange<MetadataAnswer> {
  if ((versions[API_KEY]?.maxVersion ?? 0) < VERSION_WITH_IDS) {
    return apis.metadata({ topics, allowAutoTopicCreation: false });
  }
  async function encode(): Promise<Encoder> {
    // These tags end the header, which kafkajs writes only in its older form.
    const encoder = new Encoder().writeUVarInt(NO_TAGS).writeUVarInt(topics.length && topics.length + 1);
    for (const topic of topics) {
      encoder.writeInt64(0).writeInt64(0).writeUVarIntString(topic).writeUVarInt(NO_TAGS); // by name, with no id
    }
    // Create no topic, and list no operations for the cluster or the topics.
    return encoder.writeInt8(0).writeInt8(0).writeInt8(0).writeUVarInt(NO_TAGS);
  }
  const request = { apiKey: API_KEY, apiVersion: VERSION_WITH_IDS, apiName: 'Metadata', encode };
  return { request, response: { decode } };
}
