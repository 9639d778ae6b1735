/**
 * V8 collects its whole heap for each 64 MB of buffers that outlive a moment, which at full speed costs a quarter of
 * a matcher's time. So large frames and batches are given back, and used again.
 */
const MIN_RECYCLED_BYTES = 64 * 1024;
const MAX_SPARE_BYTES = 48 * 2 ** 20;

/** Each is a power of two long. */
const spare: ArrayBufferLike[] = [];

/** It holds whatever it held before. */
export function allocate(bytes: number): Buffer {
  if (bytes < MIN_RECYCLED_BYTES) return Buffer.allocUnsafe(bytes);
  const capacity = 2 ** Math.ceil(Math.log2(bytes));
  const index = spare.findLastIndex(({ byteLength }) => byteLength === capacity);
  return Buffer.from(
    index < 0 ? Buffer.allocUnsafeSlow(capacity).buffer : spare.splice(index, 1)[0],
    0,
    bytes,
  );
}

/** Gives back the whole buffer that this is a part of. Nobody may look at any of it again. */
export function recycle({ buffer }: Buffer): void {
  const { byteLength } = buffer;
  if (byteLength <= Buffer.poolSize || byteLength < MIN_RECYCLED_BYTES) return;
  if (!Number.isInteger(Math.log2(byteLength))) return;
  spare.push(buffer);
  while (spare.reduce((sum, each) => sum + each.byteLength, 0) > MAX_SPARE_BYTES) spare.shift();
}
