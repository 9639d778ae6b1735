import type { Queryable } from '../database/database.ts';
import { findOptOutList } from '../privacy/opt-out-list.ts';

/** Who is left out of audiences' sizes, as they are left out of their members. */
export interface OptOuts {
  /** Changes with those who are named. Null if nobody is. */
  namedDigest: string | null;
  listDirectory?: string;
}

/** Read it in a snapshot. Undefined if nobody has opted out. */
export async function loadOptOuts(tx: Queryable): Promise<OptOuts | undefined> {
  const [{ namedDigest }] = await tx.query<OptOuts>(
    'SELECT sum(hashtextextended(subject, 0))::text AS "namedDigest" FROM opt_outs',
  );
  const listDirectory = (await findOptOutList(tx))?.directory;
  return namedDigest === null && listDirectory === undefined ? undefined : { namedDigest, listDirectory };
}
