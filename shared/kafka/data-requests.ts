/** Produce and Fetch, with record batches passed through as bytes. kafkajs's own make an object of each record. */
import type { AbortedTransaction } from './batch-decoder.ts';
import { Code, check, errorFor } from './errors.ts';
import { Decoder, Encoder, type Exchange } from './kafkajs-internals.ts';
import { BROKER_TIMEOUT_MS } from './sockets.ts';

const ALL_IN_SYNC_REPLICAS = -1;
const READ_COMMITTED = 1;
const MAX_FETCH_BYTES = 32 * 2 ** 20;
const NO_RECORDS = Buffer.alloc(0);

export interface TopicPartition {
  topic: string;
  partition: number;
}

/** Names a partition, in maps and in messages. */
export function partitionName(topic: string, partition: number): string {
  return `${topic}[${partition}]`;
}

/** Keeps the entries' order, which decides who is served first, by naming a topic again if need be. */
export function writeByTopic<Entry extends TopicPartition>(
  encoder: Encoder,
  entries: readonly Entry[],
  writeEntry: (entry: Entry) => void,
): void {
  const runs: Entry[][] = [];
  for (const entry of entries) {
    const run = runs.at(-1);
    if (run?.[0].topic === entry.topic) run.push(entry);
    else runs.push([entry]);
  }
  encoder.writeInt32(runs.length);
  for (const run of runs) {
    encoder.writeString(run[0].topic).writeInt32(run.length);
    for (const entry of run) {
      encoder.writeInt32(entry.partition);
      writeEntry(entry);
    }
  }
}

export function readByTopic<Entry>(decoder: Decoder, readEntry: () => Entry): Map<string, Entry> {
  const entries = new Map<string, Entry>();
  decoder.readArray(() => {
    const topic = decoder.readString();
    decoder.readArray(() => entries.set(partitionName(topic, decoder.readInt32()), readEntry()));
  });
  return entries;
}

export interface Produced {
  errorCode: number;
  baseOffset: number;
}

export function produceRequest(
  batches: readonly (TopicPartition & { batch: Buffer })[],
  transactionalId: string | null,
): Exchange<Map<string, Produced>> {
  /** The batches are not copied: they go to the socket between the pieces that frame them. */
  async function encode(): Promise<Buffer[]> {
    const encoder = new Encoder();
    encoder.writeString(transactionalId).writeInt16(ALL_IN_SYNC_REPLICAS).writeInt32(BROKER_TIMEOUT_MS);
    // A broker takes each topic once in a Produce.
    const byTopic = batches.toSorted((a, b) => (a.topic < b.topic ? -1 : Number(a.topic > b.topic)));
    const cuts = [0];
    writeByTopic(encoder, byTopic, ({ batch }) => cuts.push(encoder.writeInt32(batch.length).size()));
    const framing = encoder.buffer;
    return byTopic.flatMap(({ batch }, index) => [framing.subarray(cuts[index], cuts[index + 1]), batch]);
  }
  async function decode(payload: Buffer): Promise<Map<string, Produced>> {
    const decoder = new Decoder(payload);
    return readByTopic(decoder, () => {
      const produced = { errorCode: decoder.readInt16(), baseOffset: Number(decoder.readInt64()) };
      decoder.forward(16); // append time, log start offset
      return produced;
    });
  }
  return { request: { apiKey: 0, apiVersion: 7, apiName: 'Produce', encode }, response: { decode } };
}

export interface FetchedPartition {
  errorCode: number;
  highWatermark: number;
  aborted: AbortedTransaction[];
  batches: Buffer;
}

export interface FetchLimits {
  maxWaitMs: number;
  maxPartitionBytes: number;
  /** The least time from a fetch that finds records, but no backlog, to the next. */
  gatherMs?: number;
}

export interface FetchPosition extends TopicPartition {
  offset: number;
  /** A broker that is in another epoch refuses the fetch. -1 if it is not known. */
  leaderEpoch: number;
}

/** Version 10 is the first that may carry zstd. */
export function fetchRequest(
  positions: readonly FetchPosition[],
  { maxWaitMs, maxPartitionBytes }: FetchLimits,
): Exchange<Map<string, FetchedPartition>> {
  async function encode(): Promise<Encoder> {
    const encoder = new Encoder().writeInt32(-1); // not a replica
    encoder.writeInt32(maxWaitMs).writeInt32(1).writeInt32(MAX_FETCH_BYTES).writeInt8(READ_COMMITTED);
    encoder.writeInt32(0).writeInt32(-1); // no fetch session
    writeByTopic(encoder, positions, ({ offset, leaderEpoch }) => {
      // The log start offset is left unstated.
      encoder.writeInt32(leaderEpoch).writeInt64(offset).writeInt64(-1).writeInt32(maxPartitionBytes);
    });
    return encoder.writeInt32(0); // no forgotten topics
  }
  async function decode(payload: Buffer): Promise<Map<string, FetchedPartition>> {
    const decoder = new Decoder(payload);
    decoder.forward(10); // throttle time, and the error and id of a session
    return readByTopic(decoder, () => {
      const errorCode = decoder.readInt16();
      const highWatermark = Number(decoder.readInt64());
      decoder.forward(16); // last stable offset, log start offset
      const aborted = decoder.readArray(() => ({
        producerId: Number(decoder.readInt64()),
        firstOffset: Number(decoder.readInt64()),
      }));
      return { errorCode, highWatermark, aborted, batches: decoder.readBytes() ?? NO_RECORDS };
    });
  }
  return { request: { apiKey: 1, apiVersion: 10, apiName: 'Fetch', encode }, response: { decode } };
}

/** A partition's base offset from the answer to a Produce, or its error thrown. */
export function baseOffsetIn(answer: Map<string, Produced>, name: string): number {
  const produced = answer.get(name);
  if (!produced) throw new Error(`The broker's answer leaves out ${name}`);
  if (produced.errorCode === Code.messageTooLarge)
    throw errorFor(Code.messageTooLarge, name, "A record is larger than the topic's max.message.bytes");
  check(produced, name);
  return produced.baseOffset;
}
