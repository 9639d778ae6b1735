import { InputError } from '../input-error.ts';

/** Deflate reaches about 1,000. A table of 2,000 empty columns, with its keys, reaches under 200. */
const MAX_RATIO = 500;
const ALWAYS_ALLOWED_BYTES = 32 * 2 ** 20;

/** Refuses a small file that would take hours to read. */
export function checkExpansion(packedBytes: number, unpackedBytes: number): void {
  if (unpackedBytes <= ALWAYS_ALLOWED_BYTES || unpackedBytes <= MAX_RATIO * packedBytes) return;
  throw new InputError(`the file unpacks to over ${MAX_RATIO} times its size, which no real table does`);
}
