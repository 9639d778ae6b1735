/**
 * PostgreSQL lists the files in storage, and once either has gone back the two disagree. A file that is not listed
 * would stay for ever, out of any erasure's reach. One that is listed and gone would fail every erasure.
 */

import { type ConfigTransaction, lastChangeNumber } from '../../../shared/database/change-config.ts';
import { readLayout } from '../../../shared/database/cluster.ts';
import { JOB_KINDS } from '../../../shared/jobs/job.ts';
import { ARCHIVE_FOLDER, MEMBERS_FOLDER } from '../../../shared/jobs/storage-folders.ts';
import { retireVersion } from '../../../shared/jobs/stored-versions.ts';
import { hasWholeFile, hasWholeShards } from '../../../shared/storage/whole-files.ts';
import { dropPreviousVersion, previousVersion } from '../../../shared/tags/versions.ts';
import { HOUR_MS } from '../../../shared/time/calendar.ts';
import type { Services } from '../../sync/services.ts';

type Servers = Pick<Services, 'db' | 'store'>;

export interface Unlisted {
  versions: string[];
  archiveFiles: string[];
  memberLists: string[];
}

export interface Gone {
  archiveFiles: string[];
  /** The tag sets whose version to roll back to is gone. */
  rollbacks: string[];
  /** The cell table to roll back to, if that is gone. */
  previousCells?: string;
}

/** Storage is read first, as a row is written before its file. */
export async function findUnlisted({ db, store }: Servers, kept: readonly string[]): Promise<Unlisted> {
  async function unlistedIn(
    folders: readonly string[],
    depth: [from: number, to?: number],
    select: string,
  ): Promise<string[]> {
    const found = new Set<string>();
    for (const folder of folders) {
      // What a write that broke off has left is removed in any case.
      for (const { key } of await store.list(folder))
        if (!key.endsWith('.partial'))
          found.add(
            key
              .split('/')
              .slice(...depth)
              .join('/'),
          );
    }
    for (const { key } of await db.query<{ key: string }>(select)) found.delete(key);
    return [...found].filter((key) => !kept.includes(key));
  }
  return {
    versions: await unlistedIn(JOB_KINDS, [0, 2], 'SELECT key FROM stored_versions'),
    archiveFiles: await unlistedIn([ARCHIVE_FOLDER], [0], 'SELECT key FROM archive_files'),
    memberLists: await unlistedIn([MEMBERS_FOLDER], [1], 'SELECT basis AS key FROM audience_exports'),
  };
}

export async function findGone({ db, store }: Servers): Promise<Gone> {
  const gone: Gone = { archiveFiles: [], rollbacks: [] };
  const live = await db.query<{ key: string; bytes: number }>(
    "SELECT key, bytes FROM archive_files WHERE state = 'live'",
  );
  const stored = new Set((await store.list(ARCHIVE_FOLDER)).map(({ key }) => key));
  for (const { key, bytes } of live)
    if (!stored.has(key) || (await store.size(key)) < bytes) gone.archiveFiles.push(key);
  const { firstShardCount } = await readLayout(db);
  for (const { id } of await db.query<{ id: string }>('SELECT id FROM tag_sets ORDER BY id')) {
    const previous = await previousVersion(db, id);
    if (previous && !(await hasWholeShards({ store, firstShardCount }, previous.directory)))
      gone.rollbacks.push(id);
  }
  const [cells] = await db.query<{ file: string | null }>('SELECT previous_file AS file FROM cell_table');
  if (cells?.file && !(await hasWholeFile(store, cells.file))) gone.previousCells = cells.file;
  return gone;
}

export function describeLedgers({ versions, archiveFiles, memberLists }: Unlisted, gone: Gone): string[] {
  const count = versions.length + archiveFiles.length + memberLists.length;
  return [
    ...(count > 0 ? [`remove  ${count} tables and files in storage that PostgreSQL does not list`] : []),
    ...(gone.archiveFiles.length > 0
      ? [`LOSE    ${gone.archiveFiles.length} files of the archive, which are not in storage`]
      : []),
    ...(gone.previousCells ? ['LOSE    the previous cell table, which is not in storage'] : []),
    ...gone.rollbacks.map((id) => `LOSE    the previous version of tag set ${id}, which is not in storage`),
  ];
}

/** Entered as retired, the unlisted files go as any other does: a table, once no shard's checkpoint needs it. */
export async function mendLedgers(tx: ConfigTransaction, unlisted: Unlisted, gone: Gone): Promise<void> {
  const change = await lastChangeNumber(tx);
  await tx.query(
    `INSERT INTO stored_versions (key, job, attempt, state, retired_by, retired_at, may_hold_erased)
     SELECT unnest($1::text[]), '', 0, 'retired', $2, now(), true ON CONFLICT DO NOTHING`,
    [unlisted.versions, change],
  );
  await tx.query(
    `INSERT INTO archive_files (key, table_name, source_serial, hour, rows, bytes, state, archived_at)
     SELECT unnest($1::text[]), '', 0, 0, 0, 0, 'retired', now() ON CONFLICT DO NOTHING`,
    [unlisted.archiveFiles],
  );
  await tx.query(
    "INSERT INTO audience_exports (basis, state) SELECT unnest($1::text[]), 'expired' ON CONFLICT DO NOTHING",
    [unlisted.memberLists],
  );
  if (gone.previousCells) {
    await tx.query('UPDATE cell_table SET previous_file = NULL');
    await retireVersion(tx, gone.previousCells, change);
  }
  for (const id of gone.rollbacks) await dropPreviousVersion(tx, id, change);
  await tx.query("UPDATE archive_files SET state = 'retired', changed_at = now() WHERE key = ANY($1)", [
    gone.archiveFiles,
  ]);
  for (const [table, gaps] of [
    ['events', 'archive_gaps'],
    ['matches', 'archive_match_gaps'],
  ]) {
    await tx.query(
      `INSERT INTO ${gaps} AS old (source_serial, before_ms)
       SELECT source_serial, (max(hour) + 1) * $3::bigint FROM archive_files WHERE key = ANY($1) AND table_name = $2 GROUP BY 1
       ON CONFLICT (source_serial) DO UPDATE SET before_ms = greatest(old.before_ms, excluded.before_ms)`,
      [gone.archiveFiles, table, HOUR_MS],
    );
  }
}
