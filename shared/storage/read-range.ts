import type { FileHandle } from 'node:fs/promises';
import type { ByteRange, Pace } from './store.ts';

const MAX_READ_BYTES = 2 ** 30;
const PACED_READ_BYTES = 2 ** 22;

/** The buffer has memory of its own, so typed arrays can view it without a copy. */
export async function readRange(
  file: FileHandle,
  range: ByteRange,
  name: string,
  pace?: Pace,
): Promise<Buffer> {
  const bytes = Buffer.allocUnsafeSlow(range.length);
  for (let filled = 0; filled < range.length; ) {
    const length = Math.min(range.length - filled, pace ? PACED_READ_BYTES : MAX_READ_BYTES);
    const reading = file.read(bytes, filled, length, range.offset + filled);
    const { bytesRead } = await (pace ? pace(reading) : reading);
    if (bytesRead === 0) throw new Error(`${name} ends before byte ${range.offset + range.length}`);
    filled += bytesRead;
  }
  return bytes;
}
