/** Cuts a socket's bytes into Kafka's frames, each a 4-byte size and that many bytes. A long one is read straight into its buffer. */
import { allocate } from './spare-buffers.ts';

const SIZE_BYTES = 4;
const SCRATCH_BYTES = 16 * 1024;
/** More than any answer: a size past it means that the other end does not speak Kafka, as when it expects TLS. */
const MAX_FRAME_BYTES = 2 ** 28;

export class FrameReader {
  readonly #onFrame: (frame: Buffer) => void;
  readonly #scratch = Buffer.allocUnsafe(SCRATCH_BYTES);
  /** The frame that is being filled, or else the scratch, which then holds less than a size. */
  #target: Buffer = this.#scratch;
  #filled = 0;

  constructor(onFrame: (frame: Buffer) => void) {
    this.#onFrame = onFrame;
  }

  /** Where the next bytes go. */
  room(): Buffer {
    return this.#target.subarray(this.#filled);
  }

  /** Takes in the bytes that were written to `room`. */
  advance(byteCount: number): void {
    const [target, filled] = [this.#target, this.#filled + byteCount];
    if (target !== this.#scratch) {
      this.#fill(target, filled);
      return;
    }
    let at = 0;
    while (filled - at >= SIZE_BYTES) {
      const size = target.readUInt32BE(at);
      if (size > MAX_FRAME_BYTES)
        throw new Error('its answer is not in the Kafka protocol: check security.protocol');
      const frame = allocate(SIZE_BYTES + size);
      const copied = target.copy(frame, 0, at, filled);
      at += copied;
      this.#fill(frame, copied);
    }
    if (this.#target === this.#scratch) this.#filled = target.copy(target, 0, at, filled);
  }

  #fill(frame: Buffer, filled: number): void {
    const isWhole = filled === frame.length;
    this.#target = isWhole ? this.#scratch : frame;
    this.#filled = isWhole ? 0 : filled;
    if (isWhole) this.#onFrame(frame);
  }
}
