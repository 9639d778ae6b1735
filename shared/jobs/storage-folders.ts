import type { Store } from '../storage/store.ts';
import { JOB_KINDS, UPLOADS_FOLDER } from './job.ts';

export const ARCHIVE_FOLDER = 'archive';
export const MEMBERS_FOLDER = 'audience-members';

/** Only these are searched, as Weir may share its bucket. */
const FOLDERS_WITH_PEOPLE = [
  UPLOADS_FOLDER,
  ARCHIVE_FOLDER,
  MEMBERS_FOLDER,
  ...JOB_KINDS.filter((kind) => kind !== 'cells'),
];

/** A write that has been silent for this long has lost its writer. */
const ABANDONED_AFTER_MS = 3_600_000;

/** Rejects with an InputError if storage refuses, or would refuse to remove what is `due` for removal. */
export function removeRemnantsOfPeople(store: Store, due: readonly string[] = []): Promise<void> {
  return store.removeRemnants(FOLDERS_WITH_PEOPLE, Date.now() - ABANDONED_AFTER_MS, due);
}
