import { constants } from 'node:fs';
import { access, mkdir, open, readdir, rm, stat, statfs } from 'node:fs/promises';
import { join } from 'node:path';
import { COPY_PREFIX } from './rocks-copies.ts';

/** The disk under the local copies, apart from any of them. */
export interface StateDisk {
  /** Rejects, with the cause, unless so many bytes can be stored, and every copy may be changed. */
  probe(bytes: number): Promise<void>;
  usedBytes(): Promise<number>;
  freeBytes(): Promise<number>;
}

/** RocksDB reserves room past a file's end, so its blocks count, and not its size. */
const BLOCK_BYTES = 512;

/** For a file that may go while it is looked at. */
const unlessGone = (error: NodeJS.ErrnoException): undefined => {
  if (error.code !== 'ENOENT') throw error;
};

export function stateDisk(directory: string): StateDisk {
  return {
    async probe(bytes) {
      await mkdir(directory, { recursive: true, mode: 0o700 });
      const path = join(directory, 'probe');
      const file = await open(path, 'w');
      try {
        await file.writeFile(Buffer.alloc(bytes, 1));
        await file.datasync();
      } finally {
        await file.close();
        await rm(path, { force: true });
      }
      for (const name of (await readdir(directory)).filter((each) => each.startsWith(COPY_PREFIX)))
        await access(join(directory, name), constants.R_OK | constants.W_OK).catch(unlessGone);
    },
    async usedBytes() {
      let bytes = 0;
      for (const copy of (await readdir(directory)).filter((each) => each.startsWith(COPY_PREFIX)))
        for (const name of (await readdir(join(directory, copy)).catch(unlessGone)) ?? [])
          bytes += BLOCK_BYTES * ((await stat(join(directory, copy, name)).catch(unlessGone))?.blocks ?? 0);
      return bytes;
    },
    async freeBytes() {
      const { bavail, bsize } = await statfs(directory);
      return bavail * bsize;
    },
  };
}
