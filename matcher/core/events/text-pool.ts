/**
 * Turns bytes that recur, such as a cell's id, into a value without making a string each time.
 *
 *     buckets[hash(bytes) …] ─▶ entry      keys[entry's start] = length │ bytes      values[entry] = convert(text)
 *
 * Entries lie end to end in order of arrival, so that those in use share few cache lines. A pool that is full starts
 * again. So its memory is fixed, and it changes nothing but speed and which equal values are the same object.
 */
const MEAN_KEY_BYTES = 32;

export function hashBytes(bytes: Buffer, start: number, end: number): number {
  let hash = end - start;
  let at = start;
  for (; at + 4 <= end; at += 4) {
    hash = Math.imul(
      hash ^ (bytes[at] | (bytes[at + 1] << 8) | (bytes[at + 2] << 16) | (bytes[at + 3] << 24)),
      0x9e3779b1,
    );
    hash ^= hash >>> 15;
  }
  for (; at < end; at++) hash = Math.imul(hash ^ bytes[at], 0x9e3779b1);
  return hash ^ (hash >>> 15);
}

export class TextPool<Value> {
  private readonly convert: (text: string) => Value;
  private readonly maxBytes: number;
  private readonly maxEntries: number;
  /** Open addressing, in pairs: where the key starts, and the entry. It doubles when half full. */
  private buckets = new Int32Array(128);
  private readonly keys: Buffer;
  private keysEnd = 1;
  private values: Value[] = [];

  /** `maxBytes` is under 256. Longer texts are converted every time. */
  constructor(convert: (text: string) => Value, size: { entries: number; maxBytes: number }) {
    this.convert = convert;
    this.maxBytes = size.maxBytes;
    this.maxEntries = size.entries;
    this.keys = Buffer.alloc(size.entries * MEAN_KEY_BYTES + size.maxBytes + 2);
  }

  /** The bytes are UTF-8. */
  get(bytes: Buffer, start: number, end: number): Value {
    if (end - start > this.maxBytes) return this.convert(bytes.toString('utf8', start, end));
    const bucket = this.bucketOf(bytes, start, end);
    return this.buckets[bucket] === 0 ? this.add(bytes, start, end) : this.values[this.buckets[bucket + 1]];
  }

  /** The bucket that holds these bytes, or an empty one. */
  private bucketOf(bytes: Buffer, start: number, end: number): number {
    const { buckets, keys } = this;
    const mask = buckets.length - 2;
    for (let bucket = hashBytes(bytes, start, end) & mask; ; bucket = (bucket + 2) & mask) {
      const key = buckets[bucket];
      if (key === 0) return bucket;
      let left = keys[key] === end - start ? end - start : -1;
      while (left > 0 && keys[key + left] === bytes[start + left - 1]) left--;
      if (left === 0) return bucket;
    }
  }

  private add(bytes: Buffer, start: number, end: number): Value {
    const { keys } = this;
    if (this.values.length === this.maxEntries || this.keysEnd + 1 + end - start > keys.length) {
      this.values = [];
      this.keysEnd = 1;
      this.buckets.fill(0);
    }
    const [key, value] = [this.keysEnd, this.convert(bytes.toString('utf8', start, end))];
    keys[key] = end - start;
    for (let at = start; at < end; at++) keys[key + 1 + at - start] = bytes[at];
    this.keysEnd += 1 + end - start;
    this.file(key, this.values.push(value) - 1);
    if (4 * this.values.length > this.buckets.length) {
      this.buckets = new Int32Array(2 * this.buckets.length);
      for (let each = 1, entry = 0; each < this.keysEnd; each += 1 + keys[each]) this.file(each, entry++);
    }
    return value;
  }

  private file(key: number, entry: number): void {
    const bucket = this.bucketOf(this.keys, key + 1, key + 1 + this.keys[key]);
    this.buckets[bucket] = key;
    this.buckets[bucket + 1] = entry;
  }
}
