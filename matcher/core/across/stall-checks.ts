/**
 * Tells when a drained source need not be waited for: one that is stalled, or quiet with all its events applied. That
 * it was drained once proves nothing: it may have had a backlog since, which the shard has not heard of yet. So its
 * clock's keeper writes checks, each confirming the last:
 *
 *     log      match A fires ··· check 1 ··· match B fires ··· check 2, confirms 1
 *     keeper                     check 1 is acknowledged, and the source is then seen to be still empty
 *
 * Whatever the source held when A fired has been applied, so A goes on. B waits for the check that confirms 2.
 */

import type { StallCheck } from '../../../shared/shard-log/entry.ts';

/** A former keeper may still be writing, and a check may reach the log twice. */
const CHECKS_KEPT = 64;

export interface SourceChecks {
  /** Oldest first, each with the number of the first batch of matches that followed it. */
  seen: [id: number, batch: number][];
  /** The batches before this one need not wait. */
  clearedBeforeBatch: number;
}

export function noteCheck(checks: SourceChecks, { id, confirms }: StallCheck, nextBatch: number): void {
  const batchAfter = (wanted: number | null): number | undefined =>
    checks.seen.find(([each]) => each === wanted)?.[1];
  checks.clearedBeforeBatch = Math.max(checks.clearedBeforeBatch, batchAfter(confirms) ?? 0);
  if (batchAfter(id) !== undefined) return;
  checks.seen.push([id, nextBatch]);
  checks.seen = checks.seen.sort(([a], [b]) => a - b).slice(-CHECKS_KEPT);
}
