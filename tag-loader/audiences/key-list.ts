import { GrowingBytes } from '../../shared/storage/growing-bytes.ts';
import type { SubjectKey } from '../../shared/subject.ts';

/** One shard's keys as they arrive: each a double, which for a text is minus its length and is followed by it. */
export class KeyList {
  count = 0;
  readonly #bytes = new GrowingBytes();

  /** Returns the bytes that it took. */
  add(key: SubjectKey): number {
    const bytes = this.#bytes;
    const before = bytes.length;
    bytes.reserve(8 + (typeof key === 'string' ? 2 * key.length : 0));
    bytes.length = bytes.buffer.writeDoubleLE(typeof key === 'number' ? key : -key.length, before);
    if (typeof key === 'string') bytes.length += bytes.buffer.write(key, bytes.length, 'utf16le');
    this.count++;
    return bytes.length - before;
  }

  forEach(visit: (key: SubjectKey, index: number) => void): void {
    const { buffer, length } = this.#bytes;
    for (let at = 0, index = 0; at < length; index++) {
      const key = buffer.readDoubleLE(at);
      const start = at + 8;
      at = key >= 0 ? start : start - 2 * key;
      visit(key >= 0 ? key : buffer.toString('utf16le', start, at), index);
    }
  }
}
