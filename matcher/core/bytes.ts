/** The pieces that packs and checkpoints are made of. Integers are base-128 varints, exact up to 2^53. */
import type { SubjectKey } from '../../shared/subject.ts';
import type { TextPool } from './events/text-pool.ts';

const TEXT_SUBJECT = 0xff;
const MAX_SHORT_TEXT = 32;

export class ByteWriter {
  private bytes: Buffer;
  length = 0;

  constructor(capacity = 1024) {
    this.bytes = Buffer.allocUnsafe(capacity);
  }

  byte(value: number): void {
    this.reserve(1);
    this.bytes[this.length++] = value;
  }

  /** Most values take one byte, and this is short enough for the compiler to put in its callers. */
  unsigned(value: number): void {
    if (value < 128 && this.length < this.bytes.length) this.bytes[this.length++] = value;
    else this.longUnsigned(value);
  }

  private longUnsigned(value: number): void {
    this.reserve(8);
    const { bytes } = this;
    let at = this.length;
    let rest = value >>> 0;
    if (value > 0x7fffffff) {
      // Bit operators see only 32 bits, so the low 28 go first, and division gives the rest.
      for (let shift = 0; shift < 28; shift += 7) bytes[at++] = (rest >>> shift) | 128;
      rest = Math.floor(value / 2 ** 28);
    }
    for (; rest > 127; rest >>>= 7) bytes[at++] = rest | 128;
    bytes[at++] = rest;
    this.length = at;
  }

  signed(value: number): void {
    this.unsigned(value < 0 ? -2 * value - 1 : 2 * value);
  }

  double(value: number): void {
    this.reserve(8);
    this.length = this.bytes.writeDoubleLE(value, this.length);
  }

  text(value: string): void {
    if (value.length <= MAX_SHORT_TEXT && this.asciiText(value)) return;
    const byteLength = Buffer.byteLength(value);
    this.unsigned(byteLength);
    this.reserve(byteLength);
    this.length += this.bytes.write(value, this.length);
  }

  /** The same as `text`, from its bytes. */
  utf8(source: Buffer, start: number, end: number): void {
    this.unsigned(end - start);
    this.reserve(end - start);
    const { bytes, length } = this;
    for (let i = 0; i < end - start; i++) bytes[length + i] = source[start + i];
    this.length += end - start;
  }

  /** Whether these bytes were written at `position`. */
  hasAt(position: number, source: Buffer, start: number, end: number): boolean {
    for (let i = 0; i < end - start; i++) if (this.bytes[position + i] !== source[start + i]) return false;
    return true;
  }

  /** A numeric key is under 2^52, so its first byte, the highest of seven, cannot be the text marker. */
  subject(key: SubjectKey): void {
    if (typeof key === 'string') {
      this.byte(TEXT_SUBJECT);
      this.text(key);
      return;
    }
    this.reserve(7);
    const { bytes, length } = this;
    const high = Math.floor(key / 2 ** 32);
    const low = key | 0;
    for (let i = 0; i < 3; i++) bytes[length + i] = high >>> (16 - 8 * i);
    for (let i = 0; i < 4; i++) bytes[length + 3 + i] = low >>> (24 - 8 * i);
    this.length += 7;
  }

  /** Writes `value` in full the first time that `table` sees it, and as a number after that. Returns the number. */
  sharedText(value: string, table: Map<string, number>): number {
    const known = table.get(value);
    this.unsigned(known ?? table.size);
    if (known !== undefined) return known;
    this.text(value);
    return table.set(value, table.size).size - 1;
  }

  /** Returns a copy of what was written, and starts again. */
  take(): Buffer {
    const written = Buffer.from(this.bytes.subarray(0, this.length));
    this.length = 0;
    return written;
  }

  /** Copying a few characters by hand is cheaper than two calls into the runtime. */
  private asciiText(value: string): boolean {
    this.reserve(1 + value.length);
    const { bytes, length } = this;
    let allBits = 0;
    for (let i = 0; i < value.length; i++) {
      const code = value.charCodeAt(i);
      allBits |= code;
      bytes[length + 1 + i] = code;
    }
    if (allBits > 127) return false;
    bytes[length] = value.length;
    this.length += 1 + value.length;
    return true;
  }

  private reserve(byteCount: number): void {
    if (this.length + byteCount <= this.bytes.length) return;
    const larger = Buffer.allocUnsafe(2 * (this.length + byteCount));
    this.bytes.copy(larger, 0, 0, this.length);
    this.bytes = larger;
  }
}

export class ByteReader {
  private readonly bytes: Buffer;
  private position = 0;

  constructor(bytes: Buffer) {
    this.bytes = bytes;
  }

  get done(): boolean {
    return this.position === this.bytes.length;
  }

  byte(): number {
    return this.bytes[this.skip(1)];
  }

  unsigned(): number {
    const first = this.byte();
    if (first < 128) return first;
    const second = this.byte();
    let value = (first & 127) | ((second & 127) << 7);
    if (second < 128) return value;
    for (let scale = 2 ** 14; ; scale *= 128) {
      const byte = this.byte();
      value += (byte & 127) * scale;
      if (byte < 128) return value;
    }
  }

  signed(): number {
    const folded = this.unsigned();
    return folded & 1 ? -(folded + 1) / 2 : folded / 2;
  }

  double(): number {
    return this.bytes.readDoubleLE(this.skip(8));
  }

  text(): string {
    const start = this.skip(this.unsigned());
    return this.bytes.toString('utf8', start, this.position);
  }

  subject(): SubjectKey {
    const first = this.byte();
    if (first === TEXT_SUBJECT) return this.text();
    const { bytes } = this;
    const at = this.skip(6);
    const low = (bytes[at + 2] << 24) | (bytes[at + 3] << 16) | (bytes[at + 4] << 8) | bytes[at + 5];
    return ((first << 16) | (bytes[at] << 8) | bytes[at + 1]) * 2 ** 32 + (low >>> 0);
  }

  /** Reads what `sharedText` wrote. */
  shared<Value>(table: Value[], pool: TextPool<Value>): Value {
    const index = this.unsigned();
    if (index === table.length) table.push(pool.get(this.bytes, this.skip(this.unsigned()), this.position));
    return table[index];
  }

  private skip(byteCount: number): number {
    const start = this.position;
    this.position += byteCount;
    if (this.position > this.bytes.length) throw new RangeError('stored data ends in the middle of a value');
    return start;
  }
}
