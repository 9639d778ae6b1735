import { randomUUID } from 'node:crypto';
import { safeguardKey } from '../../shared/config/safeguard.ts';
import type { ConfigTransaction } from '../../shared/database/change-config.ts';
import { IS_UNFINISHED, uploadOf } from '../../shared/jobs/job.ts';
import { recordJob } from '../../shared/jobs/record-job.ts';
import { ERASURE_TARGETS } from '../../shared/privacy/erasure-jobs.ts';
import type { Store } from '../../shared/storage/store.ts';
import { DAY_MS } from '../../shared/time/calendar.ts';

/** A backup or a source's record that is older than this can bring an erased person back. */
const REMEMBERED_DAYS = 400;

/** Returns the id for a job. As that job's upload, the subjects are removed when it is done. */
export async function uploadSubjects(store: Store, subjects: readonly string[]): Promise<string> {
  const job = randomUUID();
  await store.put(uploadOf(job), Buffer.from(JSON.stringify(subjects)));
  return job;
}

/** The shards erase their state at the change whose number this returns. */
export async function eraseInShards(tx: ConfigTransaction, job: string, subjects: string[]): Promise<number> {
  const change = await tx.recordChange('erasure', job, { subjects });
  await tx.recordChange('erasure', job, null);
  return change;
}

/** A job for each tag set, and last the job `id` for the other files. */
export async function recordErasureJobs(
  tx: ConfigTransaction,
  { id, target, change }: { id: string; target: string; change: number },
): Promise<void> {
  const sets = await tx.query<{ target: string }>(
    `SELECT id AS target FROM tag_sets UNION SELECT target FROM jobs WHERE kind = 'tag-set' AND ${IS_UNFINISHED}`,
  );
  const tagJobs = sets.map(({ target }) => ({ id: randomUUID(), target }));
  for (const job of tagJobs)
    await recordJob(tx, { ...job, kind: 'tag-set', params: { mode: 'erase', erasure: id } });
  await recordJob(tx, {
    id,
    kind: 'erasure',
    target,
    params: { change, tagJobs: tagJobs.map((job) => job.id) },
  });
}

export async function recordErasure(tx: ConfigTransaction, id: string, subjects: string[]): Promise<void> {
  const atMs = Date.now();
  // First, so that a matcher whose shards have erased someone reads no more of that person's backlog.
  const change = await tx.recordChange('safeguard', safeguardKey('erased', id), {
    type: 'erased',
    atMs,
    subjects: JSON.stringify(subjects),
    expiresAtMs: atMs + REMEMBERED_DAYS * DAY_MS,
  });
  await eraseInShards(tx, id, subjects);
  await recordErasureJobs(tx, { id, target: ERASURE_TARGETS.asked, change });
}
