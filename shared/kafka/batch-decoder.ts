import { crc32c } from '@node-rs/crc32';
import { At, Attribute, MAGIC } from './batch-layout.ts';
import { decompress } from './decompress.ts';
import type { EpochSpan, Fetched, RecordView } from './log.ts';

/** Past this, the rest of a highly compressed answer is left for the next read. */
const MAX_DECODED_BYTES = 16 * 2 ** 20;
const ABORT_MARKER = 0;

export interface AbortedTransaction {
  producerId: number;
  firstOffset: number;
}

interface Batch {
  /** The records alone, decompressed. */
  records: Buffer;
  count: number;
  baseOffset: number;
  baseTimestampMs: number;
  /** If so, the broker's time stands for every record, whatever their deltas say. */
  logAppendTime: boolean;
}

function readInt64(bytes: Buffer, at: number): number {
  return bytes.readInt32BE(at) * 2 ** 32 + bytes.readUInt32BE(at + 4);
}

/** Steps through records in place. */
class Cursor implements RecordView {
  offset = 0;
  timestampMs = 0;
  bytes: Buffer;
  valueStart = -1;
  valueEnd = -1;
  #keyStart = 0;
  #keyLength = -1;
  #headersStart = 0;
  #at = 0;

  constructor(bytes: Buffer) {
    this.bytes = bytes;
  }

