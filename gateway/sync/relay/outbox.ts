import type { Change } from '../../../shared/config/change.ts';
import { unparsedChange } from '../../../shared/config/unparsed-change.ts';
import { ARCHIVE_START } from '../../../shared/database/cluster.ts';
import type { Queryable } from '../../../shared/database/database.ts';

const MAX_BATCH_CHANGES = 2000;
const MAX_BATCH_STORED_BYTES = 4 * 2 ** 20;

/** The next changes after `number`, in order: as many as make a batch, and one at least if there is any. */
export async function changesAfter(db: Queryable, number: number): Promise<Change[]> {
  const rows = await db.query<Omit<Change, 'value'> & { text: string }>(
    `SELECT number, kind, key, coalesce(value::text, 'null') AS text FROM (
       SELECT *, sum(pg_column_size(value)) OVER (ORDER BY number ROWS UNBOUNDED PRECEDING EXCLUDE CURRENT ROW) AS bytes
       FROM (SELECT * FROM outbox WHERE number > $1 AND forgotten_at IS NULL ORDER BY number LIMIT $2) oldest
     ) measured WHERE coalesce(bytes, 0) < $3 ORDER BY number`,
    [number, MAX_BATCH_CHANGES, MAX_BATCH_STORED_BYTES],
  );
  return rows.map((row) => unparsedChange(row, row.text));
}

/** The changes that no config from `horizon` on can see: those replaced by then, and deletions. */
export async function obsoleteChanges(db: Queryable, horizon: number): Promise<number[]> {
  const rows = await db.query<{ number: number }>(
    `SELECT number FROM (
       SELECT number, value IS NULL OR number < max(number) OVER (PARTITION BY kind, key) AS obsolete
       FROM outbox WHERE number <= $1 AND forgotten_at IS NULL
     ) judged WHERE obsolete ORDER BY number`,
    [horizon],
  );
  return rows.map(({ number }) => number);
}

/** They stay for as long as the archive may need them, but for erasures, which name those to be forgotten. */
export async function forgetChanges(db: Queryable, numbers: readonly number[]): Promise<void> {
  await db.query('UPDATE outbox SET forgotten_at = now() WHERE number = ANY($1)', [numbers]);
  await db.query(
    `DELETE FROM outbox WHERE forgotten_at <= ${ARCHIVE_START} OR (kind = 'erasure' AND number = ANY($1))`,
    [numbers],
  );
}
