/** Nobody can sign in after a recovery who could not just before it. Each function returns its lines of the plan. */
import { auditState } from '../../../shared/audit/audit.ts';
import { type Credentials, safeguardKey } from '../../../shared/config/safeguard.ts';
import type { ConfigTransaction } from '../../../shared/database/change-config.ts';
import { deliveryTopicPrefix } from '../../../shared/topics.ts';
import { retirePrincipal } from '../../access/subscribers/kafka-identity.ts';
import { bodyOf } from '../../access/subscribers/model.ts';
import { loadSubscriber, publishSubscriber, selectSubscribers } from '../../access/subscribers/queries.ts';
import { principalOf } from '../../sync/provisioning/names.ts';
import {
  receiverDigests,
  recordAccount,
  recordAdmins,
  recordReceivers,
  recordSignOuts,
} from '../../sync/safeguards.ts';
import { hashSecret, newSecret } from '../../sync/secrets.ts';
import type { SinceBackup } from './since.ts';

/** With a secret that nobody has. */
const lockedOut = (id: string): Credentials => ({
  id,
  client_secret_hash: hashSecret(newSecret()),
  previous_secret_hash: null,
  overlap_until: null,
  oidc_subject: null,
});

async function setCredentials(
  tx: ConfigTransaction,
  table: 'admins' | 'subscribers',
  row: Credentials,
): Promise<void> {
  // A provider's subject may have passed from one account to another.
  for (const each of ['admins', 'subscribers'])
    await tx.query(`UPDATE ${each} SET oidc_subject = NULL WHERE oidc_subject = $1`, [row.oidc_subject]);
  await tx.query(
    `UPDATE ${table} SET client_secret_hash = $2, previous_secret_hash = $3, overlap_until = $4, oidc_subject = $5 WHERE id = $1`,
    [row.id, row.client_secret_hash, row.previous_secret_hash, row.overlap_until, row.oidc_subject],
  );
}

async function keepAdmins(tx: ConfigTransaction, since: SinceBackup): Promise<string[]> {
  const newer = since.newerSafeguard('admins');
  if (!newer) return [];
  const isContested = since.isContested('safeguard', safeguardKey('admins'));
  const admins = await tx.query<Credentials & { role: string }>('SELECT * FROM admins ORDER BY id');
  const plan = newer.rows
    .filter(({ id }) => !admins.some((old) => old.id === id))
    .map(({ id }) => `delete  admin ${id}, who was made since`);
  for (const old of admins) {
    const { id } = old;
    const row = newer.rows.find((each) => each.id === id);
    if (!row) {
      await tx.query('DELETE FROM admins WHERE id = $1', [id]);
      await auditState(tx, { kind: 'admin', key: id }, null);
      plan.push(`drop    admin ${id}, who was deleted since`);
      continue;
    }
    const role = old.role === 'reader' ? old.role : row.role;
    const hasOtherKeys =
      row.client_secret_hash !== old.client_secret_hash || row.oidc_subject !== old.oidc_subject;
    if (!hasOtherKeys && role === old.role) continue;
    const credentials = isContested && hasOtherKeys ? lockedOut(id) : row;
    await setCredentials(tx, 'admins', credentials);
    await tx.query('UPDATE admins SET role = $2 WHERE id = $1', [id, role]);
    await auditState(
      tx,
      { kind: 'admin', key: id },
      { id, role, oidcSubject: credentials.oidc_subject ?? undefined },
    );
    plan.push(
      credentials === row
        ? `keep    the newer account of admin ${id}`
        : `revoke  the secret of admin ${id}, which was changed on the restored database too`,
    );
  }
  await recordAdmins(tx);
  return plan;
}

