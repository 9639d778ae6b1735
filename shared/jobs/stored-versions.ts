/**
 * The ledger of what jobs write to storage. A version is entered before its first byte, so none is ever orphaned:
 *
 *     draft ──its job is applied──▶ live ──a later change replaces it──▶ retired
 *
 * A draft is garbage once its attempt is over; a retired version, once every shard has checkpointed that change
 * and the archive has no event that it applied to.
 */

import { ARCHIVE_START } from '../database/cluster.ts';
import type { Queryable } from '../database/database.ts';
import { cutFor } from '../storage/shard-files.ts';
import type { Store } from '../storage/store.ts';
import type { Attempt, JobKind } from './job.ts';

/** Covers a reader that learned of a version just before it was retired. */
const RETIRED_GRACE_SECONDS = 600;

/**
 * Returns the key under which the attempt may write. One that writes several versions numbers the others. A version
 * that is a file for each shard is given its `shardCount`, which its key then says.
 */
export async function draftVersion(
  db: Queryable,
  kind: JobKind,
  { id, attempt }: Attempt,
  { part, shardCount }: { part?: number; shardCount?: number } = {},
): Promise<string> {
  const name = `${kind}/${id}-${attempt}${part === undefined ? '' : `-${part}`}`;
  const key = shardCount === undefined ? name : cutFor(name, shardCount);
  await db.query('INSERT INTO stored_versions (key, job, attempt) VALUES ($1, $2, $3)', [key, id, attempt]);
  return key;
}

export async function publishVersion(tx: Queryable, key: string): Promise<void> {
  await tx.query("UPDATE stored_versions SET state = 'live' WHERE key = $1", [key]);
}

export async function retireVersion(tx: Queryable, key: string, changeNumber: number): Promise<void> {
  await tx.query(
    "UPDATE stored_versions SET state = 'retired', retired_by = $2, retired_at = now() WHERE key = $1",
    [key, changeNumber],
  );
}

async function removeVersions(db: Queryable, store: Store, versions: { key: string }[]): Promise<void> {
  for (const { key } of versions) {
    await store.remove(key);
    await db.query('DELETE FROM stored_versions WHERE key = $1', [key]);
  }
}

export async function removeDeadDrafts(db: Queryable, store: Store): Promise<void> {
  const drafts = await db.query<{ key: string }>(
    `SELECT key FROM stored_versions AS version WHERE state = 'draft' AND NOT EXISTS (
       SELECT FROM jobs WHERE id = version.job AND attempt = version.attempt AND jobs.state = 'running')`,
  );
  await removeVersions(db, store, drafts);
}

/** For an attempt that is over: it may have gone on writing after its draft was removed. */
export async function removeIfUnlisted(db: Queryable, store: Store, key: string): Promise<void> {
  const listed = await db.query('SELECT FROM stored_versions WHERE key = $1', [key]);
  if (listed.length === 0) await store.remove(key);
}

export async function removeRetiredVersions(
  db: Queryable,
  store: Store,
  checkpointed: number,
): Promise<void> {
  const retired = await db.query<{ key: string }>(
    `SELECT key FROM stored_versions WHERE retired_by <= $1 AND retired_at < now() - make_interval(secs => $2)
       AND (may_hold_erased OR retired_at < ${ARCHIVE_START})`,
    [checkpointed, RETIRED_GRACE_SECONDS],
  );
  await removeVersions(db, store, retired);
}
