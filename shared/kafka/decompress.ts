import { gunzipSync } from 'node:zlib';
import { decompressFrameSync } from 'lz4-napi';
import { uncompressSync } from 'snappy';
import { ZSTDDecoder } from 'zstddec';

/** The most that one batch may grow to. */
export const MAX_DECOMPRESSED_BYTES = 128 * 2 ** 20;

const XERIAL_MAGIC = Buffer.from('\x82SNAPPY\0', 'latin1');
const XERIAL_HEADER_BYTES = 16;
const LZ4_MAX_RATIO = 255;

const zstdDecoder = new ZSTDDecoder();
await zstdDecoder.init();

function refuseIfTooLarge(bytes: number): void {
  if (bytes > MAX_DECOMPRESSED_BYTES) throw new Error('too large');
}

/** A snappy block opens with its plain size, as a varint. */
function snappyPlainBytes(block: Buffer): number {
  let size = 0;
  for (let at = 0; at < 5; at++) {
    size += (block[at] & 0x7f) * 128 ** at;
    if (block[at] < 0x80) break;
  }
  return size;
}

/** Java clients write a series of blocks in xerial's framing; librdkafka writes one bare block. */
function snappy(bytes: Buffer): Buffer {
  const blocks: Buffer[] = [];
  if (XERIAL_MAGIC.equals(bytes.subarray(0, XERIAL_MAGIC.length))) {
    for (let at = XERIAL_HEADER_BYTES; at < bytes.length; ) {
      const end = at + 4 + bytes.readUInt32BE(at);
      blocks.push(bytes.subarray(at + 4, end));
      at = end;
    }
  } else {
    blocks.push(bytes);
  }
  refuseIfTooLarge(blocks.reduce((sum, block) => sum + snappyPlainBytes(block), 0));
  return Buffer.concat(blocks.map((block) => uncompressSync(block, { asBuffer: true }) as Buffer));
}

/** The library takes no limit, so the frame's block headers are walked first for an upper bound. */
function lz4(frame: Buffer): Buffer {
  const flags = frame[4];
  const maxBlockBytes = 2 ** (8 + 2 * ((frame[5] >> 4) & 7));
  const blockChecksumBytes = flags & 0x10 ? 4 : 0;
  let at = 7 + (flags & 0x08 ? 8 : 0) + (flags & 0x01 ? 4 : 0); // with a content size, a dictionary id
  let bound = 0;
  for (let header = frame.readUInt32LE(at); header !== 0; header = frame.readUInt32LE(at)) {
    const size = header & 0x7fffffff;
    bound += Math.min(maxBlockBytes, size * LZ4_MAX_RATIO);
    at += 4 + size + blockChecksumBytes;
  }
  refuseIfTooLarge(bound);
  return decompressFrameSync(frame);
}

function zstd(bytes: Buffer): Buffer {
  const plain = zstdDecoder.decode(bytes, MAX_DECOMPRESSED_BYTES);
  // The decoder's only sign of failure. A batch that holds records is never empty.
  if (plain.length === 0) throw new Error('not decoded');
  return Buffer.from(plain.buffer, plain.byteOffset, plain.length);
}

/** In the order of Kafka's codec numbers. */
const CODECS: { name: string; decode(bytes: Buffer): Buffer }[] = [
  { name: 'plain', decode: (bytes) => bytes },
  { name: 'gzip', decode: (bytes) => gunzipSync(bytes, { maxOutputLength: MAX_DECOMPRESSED_BYTES }) },
  { name: 'snappy', decode: snappy },
  { name: 'lz4', decode: lz4 },
  { name: 'zstd', decode: zstd },
];

export function decompress(codecNumber: number, bytes: Buffer): Buffer {
  const codec = CODECS[codecNumber];
  if (!codec) throw new Error(`A batch uses unknown compression codec ${codecNumber}`);
  try {
    return codec.decode(bytes);
  } catch (cause) {
    const limit = `${MAX_DECOMPRESSED_BYTES / 2 ** 20} MiB`;
    throw new Error(`A ${codec.name} batch is corrupt, or holds more than ${limit}`, { cause });
  }
}
