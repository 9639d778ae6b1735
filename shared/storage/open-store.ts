import { DirectoryStore } from './directory-store.ts';
import { s3LocationOf } from './s3-location.ts';
import { type StorageSettings, type Store, scratchFolderOf } from './store.ts';

export function openStore(directory: string): Store {
  return new DirectoryStore(directory);
}

/** The directory or bucket that the settings name. */
export async function openStorage(settings: StorageSettings): Promise<Store> {
  const bucket = s3LocationOf(settings.WEIR_STORAGE, settings);
  if (!bucket) return openStore(settings.WEIR_STORAGE);
  // A large library, which a directory does not need.
  const { S3Store } = await import('./s3-store.ts');
  return new S3Store(bucket, scratchFolderOf(settings));
}
