/** Puts every secret that PostgreSQL holds under the present key: those in clear, and those under an earlier key. */
import type { Change } from '../../shared/config/change.ts';
import { changeConfig } from '../../shared/database/change-config.ts';
import type { Database, Queryable } from '../../shared/database/database.ts';
import type { Source } from '../../shared/model/source.ts';
import { reseal } from '../../shared/sealing/seal.ts';
import { convertPasswords, convertSecrets, SECRETIVE_KINDS } from '../../shared/sealing/secrets.ts';
import { convertCredentials, type Receiver } from './alerts/notify.ts';

interface SecretColumn {
  table: string;
  key: string;
  keyType: string;
  column: string;
  type: 'text' | 'json';
  where?: string;
  /** What the column should hold. It is given the whole row. */
  resealed(row: never): unknown;
}

const BY_ID = { key: 'id', keyType: 'text' };

const SECRET_COLUMNS: readonly SecretColumn[] = [
  {
    table: 'cluster',
    key: 'only_row',
    keyType: 'boolean',
    column: 'sealed_audit_key',
    type: 'text',
    resealed: (row: { sealed_audit_key: string }) => reseal(row.sealed_audit_key),
  },
  {
    table: 'subscribers',
    ...BY_ID,
    column: 'sealed_secret',
    type: 'text',
    where: "sealed_secret <> ''",
    resealed: (row: { sealed_secret: string }) => reseal(row.sealed_secret),
  },
  {
    table: 'sources',
    ...BY_ID,
    column: 'body',
    type: 'json',
    resealed: ({ body }: { body: Source }) => convertPasswords(body, reseal),
  },
  {
    table: 'alert_receivers',
    ...BY_ID,
    column: 'body',
    type: 'json',
    resealed: ({ body }: { body: Receiver }) => convertCredentials(body, reseal),
  },
  {
    table: 'outbox',
    key: 'number',
    keyType: 'bigint',
    column: 'value',
    type: 'json',
    where: `kind IN ('${SECRETIVE_KINDS.join("', '")}')`,
    resealed: (change: Change) => convertSecrets(change, reseal).value,
  },
];

/** The rows that need it, each with what it should hold. Rejects if a key is missing. */
async function findOutdated(db: Queryable, place: SecretColumn): Promise<{ key: unknown; text: string }[]> {
  const { table, key, column, type, where = 'true' } = place;
  const textOf = (value: unknown): string => (type === 'json' ? JSON.stringify(value) : String(value));
  const rows = await db.query<Record<string, unknown>>(`SELECT * FROM ${table} WHERE ${where}`);
  return rows.flatMap((row) => {
    const text = textOf(place.resealed(row as never));
    return text === textOf(row[column]) ? [] : [{ key: row[key], text }];
  });
}

export async function countOutdatedRows(db: Queryable): Promise<number> {
  let count = 0;
  for (const place of SECRET_COLUMNS) count += (await findOutdated(db, place)).length;
  return count;
}

/** Changes all or nothing, and returns the number of rows. No config change is made, as no meaning changes. */
export function resealDatabase(db: Database): Promise<number> {
  return changeConfig(db, async (tx) => {
    let count = 0;
    for (const place of SECRET_COLUMNS) {
      const { table, key, keyType, column, type } = place;
      const rows = await findOutdated(tx, place);
      await tx.query(
        `UPDATE ${table} SET ${column} = given.text::${type}
         FROM unnest($1::${keyType}[], $2::text[]) AS given (key, text) WHERE ${table}.${key} = given.key`,
        [rows.map(({ key }) => key), rows.map(({ text }) => text)],
      );
      count += rows.length;
    }
    return count;
  });
}
