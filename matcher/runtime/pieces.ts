import type { LocalCopy, StateWrite } from './local-copy.ts';

const MAX_PIECE_BYTES = 4 * 2 ** 20;
/** It sorts before every character of a key, so a value's pieces follow it directly. */
const SEPARATOR = '#';

const pieceKey = (key: string, index: number): string =>
  index === 0 ? key : key + SEPARATOR + String(index).padStart(4, '0');

/** Stores a value of any size as changelog records that Kafka will take: `key`, `key#0001`, `key#0002`… */
export class Pieces {
  /** Of the stored values that have more than one piece. */
  private readonly counts = new Map<string, number>();

  /** The writes that replace whatever is stored under the key. */
  split(key: string, value: Buffer | null): StateWrite[] {
    const count = value === null ? 0 : Math.max(1, Math.ceil(value.length / MAX_PIECE_BYTES));
    const length = Math.max(count, this.counts.get(key) ?? 1);
    if (count > 1) this.counts.set(key, count);
    else this.counts.delete(key);
    return Array.from({ length }, (_, index) => [
      pieceKey(key, index),
      index < count && value !== null
        ? value.subarray(index * MAX_PIECE_BYTES, (index + 1) * MAX_PIECE_BYTES)
        : null,
    ]);
  }

  /** `records` must be in the order of their keys. */
  async *join(records: AsyncIterable<[string, Buffer]>): AsyncIterable<[key: string, value: Buffer]> {
    let key = '';
    let pieces: Buffer[] = [];
    for await (const [recordKey, piece] of records) {
      if (recordKey.includes(SEPARATOR)) {
        this.counts.set(key, pieces.push(piece));
        continue;
      }
      if (pieces.length > 0) yield [key, joined(pieces)];
      [key, pieces] = [recordKey, [piece]];
    }
    if (pieces.length > 0) yield [key, joined(pieces)];
  }

  async read(copy: Pick<LocalCopy, 'get'>, key: string): Promise<Buffer> {
    const readPiece = async (_: unknown, index: number): Promise<Buffer> => {
      const piece = await copy.get(pieceKey(key, index));
      if (piece === undefined) throw new Error(`the local copy has lost ${pieceKey(key, index)}`);
      return piece;
    };
    return joined(await Promise.all(Array.from({ length: this.counts.get(key) ?? 1 }, readPiece)));
  }
}

const joined = (pieces: Buffer[]): Buffer => (pieces.length === 1 ? pieces[0] : Buffer.concat(pieces));
