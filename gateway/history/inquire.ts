/** Puts questions to the archivers. */
import { z } from 'zod';
import { type Database, inTransaction, type Queryable } from '../../shared/database/database.ts';
import { InputError } from '../../shared/input-error.ts';
import {
  ARCHIVE_BEHIND,
  findInquiry,
  hasArchive,
  type Inquiries,
  type Inquiry,
  type InquiryKind,
  isFinished,
  PROMPT_KINDS,
  recordInquiry,
} from '../../shared/inquiries/inquiry.ts';
import { isClearingRestoredArchive } from '../../shared/privacy/erasure-jobs.ts';
import { sleep } from '../../shared/runtime/retry.ts';
import type { Caller } from '../http/access.ts';
import { notFound, Problem, unavailable } from '../http/problem.ts';
import type { Services } from '../sync/services.ts';

const POLL_MS = 50;
const ANSWER_TIMEOUT_MS = 45_000;
/** Long enough for an archiver to restart. */
const UNATTENDED_SECONDS = 120;
/** So that one subscriber cannot fill the archivers' queue. */
const MAX_UNFINISHED = 5;

export const inquiryParams = z.strictObject({ id: z.uuid() });

export const ownerOf = ({ role, id }: Caller): string | undefined => (role === 'subscriber' ? id : undefined);

export function intervalOf(from: string, to: string): { fromMs: number; toMs: number } {
  if (Date.parse(from) >= Date.parse(to)) throw new InputError('must be before "to"', ['from']);
  return { fromMs: Date.parse(from), toMs: Date.parse(to) };
}

export async function submit<Kind extends InquiryKind>(
  db: Queryable,
  kind: Kind,
  params: Inquiries[Kind]['params'],
  subscriber?: string,
): Promise<Inquiry<Kind>> {
  if (!(await hasArchive(db)))
    throw new Problem('conflict', 'this needs the archive, and "weir archiver" has never run');
  if (await isClearingRestoredArchive(db))
    throw unavailable(
      'the archive was restored from a backup, and is being cleared of people who were erased since',
    );
  return recordInquiry(db, kind, params, subscriber);
}

/** Within the limit of the subscriber who asks, if one does. */
export function submitFor<Kind extends InquiryKind>(
  db: Database,
  kind: Kind,
  params: Inquiries[Kind]['params'],
  subscriber?: string,
): Promise<Inquiry<Kind>> {
  return inTransaction(db, async (tx) => {
    await tx.query("SELECT pg_advisory_xact_lock(hashtext('weir inquiries'), hashtext($1))", [subscriber]);
    const waiting = await tx.query(
      "SELECT FROM inquiries WHERE subscriber = $1 AND state IN ('queued', 'running')",
      [subscriber],
    );
    if (waiting.length >= MAX_UNFINISHED) {
      throw new Problem(
        'rate-limited',
        `${MAX_UNFINISHED} of your questions to the archive are still unanswered`,
        {
          headers: { 'retry-after': '5' },
        },
      );
    }
    return submit(tx, kind, params, subscriber);
  });
}

/** Waits for the answer, and leaves no trace of it: it may tell of a person. */
export async function ask<Kind extends InquiryKind>(
  { db, signal }: Pick<Services, 'signal' | 'db'>,
  kind: Kind,
  params: Inquiries[Kind]['params'],
  subscriber?: string,
): Promise<Inquiries[Kind]['result']> {
  const { id } = await submitFor(db, kind, params, subscriber);
  try {
    for (
      const deadlineMs = Date.now() + ANSWER_TIMEOUT_MS;
      Date.now() < deadlineMs && !signal.aborted;
      await sleep(POLL_MS, signal)
    ) {
      const inquiry = await findInquiry(db, kind, id);
      if (!inquiry || !isFinished(inquiry)) continue;
      if (inquiry.error === ARCHIVE_BEHIND)
        throw new Problem('unavailable', ARCHIVE_BEHIND, { headers: { 'retry-after': '5' } });
      if (inquiry.result === null) throw new InputError(inquiry.error ?? '');
      return inquiry.result;
    }
    throw unavailable('no archiver has answered');
  } finally {
    await db.query('DELETE FROM inquiries WHERE id = $1', [id]);
  }
}

/**
 * Fails the questions that would otherwise wait for ever, as no archiver runs: a running one either beats for the
 * question that it is on, or takes the next. An erasure is a duty, and does wait.
 */
export async function failUnattended(db: Queryable): Promise<void> {
  await db.query(
    `UPDATE inquiries SET state = 'failed', error = $3, finished_at = now(), awaits_archive = false
     WHERE state IN ('queued', 'running') AND kind <> 'erasure' AND kind <> ALL($1) AND created_at < now() - make_interval(secs => $2)
       AND NOT EXISTS (SELECT FROM inquiries WHERE kind <> ALL($1) AND heartbeat_at > now() - make_interval(secs => $2))`,
    [PROMPT_KINDS, UNATTENDED_SECONDS, JSON.stringify('no archiver is running: ask again once one is')],
  );
}

const progress = z.object({
  id: z.uuid(),
  status: z.enum(['queued', 'running', 'succeeded', 'failed']),
  createdAt: z.iso.datetime(),
  finishedAt: z.iso.datetime().optional(),
  error: z.string().optional(),
});

export function inquiryView<Result extends z.ZodType>(
  result: Result,
): z.ZodObject<typeof progress.shape & { result: z.ZodOptional<Result> }> {
  return z.object({ ...progress.shape, result: result.optional() });
}

export function viewInquiry<Kind extends InquiryKind>({
  id,
  state,
  created_at,
  finished_at,
  error,
  result,
}: Inquiry<Kind>): z.infer<typeof progress> & { result?: Inquiries[Kind]['result'] } {
  return {
    id,
    status: state,
    createdAt: created_at.toISOString(),
    finishedAt: finished_at?.toISOString(),
    error: error ?? undefined,
    result: result ?? undefined,
  };
}

export async function loadInquiry<Kind extends InquiryKind>(
  db: Queryable,
  kind: Kind,
  id: string,
  caller: Caller,
): Promise<Inquiry<Kind>> {
  const inquiry = await findInquiry(db, kind, id);
  if (!inquiry || (caller.role === 'subscriber' && inquiry.subscriber !== caller.id))
    throw notFound(kind, id);
  return inquiry;
}