async function keepSubscribers(
  tx: ConfigTransaction,
  since: SinceBackup,
  readable: ReadonlySet<string>,
): Promise<string[]> {
  const plan: string[] = [];
  for (const old of await selectSubscribers(tx, 'true ORDER BY id')) {
    const { id } = old;
    const newer = since.newerSafeguard('account', id);
    const isDeleted = since.isDeleted('subscriber', id);
    const isContested = since.isContested('safeguard', safeguardKey('account', id));
    const linesBefore = plan.length;
    if (newer) {
      const { generation, kafka_principal: kafkaPrincipal } = newer.row;
      if (principalOf(old) !== principalOf({ id, generation, kafkaPrincipal }))
        await retirePrincipal(tx, old, 0);
      for (const { principal, until } of newer.retiring) {
        await tx.query(
          'INSERT INTO retiring_principals VALUES ($1, $2, $3) ON CONFLICT (subscriber, principal) DO UPDATE SET until = $3',
          [id, principal, until],
        );
      }
      await tx.query('UPDATE subscribers SET kafka_principal = NULL WHERE kafka_principal = $1', [
        kafkaPrincipal,
      ]);
      await tx.query('UPDATE subscribers SET generation = $2, kafka_principal = $3 WHERE id = $1', [
        id,
        generation,
        kafkaPrincipal,
      ]);
      await setCredentials(tx, 'subscribers', newer.row);
      plan.push(`keep    the newer account of subscriber ${id}`);
    }
    if (isDeleted || isContested) {
      await setCredentials(tx, 'subscribers', lockedOut(id));
      plan.push(
        `revoke  the secret of subscriber ${id}, which was ${isDeleted ? 'deleted since' : 'changed on the restored database too'}`,
      );
    }
    // Version 0.1.0 told nobody of a suspension, but Kafka lets no one read the topics.
    const isShutOut =
      isDeleted || isContested || newer?.row.suspended || !readable.has(deliveryTopicPrefix(id));
    if (!old.suspended && (isShutOut || since.isContested('subscriber', id))) {
      await tx.query('UPDATE subscribers SET suspended = true WHERE id = $1', [id]);
      await publishSubscriber(tx, id);
      plan.push(`suspend subscriber ${id}`);
    }
    if (plan.length === linesBefore) continue;
    await auditState(
      tx,
      { kind: 'subscriber', key: id, subscriber: id },
      bodyOf(await loadSubscriber(tx, id)),
    );
    await recordAccount(tx, id);
  }
  return plan;
}

async function keepReceivers(tx: ConfigTransaction, since: SinceBackup): Promise<string[]> {
  const newer = since.newerSafeguard('receivers');
  if (!newer) return [];
  const gone = (await receiverDigests(tx)).filter(
    ({ id, digest }) => !newer.rows.some((row) => row.id === id && row.digest === digest),
  );
  for (const { id } of gone) {
    await tx.query('DELETE FROM alert_receivers WHERE id = $1', [id]);
    await auditState(tx, { kind: 'alert-receiver', key: id }, null);
  }
  await recordReceivers(tx);
  return gone.map(({ id }) => `drop    alert receiver ${id}, which was deleted or given another URL since`);
}

async function keepSignOuts(tx: ConfigTransaction, since: SinceBackup): Promise<void> {
  for (const { kind, value } of since.newerOfKind('safeguard')) {
    if (kind !== 'safeguard' || value?.type !== 'sign-outs' || value.rows.length === 0) continue;
    await tx.query(
      `INSERT INTO revoked_tokens SELECT * FROM json_populate_recordset(NULL::revoked_tokens, $1)
       ON CONFLICT (holder, token_hash) DO UPDATE
       SET expires_at_seconds = greatest(revoked_tokens.expires_at_seconds, excluded.expires_at_seconds)`,
      [JSON.stringify(value.rows)],
    );
    await recordSignOuts(tx, value.rows[0].holder);
  }
  // Any of them may have been used, or replaced.
  await tx.query('DELETE FROM sign_in_codes');
}

/** `readable` holds the topic prefixes that Kafka lets anyone read. */
export async function keepAccounts(
  tx: ConfigTransaction,
  since: SinceBackup,
  readable: ReadonlySet<string>,
): Promise<string[]> {
  await keepSignOuts(tx, since);
  return [
    ...(await keepAdmins(tx, since)),
    ...(await keepSubscribers(tx, since, readable)),
    ...(await keepReceivers(tx, since)),
  ];
}
