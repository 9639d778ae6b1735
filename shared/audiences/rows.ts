import { type AudienceConfig, ownedKey } from '../config/change.ts';
import type { ConfigTransaction } from '../database/change-config.ts';
import type { Queryable } from '../database/database.ts';
import { retireVersion } from '../jobs/stored-versions.ts';
import { underTags } from './audience.ts';
import type { Members } from './members.ts';
import type { Tally } from './tally.ts';

export type AudienceRow = Members & { subscriber: string; id: string; serial: number; tally: Tally | null };

/** `clauses` is SQL that follows WHERE. */
export function selectAudiences(
  db: Queryable,
  clauses: string,
  values: unknown[] = [],
): Promise<AudienceRow[]> {
  return db.query(
    `SELECT subscriber, id, serial, body, directory, listed, tally FROM audiences WHERE ${clauses}`,
    values,
  );
}

export async function findAudience(
  db: Queryable,
  owner: string,
  id: string,
): Promise<AudienceRow | undefined> {
  return (await selectAudiences(db, 'subscriber = $1 AND id = $2', [owner, id]))[0];
}

/** Creates or replaces the audience, and returns the change's number. */
export async function writeAudience(
  tx: ConfigTransaction,
  owner: string,
  id: string,
  { body, directory, listed }: Members,
): Promise<number> {
  const old = await findAudience(tx, owner, id);
  const serial = old?.serial ?? (await tx.nextSerial());
  await tx.query(
    `INSERT INTO audiences (subscriber, id, serial, body, directory, listed) VALUES ($1, $2, $3, $4, $5, $6)
     ON CONFLICT (subscriber, id) DO UPDATE SET body = $4, directory = $5, listed = $6`,
    [owner, id, serial, body && JSON.stringify(body), directory, listed],
  );
  const config: AudienceConfig =
    body === null ? { serial, directory } : { serial, filter: underTags(body.filter) };
  const change = await tx.recordChange('audience', ownedKey(owner, id), config);
  if (old?.directory) await retireVersion(tx, old.directory, change);
  return change;
}

export async function removeAudience(tx: ConfigTransaction, row: AudienceRow): Promise<number> {
  await tx.query('DELETE FROM audiences WHERE serial = $1', [row.serial]);
  const change = await tx.recordChange('audience', ownedKey(row.subscriber, row.id), null);
  if (row.directory !== null) await retireVersion(tx, row.directory, change);
  return change;
}
