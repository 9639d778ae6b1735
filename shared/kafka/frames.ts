/**
 * Cuts a socket's bytes into Kafka's frames, each a 4-byte size and that many bytes.
 *
 * V8 collects its whole heap for each 64 MB of buffers that outlive a moment, which at full speed costs a quarter of
 * a matcher's time. So the socket reads a long frame straight into its buffer, and busy readers give those back.
 */
const SIZE_BYTES = 4;
const SCRATCH_BYTES = 16 * 1024;
/** More than any answer: a size past it means that the other end does not speak Kafka, as when it expects TLS. */
const MAX_FRAME_BYTES = 2 ** 28;

const MIN_RECYCLED_BYTES = 64 * 1024;
const MAX_SPARE_BYTES = 48 * 2 ** 20;

/** Each is a power of two long. */
const spare: ArrayBufferLike[] = [];

function allocate(bytes: number): Buffer {
  if (bytes < MIN_RECYCLED_BYTES) return Buffer.allocUnsafe(bytes);
  const capacity = 2 ** Math.ceil(Math.log2(bytes));
  const index = spare.findLastIndex(({ byteLength }) => byteLength === capacity);
  return Buffer.from(
    index < 0 ? Buffer.allocUnsafeSlow(capacity).buffer : spare.splice(index, 1)[0],
    0,
    bytes,
  );
}

/** Gives back the frame that `part` lies in, for another to be read into. Nobody may look at any of it again. */
export function recycleFrame({ buffer }: Buffer): void {
  const { byteLength } = buffer;
  if (byteLength <= Buffer.poolSize || byteLength < MIN_RECYCLED_BYTES) return;
  spare.push(buffer);
  while (spare.reduce((sum, each) => sum + each.byteLength, 0) > MAX_SPARE_BYTES) spare.shift();
}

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
