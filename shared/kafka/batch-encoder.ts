import { gzipSync } from 'node:zlib';
import { crc32c } from '@node-rs/crc32';
import { At, Attribute, GZIP_CODEC, MAGIC } from './batch-layout.ts';
import { MAX_MESSAGE_BYTES, type OutgoingRecord } from './log.ts';
import { allocate } from './spare-buffers.ts';

/** Safely under a broker's default limit of 1 MiB for one batch. */
export const TARGET_BATCH_BYTES = 900_000;
/** The most that a record's length and offset delta take. */
const MAX_FRAMING_BYTES = 10;

export interface TransactionStamp {
  producerId: bigint;
  producerEpoch: number;
  baseSequence: number;
}

type Field = Uint8Array | string | null;

function zigzag(value: number): number {
  return ((value << 1) ^ (value >> 31)) >>> 0;
}

function varintBytes(value: number): number {
  return Math.ceil((32 - Math.clz32(zigzag(value) | 1)) / 7);
}

function writeVarint(batch: Buffer, position: number, value: number): number {
  let at = position;
  let rest = zigzag(value);
  for (; rest > 0x7f; rest >>>= 7) batch[at++] = rest | 0x80;
  batch[at] = rest;
  return at + 1;
}

function writeInt64(batch: Buffer, value: number, position: number): void {
  batch.writeInt32BE(Math.floor(value / 2 ** 32), position);
  batch.writeInt32BE(value | 0, position + 4);
}

function fieldBytes(field: Field): number {
  if (field === null) return 1;
  const length = typeof field === 'string' ? Buffer.byteLength(field) : field.length;
  return varintBytes(length) + length;
}

function writeField(batch: Buffer, position: number, field: Field): number {
  if (field === null) return writeVarint(batch, position, -1);
  if (typeof field === 'string') {
    const at = writeVarint(batch, position, Buffer.byteLength(field));
    return at + batch.write(field, at);
  }
  const at = writeVarint(batch, position, field.length);
  batch.set(field, at);
  return at + field.length;
}

const NO_HEADERS = {};
const encodedHeaders = new WeakMap<object, Buffer>();

/** Most records share one object of headers, which is then encoded once. */
function headersOf({ headers = NO_HEADERS }: OutgoingRecord): Buffer {
  const known = encodedHeaders.get(headers);
  if (known !== undefined) return known;
  const fields = Object.entries(headers).flat();
  const count = fields.length / 2;
  const encoded = Buffer.allocUnsafe(
    fields.reduce((sum, field) => sum + fieldBytes(field), varintBytes(count)),
  );
  fields.reduce((at, field) => writeField(encoded, at, field), writeVarint(encoded, 0, count));
  encodedHeaders.set(headers, encoded);
  return encoded;
}

/** A record's size without its length and offset delta. */
function contentBytes(record: OutgoingRecord): number {
  return 2 + fieldBytes(record.key) + fieldBytes(record.value) + headersOf(record).length;
}

/** The most that a record adds to a batch. */
export function maxRecordBytes(record: OutgoingRecord): number {
  return contentBytes(record) + MAX_FRAMING_BYTES;
}

/**
 * Encodes one or more records, all with the same timestamp, into a single buffer. A topic's limit is on the bytes as
 * they are sent, so the rare batch that is over it is compressed.
 */
export function encodeBatch(
  records: readonly OutgoingRecord[],
  timestampMs: number,
  transaction?: TransactionStamp,
): Buffer {
  const lengths = records.map((record, index) => contentBytes(record) + varintBytes(index));
  const size = lengths.reduce((sum, length) => sum + varintBytes(length) + length, At.records);
  let batch = allocate(size);

  let at: number = At.records;
  records.forEach((record, index) => {
    at = writeVarint(batch, at, lengths[index]);
    batch[at++] = 0; // attributes
    batch[at++] = 0; // timestamp delta
    at = writeVarint(batch, at, index);
    at = writeField(batch, writeField(batch, at, record.key), record.value);
    const headers = headersOf(record);
    batch.set(headers, at);
    at += headers.length;
  });

  const codec = size > MAX_MESSAGE_BYTES ? GZIP_CODEC : 0;
  if (codec) batch = Buffer.concat([batch.subarray(0, At.records), gzipSync(batch.subarray(At.records))]);

  writeInt64(batch, 0, At.baseOffset);
  batch.writeInt32BE(batch.length - At.leaderEpoch, At.length);
  batch.writeInt32BE(-1, At.leaderEpoch);
  batch.writeInt8(MAGIC, At.magic);
  batch.writeInt16BE(codec | (transaction ? Attribute.transactional : 0), At.attributes);
  batch.writeInt32BE(records.length - 1, At.lastOffsetDelta);
  writeInt64(batch, timestampMs, At.baseTimestamp);
  writeInt64(batch, timestampMs, At.maxTimestamp);
  if (transaction) batch.writeBigInt64BE(transaction.producerId, At.producerId);
  else writeInt64(batch, -1, At.producerId);
  batch.writeInt16BE(transaction?.producerEpoch ?? -1, At.producerEpoch);
  batch.writeInt32BE(transaction?.baseSequence ?? -1, At.baseSequence);
  batch.writeInt32BE(records.length, At.recordCount);
  batch.writeUInt32BE(crc32c(batch.subarray(At.attributes)), At.crc);
  return batch;
}
