import type { FileHandle } from 'node:fs/promises';
import type { ByteRange } from './store.ts';

const MAX_READ_BYTES = 2 ** 30;

/** The buffer has memory of its own, so typed arrays can view it without a copy. */
export async function readRange(file: FileHandle, range: ByteRange, name: string): Promise<Buffer> {
  const bytes = Buffer.allocUnsafeSlow(range.length);
  for (let filled = 0; filled < range.length; ) {
    const length = Math.min(range.length - filled, MAX_READ_BYTES);
    const { bytesRead } = await file.read(bytes, filled, length, range.offset + filled);
    if (bytesRead === 0) throw new Error(`${name} ends before byte ${range.offset + range.length}`);
    filled += bytesRead;
  }
  return bytes;
}
