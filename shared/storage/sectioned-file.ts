/**
 * The frame of tag shards and cell tables: arrays that are used as they lie, each with its own checksum, so that
 * a reader fetches only those it needs and decodes nothing.
 *
 *     magic (4) │ version (4) │ section │ section │ … │ directory (JSON) │ its length (4) │ its CRC-32 (4)
 *
 * Numbers are little-endian, and sections start at multiples of 8. The directory comes last, so that a writer
 * holds one section at a time.
 */
import { setImmediate as yieldToEvents } from 'node:timers/promises';
import { crc32 } from '@node-rs/crc32';
import { checkFormatVersion } from '../format-version.ts';

export const HEAD_BYTES = 8;
export const TAIL_BYTES = 8;
const ALIGNMENT = 8;
const CHECKSUM_SLICE_BYTES = 2 ** 22;

export interface FileFormat {
  name: string;
  magic: string;
  version: number;
}

export interface Section {
  offset: number;
  length: number;
  crc: number;
}

export function bytesOf(array: ArrayBufferView): Buffer {
  return Buffer.from(array.buffer, array.byteOffset, array.byteLength);
}

interface ArrayType<Items> {
  new (buffer: ArrayBufferLike, byteOffset: number, length: number): Items;
  BYTES_PER_ELEMENT: number;
}

/** Shares the memory of `bytes`, unless it is misaligned. */
export function viewAs<Items>(type: ArrayType<Items>, bytes: Uint8Array): Items {
  const aligned = bytes.byteOffset % type.BYTES_PER_ELEMENT === 0 ? bytes : new Uint8Array(bytes);
  return new type(aligned.buffer, aligned.byteOffset, aligned.length / type.BYTES_PER_ELEMENT);
}

export class SectionWriter {
  #pending: Buffer[];
  #offset = HEAD_BYTES;

  constructor(format: FileFormat) {
    const head = Buffer.alloc(HEAD_BYTES, format.magic);
    head.writeUInt32LE(format.version, 4);
    this.#pending = [head];
  }

  add(array: ArrayBufferView): Section {
    const bytes = bytesOf(array);
    const section = { offset: this.#offset, length: bytes.length, crc: crc32(bytes) };
    const padding = Buffer.alloc((ALIGNMENT - (bytes.length % ALIGNMENT)) % ALIGNMENT);
    this.#pending.push(bytes, padding);
    this.#offset += bytes.length + padding.length;
    return section;
  }

  finish(directory: object): void {
    const bytes = Buffer.from(JSON.stringify(directory));
    this.#pending.push(bytes, bytesOf(Uint32Array.of(bytes.length, crc32(bytes))));
  }

  /** The file's next bytes: all that was added since the last call. */
  take(): Buffer[] {
    return this.#pending.splice(0).filter((bytes) => bytes.length > 0);
  }
}

/** Checks a file's two ends, which `head` starts with and `tail` ends with, and says where its directory is. */
export function locateDirectory(format: FileFormat, head: Buffer, tail: Buffer, fileBytes: number): Section {
  if (fileBytes < HEAD_BYTES + TAIL_BYTES || head.toString('latin1', 0, 4) !== format.magic) {
    throw new Error(`this ${format.name} is damaged: it does not start as one`);
  }
  checkFormatVersion(format.name, head.readUInt32LE(4), format.version);
  const length = tail.readUInt32LE(tail.length - TAIL_BYTES);
  const offset = fileBytes - TAIL_BYTES - length;
  if (offset < HEAD_BYTES || length === 0) throw new Error(`this ${format.name} is damaged: it is cut short`);
  return { offset, length, crc: tail.readUInt32LE(tail.length - 4) };
}

/** Whether a file of any format ends in its directory, as one that was cut short does not. */
export async function endsAsWritten(
  fileBytes: number,
  read: (range: { offset: number; length: number }) => Promise<Buffer>,
): Promise<boolean> {
  if (fileBytes < HEAD_BYTES + TAIL_BYTES) return false;
  const tail = await read({ offset: fileBytes - TAIL_BYTES, length: TAIL_BYTES });
  const length = tail.readUInt32LE();
  const offset = fileBytes - TAIL_BYTES - length;
  return offset >= HEAD_BYTES && length > 0 && crc32(await read({ offset, length })) === tail.readUInt32LE(4);
}

function checkSum(format: FileFormat, section: Section, crc: number): void {
  if (crc === section.crc) return;
  throw new Error(`this ${format.name} is damaged: the checksum at byte ${section.offset} is wrong`);
}

export function verified(format: FileFormat, section: Section, bytes: Buffer): Buffer {
  checkSum(format, section, crc32(bytes));
  return bytes;
}

/** Lets other work run meanwhile, however large the section. */
export async function verifiedInSlices(format: FileFormat, section: Section, bytes: Buffer): Promise<Buffer> {
  let crc = 0;
  for (let at = 0; at < bytes.length; at += CHECKSUM_SLICE_BYTES) {
    if (at > 0) await yieldToEvents();
    crc = crc32(bytes.subarray(at, at + CHECKSUM_SLICE_BYTES), crc);
  }
  checkSum(format, section, crc);
  return bytes;
}
