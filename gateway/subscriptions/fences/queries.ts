import { currentCellFile } from '../../feeds/cells/current-cell-table.ts';
import { limitedBySize, type Page, type PageQuery, toPage } from '../../http/paging.ts';
import { type InThread, LARGE_BYTES } from '../../http/threads/threads.ts';
import type { Services } from '../../sync/services.ts';
import { type FenceVersion, recount } from './recount.ts';
import type { ShownFence } from './view.ts';

type Row = FenceVersion & Omit<ShownFence, 'body'> & { body: string; outdatedArea: string | null };

export async function pageOfFenceIds(
  { db }: Pick<Services, 'db'>,
  owner: string,
  asked: PageQuery,
): Promise<Page<string>> {
  const query = await limitedBySize(db, 'fences', owner, asked);
  const rows = await db.query<{ id: string }>(
    'SELECT id FROM fences WHERE subscriber = $1 AND id > $2 ORDER BY id LIMIT $3',
    [owner, query.cursor, query.limit + 1],
  );
  return toPage(rows, query, ({ id }) => id);
}

/** Those of the ids that exist, in order. Fences that are large, or yet to be counted, wait for the reader's turn. */
export async function readFences(
  { db, store, threads }: Pick<Services, 'db' | 'store' | 'threads'>,
  { reader, owner }: { reader: string; owner: string },
  ids: readonly string[],
): Promise<ShownFence[]> {
  const cells = await currentCellFile(db, store);
  const wanted = 'FROM fences WHERE subscriber = $1 AND id = ANY($2)';
  const isOutdated = 'counted_by IS DISTINCT FROM $3';
  const values = [owner, ids, cells.name];
  const select = (): Promise<Row[]> =>
    db.query(
      `SELECT subscriber, id, digest, body::text, refusal, cell_count AS "cellCount", warnings,
              CASE WHEN ${isOutdated} THEN area::text END AS "outdatedArea" ${wanted} ORDER BY id`,
      values,
    );
  const shown = (row: Row): ShownFence => ({ ...row, body: Buffer.from(row.body) });
  const readAndCount = async (inThread: InThread): Promise<ShownFence[]> => {
    const fences: ShownFence[] = [];
    for (const row of await select()) {
      const area = row.outdatedArea;
      fences.push({ ...shown(row), ...(area && (await recount(db, inThread, { ...row, area }, cells))) });
    }
    return fences;
  };

  const [{ bytes }] = await db.query<{ bytes: number }>(
    `SELECT coalesce(sum(pg_column_size(body)), 0) AS bytes ${wanted}`,
    [owner, ids],
  );
  if (bytes < LARGE_BYTES) {
    const rows = await select();
    if (rows.every(({ outdatedArea }) => outdatedArea === null)) return rows.map(shown);
  }
  return threads.inTurn(reader, bytes, readAndCount);
}
