/**
 * Who can sign in:
 *
 *     subscriber.ID   a subscriber        admin.ID   a named admin or reader        the admin of the settings
 */

import type { Queryable } from '../../../shared/database/database.ts';
import { id as idSchema } from '../../../shared/model/primitives.ts';
import { QUOTA_LAYER_COLUMNS, type QuotaLayers, quotasInForce } from '../../../shared/model/quotas.ts';
import type { Account } from '../../http/account.ts';
import { Problem, unavailable } from '../../http/problem.ts';
import { hashSecret } from '../../sync/secrets.ts';
import type { Services } from '../../sync/services.ts';

export const adminClientId = (id: string): string => `admin.${id}`;

const SECRET_HASHES = `
  array_remove(ARRAY[client_secret_hash, CASE WHEN overlap_until > now() THEN previous_secret_hash END], NULL)
    AS "secretHashes"`;

const SELECT_OF_PREFIX = new Map([
  [
    'admin',
    `SELECT role, id, 'admin.' || id AS "clientId", ${SECRET_HASHES}, false AS "isSuspended", is_behind_kafka AS "isOutdated"
     FROM admins, cluster WHERE true`,
  ],
  [
    'subscriber',
    `SELECT 'subscriber' AS role, id, 'subscriber.' || id AS "clientId", ${SECRET_HASHES}, suspended AS "isSuspended",
            (SELECT to_json(layers) FROM (SELECT ${QUOTA_LAYER_COLUMNS}) AS layers) AS "quotaLayers",
            is_behind_kafka AS "isOutdated"
     FROM subscribers, cluster WHERE state = 'active'`,
  ],
]);

async function selectAccount(db: Queryable, sql: string, value: string): Promise<Account | undefined> {
  const [row] = await db.query<Account & { isOutdated: boolean; quotaLayers?: QuotaLayers }>(sql, [value]);
  if (row === undefined) return undefined;
  const { isOutdated, quotaLayers, ...account } = row;
  if (isOutdated) throw unavailable('the database is an older copy, and awaits "weir recover"');
  return { ...account, requestsPerMinute: quotaLayers && quotasInForce(quotaLayers).requestsPerMinute };
}

/** Looked up for each request, so that a change reaches every gateway at once. */
export async function findAccount(
  { settings, db }: Pick<Services, 'settings' | 'db'>,
  clientId: string,
): Promise<Account | undefined> {
  if (clientId === settings.WEIR_ADMIN_CLIENT_ID) {
    const secretHashes = [hashSecret(settings.WEIR_ADMIN_CLIENT_SECRET)];
    return {
      role: 'admin',
      id: clientId,
      clientId,
      secretHashes,
      isSuspended: false,
      requestsPerMinute: null,
    };
  }
  const [, prefix = '', id] = /^(\w+)\.(.*)$/s.exec(clientId) ?? [];
  const select = SELECT_OF_PREFIX.get(prefix);
  if (select === undefined || !idSchema.safeParse(id).success) return undefined;
  return selectAccount(db, `${select} AND id = $1`, id);
}

export async function findOidcAccount(db: Queryable, oidcSubject: string): Promise<Account | undefined> {
  for (const select of SELECT_OF_PREFIX.values()) {
    const account = await selectAccount(db, `${select} AND oidc_subject = $1`, oidcSubject);
    if (account) return account;
  }
  return undefined;
}

/** Throws a 409 if another account answers to it. The answer holds only under the config lock. */
export async function requireOwnOidcSubject(
  tx: Queryable,
  clientId: string,
  oidcSubject: string | undefined,
): Promise<void> {
  const holder = oidcSubject === undefined ? undefined : await findOidcAccount(tx, oidcSubject);
  if (holder === undefined || holder.clientId === clientId) return;
  const message = `is that of ${holder.clientId}`;
  throw new Problem('conflict', `oidcSubject ${message}`, { errors: [{ path: ['oidcSubject'], message }] });
}
