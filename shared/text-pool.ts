/**
 * Turns bytes that recur, such as a cell's id, into a value without making a string each time.
 *
 *     entry = hash(bytes) mod entries      keys[entry] = length │ bytes      values[entry] = convert(text)
 *
 * A text may sit in either of two neighbouring entries, and a newcomer takes the place of an older one. So its
 * memory is fixed, and it changes nothing but speed and which equal values are the same object.
 */
export class TextPool<Value> {
  private readonly convert: (text: string) => Value;
  private readonly keyBytes: number;
  private readonly keys: Uint8Array;
  private readonly values: (Value | undefined)[];
  private evictsSecond = 0;

  /** `entries` is a power of two, and `maxBytes` under 255. Longer texts are converted every time. */
  constructor(convert: (text: string) => Value, size: { entries: number; maxBytes: number }) {
    this.convert = convert;
    this.keyBytes = size.maxBytes + 1;
    this.keys = new Uint8Array(size.entries * this.keyBytes);
    this.values = new Array(size.entries).fill(undefined);
  }

  /** The bytes are UTF-8. */
  get(bytes: Buffer, start: number, end: number): Value {
    if (end - start >= this.keyBytes) return this.convert(bytes.toString('utf8', start, end));
    let hash = 0;
    for (let at = start; at < end; at++) hash = Math.imul(hash ^ bytes[at], 0x01000193);
    const first = (hash ^ (hash >>> 15)) & (this.values.length - 2);
    if (this.holds(first, bytes, start, end)) return this.values[first] as Value;
    if (this.holds(first + 1, bytes, start, end)) return this.values[first + 1] as Value;

    this.evictsSecond ^= 1;
    const { values } = this;
    const entry =
      values[first] === undefined ? first : first + (values[first + 1] === undefined ? 1 : this.evictsSecond);
    const value = this.convert(bytes.toString('utf8', start, end));
    const key = entry * this.keyBytes;
    // One more than the length, so that an unused entry is not the empty text.
    this.keys[key] = end - start + 1;
    for (let at = start; at < end; at++) this.keys[key + 1 + at - start] = bytes[at];
    values[entry] = value;
    return value;
  }

  private holds(entry: number, bytes: Buffer, start: number, end: number): boolean {
    const { keys } = this;
    let key = entry * this.keyBytes;
    if (keys[key++] !== end - start + 1) return false;
    for (let at = start; at < end; at++) if (keys[key++] !== bytes[at]) return false;
    return true;
  }
}