  visit(batch: Batch, fromOffset: number, visit: (record: RecordView) => void): void {
    this.bytes = batch.records;
    let end = 0;
    for (let index = 0; index < batch.count; index++) {
      this.#at = end;
      const length = this.#varint();
      end = this.#at + length;
      this.#at++; // attributes
      const timestampDelta = this.#varint();
      this.timestampMs = batch.baseTimestampMs + (batch.logAppendTime ? 0 : timestampDelta);
      this.offset = batch.baseOffset + this.#varint();
      this.#keyLength = this.#varint();
      this.#keyStart = this.#at;
      if (this.#keyLength > 0) this.#at += this.#keyLength;
      const valueLength = this.#varint();
      this.valueStart = valueLength < 0 ? -1 : this.#at;
      this.valueEnd = valueLength < 0 ? -1 : this.#at + valueLength;
      this.#headersStart = valueLength < 0 ? this.#at : this.valueEnd;
      if (!(this.#headersStart < end && end <= this.bytes.length)) {
        throw new Error(`The batch at offset ${batch.baseOffset} holds a malformed record`);
      }
      if (this.offset >= fromOffset) visit(this);
    }
  }

  key(): Buffer | null {
    return this.#keyLength < 0 ? null : this.bytes.subarray(this.#keyStart, this.#keyStart + this.#keyLength);
  }

  value(): Buffer | null {
    return this.valueStart < 0 ? null : this.bytes.subarray(this.valueStart, this.valueEnd);
  }

  headers(): Record<string, string> {
    this.#at = this.#headersStart;
    return Object.fromEntries(Array.from({ length: this.#varint() }, () => [this.#text(), this.#text()]));
  }

  #text(): string {
    const length = Math.max(0, this.#varint());
    this.#at += length;
    return this.bytes.toString('utf8', this.#at - length, this.#at);
  }

  #varint(): number {
    let byte = this.bytes[this.#at++];
    if (byte < 0x80) return (byte >>> 1) ^ -(byte & 1);
    // Arithmetic rather than shifts, since a timestamp delta can pass 32 bits.
    const negative = byte & 1;
    let magnitude = (byte & 0x7f) >>> 1;
    for (let scale = 64; byte >= 0x80; scale *= 128) {
      byte = this.bytes[this.#at++];
      magnitude += (byte & 0x7f) * scale;
    }
    return negative ? -magnitude - 1 : magnitude;
  }
}

function open(batch: Buffer): Batch {
  const attributes = batch.readInt16BE(At.attributes);
  const logAppendTime = (attributes & Attribute.logAppendTime) !== 0;
  return {
    records: decompress(attributes & Attribute.codec, batch.subarray(At.records)),
    count: batch.readInt32BE(At.recordCount),
    baseOffset: readInt64(batch, At.baseOffset),
    baseTimestampMs: readInt64(batch, logAppendTime ? At.maxTimestamp : At.baseTimestamp),
    logAppendTime,
  };
}

function isAbortMarker(control: Batch): boolean {
  let aborts = false;
  new Cursor(control.records).visit(control, 0, (record) => {
    // The key is a version, then a type.
    aborts = record.key()?.readInt16BE(2) === ABORT_MARKER;
  });
  return aborts;
}

/** Yields each whole batch, checked. A broker cuts the last one short at its size limit. */
function* wholeBatches(bytes: Buffer): Generator<Buffer> {
  for (let start = 0; start + At.leaderEpoch <= bytes.length; ) {
    const end = start + At.leaderEpoch + bytes.readUInt32BE(start + At.length);
    if (end > bytes.length) return;
    const batch = bytes.subarray(start, end);
    if (batch[At.magic] !== MAGIC) {
      throw new Error(
        `Record format ${batch[At.magic]} is not supported, only ${MAGIC} (Kafka 0.11 and later)`,
      );
    }
    if (batch.readUInt32BE(At.crc) !== crc32c(batch.subarray(At.attributes))) {
      throw new Error(`The batch at offset ${readInt64(batch, At.baseOffset)} fails its checksum`);
    }
    yield batch;
    start = end;
  }
}

/** The committed records from `fromOffset` on, in one partition's share of a fetch. */
export function decodeBatches(
  bytes: Buffer,
  fromOffset: number,
  aborted: readonly AbortedTransaction[],
): Pick<Fetched, 'forEach' | 'nextOffset'> & { spans: EpochSpan[] } {
  const upcoming = aborted.toSorted((a, b) => b.firstOffset - a.firstOffset);
  /** Producers that are, at this point of the log, inside a transaction that they will abort. */
  const aborting = new Set<number>();
  const committed: Batch[] = [];
  const spans: [leaderEpoch: number, startOffset: number, endOffset: number][] = [];
  let nextOffset = fromOffset;
  let decodedBytes = 0;

  for (const batch of wholeBatches(bytes)) {
    // The header keeps its last offset even when compaction has removed that record, or all of them.
    const lastOffset = readInt64(batch, At.baseOffset) + batch.readInt32BE(At.lastOffsetDelta);
    if (lastOffset >= nextOffset) {
      const [leaderEpoch, span] = [batch.readInt32BE(At.leaderEpoch), spans.at(-1)];
      if (span?.[0] === leaderEpoch) span[2] = lastOffset + 1;
      else spans.push([leaderEpoch, nextOffset, lastOffset + 1]);
      nextOffset = lastOffset + 1;
    }
    for (let next = upcoming.at(-1); next && next.firstOffset <= lastOffset; next = upcoming.at(-1)) {
      aborting.add(next.producerId);
      upcoming.pop();
    }
    if (batch.readInt32BE(At.recordCount) === 0) continue;

    const attributes = batch.readInt16BE(At.attributes);
    const producerId = readInt64(batch, At.producerId);
    if (attributes & Attribute.control) {
      if (isAbortMarker(open(batch))) aborting.delete(producerId);
    } else if (!(attributes & Attribute.transactional && aborting.has(producerId))) {
      const opened = open(batch);
      committed.push(opened);
      decodedBytes += opened.records.length;
      if (decodedBytes >= MAX_DECODED_BYTES) break;
    }
  }

  return {
    nextOffset,
    spans,
    forEach(visit: (record: RecordView) => void): void {
      const cursor = new Cursor(bytes);
      for (const batch of committed) cursor.visit(batch, fromOffset, visit);
    },
  };
}
