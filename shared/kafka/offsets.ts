import { setImmediate as nextTurn } from 'node:timers/promises';
import { partitionName, readByTopic, type TopicPartition, writeByTopic } from './data-requests.ts';
import { check } from './errors.ts';
import { Decoder, Encoder, type Exchange } from './kafkajs-internals.ts';
import type { EpochEnd } from './leader-trail.ts';
import type { Sockets } from './sockets.ts';

const EARLIEST = -2;
const LATEST = -1;
const READ_UNCOMMITTED = 0;
const READ_COMMITTED = 1;
const NOT_A_REPLICA = -1;

export interface PartitionOffsets {
  partition: number;
  earliestOffset: number;
  /** The high watermark: it counts the records of open transactions too. */
  endOffset: number;
}

/** A broker refuses a request that names another leader epoch than its own. */
export interface LedPartition extends TopicPartition {
  leaderEpoch: number;
}

type OffsetAnswers = Map<string, { errorCode: number; offset: number }>;
type RangeAnswers = [earliest: OffsetAnswers, latest: OffsetAnswers];

/** Returns the answers in the order of `partitions`, or throws the first refusal among them. */
function answersFor<Answer extends { errorCode: number }>(
  partitions: readonly LedPartition[],
  answers: Map<string, Answer>,
): Answer[] {
  return partitions.map(({ topic, partition }) => {
    const name = partitionName(topic, partition);
    const answer = answers.get(name);
    if (!answer) throw new Error(`The broker's answer leaves out ${name}`);
    check(answer, name);
    return answer;
  });
}

function offsetsRequest(
  partitions: readonly LedPartition[],
  timestamp: number,
  isolationLevel: 0 | 1 = READ_UNCOMMITTED,
): Exchange<OffsetAnswers> {
  async function encode(): Promise<Encoder> {
    const encoder = new Encoder().writeInt32(NOT_A_REPLICA).writeInt8(isolationLevel);
    writeByTopic(encoder, partitions, ({ leaderEpoch }) =>
      encoder.writeInt32(leaderEpoch).writeInt64(timestamp),
    );
    return encoder;
  }
  async function decode(payload: Buffer): Promise<OffsetAnswers> {
    const decoder = new Decoder(payload);
    decoder.forward(4); // throttle time
    return readByTopic(decoder, () => {
      const errorCode = decoder.readInt16();
      decoder.forward(8); // timestamp
      const offset = Number(decoder.readInt64());
      decoder.forward(4); // leader epoch
      return { errorCode, offset };
    });
  }
  // Version 4 is the first that names the leader epoch.
  return { request: { apiKey: 2, apiVersion: 4, apiName: 'ListOffsets', encode }, response: { decode } };
}

/** The first offset whose timestamp is this or later, or -1 if there is none. */
export async function offsetAt(
  sockets: Sockets,
  address: string,
  partition: LedPartition,
  timestamp: number,
  isolationLevel?: 0 | 1,
): Promise<number> {
  const answers = await sockets.send(address, offsetsRequest([partition], timestamp, isolationLevel));
  return answersFor([partition], answers)[0].offset;
}

/** Asks a leader what partitions hold. Questions of one turn share their requests, but not their refusals. */
export class OffsetLister {
  readonly #sockets: Sockets;
  readonly #next = new Map<string, { asked: Map<string, LedPartition>; answers: Promise<RangeAnswers> }>();

  constructor(sockets: Sockets) {
    this.#sockets = sockets;
  }

  async list(address: string, partitions: readonly LedPartition[]): Promise<PartitionOffsets[]> {
    const next = this.#next.get(address) ?? { asked: new Map(), answers: this.#askNextTurn(address) };
    this.#next.set(address, next);
    // A broker refuses a partition that is named twice.
    for (const led of partitions) next.asked.set(partitionName(led.topic, led.partition), led);
    const [earliest, latest] = (await next.answers).map((answers) => answersFor(partitions, answers));
    return partitions.map(({ partition }, index) => ({
      partition,
      earliestOffset: earliest[index].offset,
      endOffset: latest[index].offset,
    }));
  }

  async #askNextTurn(address: string): Promise<RangeAnswers> {
    await nextTurn();
    const partitions = [...(this.#next.get(address)?.asked.values() ?? [])];
    this.#next.delete(address);
    // In this order, a trim between the two cannot put the start past the end.
    const earliest = await this.#sockets.send(address, offsetsRequest(partitions, EARLIEST));
    return [earliest, await this.#sockets.send(address, offsetsRequest(partitions, LATEST))];
  }
}

/** A partition's end: of all that is written, or of what lies before its first open transaction. */
export function endOffsetOf(
  sockets: Sockets,
  address: string,
  partition: LedPartition,
  kind: 'written' | 'stable',
): Promise<number> {
  const isolationLevel = kind === 'stable' ? READ_COMMITTED : READ_UNCOMMITTED;
  return offsetAt(sockets, address, partition, LATEST, isolationLevel);
}

/** Nothing, if the leader has no record of its log's epochs. */
export async function endOfEpoch(
  sockets: Sockets,
  address: string,
  led: LedPartition,
  earlierEpoch: number,
): Promise<EpochEnd | undefined> {
  async function encode(): Promise<Encoder> {
    const encoder = new Encoder().writeInt32(NOT_A_REPLICA);
    writeByTopic(encoder, [led], () => encoder.writeInt32(led.leaderEpoch).writeInt32(earlierEpoch));
    return encoder;
  }
  async function decode(payload: Buffer): Promise<Map<string, EpochEnd & { errorCode: number }>> {
    const decoder = new Decoder(payload);
    decoder.forward(4); // throttle time
    // In this answer alone, the error code comes before the partition.
    const entries = decoder.readArray(() => {
      const topic = decoder.readString();
      return decoder.readArray(() => {
        const [errorCode, name] = [decoder.readInt16(), partitionName(topic, decoder.readInt32())];
        const end = { errorCode, leaderEpoch: decoder.readInt32(), endOffset: Number(decoder.readInt64()) };
        return [name, end] as const;
      });
    });
    return new Map(entries.flat());
  }
  const request = { apiKey: 23, apiVersion: 3, apiName: 'OffsetForLeaderEpoch', encode };
  const [end] = answersFor([led], await sockets.send(address, { request, response: { decode } }));
  return end.leaderEpoch < 0 || end.endOffset < 0 ? undefined : end;
}
