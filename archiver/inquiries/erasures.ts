import { sleep } from '../../shared/runtime/retry.ts';
import { Task } from '../../shared/runtime/task.ts';
import type { ArchiverContext } from '../context.ts';
import { inquirySeconds } from '../metrics.ts';
import { answer } from './answer.ts';
import { attend } from './attend.ts';
import { claimInquiry, finish, type Outcome, POLL_MS } from './queue.ts';

/** Erasures take no place among the questions. They run in the archiver's own process, one at a time. */
export async function serveErasures(context: ArchiverContext): Promise<void> {
  const { db } = context;
  for (; !context.signal.aborted; await sleep(POLL_MS, context.signal)) {
    const claim = await claimInquiry(db, 'kind', 'erasure');
    if (!claim) continue;
    const stopTimer = inquirySeconds.startTimer({ kind: claim.kind });
    let outcome: Outcome | undefined;
    const task = new Task(
      context.signal,
      async (signal) => {
        outcome = await answer({ ...context, signal }, claim);
      },
      (error) => context.log.error({ err: error }, 'could not erase'),
    );
    await attend(db, claim, { work: task.done, stop: () => void task.stop() });
    // Without an outcome its lease runs out, and it is claimed again.
    if (!outcome) continue;
    stopTimer();
    await finish(db, claim, outcome);
  }
}
