/** Records safeguards. Each function belongs in the transaction that changes what it records, after that change. */
import { createHash } from 'node:crypto';
import { type Safeguard, type SafeguardOfType, safeguardKey } from '../../shared/config/safeguard.ts';
import { type ConfigTransaction, changeConfig } from '../../shared/database/change-config.ts';
import type { Database, Queryable } from '../../shared/database/database.ts';
import { unseal } from '../../shared/sealing/seal.ts';

const CREDENTIALS = 'id, client_secret_hash, previous_secret_hash, overlap_until, oidc_subject';
/** Covers the tolerance that tokens get, and clocks that differ. */
const KEPT_PAST_EXPIRY_MS = 3_600_000;

const record = (tx: ConfigTransaction, value: Safeguard, id?: string): Promise<number> =>
  tx.recordChange('safeguard', safeguardKey(value.type, id), value);

export async function recordAdmins(tx: ConfigTransaction): Promise<number> {
  const rows = await tx.query<SafeguardOfType['admins']['rows'][number]>(
    `SELECT ${CREDENTIALS}, role FROM admins ORDER BY id`,
  );
  return record(tx, { type: 'admins', rows });
}

/** That of a deleted subscriber is dropped: its absence from the config says all. */
export async function recordAccount(tx: ConfigTransaction, id: string): Promise<void> {
  const [row] = await tx.query<SafeguardOfType['account']['row']>(
    `SELECT ${CREDENTIALS}, suspended, generation, kafka_principal FROM subscribers WHERE id = $1 AND state = 'active'`,
    [id],
  );
  const retiring = await tx.query<SafeguardOfType['account']['retiring'][number]>(
    'SELECT principal, until FROM retiring_principals WHERE subscriber = $1',
    [id],
  );
  const key = safeguardKey('account', id);
  if (row) await record(tx, { type: 'account', row, retiring }, id);
  else if ((await tx.query("SELECT FROM outbox WHERE kind = 'safeguard' AND key = $1", [key])).length > 0)
    await tx.recordChange('safeguard', key, null);
}

export async function receiverDigests(db: Queryable): Promise<SafeguardOfType['receivers']['rows']> {
  const rows = await db.query<{ id: string; url: string }>(
    "SELECT id, body ->> 'url' AS url FROM alert_receivers ORDER BY id",
  );
  return rows.map(({ id, url }) => ({ id, digest: createHash('sha256').update(unseal(url)).digest('hex') }));
}

export async function recordReceivers(tx: ConfigTransaction): Promise<number> {
  return record(tx, { type: 'receivers', rows: await receiverDigests(tx) });
}

export async function recordSignOuts(tx: ConfigTransaction, holder: string): Promise<number> {
  const rows = await tx.query<SafeguardOfType['sign-outs']['rows'][number]>(
    'SELECT holder, token_hash, expires_at_seconds FROM revoked_tokens WHERE holder = $1',
    [holder],
  );
  const lastExpiryMs = 1000 * Math.max(0, ...rows.map((row) => row.expires_at_seconds));
  return record(tx, { type: 'sign-outs', rows, expiresAtMs: lastExpiryMs + KEPT_PAST_EXPIRY_MS }, holder);
}

export function recordCodeUsed(tx: ConfigTransaction): Promise<number> {
  return record(tx, { type: 'code-used', atMs: Date.now() });
}

export async function dropExpiredSafeguards(db: Database): Promise<void> {
  const findExpired = (tx: Queryable): Promise<{ key: string }[]> =>
    tx.query(
      `SELECT key FROM (SELECT DISTINCT ON (key) key, value FROM outbox WHERE kind = 'safeguard' ORDER BY key, number DESC) AS latest
       WHERE (value ->> 'expiresAtMs')::float8 < $1`,
      [Date.now()],
    );
  if ((await findExpired(db)).length === 0) return;
  await changeConfig(db, async (tx) => {
    for (const { key } of await findExpired(tx)) await tx.recordChange('safeguard', key, null);
  });
}
