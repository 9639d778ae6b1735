/**
 * Tags that a recovery had to take back to an older version, though a scope or a scenario's filter tests them. They
 * may say who has consented, so nothing that they guard can start until an admin has given them again.
 */
import type { Queryable } from '../database/database.ts';

export async function markOutdated(tx: Queryable, names: Iterable<string>): Promise<void> {
  await tx.query('INSERT INTO outdated_tags SELECT unnest($1::text[]) ON CONFLICT DO NOTHING', [[...names]]);
}

export async function markCurrent(tx: Queryable, names: readonly string[]): Promise<void> {
  await tx.query('DELETE FROM outdated_tags WHERE name = ANY($1)', [names]);
}

export async function isAnyOutdated(db: Queryable, names: readonly string[]): Promise<boolean> {
  return (
    names.length > 0 && (await db.query('SELECT FROM outdated_tags WHERE name = ANY($1)', [names])).length > 0
  );
}
