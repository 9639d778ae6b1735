/**
 * A set's versions. Only two versions have files: the one in force, and the one that it replaced.
 *
 *     load 1, load 2, load 3      in force 3, previous 2
 *     roll back                   in force 2, previous 3
 *     load 4                      in force 4, previous 2
 */
import type { TagSetConfig } from '../config/change.ts';
import type { ConfigTransaction } from '../database/change-config.ts';
import type { Queryable } from '../database/database.ts';
import type { LoadMode } from '../jobs/job.ts';
import { retireVersion } from '../jobs/stored-versions.ts';

const VERSIONS_LISTED = 100;

export interface TagSetContents extends TagSetConfig {
  subjects: number;
}

export interface TagSetVersion extends TagSetContents {
  version: number;
  job: string;
}

export interface SetInForce extends TagSetVersion {
  previous_version: number | null;
}

export async function setInForce(db: Queryable, id: string): Promise<SetInForce | undefined> {
  return (await db.query<SetInForce>('SELECT * FROM tag_sets WHERE id = $1', [id]))[0];
}

export async function previousVersion(db: Queryable, id: string): Promise<TagSetVersion | undefined> {
  const [previous] = await db.query<TagSetVersion>(
    `SELECT old.* FROM tag_sets JOIN tag_set_versions AS old ON (old.tag_set, old.version) = (id, previous_version)
     WHERE id = $1`,
    [id],
  );
  return previous;
}

/** Returns the change's number. */
export async function putInForce(
  tx: ConfigTransaction,
  id: string,
  { version, directory, tags, subjects, job }: TagSetVersion,
): Promise<number> {
  const dropped = await previousVersion(tx, id);
  await tx.query(
    `INSERT INTO tag_sets (id, version, directory, tags, subjects, job) VALUES ($1, $2, $3, $4, $5, $6)
     ON CONFLICT (id) DO UPDATE SET previous_version = tag_sets.version, version = $2, directory = $3, tags = $4,
       subjects = $5, job = $6, loaded_at = now()`,
    [id, version, directory, JSON.stringify(tags), subjects, job],
  );
  const change = await tx.recordChange('tag-set', id, { directory, tags });
  if (dropped && dropped.version !== version) await retireVersion(tx, dropped.directory, change);
  return change;
}

/** Numbers a version that a job has just built, and puts it in force. */
export async function addVersion(
  tx: ConfigTransaction,
  id: string,
  built: TagSetContents & { job: string; mode: LoadMode },
): Promise<{ version: number; change: number }> {
  const [{ version }] = await tx.query<{ version: number }>(
    'SELECT coalesce(max(version), 0) + 1 AS version FROM tag_set_versions WHERE tag_set = $1',
    [id],
  );
  const change = await putInForce(tx, id, { ...built, version });
  await tx.query(
    `INSERT INTO tag_set_versions (tag_set, version, directory, tags, subjects, job, mode)
     VALUES ($1, $2, $3, $4, $5, $6, $7)`,
    [id, version, built.directory, JSON.stringify(built.tags), built.subjects, built.job, built.mode],
  );
  await tx.query(
    `DELETE FROM tag_set_versions USING tag_sets
     WHERE id = $1 AND tag_set = id AND tag_set_versions.version <= $2 AND tag_set_versions.version <> previous_version`,
    [id, version - VERSIONS_LISTED],
  );
  return { version, change };
}

/** Deletes a set with its versions. Returns the change's number. */
export async function removeSet(tx: ConfigTransaction, id: string, set: SetInForce): Promise<number> {
  const previous = await previousVersion(tx, id);
  await tx.query('DELETE FROM tag_sets WHERE id = $1', [id]);
  const change = await tx.recordChange('tag-set', id, null);
  for (const { directory } of previous ? [set, previous] : [set]) await retireVersion(tx, directory, change);
  return change;
}

/** There is then nothing to roll back to. Its files go once every shard has checkpointed `change`. */
export async function dropPreviousVersion(tx: Queryable, id: string, change: number): Promise<void> {
  const previous = await previousVersion(tx, id);
  if (!previous) return;
  await tx.query('UPDATE tag_sets SET previous_version = NULL WHERE id = $1', [id]);
  await retireVersion(tx, previous.directory, change);
}
