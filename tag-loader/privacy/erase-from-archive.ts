import { InputError } from '../../shared/input-error.ts';
import { findInquiry, hasArchive, type InquiryKind, recordInquiry } from '../../shared/inquiries/inquiry.ts';
import { sleep } from '../../shared/runtime/retry.ts';
import type { LoadContext } from '../load.ts';
import { awaitUnfinished, POLL_MS } from './await-others.ts';

/** These copy people out of the archive: into differences, into topics that are archived in turn, and into a history. */
const COPYING_KINDS: readonly InquiryKind[] = ['reconciliation', 'redelivery', 'live-history'];

async function askArchiver(job: string, { db, signal }: LoadContext): Promise<void> {
  const { id } = await recordInquiry(db, 'erasure', { job });
  for (; ; await sleep(POLL_MS, signal)) {
    signal.throwIfAborted();
    const { state, error } = (await findInquiry(db, 'erasure', id)) ?? {
      state: 'failed',
      error: 'no archiver took it up',
    };
    if (state === 'succeeded') return;
    if (state === 'failed') throw new InputError(`the archive could not be cleared (${error}): erase again`);
  }
}

export async function eraseFromArchive(job: string, context: LoadContext): Promise<void> {
  const { db } = context;
  if (!(await hasArchive(db))) return;
  const [{ serial }] = await db.query<{ serial: number }>(
    'SELECT coalesce(max(serial), 0) AS serial FROM inquiries',
  );
  await awaitUnfinished(context, 'inquiries', COPYING_KINDS);
  await askArchiver(job, context);
  // Another archiver may have begun one meanwhile, on files that were not yet cleared.
  const begun = await db.query(
    "SELECT FROM inquiries WHERE serial > $1 AND kind = ANY($2) AND state <> 'queued'",
    [serial, COPYING_KINDS],
  );
  if (begun.length === 0) return;
  await awaitUnfinished(context, 'inquiries', COPYING_KINDS);
  await askArchiver(job, context);
}
