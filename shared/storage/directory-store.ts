import { randomUUID } from 'node:crypto';
import { constants, createWriteStream } from 'node:fs';
import { mkdir, open, readdir, rename, rm, stat } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import type { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { readRange } from './read-range.ts';
import { checkedKey, isStorageKey } from './storage-key.ts';
import type { ByteRange, Pace, Store, StoredFile } from './store.ts';

// The files hold personal data: the roles may share a group, and nobody else may read them.
const FOLDER_MODE = 0o770;
const FILE_MODE = 0o660;

// Each write goes to the disk before the next. One flush of gigabytes would stall every other writer on that disk.
const NEW_AND_SYNCED = constants.O_WRONLY | constants.O_CREAT | constants.O_EXCL | constants.O_DSYNC;
const WRITE_BYTES = 2 ** 23;
const DRAFT_SUFFIX = '.partial';

async function syncFolder(path: string): Promise<void> {
  const folder = await open(path, 'r');
  await folder.sync().finally(() => folder.close());
}

function ignoreMissing(error: NodeJS.ErrnoException): undefined {
  if (error.code !== 'ENOENT') throw error;
}

export class DirectoryStore implements Store {
  readonly #root: string;

  constructor(root: string) {
    this.#root = resolve(root);
  }

  async put(key: string, data: Uint8Array | Readable): Promise<void> {
    const path = this.#pathOf(key);
    const draft = `${path}.${randomUUID()}${DRAFT_SUFFIX}`;
    // A stream that fails before it is read would crash the process; reading it reports the failure.
    if (!(data instanceof Uint8Array)) data.on('error', () => {});
    await mkdir(dirname(path), { recursive: true, mode: FOLDER_MODE });
    try {
      const fd = await open(draft, NEW_AND_SYNCED, FILE_MODE);
      await pipeline(
        data instanceof Uint8Array ? [data] : data,
        createWriteStream(draft, { fd, highWaterMark: WRITE_BYTES }),
      );
      await rename(draft, path);
    } catch (error) {
      await rm(draft, { force: true });
      throw error;
    }
    // A name is durable only once the folder that holds it is, and any of these may be new.
    for (let folder = path; folder !== this.#root; folder = dirname(folder))
      await syncFolder(dirname(folder));
  }

  async read(key: string, range?: ByteRange, pace?: Pace): Promise<Buffer> {
    const file = await open(this.#pathOf(key), 'r');
    try {
      const wanted = range ?? { offset: 0, length: (await file.stat()).size };
      return await readRange(file, wanted, key, pace);
    } finally {
      await file.close();
    }
  }

  async size(key: string): Promise<number> {
    return (await stat(this.#pathOf(key))).size;
  }

  async list(folder: string): Promise<StoredFile[]> {
    const files: StoredFile[] = [];
    for (const name of (await readdir(this.#pathOf(folder)).catch(ignoreMissing)) ?? []) {
      const key = `${folder}/${name}`;
      const entry = isStorageKey(key) ? await stat(this.#pathOf(key)).catch(ignoreMissing) : undefined;
      if (entry?.isDirectory()) files.push(...(await this.list(key)));
      else if (entry) files.push({ key, writtenAtMs: entry.mtimeMs });
    }
    return files;
  }

  async remove(key: string): Promise<void> {
    await rm(this.#pathOf(key), { recursive: true, force: true });
  }

  async removeRemnants(folders: readonly string[], idleSinceMs: number): Promise<void> {
    for (const folder of folders) {
      for (const { key, writtenAtMs } of await this.list(folder))
        if (key.endsWith(DRAFT_SUFFIX) && writtenAtMs < idleSinceMs) await this.remove(key);
    }
  }

  async withLocalFile<T>(key: string, use: (path: string) => Promise<T>): Promise<T> {
    await this.size(key);
    return use(this.#pathOf(key));
  }

  #pathOf(key: string): string {
    return join(this.#root, checkedKey(key));
  }
}
