import { InputError } from '../../shared/input-error.ts';
import { IS_UNFINISHED } from '../../shared/jobs/job.ts';
import { sleep } from '../../shared/runtime/retry.ts';
import { type Loader, runJob } from '../run-job.ts';
import { POLL_MS } from './await-others.ts';

/**
 * For a recovery, while no role runs: works off the tag sets' jobs in their order, and then these erasures of the
 * restored tables. Rejects if one of those fails.
 */
export async function runJobsUntil(loader: Loader, erasures: readonly string[]): Promise<void> {
  const { db, signal } = loader;
  for (;;) {
    const jobs = await db.query<{ id: string; kind: string; state: string; error: string | null }>(
      `SELECT id, kind, state, error FROM jobs
       WHERE (id = ANY($1) AND state <> 'applied') OR (kind = 'tag-set' AND ${IS_UNFINISHED}) ORDER BY kind DESC, serial`,
      [erasures],
    );
    if (jobs.length === 0) return;
    const [{ id, state, error }] = jobs;
    if (state === 'failed') {
      throw new InputError(
        `The restored tables still hold erased people: ${error}.\nStart no role. Mend the cause, and run "weir recover --yes" again.`,
      );
    }
    await runJob({ ...loader, isAlone: true }, id);
    // One that was running at the backup is not due until its lease has ended.
    await sleep(POLL_MS, signal);
  }
}
