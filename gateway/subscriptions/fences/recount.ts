/** A fence's stored facts hold for one cell table. After a new one, or an upgrade, they are worked out again. */
import type { Queryable } from '../../../shared/database/database.ts';
import { InputError } from '../../../shared/input-error.ts';
import { type CellFile, currentCellFile } from '../../feeds/cells/current-cell-table.ts';
import type { InThread } from '../../http/threads/threads.ts';
import type { Services } from '../../sync/services.ts';
import type { FenceFacts } from './facts.ts';
import { TASKS } from './tasks.ts';

/** One version of a stored fence. */
export interface FenceVersion {
  subscriber: string;
  id: string;
  digest: string;
}

export const IS_VERSION = 'subscriber = $1 AND id = $2 AND digest = $3';
export const FACT_COLUMNS = 'cell_count, vertex_count, footprint, warnings, counted_by';

/** For `FACT_COLUMNS`. */
export function factValues(facts: FenceFacts, cells: CellFile): unknown[] {
  const { cellCount, vertexCount, footprint, warnings } = facts;
  return [cellCount, vertexCount, JSON.stringify(footprint), JSON.stringify(warnings), cells.name];
}

/** `area` is the JSON of that version. It needs no lock: facts that are out of date by then are not stored. */
export async function recount(
  db: Queryable,
  inThread: InThread,
  { subscriber, id, digest, area }: FenceVersion & { area: string },
  cells: CellFile,
): Promise<FenceFacts> {
  const facts = await inThread(TASKS, 'count', { area, cells });
  await db.query(
    `UPDATE fences SET (${FACT_COLUMNS}) = ($4, $5, $6, $7, $8)
     WHERE ${IS_VERSION} AND $8 = coalesce((SELECT file FROM cell_table), '')`,
    [subscriber, id, digest, ...factValues(facts, cells)],
  );
  return facts;
}

/** Gives a task that counts the fences that nobody has read since the cell table changed, the smallest first. */
export function fenceRecounter(
  services: Pick<Services, 'db' | 'store' | 'threads' | 'signal' | 'log'>,
): () => Promise<void> {
  const { db, store, threads, signal, log } = services;
  let countedBy: CellFile | undefined;
  return async () => {
    const cells = await currentCellFile(db, store);
    if (cells === countedBy) return;
    const outdated = await db.query<FenceVersion & { bytes: number }>(
      `SELECT subscriber, id, digest, pg_column_size(area) AS bytes FROM fences
       WHERE counted_by IS DISTINCT FROM $1 ORDER BY bytes`,
      [cells.name],
    );
    for (const fence of outdated) {
      if (signal.aborted || cells !== (await currentCellFile(db, store))) return;
      const { subscriber, id, digest, bytes } = fence;
      await threads
        .inTurn('counting fences', bytes, async (inThread) => {
          // Another gateway may have got there first.
          const [row] = await db.query<{ area: string }>(
            `SELECT area::text FROM fences WHERE ${IS_VERSION} AND counted_by IS DISTINCT FROM $4`,
            [subscriber, id, digest, cells.name],
          );
          if (row) await recount(db, inThread, { ...fence, ...row }, cells);
        })
        .catch((error: unknown) => {
          if (!(error instanceof InputError)) throw error;
          log.warn({ subscriber, fence: id, cause: error.message }, "could not count a fence's cells");
        });
    }
    countedBy = cells;
  };
}
