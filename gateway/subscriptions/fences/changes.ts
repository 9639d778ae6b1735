import { ownedKey } from '../../../shared/config/change.ts';
import { type ConfigTransaction, changeConfig } from '../../../shared/database/change-config.ts';
import type { Area } from '../../../shared/geo/area.ts';
import type { CellPositions } from '../../../shared/geo/region.ts';
import { InputError } from '../../../shared/input-error.ts';
import type { Fence } from '../../../shared/model/fence.ts';
import type { Grants } from '../../../shared/model/subscriber.ts';
import { loadSubscriber, requireRoom } from '../../access/subscribers/queries.ts';
import { currentCellTable } from '../../feeds/cells/current-cell-table.ts';
import { isSameJson } from '../../http/merge-patch.ts';
import { notFound, Problem } from '../../http/problem.ts';
import type { Saved } from '../../http/saved.ts';
import type { Services } from '../../sync/services.ts';
import { fenceJudge } from './fence-grants.ts';

export interface FenceRow {
  id: string;
  body: Fence;
  area: Area;
  refusal: string | null;
}

const FIELD_OF_FORM = { polygons: 'geometry', circle: 'circle', cells: 'cells' };

export function requireAllowed(area: Area, grants: Grants, cells: CellPositions): void {
  const refusal = fenceJudge(grants, cells)(area);
  if (refusal !== null) throw new InputError(`the fence ${refusal}`, [FIELD_OF_FORM[area.kind]]);
}

/** Its value is the cell table that the fence was judged by. */
export async function saveFence(
  { db, store }: Pick<Services, 'db' | 'store'>,
  owner: string,
  { id, body, area }: FenceRow,
): Promise<Saved<CellPositions>> {
  // Geometry can be slow, so it is judged before the lock, and again under it only if the grounds have changed.
  const early = {
    grants: (await loadSubscriber(db, owner)).grants,
    cells: await currentCellTable(db, store),
  };
  requireAllowed(area, early.grants, early.cells);
  return changeConfig(db, async (tx) => {
    const subscriber = await loadSubscriber(tx, owner);
    const cells = await currentCellTable(tx, store);
    if (cells !== early.cells || !isSameJson(subscriber.grants, early.grants))
      requireAllowed(area, subscriber.grants, cells);
    const [old] = await tx.query<{ serial: number; body: Fence }>(
      'SELECT serial, body FROM fences WHERE subscriber = $1 AND id = $2',
      [owner, id],
    );
    if (old && isSameJson(old.body, body)) return { value: cells, isNew: false };
    if (!old) await requireRoom(tx, subscriber, 'fences');
    const serial = old?.serial ?? (await tx.nextSerial());
    await tx.query(
      `INSERT INTO fences (subscriber, id, serial, body, area) VALUES ($1, $2, $3, $4, $5)
       ON CONFLICT (subscriber, id) DO UPDATE SET body = excluded.body, area = excluded.area, refusal = NULL`,
      [owner, id, serial, JSON.stringify(body), JSON.stringify(area)],
    );
    const { graceSeconds, silenceSeconds } = body;
    const config = { serial, subscriber: owner, id, area, graceSeconds, silenceSeconds };
    return { value: cells, isNew: !old, change: await tx.recordChange('fence', ownedKey(owner, id), config) };
  });
}

export async function deleteFence(tx: ConfigTransaction, owner: string, id: string): Promise<number> {
  const [user] = await tx.query<{ id: string }>(
    'SELECT id FROM subscriptions WHERE subscriber = $1 AND $2 = ANY(fences) LIMIT 1',
    [owner, id],
  );
  if (user) throw new Problem('in-use', `the subscription "${user.id}" uses this fence`);
  const deleted = await tx.query('DELETE FROM fences WHERE subscriber = $1 AND id = $2 RETURNING id', [
    owner,
    id,
  ]);
  if (deleted.length === 0) throw notFound('fence', id);
  return tx.recordChange('fence', ownedKey(owner, id), null);
}
