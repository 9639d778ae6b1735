import { OPT_OUT_LIST_KEY } from '../config/change.ts';
import type { ConfigTransaction } from '../database/change-config.ts';
import type { Queryable } from '../database/database.ts';
import { retireVersion } from '../jobs/stored-versions.ts';

export interface OptOutList {
  directory: string;
  subjects: number;
}

export async function findOptOutList(db: Queryable): Promise<OptOutList | undefined> {
  return (await db.query<OptOutList>('SELECT directory, subjects FROM opt_out_list'))[0];
}

/** From a recovery that could not keep the newest list, until an admin replaces or deletes the one that it left. */
export async function isOptOutListLost(db: Queryable): Promise<boolean> {
  return (await db.query('SELECT FROM cluster WHERE is_opt_out_list_lost')).length > 0;
}

export async function setOptOutListLost(tx: ConfigTransaction, isLost: boolean): Promise<void> {
  await tx.query('UPDATE cluster SET is_opt_out_list_lost = $1 WHERE is_opt_out_list_lost <> $1', [isLost]);
}

/** Null deletes it. Returns the change's number. */
export async function writeOptOutList(tx: ConfigTransaction, list: OptOutList | null): Promise<number> {
  const [old] = await tx.query<OptOutList>('DELETE FROM opt_out_list RETURNING directory');
  if (list)
    await tx.query('INSERT INTO opt_out_list (directory, subjects) VALUES ($1, $2)', [
      list.directory,
      list.subjects,
    ]);
  const change = await tx.recordChange(
    'opt-out-list',
    OPT_OUT_LIST_KEY,
    list && { directory: list.directory },
  );
  await setOptOutListLost(tx, false);
  if (old) await retireVersion(tx, old.directory, change);
  return change;
}
