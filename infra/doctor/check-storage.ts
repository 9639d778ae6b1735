import { randomBytes } from 'node:crypto';
import { mkdir, mkdtemp, rmdir } from 'node:fs/promises';
import { join } from 'node:path';
import { openStorage } from '../../shared/storage/open-store.ts';
import { scratchFolderOf } from '../../shared/storage/store.ts';
import type { Servers } from '../client/servers.ts';
import { type Finding, tried } from './finding.ts';

export async function* checkStorage({ settings }: Servers): AsyncIterable<Finding> {
  const tryStore = async (): Promise<void> => {
    const [store, bytes] = [await openStorage(settings), randomBytes(8)];
    const folder = `doctor-${bytes.toString('hex')}`;
    await store.put(`${folder}/file`, bytes);
    const [read, listed] = await Promise.all([store.read(`${folder}/file`), store.list(folder)]).finally(() =>
      store.remove(folder),
    );
    if (!read.equals(bytes) || listed.length !== 1) throw new Error('a new file does not show at once');
  };
  const finding = await tried(
    'write, read, list and remove a file',
    tryStore,
    'WEIR_STORAGE must be a directory that every role can write, or a bucket that exists and that the WEIR_S3_* keys may use.',
  );
  yield finding;
  if (finding.grade === 'ok') {
    yield tried(
      'remove a file for good, as an erasure must',
      async () => (await openStorage(settings)).removeRemnants([], 0),
      'Every erasure will fail. Give the WEIR_S3_* keys those rights, or use a bucket without versioning.',
    );
  }
  const tryScratch = async (): Promise<void> => {
    const folder = scratchFolderOf(settings);
    await mkdir(folder, { recursive: true });
    await rmdir(await mkdtemp(join(folder, 'doctor-')));
  };
  yield tried(
    'write in the scratch folder',
    tryScratch,
    'Set WEIR_SCRATCH_DIR to a directory that this user can write.',
  );
}
