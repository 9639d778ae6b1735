/** An admin's pause holds after a recovery if it held just before. */
import { ownedKey } from '../../../shared/config/change.ts';
import { safeguardKey } from '../../../shared/config/safeguard.ts';
import type { ConfigTransaction } from '../../../shared/database/change-config.ts';
import { selectSubscribers } from '../../access/subscribers/queries.ts';
import { pauseAsAdmin, storeAdminPause } from '../../subscriptions/admin-pauses.ts';
import { findSubscription, writeSubscription } from '../../subscriptions/queries.ts';
import type { SinceBackup } from './since.ts';

/** Returns its lines of the plan. */
export async function keepAdminPauses(tx: ConfigTransaction, since: SinceBackup): Promise<string[]> {
  const plan: string[] = [];
  const inBackup = await tx.query<{ subscriber: string; id: string }>(
    'SELECT subscriber, id FROM admin_pauses ORDER BY 1, 2',
  );
  for (const named of inBackup) {
    const key = ownedKey(named.subscriber, named.id);
    if (!since.isDeleted('safeguard', safeguardKey('admin-pause', key))) continue;
    await storeAdminPause(tx, named, null);
    const row = await findSubscription(tx, named.subscriber, named.id);
    const reason = row?.reason ?? 'it was paused in the backup that Weir was recovered from';
    if (row) await writeSubscription(tx, { ...row, reason });
    plan.push(`drop    an admin's pause of ${key}, which was lifted since`);
  }

  const owners = new Set((await selectSubscribers(tx, 'true')).map(({ id }) => id));
  for (const { kind, value } of since.newerOfKind('safeguard')) {
    if (kind !== 'safeguard' || value?.type !== 'admin-pause' || !owners.has(value.subscriber)) continue;
    const row = await findSubscription(tx, value.subscriber, value.id);
    await (row ? pauseAsAdmin(tx, row, value.pause) : storeAdminPause(tx, value, value.pause));
    plan.push(`keep    an admin's pause of ${ownedKey(value.subscriber, value.id)}`);
  }
  return plan;
}
