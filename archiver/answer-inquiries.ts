import { type Actor, actAs } from '../shared/audit/actor.ts';
import { DatabaseUnavailableError } from '../shared/database/database.ts';
import { InputError } from '../shared/input-error.ts';
import { type Inquiries, type Inquiry, type InquiryKind, PROMPT_KINDS } from '../shared/inquiries/inquiry.ts';
import { attemptUpdater, BEGIN_ATTEMPT, IS_CLAIMABLE } from '../shared/jobs/lease.ts';
import { sleep } from '../shared/runtime/retry.ts';
import { runTogether } from '../shared/runtime/task.ts';
import { catchUp } from './archive/catch-up.ts';
import { eraseFromArchive } from './archive/upkeep.ts';
import { runBacktest } from './backtest.ts';
import type { ArchiverContext, InquiryContext } from './context.ts';
import { countMatches, listMatches } from './delivered-matches.ts';
import { explain } from './explain/explain.ts';
import { historyFromArchive } from './live-history.ts';
import { inquirySeconds } from './metrics.ts';
import { countInside } from './occupancy.ts';
import { reconcile } from './reconcile/reconcile.ts';
import { redeliver } from './redeliver.ts';

export const POLL_MS = 250;
const HEARTBEAT_MS = 1000;
/** A question that kills every archiver must not be asked for ever. */
const MAX_ATTEMPTS = 3;

const ANSWERS: {
  [Kind in InquiryKind]: (
    params: Inquiries[Kind]['params'],
    context: InquiryContext,
  ) => Promise<Inquiries[Kind]['result']>;
} = {
  explanation: explain,
  'match-counts': countMatches,
  'match-records': listMatches,
  occupancy: countInside,
  backtest: runBacktest,
  reconciliation: reconcile,
  redelivery: redeliver,
  'live-history': historyFromArchive,
  erasure: eraseFromArchive,
};

type Claim<Kind extends InquiryKind = InquiryKind> = Inquiry<Kind> & { actor: Actor };

const answerTo = <Kind extends InquiryKind>(
  { kind, params }: Claim<Kind>,
  context: InquiryContext,
): Promise<object> => ANSWERS[kind](params, context);

const update = attemptUpdater('inquiries');

async function answer(context: ArchiverContext, claim: Claim): Promise<void> {
  const finish = (state: Inquiry['state'], result: object | null, error: string | null): Promise<boolean> =>
    update(
      context.db,
      claim,
      'state = $3, result = $4, error = $5, finished_at = now(), awaits_archive = false',
      [state, result && JSON.stringify(result), error && JSON.stringify(error)],
    );
  const work = async (signal: AbortSignal): Promise<void> => {
    const own = { ...context, signal };
    const stopTimer = inquirySeconds.startTimer({ kind: claim.kind });
    try {
      if (claim.attempt > MAX_ATTEMPTS)
        throw new InputError(`an archiver stopped ${MAX_ATTEMPTS} times on this: its log may say why`);
      const result = await answerTo(claim, {
        ...own,
        inquiryId: claim.id,
        catchUp: (deliveryTopics, timeoutMs) =>
          catchUp(own, { deliveryTopics, timeoutMs }, (isWaiting) =>
            update(context.db, claim, 'awaits_archive = $3', [isWaiting]),
          ),
      });
      await finish('succeeded', result, null);
    } catch (error) {
      if (signal.aborted || error instanceof DatabaseUnavailableError) throw error;
      // Only its kind: DuckDB's message quotes the query, which may hold a subject.
      const cause =
        error instanceof Error
          ? `${error.message.split(/[:\n]/)[0]}${error.stack?.slice(error.stack.indexOf('\n    at '))}`
          : '';
      if (!(error instanceof InputError))
        context.log.error({ inquiry: claim.id, kind: claim.kind, cause }, 'could not answer an inquiry');
      await finish(
        'failed',
        null,
        error instanceof InputError
          ? error.message
          : `the archiver failed; its log has the cause under ${claim.id}`,
      );
    } finally {
      stopTimer();
    }
  };
  await runTogether(context.signal, [
    (signal) => actAs(claim.actor, () => work(signal)),
    async (signal) => {
      do await sleep(HEARTBEAT_MS, signal);
      while (!signal.aborted && (await update(context.db, claim, 'heartbeat_at = now()').catch(() => true)));
    },
  ]);
}

/** Answers one at a time, until the archiver stops: those that someone is waiting for, or the others. */
export async function answerInquiries(context: ArchiverContext, pace: 'prompt' | 'long'): Promise<void> {
  const { db, signal } = context;
  while (!signal.aborted) {
    const [claim] = await db.query<Claim>(
      `UPDATE inquiries SET ${BEGIN_ATTEMPT}, awaits_archive = false WHERE id = (
         SELECT id FROM inquiries WHERE (kind = ANY($1)) = $2 AND ${IS_CLAIMABLE}
         ORDER BY serial LIMIT 1 FOR UPDATE SKIP LOCKED)
       RETURNING *`,
      [PROMPT_KINDS, pace === 'prompt'],
    );
    await (claim ? answer(context, claim) : sleep(POLL_MS, signal));
  }
}
