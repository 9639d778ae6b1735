import { createReadStream, createWriteStream } from 'node:fs';
import { mkdtemp, rm, stat } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { InputError } from '../../shared/input-error.ts';

/** A parent program may give a socket as standard input, which cannot be opened by these names. */
const STANDARD_INPUT = ['-', '/dev/stdin', '/dev/fd/0'];

async function isReadOnce(path: string): Promise<boolean> {
  if (STANDARD_INPUT.includes(path)) return true;
  // Whoever opens a missing file says so.
  const entry = await stat(path).catch(() => undefined);
  return entry !== undefined && !entry.isFile() && !entry.isDirectory();
}

/** A file's start is read once to tell its format and again for its rows, so a pipe is first copied to a file. */
export async function withSavedFile<T>(path: string, use: (path: string) => Promise<T>): Promise<T> {
  if (!(await isReadOnce(path))) return use(path);
  const scratch = await mkdtemp(join(tmpdir(), 'weir-pipe-'));
  try {
    const copy = join(scratch, 'input');
    const input = STANDARD_INPUT.includes(path) ? process.stdin : createReadStream(path);
    if (input.readableEnded) throw new InputError('standard input can be read only once');
    await pipeline(input, createWriteStream(copy));
    return await use(copy);
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}
