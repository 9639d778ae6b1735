import type { Change } from '../shared/config/change.ts';
import type { Queryable } from '../shared/database/database.ts';
import { IS_UNFINISHED } from '../shared/jobs/job.ts';
import { unseal } from '../shared/sealing/seal.ts';

const ERASURES_SINCE = `FROM jobs WHERE kind = 'erasure' AND (${IS_UNFINISHED} OR finished_at >= $1)`;

export async function wasErasingSince(db: Queryable, since: Date): Promise<boolean> {
  return (await db.query(`SELECT ${ERASURES_SINCE} LIMIT 1`, [since])).length > 0;
}

/** The subjects of every erasure that has been under way at some time since then. */
export async function subjectsErasedSince(db: Queryable, since: Date): Promise<string[]> {
  const changes = await db.query<Change>(
    `SELECT kind, value FROM outbox WHERE kind = 'safeguard' AND key IN (SELECT 'erased/' || id ${ERASURES_SINCE})`,
    [since],
  );
  return changes.flatMap(({ kind, value }) =>
    kind === 'safeguard' && value?.type === 'erased' ? JSON.parse(unseal(value.subjects)) : [],
  );
}

/** A reconciliation that stores its differences under this lock either knows of an erasure, or is cleared by it. */
export async function lockDifferences(tx: Queryable): Promise<void> {
  await tx.query("SELECT pg_advisory_xact_lock(hashtext('weir differences'))");
}
