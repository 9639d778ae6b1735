import { InputError } from '../../shared/input-error.ts';
import { findInquiry, hasArchive, recordInquiry } from '../../shared/inquiries/inquiry.ts';
import { sleep } from '../../shared/runtime/retry.ts';
import type { LoadContext } from '../load.ts';
import { POLL_MS } from './await-others.ts';

/** It waits for no question: the archiver keeps those from copying the subjects out. */
export async function eraseFromArchive(job: string, { db, signal }: LoadContext): Promise<void> {
  if (!(await hasArchive(db))) return;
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
