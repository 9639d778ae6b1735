import type { Queryable } from '../../../shared/database/database.ts';
import { IS_UNFINISHED, type JobKind } from '../../../shared/jobs/job.ts';
import { Problem } from '../../http/problem.ts';

/** Before a deletion: a job that was accepted earlier would bring its target back. */
export async function refuseWhileLoading(tx: Queryable, kind: JobKind, target: string): Promise<void> {
  const [job] = await tx.query<{ id: string }>(
    `SELECT id FROM jobs WHERE kind = $1 AND target = $2 AND ${IS_UNFINISHED} LIMIT 1`,
    [kind, target],
  );
  if (job)
    throw new Problem('conflict', `the job ${job.id} is loading this: wait for it, or delete it first`);
}
