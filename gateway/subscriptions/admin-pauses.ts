/**
 * An admin's pause lies on top of whatever else pauses a subscription. The row's `reason` keeps that other cause, or is
 * null. So lifting the pause never starts what its owner, or a change of grants, had stopped.
 */

import { auditState } from '../../shared/audit/audit.ts';
import { ownedKey } from '../../shared/config/change.ts';
import { type AdminPause, safeguardKey } from '../../shared/config/safeguard.ts';
import type { ConfigTransaction } from '../../shared/database/change-config.ts';
import type { Queryable } from '../../shared/database/database.ts';
import { type SubscriptionRow, type Written, writeSubscription } from './queries.ts';

type Named = Pick<SubscriptionRow, 'subscriber' | 'id'>;

/** It may have been set on an earlier subscription of this id. */
export async function findAdminPause(db: Queryable, { subscriber, id }: Named): Promise<AdminPause | null> {
  const [row] = await db.query<{ pause: AdminPause }>(
    'SELECT pause FROM admin_pauses WHERE subscriber = $1 AND id = $2',
    [subscriber, id],
  );
  return row?.pause ?? null;
}

/** Sets or lifts the pause of an id. The subscription of that id, if there is one, must be written next. */
export async function storeAdminPause(
  tx: ConfigTransaction,
  { subscriber, id }: Named,
  pause: AdminPause | null,
): Promise<void> {
  const key = ownedKey(subscriber, id);
  await tx.query('DELETE FROM admin_pauses WHERE subscriber = $1 AND id = $2', [subscriber, id]);
  if (pause)
    await tx.query('INSERT INTO admin_pauses VALUES ($1, $2, $3)', [subscriber, id, JSON.stringify(pause)]);
  await auditState(tx, { kind: 'admin-pause', key, subscriber }, pause);
  await tx.recordChange(
    'safeguard',
    safeguardKey('admin-pause', key),
    pause && { type: 'admin-pause', subscriber, id, pause },
  );
}

export async function pauseAsAdmin(
  tx: ConfigTransaction,
  row: SubscriptionRow,
  adminPause: AdminPause,
): Promise<Written> {
  await storeAdminPause(tx, row, adminPause);
  const state = row.state === 'ended' ? 'ended' : 'paused';
  return writeSubscription(tx, { ...row, state, activation: null, adminPause });
}

export async function deleteAdminPausesOf(tx: ConfigTransaction, subscriber: string): Promise<void> {
  const paused = await tx.query<Named>('SELECT subscriber, id FROM admin_pauses WHERE subscriber = $1', [
    subscriber,
  ]);
  for (const each of paused) await storeAdminPause(tx, each, null);
}
