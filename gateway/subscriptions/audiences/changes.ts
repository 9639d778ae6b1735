import { randomUUID } from 'node:crypto';
import { type AudienceBody, checkAudience } from '../../../shared/audiences/audience.ts';
import { findAudience, removeAudience, writeAudience } from '../../../shared/audiences/rows.ts';
import { ownedKey } from '../../../shared/config/change.ts';
import {
  type ConfigTransaction,
  lastChangeNumber,
  recordDeletions,
} from '../../../shared/database/change-config.ts';
import type { Queryable } from '../../../shared/database/database.ts';
import { IS_UNFINISHED } from '../../../shared/jobs/job.ts';
import { retireVersion } from '../../../shared/jobs/stored-versions.ts';
import { tagCatalog } from '../../../shared/tags/catalog.ts';
import { requireRoom, writeWithinQuotas } from '../../access/quotas/room.ts';
import { loadSubscriber } from '../../access/subscribers/queries.ts';
import { isSameJson } from '../../http/merge-patch.ts';
import { notFound, Problem } from '../../http/problem.ts';
import { refuseWhileLoading } from '../../sync/jobs/unfinished.ts';
import { eachSubscription } from '../queries.ts';

/** Each holds its upload in storage. */
const MAX_UNFINISHED_UPLOADS = 100;

/** Its job is done from the start, and tells the caller when every shard has the filter. */
export async function saveFilter(
  tx: ConfigTransaction,
  owner: string,
  id: string,
  body: AudienceBody,
): Promise<{ job: string; change: number; isNew: boolean }> {
  const subscriber = await loadSubscriber(tx, owner);
  checkAudience(body, subscriber.grants, await tagCatalog(tx));
  const old = await findAudience(tx, owner, id);
  if (!old) await requireRoom(tx, subscriber, 'audiences');
  const [job, target] = [randomUUID(), ownedKey(owner, id)];
  // The last PUT wins, so a list that was sent earlier must not land after this.
  await tx.query(
    `UPDATE jobs SET state = 'failed', error = $2, finished_at = now()
     WHERE kind = 'audience' AND target = $1 AND ${IS_UNFINISHED}`,
    [target, JSON.stringify('a filter replaced this audience before its list was loaded')],
  );
  const change = isSameJson(old?.body, body)
    ? await lastChangeNumber(tx)
    : await writeWithinQuotas(tx, subscriber, { sums: ['filterBytes', 'unindexedTests'] }, () =>
        writeAudience(tx, owner, id, { body, directory: null, listed: null }),
      );
  await tx.query(
    `INSERT INTO jobs (id, serial, kind, target, params, state, progress, change_number, finished_at)
     VALUES ($1, $2, 'audience', $3, '{}', 'applied', 1, $4, now())`,
    [job, await tx.nextSerial(), target, change],
  );
  return { job, change, isNew: !old };
}

/** Spares the caller an upload that the loader, which decides, would refuse. */
export async function requireRoomForList(db: Queryable, owner: string, id: string): Promise<void> {
  const subscriber = await loadSubscriber(db, owner);
  if (subscriber.grants.subjectIds !== 'plain') {
    throw new Problem(
      'forbidden',
      'a list of subjects needs the grant of plain ids; a filter is sent as Content-Type: application/json',
    );
  }
  if (!(await findAudience(db, owner, id))) await requireRoom(db, subscriber, 'audiences');
  const [{ count }] = await db.query<{ count: number }>(
    `SELECT count(*) FROM jobs WHERE subscriber = $1 AND ${IS_UNFINISHED}`,
    [owner],
  );
  if (count >= MAX_UNFINISHED_UPLOADS) {
    throw new Problem(
      'quota-exceeded',
      `${count} lists are waiting to be loaded: wait for them, or delete their jobs`,
    );
  }
}

export async function deleteAudience(tx: ConfigTransaction, owner: string, id: string): Promise<number> {
  await refuseWhileLoading(tx, 'audience', ownedKey(owner, id));
  const row = await findAudience(tx, owner, id);
  if (!row) throw notFound('audience', id);
  for await (const user of eachSubscription(tx, 'subscriber = $1', owner)) {
    if (user.body.audience === id || user.body.excludeAudience === id) {
      throw new Problem('in-use', `the subscription "${user.id}" uses this audience`);
    }
  }
  return removeAudience(tx, row);
}

/** For a subscriber that is being deleted, after its subscriptions. Its uploads are left to the sweep. */
export async function deleteAudiencesOf(tx: ConfigTransaction, owner: string): Promise<void> {
  await tx.query('DELETE FROM jobs WHERE subscriber = $1', [owner]);
  const deleted = await tx.query<{ id: string; directory: string | null }>(
    'DELETE FROM audiences WHERE subscriber = $1 RETURNING id, directory',
    [owner],
  );
  const change = await recordDeletions(
    tx,
    'audience',
    owner,
    deleted.map(({ id }) => id),
  );
  for (const { directory } of deleted) if (directory !== null) await retireVersion(tx, directory, change);
}
