import { auditState } from '../../../shared/audit/audit.ts';
import { type ConfigTransaction, lockConfig } from '../../../shared/database/change-config.ts';
import { inTransaction } from '../../../shared/database/database.ts';
import { InputError } from '../../../shared/input-error.ts';
import { isJsonObject } from '../../../shared/json.ts';
import { checkMember } from '../../../shared/model/check-member.ts';
import { checkScope } from '../../../shared/model/check-scope.ts';
import type { Grants } from '../../../shared/model/subscriber.ts';
import { seal } from '../../../shared/sealing/seal.ts';
import { isSameJson, mergePatch } from '../../http/merge-patch.ts';
import { notFound, Problem } from '../../http/problem.ts';
import type { Saved } from '../../http/saved.ts';
import { validate } from '../../http/validation.ts';
import type { Aside } from '../../sync/asides.ts';
import { cancelInquiries } from '../../sync/cancel-inquiries.ts';
import { accountName } from '../../sync/provisioning/names.ts';
import { lockProvisioning } from '../../sync/provisioning/provisioner.ts';
import { recordAccount } from '../../sync/safeguards.ts';
import { hashSecret, newSecret } from '../../sync/secrets.ts';
import type { Services } from '../../sync/services.ts';
import { requireOwnOidcSubject } from '../accounts/account.ts';
import type { Belongings } from './belongings.ts';
import { requireOwnPrincipal, retirePrincipal } from './kafka-identity.ts';
import { bodyOf, type Subscriber, type SubscriberBody, subscriberBody } from './model.ts';
import { loadSubscriber, publishSubscriber } from './queries.ts';
import { TASKS } from './tasks.ts';

/** In a patch of quotas, this drops an override. `null` cannot, since it is a value: no limit. */
const DEFAULT_QUOTA = 'default';

/** An area that stays as it was is not judged again, so that one from an earlier version blocks no edit. */
async function checkGrants(
  { threads }: Pick<Services, 'threads'>,
  { scope, area }: Grants,
  before?: Grants,
): Promise<void> {
  checkMember(['grants', 'scope'], () => checkScope(scope));
  if (!area || isSameJson(area, before?.area)) return;
  const json = JSON.stringify(area);
  await threads.inTurn('checking grants', json.length, (inThread) => inThread(TASKS, 'checkArea', json));
}

/** For a row that exists. Returns the change's number. */
async function writeSubscriber(tx: ConfigTransaction, body: SubscriberBody): Promise<number> {
  const { id, grants, quotas, builtInQuotas, suspended, oidcSubject, kafkaPrincipal } = body;
  await requireOwnOidcSubject(tx, accountName(id), oidcSubject);
  await tx.query(
    `UPDATE subscribers SET grants = $2, quotas = $3, built_in_quotas = $4, suspended = $5, oidc_subject = $6, kafka_principal = $7
     WHERE id = $1`,
    [
      id,
      JSON.stringify(grants),
      JSON.stringify(quotas),
      builtInQuotas,
      suspended,
      oidcSubject,
      kafkaPrincipal,
    ],
  );
  await auditState(tx, { kind: 'subscriber', key: id, subscriber: id }, body);
  return publishSubscriber(tx, id);
}

/**
 * Kafka comes first, since the secrets are shown only once: a failure must leave the id free to try again.
 * All that it can leave behind is an account whose password nobody has, which the next try replaces.
 */
export async function createSubscriber(
  services: Pick<Services, 'settings' | 'db' | 'provisioner' | 'threads'>,
  body: SubscriberBody,
): Promise<{ clientSecret: string; kafkaPassword: string | undefined }> {
  const { id } = body;
  await checkGrants(services, body.grants);
  const clientSecret = newSecret();
  return inTransaction(services.db, async (open) => {
    await lockProvisioning(open, id);
    const [taken] = await open.query<{ state: string }>('SELECT state FROM subscribers WHERE id = $1', [id]);
    if (taken) {
      const message =
        taken.state === 'active' ? 'is taken' : "was a deleted subscriber's, and is never reused";
      throw new Problem('conflict', `the id "${id}" ${message}`, { errors: [{ path: ['id'], message }] });
    }
    const kafkaPassword = await services.provisioner.createAccount({ ...body, generation: 0 });
    const tx = await lockConfig(open);
    await requireOwnPrincipal(tx, services, body);
    await tx.query(
      `INSERT INTO subscribers (id, state, sealed_secret, client_secret_hash, grants, quotas) VALUES ($1, 'active', $2, $3, '{}', '{}')`,
      [id, seal(newSecret()), hashSecret(clientSecret)],
    );
    await writeSubscriber(tx, body);
    return { clientSecret, kafkaPassword };
  });
}

