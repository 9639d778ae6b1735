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
const MAX_BLOCK_ROWS = 16_384;
/** Neighbouring columns are read back together up to this size, to keep reads few. */
const READ_AHEAD_BYTES = 2 ** 25;

/** One block's share of one column. */
export interface Segment {
  rows: number;
  bytes: Buffer;
}

function textsIn({ rows, bytes }: Segment, bytesPerRow: number): string[] {
  return JSON.parse(bytes.toString('utf8', rows * bytesPerRow));
}

export function decodeKeys(segment: Segment): { keys: SubjectKey[]; places: Float64Array } {
  const numbers = viewAs(Float64Array, segment.bytes.subarray(0, segment.rows * 16));
  const texts = textsIn(segment, 16);
  let next = 0;
  const keys = Array.from(numbers.subarray(0, segment.rows), (key) => (key < 0 ? texts[next++] : key));
  return { keys, places: numbers.subarray(segment.rows) };
}

export function decodeCodes(segment: Segment): { codes: Uint16Array; literals: string[] } {
  const codes = viewAs(Uint16Array, segment.bytes.subarray(0, segment.rows * 2));
  return { codes, literals: textsIn(segment, 2) };
}

export class OpenBlock {
  rows = 0;
  #textBytes = 0;
  readonly #capacity: number;
  readonly #maxTextBytes: number;
  readonly #keys: Float64Array;
  readonly #places: Float64Array;
  readonly #codes: Uint16Array;
  /** Text keys, then each column's literals. */
  readonly #texts: string[][];

  constructor(columnCount: number, shardCount: number) {
    const share = Math.floor(OPEN_CELLS / columnCount / shardCount);
    this.#capacity = Math.max(MIN_BLOCK_ROWS, Math.min(MAX_BLOCK_ROWS, share));
    this.#maxTextBytes = OPEN_TEXT_BYTES / shardCount;
    this.#keys = new Float64Array(this.#capacity);
    this.#places = new Float64Array(this.#capacity);
    this.#codes = new Uint16Array(this.#capacity * columnCount);
    this.#texts = Array.from({ length: columnCount + 1 }, () => []);
  }

  get isFull(): boolean {
    return this.rows === this.#capacity || this.#textBytes > this.#maxTextBytes;
  }

  setCode(column: number, code: number): void {
    this.#codes[column * this.#capacity + this.rows] = code;
  }

  addLiteral(column: number, text: string): void {
    this.#addText(column + 1, text);
  }

  /** Follows the row's codes and literals. */
  endRow(key: SubjectKey, place: number): void {
    if (typeof key === 'string') this.#addText(0, key);
    this.#keys[this.rows] = typeof key === 'string' ? -1 : key;
    this.#places[this.rows++] = place;
  }

  /** Returns the block's bytes, and empties it. */
  seal(): Buffer {
    const segments = this.#texts.map((texts, segment) => {
      const arrays =
        segment === 0 ? [this.#keys, this.#places] : [this.#codes.subarray((segment - 1) * this.#capacity)];
      const json = Buffer.from(JSON.stringify(texts.splice(0)));
      return [...arrays.map((array) => bytesOf(array.subarray(0, this.rows))), json];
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
  #length = 0;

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

  async append(shard: number, block: OpenBlock): Promise<void> {
    this.#blocks[shard].push({ offset: this.#length, rows: block.rows });
    const bytes = block.seal();
    this.#length += bytes.length;
    await this.#file.appendFile(bytes);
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
