/** A backup holds the people who were erased after it was taken, so those erasures are done again. */
import { auditHashesOf } from '../../../shared/audit/audit.ts';
import type { Change } from '../../../shared/config/change.ts';
import type { ConfigTransaction } from '../../../shared/database/change-config.ts';
import type { Queryable } from '../../../shared/database/database.ts';
import { IS_UNFINISHED } from '../../../shared/jobs/job.ts';
import { recordJob } from '../../../shared/jobs/record-job.ts';
import { ERASURE_TARGETS } from '../../../shared/privacy/erasure-jobs.ts';
import { Erasures } from '../../../shared/privacy/erasures.ts';
import type { Store } from '../../../shared/storage/store.ts';
import { eraseInShards, recordErasureJobs, uploadSubjects } from '../../privacy/record-erasure.ts';

/** Keeps a change, and the archive's query, to a few megabytes. */
const SUBJECTS_PER_JOB = 50_000;
const REPEATED = JSON.stringify('"weir recover" has repeated this erasure in a job of its own');

export interface Repetition {
  /** The erasures from this change on are repeated. */
  fromChange: number;
  subjects: string[];
}

/**
 * `logs` are the changes of the database and of Kafka. Beside the erasures from the fork on, it takes those that the
 * database has not seen to their end, and those that an earlier recovery has not.
 */
export async function findRepetition(
  db: Queryable,
  logs: readonly Change[][],
  fork = Infinity,
): Promise<Repetition> {
  const [{ unfinished }] = await db.query<{ unfinished: number | null }>(
    `SELECT min((params ->> 'change')::bigint) AS unfinished FROM jobs WHERE kind = 'erasure' AND (
       (target = $1 AND ${IS_UNFINISHED}) OR (target = $2 AND state <> 'applied' AND error::text IS DISTINCT FROM $3))`,
    [ERASURE_TARGETS.asked, ERASURE_TARGETS.restoredTables, REPEATED],
  );
  const fromChange = Math.min(fork, unfinished ?? Infinity);
  const subjects = logs.flatMap((changes) => {
    const erasures = new Erasures();
    for (const change of changes) erasures.apply(change);
    return erasures.subjectsFrom(fromChange);
  });
  return { fromChange, subjects: [...new Set(subjects)] };
}

/** Uploads the subjects, and gives the step that records the jobs. That returns those which must run before any role. */
export async function prepareRepetition(
  store: Store,
  { fromChange: change, subjects }: Repetition,
): Promise<(tx: ConfigTransaction) => Promise<string[]>> {
  const batches: { subjects: string[]; tables: string; archive: string }[] = [];
  for (let first = 0; first < subjects.length; first += SUBJECTS_PER_JOB) {
    const some = subjects.slice(first, first + SUBJECTS_PER_JOB);
    batches.push({
      subjects: some,
      tables: await uploadSubjects(store, some),
      archive: await uploadSubjects(store, some),
    });
  }
  return async (tx) => {
    if (batches.length === 0) return [];
    // Their uploads may be gone. Those of version 0.1.0, which has no record of them, are left to run.
    await tx.query(
      `WITH replaced AS (
         SELECT id FROM jobs WHERE kind = 'erasure' AND state <> 'applied' AND (target = $2 OR (${IS_UNFINISHED}
           AND EXISTS (SELECT FROM outbox WHERE outbox.kind = 'safeguard' AND key = 'erased/' || id))))
       UPDATE jobs SET state = 'failed', error = $1, finished_at = now()
       WHERE id IN (TABLE replaced) OR (${IS_UNFINISHED} AND params ->> 'erasure' IN (TABLE replaced))`,
      [REPEATED, ERASURE_TARGETS.restoredTables],
    );
    // A redelivery that was waiting at the backup would send their matches before the archive is cleared.
    await tx.query(
      `UPDATE inquiries SET state = 'failed', error = $1, finished_at = now() WHERE ${IS_UNFINISHED}`,
      [JSON.stringify('a recovery from a backup cancelled it: ask again')],
    );
    for (const { subjects, tables, archive } of batches) {
      await eraseInShards(tx, tables, subjects);
      // A gateway shows these without asking an archiver.
      await tx.query('DELETE FROM reconciliation_differences WHERE subject_hash = ANY($1)', [
        await auditHashesOf(tx, subjects),
      ]);
      await recordErasureJobs(tx, { id: tables, target: ERASURE_TARGETS.restoredTables, change });
      const target = ERASURE_TARGETS.restoredArchive;
      await recordJob(tx, { id: archive, kind: 'erasure', target, params: { change, tagJobs: [] } });
    }
    return batches.map(({ tables }) => tables);
  };
}
