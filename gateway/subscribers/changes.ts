import { z } from 'zod';
import { ownedKey } from '../../shared/config/change.ts';
import { type ConfigTransaction, lockConfig } from '../../shared/database/change-config.ts';
import { inTransaction } from '../../shared/database/database.ts';
import { normalizeArea } from '../../shared/geo/area.ts';
import type { CellPositions } from '../../shared/geo/region.ts';
import { InputError } from '../../shared/input-error.ts';
import { checkMember } from '../../shared/model/check-member.ts';
import { checkScope } from '../../shared/model/check-scope.ts';
import { id } from '../../shared/model/primitives.ts';
import { type Grants, grantsBody, quotasBody } from '../../shared/model/subscriber.ts';
import { deleteAudiencesOf } from '../audiences/changes.ts';
import { rejudgeFences } from '../fences/rejudge.ts';
import { isSameJson, mergePatch } from '../http/merge-patch.ts';
import { notFound, Problem } from '../http/problem.ts';
import type { Saved } from '../http/saved.ts';
import { validate } from '../http/validation.ts';
import { lockProvisioning } from '../provisioning/provisioner.ts';
import type { Services } from '../services.ts';
import { pauseDisallowed } from '../subscriptions/allowed.ts';
import { hashSecret, newSecret } from '../tokens/secrets.ts';
import { loadSubscriber, type Subscriber } from './queries.ts';

export const subscriberBody = z.strictObject({
  id,
  grants: grantsBody.prefault({}),
  quotas: quotasBody.default({}),
});
export type SubscriberBody = z.infer<typeof subscriberBody>;

function checkGrants({ scope, area }: Grants): void {
  checkMember(['grants', 'scope'], () => checkScope(scope));
  if (area) checkMember(['grants', 'area'], () => normalizeArea(area));
}

/**
 * Kafka comes first, since the secrets are shown only once: a failure must leave the id free to try again.
 * All that it can leave behind is an account whose password nobody has, which the next try replaces.
 */
export function createSubscriber(
  { db, provisioner }: Services,
  { id, grants, quotas }: SubscriberBody,
): Promise<{ clientSecret: string; kafkaPassword: string }> {
  checkGrants(grants);
  const [secret, clientSecret, kafkaPassword] = [newSecret(), newSecret(), newSecret()];
  return inTransaction(db, async (open) => {
    await lockProvisioning(open, id);
    const [taken] = await open.query<{ state: string }>('SELECT state FROM subscribers WHERE id = $1', [id]);
    if (taken) {
      const message =
        taken.state === 'active' ? 'is taken' : "was a deleted subscriber's, and is never reused";
      throw new Problem('conflict', `the id "${id}" ${message}`, { errors: [{ path: ['id'], message }] });
    }
    await provisioner.createAccount(id, kafkaPassword);
    const tx = await lockConfig(open);
    await tx.query(
      `INSERT INTO subscribers (id, state, secret, client_secret_hash, grants, quotas)
       VALUES ($1, 'active', $2, $3, $4, $5)`,
      [id, secret, hashSecret(clientSecret), JSON.stringify(grants), JSON.stringify(quotas)],
    );
    await tx.recordChange('subscriber', id, { secret, grants, quotas });
    return { clientSecret, kafkaPassword };
  });
}

export async function patchSubscriber(
  tx: ConfigTransaction,
  id: string,
  patch: object,
  loadCells: () => Promise<CellPositions>,
): Promise<Saved<Subscriber>> {
  const old = await loadSubscriber(tx, id);
  const before = { id, grants: old.grants, quotas: old.quotas };
  const after = validate(subscriberBody, mergePatch(before, patch));
  if (after.id !== id) throw new InputError('cannot change', ['id']);
  if (isSameJson(before, after)) return { value: old, isNew: false };
  const { grants, quotas } = after;
  checkGrants(grants);

  const value = { ...old, grants, quotas };
  if (!isSameJson([old.grants.area, old.grants.minFenceCells], [grants.area, grants.minFenceCells])) {
    await rejudgeFences(tx, value, await loadCells());
  }
  // The pauses are numbered first, so that no config holds a running subscription that its grants forbid.
  if (!isSameJson(old.grants, grants)) await pauseDisallowed(tx, value);
  await tx.query('UPDATE subscribers SET grants = $2, quotas = $3 WHERE id = $1', [
    id,
    JSON.stringify(grants),
    JSON.stringify(quotas),
  ]);
  return {
    value,
    isNew: false,
    change: await tx.recordChange('subscriber', id, { secret: old.secret, grants, quotas }),
  };
}

/** Takes its subscriptions, fences and audiences with it, and leaves the rest to the provisioner. It can be repeated. */
export async function deleteSubscriber(tx: ConfigTransaction, id: string): Promise<number | undefined> {
  const [row] = await tx.query<{ state: string }>('SELECT state FROM subscribers WHERE id = $1', [id]);
  if (row?.state === 'deleting') return undefined;
  if (row?.state !== 'active') throw notFound('subscriber', id);
  for (const kind of ['subscription', 'fence'] as const) {
    const owned = await tx.query<{ id: string }>(`DELETE FROM ${kind}s WHERE subscriber = $1 RETURNING id`, [
      id,
    ]);
    for (const item of owned) await tx.recordChange(kind, ownedKey(id, item.id), null);
  }
  await deleteAudiencesOf(tx, id);
  await tx.query(
    `UPDATE subscribers SET state = 'deleting', secret = '', client_secret_hash = '', grants = '{}', quotas = '{}'
     WHERE id = $1`,
    [id],
  );
  return tx.recordChange('subscriber', id, null);
}
