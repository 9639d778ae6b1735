/**
 * The table's rows on disk, sorted by shard and turned into columns, so that one column of one shard can be read
 * back alone. Each shard fills a block in memory, and appends it to the one file when it is full:
 *
 *     block   where each segment starts │ keys, places, [text keys] │ codes, [literals] │ codes, [literals] │ …
 *
 * The file has no name once it is open, so a killed loader leaves nothing behind.
 */
import { randomUUID } from 'node:crypto';
import { type FileHandle, mkdir, open, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { readRange } from '../shared/storage/read-range.ts';
import { bytesOf, viewAs } from '../shared/storage/sectioned-file.ts';
import type { SubjectKey } from '../shared/subject.ts';

/** What all shards' open blocks hold together. */
const OPEN_CELLS = 2 ** 24;
const OPEN_TEXT_BYTES = 2 ** 26;
const STRING_OVERHEAD_BYTES = 32;
const MIN_BLOCK_ROWS = 16;
/** Not a power of two, at which a row's cells would all compete for one place in the processor's cache. */
const MAX_BLOCK_ROWS = 16_400;
/** Neighbouring columns are read back together up to this size, to keep reads few. */
const READ_AHEAD_BYTES = 2 ** 25;

/** Left to the kernel, gigabytes would be written back at once, and stall every other writer on that disk. */
const MAX_UNSYNCED_BYTES = 2 ** 25;

/** One block's share of one column. */
export interface Segment {
  rows: number;
  bytes: Buffer;
}

/** A key below zero stands for the next of `texts`. */
export function decodeKeys(segment: Segment): { keys: Float64Array; texts: string[]; places: Float64Array } {
  const numbers = viewAs(Float64Array, segment.bytes.subarray(0, segment.rows * 16));
  const texts = JSON.parse(segment.bytes.toString('utf8', segment.rows * 16));
  return { keys: numbers.subarray(0, segment.rows), texts, places: numbers.subarray(segment.rows) };
}

/** Codes take 2 bytes each where all of a segment's fit. Its last byte says which. */
function encodeCodes(codes: Uint32Array, literals: Buffer): Buffer[] {
  let allBits = 0;
  for (let i = 0; i < codes.length; i++) allBits |= codes[i];
  const stored = allBits >>> 16 === 0 ? new Uint16Array(codes) : codes;
  return [bytesOf(stored), literals, Buffer.of(stored.BYTES_PER_ELEMENT)];
}

export function decodeCodes({ rows, bytes }: Segment): { codes: Uint32Array; literals: string[] } {
  const width = bytes[bytes.length - 1];
  const stored = bytes.subarray(0, rows * width);
  const codes = width === 2 ? new Uint32Array(viewAs(Uint16Array, stored)) : viewAs(Uint32Array, stored);
  return { codes, literals: JSON.parse(bytes.toString('utf8', stored.length, bytes.length - 1)) };
}

export class OpenBlock {
  rows = 0;
  #textBytes = 0;
  readonly #capacity: number;
  readonly #maxTextBytes: number;
  readonly #keys: Float64Array;
  readonly #places: Float64Array;
  readonly #codes: Uint32Array;
  /** Text keys, then each column's literals. */
  readonly #texts: string[][];

  constructor(columnCount: number, shardCount: number) {
    const share = Math.floor(OPEN_CELLS / columnCount / shardCount);
    this.#capacity = Math.max(MIN_BLOCK_ROWS, Math.min(MAX_BLOCK_ROWS, share));
    this.#maxTextBytes = OPEN_TEXT_BYTES / shardCount;
    this.#keys = new Float64Array(this.#capacity);
    this.#places = new Float64Array(this.#capacity);
    this.#codes = new Uint32Array(this.#capacity * columnCount);
    this.#texts = Array.from({ length: columnCount + 1 }, () => []);
  }

  get isFull(): boolean {
    return this.rows === this.#capacity || this.#textBytes > this.#maxTextBytes;
  }

  addLiteral(column: number, text: string): void {
    this.#addText(column + 1, text);
  }

  /** Follows the row's literals. */
  addRow(key: SubjectKey, place: number, codes: Uint32Array): void {
    for (let column = 0, at = this.rows; column < codes.length; column++, at += this.#capacity)
      this.#codes[at] = codes[column];
    if (typeof key === 'string') this.#addText(0, key);
    this.#keys[this.rows] = typeof key === 'string' ? -1 : key;
    this.#places[this.rows++] = place;
  }

  /** Returns the block's bytes, and empties it. */
  seal(): Buffer {
    const segments = this.#texts.map((texts, segment) => {
      const json = Buffer.from(JSON.stringify(texts.splice(0)));
      const filled = <Items extends Float64Array | Uint32Array>(array: Items): Items =>
        array.subarray(0, this.rows) as Items;
      if (segment === 0) return [bytesOf(filled(this.#keys)), bytesOf(filled(this.#places)), json];
      return encodeCodes(filled(this.#codes.subarray((segment - 1) * this.#capacity)), json);
    });
    const starts = new Uint32Array(segments.length + 1).fill((segments.length + 1) * 4);
    segments.forEach((pieces, i) => {
      starts[i + 1] = pieces.reduce((end, piece) => end + piece.length, starts[i]);
    });
    this.rows = 0;
    this.#textBytes = 0;
    return Buffer.concat([bytesOf(starts), ...segments.flat()]);
  }

  #addText(segment: number, text: string): void {
    this.#texts[segment].push(text);
    this.#textBytes += text.length * 2 + STRING_OVERHEAD_BYTES;
  }
}

export class Spill {
  readonly #file: FileHandle;
  readonly #segmentCount: number;
  readonly #blocks: { offset: number; rows: number }[][];
  readonly #unwritten: Buffer[] = [];
  #length = 0;
  #syncedLength = 0;

  private constructor(file: FileHandle, columnCount: number, shardCount: number) {
    this.#file = file;
    this.#segmentCount = columnCount + 1;
    this.#blocks = Array.from({ length: shardCount }, () => []);
  }

  static async create(folder: string, columnCount: number, shardCount: number): Promise<Spill> {
    await mkdir(folder, { recursive: true });
    const path = join(folder, `weir-spill-${randomUUID()}`);
    const file = await open(path, 'ax+', 0o600);
    await rm(path);
    return new Spill(file, columnCount, shardCount);
  }

  /** Empties the block. Its bytes wait for `flush`. */
  append(shard: number, block: OpenBlock): void {
    this.#blocks[shard].push({ offset: this.#length, rows: block.rows });
    const bytes = block.seal();
    this.#length += bytes.length;
    this.#unwritten.push(bytes);
  }

  async flush(): Promise<void> {
    for (const bytes of this.#unwritten.splice(0)) await this.#file.appendFile(bytes);
    if (this.#length - this.#syncedLength < MAX_UNSYNCED_BYTES) return;
    this.#syncedLength = this.#length;
    await this.#file.datasync();
  }

  /** Yields the shard's keys, then each of its columns. */
  async *read(shard: number): AsyncGenerator<Segment[]> {
    const blocks = this.#blocks[shard];
    const read = (block: number, start: number, end: number): Promise<Buffer> =>
      readRange(this.#file, { offset: blocks[block].offset + start, length: end - start }, 'the spill file');
    const heads = await Promise.all(blocks.map((_, block) => read(block, 0, (this.#segmentCount + 1) * 4)));
    const starts = heads.map((head) => viewAs(Uint32Array, head));
    const bytesBetween = (from: number, to: number): number =>
      starts.reduce((sum, start) => sum + start[to] - start[from], 0);

    for (let from = 0, to = 1; from < this.#segmentCount; from = to++) {
      while (to < this.#segmentCount && bytesBetween(from, to + 1) <= READ_AHEAD_BYTES) to++;
      const spans = await Promise.all(starts.map((start, block) => read(block, start[from], start[to])));
      for (let segment = from; segment < to; segment++) {
        yield starts.map((start, block) => ({
          rows: blocks[block].rows,
          bytes: spans[block].subarray(start[segment] - start[from], start[segment + 1] - start[from]),
        }));
      }
    }
  }

  close(): Promise<void> {
    return this.#file.close();
  }
}
