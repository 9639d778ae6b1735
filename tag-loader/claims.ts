import type { Actor } from '../shared/audit/actor.ts';
import type { Queryable } from '../shared/database/database.ts';
import {
  type Attempt,
  IS_UNFINISHED,
  JOB_KINDS,
  type JobKind,
  type JobRequest,
  type JobResult,
} from '../shared/jobs/job.ts';
import { attemptUpdater, BEGIN_ATTEMPT, IS_CLAIMABLE } from '../shared/jobs/lease.ts';

export interface Claim<Kind extends JobKind = JobKind> extends JobRequest<Kind>, Attempt {
  /** Earlier attempts that ended in a fault, or whose loader died. */
  failures: number;
  /** Who asked for it. */
  actor: Actor | null;
}

const IS_DUE = `
  ${IS_CLAIMABLE}
  AND NOT EXISTS (
    SELECT FROM jobs AS earlier
    WHERE earlier.${IS_UNFINISHED} AND (earlier.kind, earlier.target) = (jobs.kind, jobs.target)
      AND earlier.serial < jobs.serial)`;

export function dueJobs(db: Queryable): Promise<(Attempt & { kind: JobKind })[]> {
  return db.query(
    `SELECT id, kind, attempt FROM jobs WHERE kind = ANY($1) AND ${IS_UNFINISHED} AND ${IS_DUE} ORDER BY serial`,
    [JOB_KINDS],
  );
}

/** Undefined if the job is finished, is another loader's, or must wait for an earlier one. */
export async function claimJob(db: Queryable, id: string): Promise<Claim | undefined> {
  const [claim] = await db.query<Claim>(
    `UPDATE jobs SET ${BEGIN_ATTEMPT}, failures = failures + (state = 'running')::int,
       progress = 0, started_at = now()
     WHERE id = $1 AND ${IS_DUE} RETURNING id, kind, target, params, attempt, failures, actor`,
    [id],
  );
  return claim;
}

const update = attemptUpdater('jobs');

export function beat(db: Queryable, claim: Attempt, progress: number): Promise<boolean> {
  return update(db, claim, 'heartbeat_at = now(), progress = $3', [progress]);
}

export function release(db: Queryable, claim: Attempt, failures: number): Promise<boolean> {
  return update(db, claim, "state = 'queued', progress = 0, failures = $3", [failures]);
}

export function fail(db: Queryable, claim: Attempt, error: string): Promise<boolean> {
  return update(db, claim, "state = 'failed', error = $3, finished_at = now()", [JSON.stringify(error)]);
}

export function markApplied(
  tx: Queryable,
  claim: Attempt,
  change: number,
  result: JobResult,
): Promise<boolean> {
  const assignments = "state = 'applied', progress = 1, change_number = $3, result = $4, finished_at = now()";
  return update(tx, claim, assignments, [change, JSON.stringify(result)]);
}
