/**
 * The ledger of the archive's files. One is entered before its first byte, so none is ever orphaned:
 *
 *     draft ──committed, with the positions or files that it stands for──▶ live ──▶ retired ──▶ removed
 */
import { createReadStream } from 'node:fs';
import { rm, stat } from 'node:fs/promises';
import { join } from 'node:path';
import type { Queryable } from '../../../shared/database/database.ts';
import type { Interval } from '../../../shared/history/inquiry.ts';
import { HOUR_MS } from '../../../shared/time/calendar.ts';
import type { HistoryContext } from '../context.ts';
import { literal, type Workspace } from '../workspace.ts';
import { newFileKey, type Slice, TABLES, type TableName } from './tables.ts';

export interface ArchiveFile extends Slice {
  key: string;
  bytes: number;
  archivedAt: Date;
}

/** Another archiver has done the same work, or undone its grounds. */
export class OvertakenError extends Error {}

export const SELECT_LIVE_FILES = `
  SELECT key, table_name AS table, source_serial AS "sourceSerial", hour, bytes, archived_at AS "archivedAt"
  FROM archive_files WHERE state = 'live'`;

export interface FileChoice extends Partial<Interval> {
  /** By default all. */
  sourceSerial?: number;
}

export async function filesToRead(
  db: Queryable,
  table: TableName,
  { sourceSerial, fromMs, toMs }: FileChoice,
): Promise<string[]> {
  const hourOf = (timeMs: number | undefined): number | null =>
    Number.isFinite(timeMs) ? Math.floor(Number(timeMs) / HOUR_MS) : null;
  const files = await db.query<{ key: string }>(
    `SELECT key FROM archive_files WHERE state = 'live' AND table_name = $1 AND coalesce(source_serial = $2, true)
       AND coalesce(hour >= $3::bigint, true) AND coalesce(hour <= $4::bigint, true)`,
    [table, sourceSerial, hourOf(fromMs), hourOf(toMs)],
  );
  const keys = files.map(({ key }) => key);
  await db.query(
    `UPDATE archive_files SET read_at = now() WHERE key IN (
       SELECT key FROM archive_files WHERE key = ANY($1) AND coalesce(read_at < now() - interval '1 hour', true)
       FOR UPDATE SKIP LOCKED)`,
    [keys],
  );
  return keys;
}

/** Stores the rows of a query as a draft, and returns its key. With no rows there is none. */
export async function writeDraft(
  { db, store }: HistoryContext,
  workspace: Workspace,
  slice: Slice & { archivedAt: Date },
  query: string,
): Promise<string[]> {
  const [key, path] = [newFileKey(slice), join(workspace.folder, 'draft.parquet')];
  const [{ Count: rows }] = await workspace.rows<{ Count: number }>(
    `COPY (${query} ORDER BY ${TABLES[slice.table].order}) TO ${literal(path)} (FORMAT parquet, COMPRESSION zstd)`,
  );
  if (rows > 0) {
    await db.query(
      'INSERT INTO archive_files (key, table_name, source_serial, hour, rows, bytes, archived_at) VALUES ($1, $2, $3, $4, $5, $6, $7)',
      [key, slice.table, slice.sourceSerial, slice.hour, rows, (await stat(path)).size, slice.archivedAt],
    );
    await store.put(key, createReadStream(path));
  }
  await rm(path);
  return rows > 0 ? [key] : [];
}

/** Within a transaction, which fails if any file is not as it was. */
export async function moveFiles(
  tx: Queryable,
  keys: readonly string[],
  from: 'draft' | 'live',
): Promise<void> {
  const moved = await tx.query(
    'UPDATE archive_files SET state = $3, changed_at = now() WHERE key = ANY($1) AND state = $2 RETURNING key',
    [keys, from, from === 'draft' ? 'live' : 'retired'],
  );
  if (moved.length < keys.length) throw new OvertakenError('a file has been replaced meanwhile');
}

export async function noteGap(tx: Queryable, sourceSerial: number, beforeMs: number): Promise<void> {
  await tx.query(
    `INSERT INTO archive_gaps VALUES ($1, $2)
     ON CONFLICT (source_serial) DO UPDATE SET before_ms = greatest(archive_gaps.before_ms, $2)`,
    [sourceSerial, beforeMs],
  );
}

/** The event time from which the archive lacks nothing of the source. Undefined if it has all there ever was. */
export async function completeFromMs(db: Queryable, sourceSerial: number): Promise<number | undefined> {
  const [gap] = await db.query<{ before_ms: number }>(
    'SELECT before_ms FROM archive_gaps WHERE source_serial = $1',
    [sourceSerial],
  );
  return gap?.before_ms;
}
