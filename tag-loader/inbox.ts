/** Where deliveries arrive. An admin names a location, but only below the root that the loader's operator set. */
import { constants } from 'node:fs';
import { open, readdir, realpath, stat } from 'node:fs/promises';
import { join, relative, sep } from 'node:path';
import type { Readable } from 'node:stream';
import { InputError } from '../shared/input-error.ts';
import { type S3Location, type S3Settings, s3LocationOf } from '../shared/storage/s3-location.ts';
import { quoted } from '../shared/tables/table.ts';

export interface InboxFile {
  /** Below the location. */
  path: string;
  bytes: number;
  writtenAtMs: number;
  open(): Promise<Readable>;
}

/** Lists the files in a location, and in the folders directly in it. */
export type Inbox = (location: string) => Promise<InboxFile[]>;

async function resolveWithin(root: string, path: string): Promise<string> {
  const real = await realpath(join(root, path));
  if (relative(await realpath(root), real).split(sep)[0] !== '..') return real;
  throw new InputError(`${quoted(path)} leads out of WEIR_WATCH_ROOT`);
}

function directoryInbox(root: string): Inbox {
  async function filesIn(location: string, folder: string): Promise<InboxFile[]> {
    const files: InboxFile[] = [];
    for (const name of await readdir(await resolveWithin(root, join(location, folder)))) {
      const path = folder ? `${folder}/${name}` : name;
      const resolve = (): Promise<string> => resolveWithin(root, join(location, path));
      const entry = await stat(await resolve());
      if (entry.isDirectory() && !folder) files.push(...(await filesIn(location, name)));
      if (!entry.isFile()) continue;
      files.push({
        path,
        bytes: entry.size,
        writtenAtMs: entry.mtimeMs,
        open: async () =>
          (await open(await resolve(), constants.O_RDONLY | constants.O_NOFOLLOW)).createReadStream(),
      });
    }
    return files;
  }
  return (location) =>
    filesIn(location, '').catch((error: NodeJS.ErrnoException) => {
      if (error.code === undefined) throw error;
      const culprit = relative(root, error.path ?? root);
      throw new InputError(`${quoted(culprit)} cannot be read in WEIR_WATCH_ROOT: ${error.code}`);
    });
}

async function bucketInbox(root: S3Location): Promise<Inbox> {
  const bucket = new (await import('../shared/storage/s3-bucket.ts')).S3Bucket(root);
  return async (location) =>
    (await bucket.objectsStartingWith(`${location}/`))
      .map(({ key, bytes, writtenAtMs }) => ({
        path: key.slice(location.length + 1),
        bytes,
        writtenAtMs,
        open: async () => (await bucket.open(key)).body,
      }))
      .filter(({ path }) => /^[^/]+(\/[^/]+)?$/.test(path));
}

export async function openInbox(root: string, settings: S3Settings): Promise<Inbox> {
  const bucket = s3LocationOf(root, settings);
  return bucket ? bucketInbox(bucket) : directoryInbox(root);
}
