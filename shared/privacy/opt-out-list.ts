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
  if (old) await retireVersion(tx, old.directory, change);
  return change;
}
