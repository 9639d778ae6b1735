/** One attempt at one inquiry, in whichever process makes it. */

import { actAs } from '../../shared/audit/actor.ts';
import { DatabaseUnavailableError } from '../../shared/database/database.ts';
import { InputError } from '../../shared/input-error.ts';
import type { Inquiries, InquiryKind } from '../../shared/inquiries/inquiry.ts';
import { catchUp } from '../archive/catch-up.ts';
import { eraseFromArchive } from '../archive/upkeep.ts';
import { backfill } from '../backfill/turn.ts';
import { runBacktest } from '../backtest.ts';
import type { ArchiverContext, InquiryContext } from '../context.ts';
import { countMatches, listMatches } from '../delivered-matches.ts';
import { subjectsErasedSince, wasErasingSince } from '../erased.ts';
import { explain } from '../explain/explain.ts';
import { historyFromArchive } from '../live-history.ts';
import { isOutOfMemory, withEnoughMemory } from '../memory.ts';
import { countInside } from '../occupancy.ts';
import { reconcile } from '../reconcile/reconcile.ts';
import { redeliver } from '../redeliver.ts';
import { type Claim, type Outcome, updateAttempt } from './queue.ts';

/** A question that kills every archiver must not be asked for ever. */
const MAX_ATTEMPTS = 3;

export const TOO_LARGE =
  "it needs more memory than the archiver's WEIR_ARCHIVE_MEMORY_MB leaves it: ask for less, or have that raised";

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
  backfill,
  'live-history': historyFromArchive,
  erasure: eraseFromArchive,
};

const answerTo = <Kind extends InquiryKind>(
  { kind, params }: Claim<Kind>,
  context: InquiryContext,
): Promise<object> => ANSWERS[kind](params, context);

export const attemptsLeftAfter = ({ attempt, put_back_count }: Claim): number =>
  MAX_ATTEMPTS - (attempt - put_back_count);

function contextOf(context: ArchiverContext, claim: Claim): InquiryContext {
  const { db } = context;
  return {
    ...context,
    inquiryId: claim.id,
    // An erasure is the one reader that must find them.
    erasedSubjects:
      claim.kind === 'erasure' ? undefined : (tx = db) => subjectsErasedSince(tx, claim.started_at),
    catchUp: (deliveryTopics, timeoutMs) =>
      catchUp(context, { deliveryTopics, timeoutMs }, (isWaiting) =>
        updateAttempt(db, claim, 'awaits_archive = $3', [isWaiting]),
      ),
    progress: claim.progress ?? undefined,
    async saveProgress(progress) {
      if (!(await updateAttempt(db, claim, 'progress = $3', [JSON.stringify(progress)])))
        throw new InputError('this attempt is over');
      claim.progress = progress;
    },
  };
}

/** Undefined if the attempt came to nothing, and another may do better. */
export async function answer(context: ArchiverContext, claim: Claim): Promise<Outcome | undefined> {
  const { db, signal, log } = context;
  if (attemptsLeftAfter(claim) < 0)
    return { error: `an archiver stopped ${MAX_ATTEMPTS} times on this: its log may say why` };
  try {
    const result = await actAs(claim.actor, () =>
      withEnoughMemory(context, (enough) => answerTo(claim, contextOf(enough, claim))),
    );
    return { result };
  } catch (error) {
    if (signal.aborted || error instanceof DatabaseUnavailableError) return undefined;
    if (error instanceof InputError) return { error: error.message };
    if (isOutOfMemory(error)) return { error: TOO_LARGE };
    // Only its kind: DuckDB's message quotes the query, which may hold a subject.
    const cause =
      error instanceof Error
        ? `${error.message.split(/[:\n]/)[0]}${error.stack?.slice(error.stack.indexOf('\n    at '))}`
        : '';
    log.error({ inquiry: claim.id, kind: claim.kind, cause }, 'could not answer an inquiry');
    // An erasure waits for no question, and may have removed a file that this one was about to read.
    const mayDoBetter =
      claim.kind !== 'erasure' &&
      attemptsLeftAfter(claim) > 0 &&
      (await wasErasingSince(db, claim.started_at).catch(() => true));
    return mayDoBetter
      ? undefined
      : { error: `the archiver failed; its log has the cause under ${claim.id}` };
  }
}
