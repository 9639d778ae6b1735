import type { FenceReview } from '../../../shared/config/change.ts';
import { type ConfigTransaction, lastChangeNumber } from '../../../shared/database/change-config.ts';
import { InputError } from '../../../shared/input-error.ts';
import { isConfined } from '../../../shared/model/whereabouts.ts';
import { Turns } from '../../../shared/runtime/turns.ts';
import { publishSubscriber, type Subscriber, selectSubscribers } from '../../access/subscribers/queries.ts';
import { type CellFile, currentCellFile } from '../../feeds/cells/current-cell-table.ts';
import { type Aside, changeConfigWithAsides } from '../../sync/asides.ts';
import type { Services } from '../../sync/services.ts';
import { pauseDisallowed } from '../allowed.ts';
import { type Grounds, groundsOf } from './grounds.ts';
import { type FenceVersion, IS_VERSION } from './recount.ts';
import { TASKS } from './tasks.ts';

export type JudgingServices = Pick<Services, 'db' | 'store' | 'threads'>;

/** What cannot be judged is not allowed. */
async function refusalOf(
  { db, threads }: JudgingServices,
  { subscriber, id, digest, bytes }: FenceVersion & { bytes: number },
  grounds: Grounds,
): Promise<string | null> {
  return threads.inTurn(`judging ${subscriber}`, bytes + grounds.grants.length, async (inThread) => {
    const [row] = await db.query<{ area: string }>(`SELECT area::text FROM fences WHERE ${IS_VERSION}`, [
      subscriber,
      id,
      digest,
    ]);
    if (!row) return 'was being changed while the grants or the cells were: store it again';
    return inThread(TASKS, 'judge', { area: row.area, grounds }).catch((error: unknown) => {
      if (error instanceof InputError) return `could not be judged (${error.message})`;
      throw error;
    });
  });
}

/** Notes on each of the subscriber's fences whether its grants forbid it. Returns whether any is newly forbidden. */
export async function rejudgeFences(
  services: JudgingServices,
  tx: ConfigTransaction,
  aside: Aside,
  { id: owner, grants }: Subscriber,
): Promise<boolean> {
  const grounds = await groundsOf(tx, services.store, grants);
  const fences = await tx.query<FenceVersion & { bytes: number; refusal: string | null }>(
    `SELECT subscriber, id, digest, refusal, pg_column_size(area) AS bytes FROM fences
     WHERE subscriber = $1 AND judged_by IS DISTINCT FROM $2`,
    [owner, grounds.digest],
  );
  // One at a time, as there may be more than the threads' queue takes.
  const turns = new Turns();
  const refusals = await Promise.all(
    fences.map((fence) =>
      isConfined(grants)
        ? aside(`${fence.id} ${fence.digest} ${grounds.digest}`, () =>
            turns.take(() => refusalOf(services, fence, grounds)),
          )
        : null,
    ),
  );
  await tx.query(
    `UPDATE fences SET refusal = judged.refusal, judged_by = $2
     FROM unnest($3::text[], $4::text[]) AS judged (id, refusal) WHERE subscriber = $1 AND fences.id = judged.id`,
    [owner, grounds.digest, fences.map(({ id }) => id), refusals],
  );
  return refusals.some((refusal, index) => refusal !== null && refusal !== fences[index].refusal);
}

/** So that the matchers hold back the forbidden fences' waiting matches too. The subscriber's change must come next. */
export async function noteFenceReview(tx: ConfigTransaction, { id, grants }: Subscriber): Promise<void> {
  if (!isConfined(grants)) return;
  const forbidden = await tx.query<{ id: string }>(
    'SELECT id FROM fences WHERE subscriber = $1 AND refusal IS NOT NULL',
    [id],
  );
  const review: FenceReview = {
    configNumber: (await lastChangeNumber(tx)) + 1,
    forbidden: forbidden.map((fence) => fence.id),
  };
  await tx.query('UPDATE subscribers SET fence_review = $2 WHERE id = $1', [id, JSON.stringify(review)]);
}

/** Gives a task that acts when the cell table has changed, which can shrink a fence or move it out of its area. */
export function fenceRejudger(services: JudgingServices): () => Promise<void> {
  const { db, store } = services;
  let judgedBy: CellFile | undefined;
  return async () => {
    const cells = await currentCellFile(db, store);
    if (cells === judgedBy) return;
    // Those with little geometry first, so that they do not wait for those with much.
    const owners = await db.query<{ id: string }>(
      `SELECT subscribers.id FROM subscribers JOIN fences ON subscriber = subscribers.id WHERE state = 'active'
       GROUP BY subscribers.id ORDER BY sum(pg_column_size(area))`,
    );
    for (const { id } of owners) {
      await changeConfigWithAsides(db, async (tx, aside) => {
        const [subscriber] = await selectSubscribers(tx, 'id = $1', [id]);
        if (!subscriber || !isConfined(subscriber.grants)) return;
        if (!(await rejudgeFences(services, tx, aside, subscriber))) return;
        await pauseDisallowed(tx, subscriber);
        await noteFenceReview(tx, subscriber);
        await publishSubscriber(tx, id);
      });
    }
    judgedBy = cells;
  };
}
