/** The table of inquiries, as archivers use it. */
import type { Actor } from '../../shared/audit/actor.ts';
import type { Queryable } from '../../shared/database/database.ts';
import {
  type Inquiry,
  type InquiryKind,
  KIND_TRAITS,
  kindsWith,
  OWNER,
} from '../../shared/inquiries/inquiry.ts';
import { IS_UNFINISHED } from '../../shared/jobs/job.ts';
import { attemptUpdater, BEGIN_ATTEMPT, IS_CLAIMABLE } from '../../shared/jobs/lease.ts';
import { sleep } from '../../shared/runtime/retry.ts';
import type { Waiting } from './turns.ts';

export const POLL_MS = 250;

export interface Claim<Kind extends InquiryKind = InquiryKind> extends Inquiry<Kind> {
  actor: Actor;
  owner: string;
  progress: unknown;
  /** The attempts that were put back, and so say nothing against it. */
  put_back_count: number;
  started_at: Date;
}

export type Outcome = { result: object } | { error: string };

export const updateAttempt = attemptUpdater('inquiries');

/** The first in line of each owner and pace. Erasures are in no line. */
export function selectWaiting(db: Queryable): Promise<(Waiting & { id: string })[]> {
  return db.query(
    `WITH unfinished AS (
       SELECT id, serial, waiting_since, longest_turn_ms, ${OWNER} AS owner, ${IS_CLAIMABLE} AS is_claimable,
              CASE WHEN kind = ANY($1) THEN 'prompt' ELSE 'long' END AS pace
       FROM inquiries WHERE ${IS_UNFINISHED} AND kind <> 'erasure'
     ), counted AS (
       SELECT *, count(*) FILTER (WHERE NOT is_claimable) OVER (PARTITION BY owner, pace) AS running_count FROM unfinished
     )
     SELECT DISTINCT ON (owner, pace) id, owner, pace, longest_turn_ms AS "longestTurnMs", running_count AS "runningCount",
            (1000 * extract(epoch FROM now() - waiting_since))::float8 AS "waitedMs"
     FROM counted WHERE is_claimable ORDER BY owner, pace, serial`,
    [kindsWith(({ pace }) => pace === 'prompt')],
  );
}

/** Begins an attempt at the oldest inquiry with this id or kind. Undefined if none is to be had. */
export async function claimInquiry(
  db: Queryable,
  column: 'id' | 'kind',
  value: string,
): Promise<Claim | undefined> {
  const [claim] = await db.query<Claim>(
    `UPDATE inquiries SET ${BEGIN_ATTEMPT}, started_at = now(), awaits_archive = false, must_restart = false WHERE id = (
       SELECT id FROM inquiries WHERE ${column} = $1 AND ${IS_CLAIMABLE} ORDER BY serial LIMIT 1 FOR UPDATE SKIP LOCKED)
     RETURNING *, ${OWNER} AS owner`,
    [value],
  );
  return claim;
}

/** Keeps the claim, and says whether the work should go on. */
export async function beat(db: Queryable, { id, attempt }: Claim): Promise<boolean> {
  const [row] = await db.query<{ must_restart: boolean }>(
    "UPDATE inquiries SET heartbeat_at = now() WHERE id = $1 AND attempt = $2 AND state = 'running' RETURNING must_restart",
    [id, attempt],
  );
  return row?.must_restart === false;
}

/** The owner has had its turn, so its queued ones go to the end of the line, and none passes for a newcomer. */
async function endTurn(db: Queryable, { owner, kind, started_at }: Claim): Promise<void> {
  await db.query(
    `UPDATE inquiries SET waiting_since = now(),
       longest_turn_ms = greatest(longest_turn_ms, 1000 * extract(epoch FROM now() - $3::timestamptz))
     WHERE id IN (
       SELECT id FROM inquiries WHERE state = 'queued' AND ${OWNER} = $1 AND kind = ANY($2) FOR UPDATE SKIP LOCKED)`,
    [owner, kindsWith(({ pace }) => pace === KIND_TRAITS[kind].pace), started_at],
  );
}

export async function finish(db: Queryable, claim: Claim, outcome: Outcome): Promise<void> {
  await updateAttempt(
    db,
    claim,
    'state = $3, result = $4, error = $5, finished_at = now(), awaits_archive = false',
    'result' in outcome
      ? ['succeeded', JSON.stringify(outcome.result), null]
      : ['failed', null, JSON.stringify(outcome.error)],
  );
  await endTurn(db, claim);
}

/** For work that has stopped. `isBlameless` unless the inquiry itself may be why. */
export async function putBack(db: Queryable, claim: Claim, isBlameless: boolean): Promise<void> {
  await updateAttempt(
    db,
    claim,
    "state = 'queued', awaits_archive = false, put_back_count = put_back_count + $3",
    [Number(isBlameless)],
  );
  await endTurn(db, claim);
}

/**
 * Resolves once nothing sends people out of the archive on what it read before now. Those that begin again leave out
 * whoever is being erased.
 */
export async function restartSenders(db: Queryable, signal: AbortSignal): Promise<void> {
  const senders = kindsWith(({ sends }) => sends);
  await db.query("UPDATE inquiries SET must_restart = true WHERE state = 'running' AND kind = ANY($1)", [
    senders,
  ]);
  const atWork = `SELECT FROM inquiries WHERE state = 'running' AND must_restart AND NOT ${IS_CLAIMABLE}`;
  while ((await db.query(atWork)).length > 0) {
    await sleep(POLL_MS, signal);
    signal.throwIfAborted();
  }
  // An archiver that has gone silent may have left its process at work. This refuses that process's next step.
  await db.query(`UPDATE inquiries SET state = 'queued' WHERE must_restart AND ${IS_CLAIMABLE}`);
}
