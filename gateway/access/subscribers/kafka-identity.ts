/** Which Kafka principal a subscriber is, and how one gives way to the next. */
import { auditEvent } from '../../../shared/audit/audit.ts';
import { lockConfig } from '../../../shared/database/change-config.ts';
import { inTransaction, type Queryable } from '../../../shared/database/database.ts';
import { InputError } from '../../../shared/input-error.ts';
import { Problem } from '../../http/problem.ts';
import { principalOf } from '../../sync/provisioning/names.ts';
import { lockProvisioning } from '../../sync/provisioning/provisioner.ts';
import { recordAccount } from '../../sync/safeguards.ts';
import { hashSecret, newSecret } from '../../sync/secrets.ts';
import type { Services } from '../../sync/services.ts';
import { ROTATE_SECRET } from '../accounts/rotation.ts';
import type { Subscriber, SubscriberBody } from './model.ts';
import { loadSubscriber } from './queries.ts';

/** Two subscribers under one principal would read each other's topics. */
export async function requireOwnPrincipal(
  tx: Queryable,
  { settings }: Pick<Services, 'settings'>,
  { id, kafkaPrincipal }: SubscriberBody,
): Promise<void> {
  if (kafkaPrincipal === undefined) return;
  if (kafkaPrincipal === (settings.WEIR_KAFKA_PRINCIPAL ?? `User:${settings.WEIR_KAFKA_USERNAME}`))
    throw new InputError("is Weir's own account", ['kafkaPrincipal']);
  const [other] = await tx.query<{ id: string }>(
    `SELECT id FROM subscribers WHERE kafka_principal = $2 AND id <> $1
     UNION SELECT subscriber FROM retiring_principals WHERE principal = $2 AND subscriber <> $1`,
    [id, kafkaPrincipal],
  );
  if (!other) return;
  const message = `is that of the subscriber "${other.id}"`;
  throw new Problem('conflict', `kafkaPrincipal ${message}`, {
    errors: [{ path: ['kafkaPrincipal'], message }],
  });
}

/** It keeps its rights for `overlapSeconds`. One that was still overlapping loses them now. */
export async function retirePrincipal(
  tx: Queryable,
  subscriber: Subscriber,
  overlapSeconds: number,
): Promise<void> {
  await tx.query('UPDATE retiring_principals SET until = now() WHERE subscriber = $1', [subscriber.id]);
  await tx.query(
    'INSERT INTO retiring_principals VALUES ($1, $2, now() + make_interval(secs => $3)) ON CONFLICT DO NOTHING',
    [subscriber.id, principalOf(subscriber), overlapSeconds],
  );
}

export interface Rotated {
  subscriber: Subscriber;
  clientSecret: string;
  kafkaPassword: string | undefined;
  overlapEndsAt: string;
}

/** Kafka comes first, as at creation: a failure leaves the old secrets in force. */
export function rotateSecrets(
  { db, provisioner }: Pick<Services, 'db' | 'provisioner'>,
  id: string,
  overlapSeconds: number,
): Promise<Rotated> {
  return inTransaction(db, async (open) => {
    await lockProvisioning(open, id);
    const old = await loadSubscriber(open, id);
    const subscriber = { ...old, generation: old.generation + 1 };
    const clientSecret = newSecret();
    const kafkaPassword = await provisioner.createAccount(subscriber);
    const tx = await lockConfig(open);
    if (principalOf(old) !== principalOf(subscriber)) await retirePrincipal(tx, old, overlapSeconds);
    const [rotated] = await tx.query<{ until: Date }>(
      `UPDATE subscribers SET ${ROTATE_SECRET}, generation = generation + 1 WHERE id = $1 RETURNING overlap_until AS until`,
      [id, hashSecret(clientSecret), overlapSeconds],
    );
    await recordAccount(tx, id);
    await auditEvent(tx, {
      action: 'rotate',
      kind: 'subscriber',
      key: id,
      subscriber: id,
      detail: { overlapSeconds },
    });
    return { subscriber, clientSecret, kafkaPassword, overlapEndsAt: rotated.until.toISOString() };
  });
}
