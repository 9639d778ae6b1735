/** The pieces that packs and checkpoints are made of. Integers are base-128 varints, exact up to 2^53. */
import type { SubjectKey } from '../../shared/subject.ts';

const TEXT_SUBJECT = 0xff;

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

  unsigned(value: number): void {
    this.reserve(8);
    let rest = value;
    // Bit operators see only 32 bits, so the high part is peeled off by division.
    for (; rest > 0x7fffffff; rest = Math.floor(rest / 128)) this.bytes[this.length++] = (rest & 127) | 128;
    for (; rest > 127; rest >>>= 7) this.bytes[this.length++] = (rest & 127) | 128;
    this.bytes[this.length++] = rest;
  }

  signed(value: number): void {
    this.unsigned(value < 0 ? -2 * value - 1 : 2 * value);
  }

  double(value: number): void {
    this.reserve(8);
    this.length = this.bytes.writeDoubleLE(value, this.length);
  }

  text(value: string): void {
    const byteLength = Buffer.byteLength(value);
    this.unsigned(byteLength);
    this.reserve(byteLength);
    this.length += this.bytes.write(value, this.length);
  }

  /** A numeric key is under 2^52, so its first byte, the highest of seven, cannot be the text marker. */
  subject(key: SubjectKey): void {
    if (typeof key === 'string') {
      this.byte(TEXT_SUBJECT);
      this.text(key);
      return;
    }
    this.reserve(7);
    this.bytes.writeUIntBE(Math.floor(key / 2 ** 32), this.length, 3);
    this.length = this.bytes.writeUInt32BE(key >>> 0, this.length + 3);
  }

  /** Writes `value` in full the first time that `table` sees it, and as a number after that. */
  sharedText(value: string, table: Map<string, number>): void {
    const known = table.get(value);
    this.unsigned(known ?? table.size);
    if (known !== undefined) return;
    table.set(value, table.size);
    this.text(value);
  }

  /** Returns a copy of what was written, and starts again. */
  take(): Buffer {
    const written = Buffer.from(this.bytes.subarray(0, this.length));
    this.length = 0;
    return written;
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
    let value = 0;
    for (let scale = 1; ; scale *= 128) {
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
    const start = this.skip(6);
    return (first * 2 ** 16 + this.bytes.readUInt16BE(start)) * 2 ** 32 + this.bytes.readUInt32BE(start + 2);
  }

  /** Reads what `sharedText` wrote. `convert` runs once for each distinct text. */
  shared<Value>(table: Value[], convert: (text: string) => Value): Value {
    const index = this.unsigned();
    if (index === table.length) table.push(convert(this.text()));
    return table[index];
  }

  private skip(byteCount: number): number {
    const start = this.position;
    this.position += byteCount;
    if (this.position > this.bytes.length) throw new RangeError('stored data ends in the middle of a value');
    return start;
  }
}
