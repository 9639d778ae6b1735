/**
 * Turns bytes that recur, such as a cell's id, into a value without making a string each time.
 *
 *     buckets[hash(bytes) …] = entry, length │ the bytes      values[entry] = convert(text)
 *
 * A bucket holds its own key, so a look-up is one cache miss. A pool that is full starts again. So its memory is
 * bounded, and it changes nothing but speed and which equal values are the same object.
 */
const FIRST_BUCKETS = 16;
const LENGTH_BITS = 8;
const LENGTH_MASK = 2 ** LENGTH_BITS - 1;

/** The key at hand, four bytes to a word, and padded with zeros. */
const keyWords = new Int32Array(2 ** LENGTH_BITS / 4);

const mix = (hash: number, word: number): number => {
  const product = Math.imul(hash ^ word, 0x9e3779b1);
  return product ^ (product >>> 15);
};

const wordAt = (bytes: Buffer, at: number): number =>
  bytes[at] | (bytes[at + 1] << 8) | (bytes[at + 2] << 16) | (bytes[at + 3] << 24);

export function hashBytes(bytes: Buffer, start: number, end: number): number {
  let hash = end - start;
  let at = start;
  for (; at + 4 <= end; at += 4) hash = mix(hash, wordAt(bytes, at));
  for (; at < end; at++) hash = mix(hash, bytes[at]);
  return hash;
}

export class TextPool<Value> {
  private readonly convert: (text: string) => Value;
  private readonly maxBytes: number;
  private readonly maxEntries: number;
  /** Open addressing. It doubles when three quarters full, and widens for a key that does not fit. */
  private buckets = new Int32Array(2 * FIRST_BUCKETS);
  /** A bucket has 2 to this power of words. */
  private widthShift = 1;
  private values: Value[] = [];

  /** `maxBytes` is at most 252. Longer texts are converted every time. `convert` must use no pool. */
  constructor(convert: (text: string) => Value, size: { entries: number; maxBytes: number }) {
    this.convert = convert;
    this.maxBytes = size.maxBytes;
    this.maxEntries = size.entries;
  }

  /** The bytes are UTF-8. */
  get(bytes: Buffer, start: number, end: number): Value {
    const length = end - start;
    if (length > this.maxBytes) return this.convert(bytes.toString('utf8', start, end));
    let wordCount = 0;
    let at = start;
    for (; at + 4 <= end; at += 4) keyWords[wordCount++] = wordAt(bytes, at);
    keyWords[wordCount] = 0;
    for (let shift = 0; at < end; at++, shift += 8) keyWords[wordCount] |= bytes[at] << shift;
    const head = this.buckets[this.bucketOf(length)];
    return head === 0 ? this.add(bytes, start, end) : this.values[(head >>> LENGTH_BITS) - 1];
  }

  /** The bucket that holds the key at hand, or an empty one. */
  private bucketOf(length: number): number {
    const { buckets, widthShift } = this;
    const wordCount = (length + 3) >>> 2;
    const mask = buckets.length - 1;
    let hash = length;
    for (let word = 0; word < wordCount; word++) hash = mix(hash, keyWords[word]);
    for (let bucket = (hash << widthShift) & mask; ; bucket = (bucket + (1 << widthShift)) & mask) {
      if (buckets[bucket] === 0) return bucket;
      if ((buckets[bucket] & LENGTH_MASK) !== length) continue;
      let difference = 0;
      for (let word = 0; word < wordCount; word++) difference |= buckets[bucket + 1 + word] ^ keyWords[word];
      if (difference === 0) return bucket;
    }
  }

  private add(bytes: Buffer, start: number, end: number): Value {
    const length = end - start;
    if (this.values.length === this.maxEntries) {
      this.values = [];
      this.buckets.fill(0);
    }
    const bucketCount = this.buckets.length >>> this.widthShift;
    const isCrowded = 4 * (this.values.length + 1) > 3 * bucketCount;
    const widthShift = Math.max(this.widthShift, 32 - Math.clz32((length + 3) >>> 2));
    if (isCrowded || widthShift > this.widthShift) {
      this.refile(isCrowded ? 2 * bucketCount : bucketCount, widthShift);
      return this.get(bytes, start, end);
    }
    const value = this.convert(bytes.toString('utf8', start, end));
    this.file((this.values.push(value) << LENGTH_BITS) | length);
    return value;
  }

  private file(head: number): void {
    const bucket = this.bucketOf(head & LENGTH_MASK);
    this.buckets[bucket] = head;
    for (let word = 0; 4 * word < (head & LENGTH_MASK); word++)
      this.buckets[bucket + 1 + word] = keyWords[word];
  }

  private refile(bucketCount: number, widthShift: number): void {
    const [old, oldWidth] = [this.buckets, 1 << this.widthShift];
    this.buckets = new Int32Array(bucketCount << widthShift);
    this.widthShift = widthShift;
    for (let bucket = 0; bucket < old.length; bucket += oldWidth) {
      if (old[bucket] === 0) continue;
      for (let word = 1; word < oldWidth; word++) keyWords[word - 1] = old[bucket + word];
      this.file(old[bucket]);
    }
  }
}
