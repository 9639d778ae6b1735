import type { Queryable } from '../database/database.ts';
import { IS_UNFINISHED } from '../jobs/job.ts';

/**
 * The targets of an erasure's job. After a recovery it is repeated in two: the tables are cleared before any role
 * starts, and the archive, which takes an archiver, before it answers anything.
 */
export const ERASURE_TARGETS = {
  asked: 'subjects',
  restoredTables: 'restored-tables',
  restoredArchive: 'restored-archive',
} as const;

export async function isClearingRestoredArchive(db: Queryable): Promise<boolean> {
  const jobs = await db.query(
    `SELECT FROM jobs WHERE kind = 'erasure' AND target = $1 AND ${IS_UNFINISHED}`,
    [ERASURE_TARGETS.restoredArchive],
  );
  return jobs.length > 0;
}
