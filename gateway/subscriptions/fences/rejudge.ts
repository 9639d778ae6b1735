import type { FenceReview } from '../../../shared/config/change.ts';
import {
  type ConfigTransaction,
  changeConfig,
  lastChangeNumber,
} from '../../../shared/database/change-config.ts';
import type { Area } from '../../../shared/geo/area.ts';
import type { CellPositions } from '../../../shared/geo/region.ts';
import { isConfined } from '../../../shared/model/whereabouts.ts';
import { loadSubscriber, publishSubscriber, type Subscriber } from '../../access/subscribers/queries.ts';
import { currentCellTable } from '../../feeds/cells/current-cell-table.ts';
import type { Services } from '../../sync/services.ts';
import { pauseDisallowed } from '../allowed.ts';
import { fenceJudge } from './fence-grants.ts';

/** Notes on each of the subscriber's fences whether its grants forbid it. Returns whether any is newly forbidden. */
export async function rejudgeFences(
  tx: ConfigTransaction,
  subscriber: Subscriber,
  cells: CellPositions,
): Promise<boolean> {
  const judge = fenceJudge(subscriber.grants, cells);
  const where = 'WHERE subscriber = $1 AND id = $2';
  let anyForbidden = false;
  // One at a time, as each may be megabytes.
  for (const { id } of await tx.query<{ id: string }>('SELECT id FROM fences WHERE subscriber = $1', [
    subscriber.id,
  ])) {
    const key = [subscriber.id, id];
    const [fence] = await tx.query<{ area: Area; refusal: string | null }>(
      `SELECT area, refusal FROM fences ${where}`,
      key,
    );
    const refusal = judge(fence.area);
    if (refusal === fence.refusal) continue;
    await tx.query(`UPDATE fences SET refusal = $3 ${where}`, [...key, refusal]);
    anyForbidden ||= refusal !== null;
  }
  return anyForbidden;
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
export function fenceRejudger({ db, store }: Pick<Services, 'db' | 'store'>): () => Promise<void> {
  let judgedBy: CellPositions | undefined;
  return async () => {
    const cells = await currentCellTable(db, store);
    if (cells === judgedBy) return;
    const all = await db.query<Pick<Subscriber, 'id' | 'grants'>>(
      "SELECT id, grants FROM subscribers WHERE state = 'active'",
    );
    for (const { id } of all.filter(({ grants }) => isConfined(grants))) {
      await changeConfig(db, async (tx) => {
        const subscriber = await loadSubscriber(tx, id);
        if (!(await rejudgeFences(tx, subscriber, await currentCellTable(tx, store)))) return;
        await pauseDisallowed(tx, subscriber);
        await noteFenceReview(tx, subscriber);
        await publishSubscriber(tx, id);
      });
    }
    judgedBy = cells;
  };
}
