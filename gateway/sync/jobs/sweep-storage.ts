import type { Database } from '../../../shared/database/database.ts';
import { IS_UNFINISHED, UPLOADS_FOLDER, uploadOf } from '../../../shared/jobs/job.ts';
import { removeDeadDrafts, removeRetiredVersions } from '../../../shared/jobs/stored-versions.ts';
import type { Store } from '../../../shared/storage/store.ts';
import { withdrawDeadStages } from '../../../shared/tags/staging.ts';

/** An upload is stored a moment before its job, and one that is arriving has no job yet. */
const UPLOAD_GRACE_MS = 3_600_000;
const JOB_HISTORY_DAYS = 90;

/** Removes the versions that no shard can need, and what killed processes left behind. */
export async function sweepStorage(db: Database, store: Store, checkpointedConfig: number): Promise<void> {
  await withdrawDeadStages(db);
  await removeDeadDrafts(db, store);
  await removeRetiredVersions(db, store, checkpointedConfig);

  const uploads = await store.list(UPLOADS_FOLDER);
  const unfinished = await db.query<{ id: string }>(`SELECT id FROM jobs WHERE ${IS_UNFINISHED}`);
  const needed = new Set(unfinished.map(({ id }) => uploadOf(id)));
  for (const { key, writtenAtMs } of uploads) {
    if (!needed.has(key) && writtenAtMs < Date.now() - UPLOAD_GRACE_MS) await store.remove(key);
  }
  await db.query('DELETE FROM jobs WHERE finished_at < now() - make_interval(days => $1)', [
    JOB_HISTORY_DAYS,
  ]);
}
