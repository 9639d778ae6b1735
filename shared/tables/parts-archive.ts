/** A folder of parts travels as one tar, so that it is accepted whole or not at all. */
import { createReadStream, createWriteStream } from 'node:fs';
import { open, stat } from 'node:fs/promises';
import { join, posix } from 'node:path';
import { Readable } from 'node:stream';
import { buffer as bytesIn } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { extract, pack } from 'tar-stream';
import { InputError } from '../input-error.ts';
import { quoted } from './table.ts';

const MAGIC_OFFSET = 257;
const END_MARK = Buffer.alloc(1024);
const MAX_PARTS = 100_000;

/** Markers and checksums, such as `_SUCCESS` and `.part-0.crc`, are not. */
export const isPartName = (name: string): boolean => !/^[._]/.test(name);

export interface PartFile {
  name: string;
  bytes: number;
  open(): Promise<Readable>;
}

/** The stream fails if a part is not of the size that it was said to be. */
export function packParts(parts: readonly PartFile[]): Readable {
  const archive = pack();
  const fill = async (): Promise<void> => {
    for (const part of parts) {
      await pipeline(await part.open(), archive.entry({ name: part.name, size: part.bytes }));
    }
    archive.finalize();
  };
  fill().catch((error) => archive.destroy(error));
  return Readable.from(archive, { objectMode: false });
}

export async function isPartsArchive(path: string): Promise<boolean> {
  const file = await open(path, 'r');
  const { buffer } = await file.read(Buffer.alloc(8, 1), 0, 8, MAGIC_OFFSET).finally(() => file.close());
  return ['ustar\x0000', 'ustar  \x00'].includes(buffer.toString('latin1'));
}

/** Writes the archive's parts side by side in `folder`, and nothing anywhere else. */
export async function unpackParts(path: string, folder: string, signal?: AbortSignal): Promise<void> {
  // Without this, a tar that was cut between two parts would pass for a smaller table.
  const start = Math.max(0, (await stat(path)).size - END_MARK.length);
  if (!END_MARK.equals(await bytesIn(createReadStream(path, { start }))))
    throw new InputError('the tar is cut short');
  const entries = extract();
  pipeline(createReadStream(path), entries).catch(() => {});
  const names = new Set<string>();
  let home: string | undefined;
  try {
    for await (const entry of entries) {
      const { name: given, type } = entry.header;
      const name = posix.normalize(given);
      const { dir, base } = posix.parse(name);
      if (type === 'directory' || !isPartName(base)) {
        entry.resume();
        continue;
      }
      if (type !== 'file') throw new InputError(`${quoted(given)} in the tar is a ${type}, not a file`);
      home ??= dir;
      if (dir !== home) throw new InputError(`${quoted(given)} is in another folder: parts lie side by side`);
      if (names.has(base)) throw new InputError(`the tar holds ${quoted(given)} twice`);
      if (names.add(base).size > MAX_PARTS) throw new InputError(`a table has at most ${MAX_PARTS} parts`);
      await pipeline(entry, createWriteStream(join(folder, base), { flags: 'wx' }), { signal });
    }
  } catch (error) {
    const isOurs = error instanceof InputError || signal?.aborted || (error as NodeJS.ErrnoException).syscall;
    throw isOurs ? error : new InputError(`the tar is damaged or cut short: ${(error as Error).message}`);
  }
}
