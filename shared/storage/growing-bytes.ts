/** Bytes that are appended to, outside the JavaScript heap. */
export class GrowingBytes {
  buffer = Buffer.allocUnsafeSlow(256);
  length = 0;

  /** Makes room in `buffer` for `count` bytes after `length`. */
  reserve(count: number): void {
    if (this.length + count <= this.buffer.length) return;
    const larger = Buffer.allocUnsafeSlow(Math.ceil((this.length + count) * 1.5));
    this.buffer.copy(larger, 0, 0, this.length);
    this.buffer = larger;
  }

  get filled(): Buffer {
    return this.buffer.subarray(0, this.length);
  }
}
