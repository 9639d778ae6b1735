/**
 * A record's print is a 53-bit hash of its value, which stays the same on any cluster. Prints are stored in chunks,
 * each from one read of one lane:
 *
 *     version | kind | topic | partition | epoch | time of the record before | count | oldest | newest | entry…
 *     entry = offset step | timestamp step | print
 */
import { checkFormatVersion } from '../../../shared/format-version.ts';
import type { RecordView } from '../../../shared/kafka/log.ts';
import { ByteReader, ByteWriter } from '../../core/bytes.ts';
import type { Lane } from '../../core/events/event.ts';

const VERSION = 1;
/** `taken` records have reached the shards. A `claim` is of records that may be copies of those. */
const KINDS = ['taken', 'claim'] as const;
const MAX_TIMESTAMP_MS = 2 ** 50;

export interface ChunkHeader extends Lane {
  kind: (typeof KINDS)[number];
  /** The timestamp of the last record that the lane took before these; -1 if there was none. */
  priorMs: number;
}

/** A producer may leave a record's timestamp out, or write anything there. */
export const stampOf = ({ timestampMs }: Pick<RecordView, 'timestampMs'>): number =>
  Math.min(Math.max(0, timestampMs), MAX_TIMESTAMP_MS);

let viewed: Buffer | undefined;
let words: DataView = new DataView(new ArrayBuffer(0));

function scramble(value: number): number {
  const once = Math.imul(value ^ (value >>> 16), 0x7feb352d);
  const twice = Math.imul(once ^ (once >>> 15), 0x846ca68b);
  return twice ^ (twice >>> 16);
}

/** From 1 to 2^53. Written out here because a call into a library costs more than the hashing of a short record. */
export function printOf({ bytes, valueStart, valueEnd }: RecordView): number {
  if (bytes !== viewed) {
    viewed = bytes;
    words = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  }
  const view = words;
  let low = (valueEnd - valueStart) | 0;
  let high = 0x2545f491;
  let at = valueStart;
  for (; at + 4 <= valueEnd; at += 4) {
    low = Math.imul(low ^ view.getInt32(at, true), 0x2c1b3c6d);
    low ^= low >>> 15;
    // `high` takes in every state of `low`, so two values that meet in `low` still differ here.
    high = Math.imul((high + low) | 0, 0x297a2d39);
    high ^= high >>> 13;
  }
  let rest = 0;
  for (; at < valueEnd; at++) rest = (rest << 8) | bytes[at];
  low = scramble(low ^ rest);
  high = scramble(high ^ low);
  return (high >>> 11) * 2 ** 32 + ((low + high) >>> 0) + 1;
}

export class ChunkWriter {
  private readonly entries = new ByteWriter();
  private count = 0;
  private offset = 0;
  private timestampMs = 0;
  private oldestMs = MAX_TIMESTAMP_MS;
  private newestMs = 0;

  add(offset: number, timestampMs: number, print: number): void {
    this.entries.unsigned(offset - this.offset);
    this.entries.signed(timestampMs - this.timestampMs);
    this.entries.double(print);
    this.offset = offset;
    this.timestampMs = timestampMs;
    if (timestampMs < this.oldestMs) this.oldestMs = timestampMs;
    if (timestampMs > this.newestMs) this.newestMs = timestampMs;
    this.count++;
  }

  /** Returns the chunk, unless it is empty, and starts another. */
  seal({ kind, topic, partition, epoch, priorMs }: ChunkHeader): Buffer | undefined {
    if (this.count === 0) return undefined;
    const header = new ByteWriter(64);
    header.byte(VERSION);
    header.byte(KINDS.indexOf(kind));
    header.text(topic);
    for (const value of [partition, epoch, priorMs + 1, this.count, this.oldestMs, this.newestMs])
      header.unsigned(value);
    this.count = this.offset = this.timestampMs = this.newestMs = 0;
    this.oldestMs = MAX_TIMESTAMP_MS;
    return Buffer.concat([header.take(), this.entries.take()]);
  }
}

export interface Chunk extends ChunkHeader {
  count: number;
  oldestMs: number;
  newestMs: number;
  bytes: Buffer;
}

function readHeader(input: ByteReader): Omit<Chunk, 'bytes'> {
  checkFormatVersion('chunk of prints', input.byte(), VERSION);
  return {
    kind: KINDS[input.byte()],
    topic: input.text(),
    partition: input.unsigned(),
    epoch: input.unsigned(),
    priorMs: input.unsigned() - 1,
    count: input.unsigned(),
    oldestMs: input.unsigned(),
    newestMs: input.unsigned(),
  };
}

export const decodeChunk = (bytes: Buffer): Chunk => ({ ...readHeader(new ByteReader(bytes)), bytes });

export function forEachPrint(
  { bytes }: Chunk,
  visit: (offset: number, timestampMs: number, print: number) => void,
): void {
  const input = new ByteReader(bytes);
  readHeader(input);
  for (let offset = 0, timestampMs = 0; !input.done; ) {
    offset += input.unsigned();
    timestampMs += input.signed();
    visit(offset, timestampMs, input.double());
  }
}
