/**
 * Those who have opted out are named one by one, which is in force within a second, or are on one uploaded list,
 * which may hold millions. Either keeps a subject out.
 */

import { auditEvent } from '../../../shared/audit/audit.ts';
import type { ConfigTransaction } from '../../../shared/database/change-config.ts';
import { readLayout } from '../../../shared/database/cluster.ts';
import type { Queryable } from '../../../shared/database/database.ts';
import { InputError } from '../../../shared/input-error.ts';
import { findOptOutList } from '../../../shared/privacy/opt-out-list.ts';
import { cutOf, shardHolding } from '../../../shared/storage/shard-files.ts';
import { toSubjectKey } from '../../../shared/subject.ts';
import { type OpenTagShard, openTagShard } from '../../../shared/tags/open-tag-shard.ts';
import type { Services } from '../../sync/services.ts';
import { formsOf } from './subjects.ts';

/** Every matcher holds them all. */
const MAX_NAMED = 200_000;

export async function countNamed(db: Queryable): Promise<number> {
  return (await db.query<{ count: number }>('SELECT count(*) FROM opt_outs'))[0].count;
}

/** Returns the last change, if there was any. */
export async function setOptedOut(
  tx: ConfigTransaction,
  { subjects: given, reason }: { subjects: string[]; reason?: string },
  isOut: boolean,
): Promise<number | undefined> {
  const subjects = await formsOf(tx, given);
  const changed = await tx.query<{ subject: string }>(
    isOut
      ? 'INSERT INTO opt_outs SELECT unnest($1::text[]) ON CONFLICT DO NOTHING RETURNING subject'
      : 'DELETE FROM opt_outs WHERE subject = ANY($1) RETURNING subject',
    [subjects],
  );
  if (isOut && (await countNamed(tx)) > MAX_NAMED) {
    throw new InputError(
      `at most ${MAX_NAMED} can be named one by one: move some to the list at /v1/opt-outs/list`,
      ['subjects'],
    );
  }
  await auditEvent(tx, {
    action: isOut ? 'opt-out' : 'opt-in',
    kind: 'subject',
    key: '',
    subjects,
    detail: { reason },
  });
  let change: number | undefined;
  for (const { subject } of changed) change = await tx.recordChange('opt-out', subject, isOut ? {} : null);
  return change;
}

/** The shards of the list in force that have been asked about. */
let opened = { directory: '', shards: new Map<number, OpenTagShard>() };

export async function optedOutAmong(
  { db, store }: Pick<Services, 'db' | 'store'>,
  subjects: readonly string[],
): Promise<{ named: Set<string>; listed: Set<string> }> {
  const rows = await db.query<{ subject: string }>('SELECT subject FROM opt_outs WHERE subject = ANY($1)', [
    subjects,
  ]);
  const [named, listed] = [new Set(rows.map(({ subject }) => subject)), new Set<string>()];
  const { directory = '' } = (await findOptOutList(db)) ?? {};
  if (opened.directory !== directory) opened = { directory, shards: new Map() };
  const { shards } = opened;
  if (directory === '') return { named, listed };
  const cut = cutOf(directory, await readLayout(db));
  for (const subject of subjects) {
    const key = toSubjectKey(subject);
    const shard = shardHolding(key, cut);
    const rows = shards.get(shard.index) ?? (await openTagShard(store, directory, shard));
    shards.set(shard.index, rows);
    if (rows.rowOf(key) >= 0) listed.add(subject);
  }
  return { named, listed };
}
