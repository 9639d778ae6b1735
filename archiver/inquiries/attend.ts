import type { Queryable } from '../../shared/database/database.ts';
import { LEASE_SECONDS } from '../../shared/jobs/lease.ts';
import { sleep } from '../../shared/runtime/retry.ts';
import { beat, type Claim } from './queue.ts';

/** A cancellation is noticed at the next one. */
const HEARTBEAT_MS = 500;

/** Keeps the claim until `work` settles. Calls `stop` if the inquiry is cancelled, must restart, or may have been taken over. */
export async function attend<T>(
  db: Queryable,
  claim: Claim,
  { work, stop }: { work: Promise<T>; stop(): void },
): Promise<T> {
  const settled = new AbortController();
  async function keepBeating(): Promise<void> {
    for (let heardAtMs = performance.now(); ; ) {
      await sleep(HEARTBEAT_MS, settled.signal);
      if (settled.signal.aborted) return;
      const goesOn = await beat(db, claim).catch(() => undefined);
      if (goesOn) heardAtMs = performance.now();
      else if (goesOn === false || performance.now() > heardAtMs + 1000 * LEASE_SECONDS) return stop();
    }
  }
  const beating = keepBeating();
  try {
    return await work;
  } finally {
    settled.abort();
    await beating;
  }
}
