import { auditEvent } from '../../shared/audit/audit.ts';
import type { Queryable } from '../../shared/database/database.ts';
import { IS_UNFINISHED } from '../../shared/jobs/job.ts';

/** Until the transaction ends, nobody else adds to this owner's inquiries or cancels them all. */
export async function lockInquiriesOf(tx: Queryable, owner: string): Promise<void> {
  await tx.query("SELECT pg_advisory_xact_lock(hashtext('weir inquiries'), hashtext($1))", [owner]);
}

/** An archiver that is at work on one stops at its next heartbeat. `cause` completes "cancelled …". */
export async function cancelInquiries(
  tx: Queryable,
  which: { id: string; subscriber?: undefined } | { id?: undefined; subscriber: string },
  cause: string,
): Promise<void> {
  if (which.subscriber !== undefined) await lockInquiriesOf(tx, which.subscriber);
  const cancelled = await tx.query<{ id: string; kind: string; subscriber: string | undefined }>(
    `UPDATE inquiries SET state = 'cancelled', error = $3, finished_at = now(), awaits_archive = false
     WHERE (id = $1 OR subscriber = $2) AND ${IS_UNFINISHED} RETURNING id, kind, subscriber`,
    [which.id, which.subscriber, JSON.stringify(`cancelled ${cause}`)],
  );
  for (const { id: key, kind, subscriber } of cancelled)
    await auditEvent(tx, { action: 'cancel', kind, key, subscriber, detail: { cause } });
}