function applyPatch(before: SubscriberBody, patch: { quotas?: unknown }): SubscriberBody {
  const merged = mergePatch(before, patch) as object;
  // Quotas that are not edited are not judged again, so that an old spelling of a zone cannot block a suspension.
  if (patch.quotas === undefined)
    return { ...validate(subscriberBody, { ...merged, quotas: {} }), quotas: before.quotas };
  if (!isJsonObject(patch.quotas)) return validate(subscriberBody, merged);
  const quotas = Object.entries({ ...before.quotas, ...patch.quotas }).filter(
    ([, limit]) => limit !== DEFAULT_QUOTA,
  );
  return validate(subscriberBody, { ...merged, quotas: Object.fromEntries(quotas) });
}

/** What decides who can act as the subscriber, and so must outlast a restored database. */
function accountOf({ suspended, oidcSubject, kafkaPrincipal }: SubscriberBody): unknown[] {
  return [suspended, oidcSubject ?? null, kafkaPrincipal ?? null];
}

export async function patchSubscriber(
  tx: ConfigTransaction,
  aside: Aside,
  services: Pick<Services, 'settings' | 'threads'>,
  belongings: Belongings,
  id: string,
  patch: object,
): Promise<Saved<Subscriber>> {
  const old = await loadSubscriber(tx, id);
  const after = applyPatch(bodyOf(old), patch);
  if (after.id !== id) throw new InputError('cannot change', ['id']);
  if (isSameJson(bodyOf(old), after)) return { value: old, isNew: false };
  const { grants } = after;
  await aside(JSON.stringify([grants.scope, grants.area]), () => checkGrants(services, grants, old.grants));
  if (after.kafkaPrincipal !== old.kafkaPrincipal) {
    await requireOwnPrincipal(tx, services, after);
    await retirePrincipal(tx, old, 0);
  }

  if (!isSameJson(old.grants, grants)) await belongings.fitToGrants(tx, aside, old, grants);
  if (after.suspended) await cancelInquiries(tx, { subscriber: id }, 'because its subscriber was suspended');
  const change = await writeSubscriber(tx, after);
  if (!isSameJson(accountOf(bodyOf(old)), accountOf(after))) await recordAccount(tx, id);
  return { value: await loadSubscriber(tx, id), isNew: false, change };
}

/** Takes its subscriptions, fences and audiences with it, and leaves the rest to the provisioner. It can be repeated. */
export async function deleteSubscriber(
  tx: ConfigTransaction,
  belongings: Belongings,
  id: string,
): Promise<number | undefined> {
  const [row] = await tx.query<{ state: string }>('SELECT state FROM subscribers WHERE id = $1', [id]);
  if (row?.state === 'deleting') return undefined;
  if (row?.state !== 'active') throw notFound('subscriber', id);
  await belongings.deleteAll(tx, id);
  await cancelInquiries(tx, { subscriber: id }, 'because its subscriber was deleted');
  await retirePrincipal(tx, await loadSubscriber(tx, id), 0);
  await tx.query(
    `UPDATE subscribers SET state = 'deleting', sealed_secret = '', client_secret_hash = '', previous_secret_hash = NULL,
       grants = '{}', quotas = '{}', oidc_subject = NULL, kafka_principal = NULL, fence_review = NULL
     WHERE id = $1`,
    [id],
  );
  await auditState(tx, { kind: 'subscriber', key: id, subscriber: id }, null);
  await recordAccount(tx, id);
  return tx.recordChange('subscriber', id, null);
}
