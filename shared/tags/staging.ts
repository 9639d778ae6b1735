/**
 * A version is announced before it is put in force, so that shards can load it while they go on matching:
 *
 *     next-tag-set = V ──every shard reports that it holds V──▶ tag-set = V, next-tag-set = null
 *
 * An announcement changes no match. It lasts as long as the attempt that made it.
 */
import type { TagSetConfig } from '../config/change.ts';
import { type ConfigTransaction, changeConfig } from '../database/change-config.ts';
import type { Database } from '../database/database.ts';
import type { Attempt } from '../jobs/job.ts';

const IS_DEAD = `NOT EXISTS (
  SELECT FROM jobs WHERE id = staged.job AND attempt = staged.attempt AND state = 'running')`;

export const stageKey = ({ id, attempt }: Attempt): string => `${id}-${attempt}`;

export async function stage(
  tx: ConfigTransaction,
  by: Attempt,
  { directory, tags }: TagSetConfig,
): Promise<void> {
  await tx.query('INSERT INTO staged_tag_sets VALUES ($1, $2) ON CONFLICT DO NOTHING', [by.id, by.attempt]);
  await tx.recordChange('next-tag-set', stageKey(by), { directory, tags });
}

async function withdrawWhere(tx: ConfigTransaction, condition: string, values: unknown[]): Promise<void> {
  const withdrawn = await tx.query<Attempt>(
    `DELETE FROM staged_tag_sets AS staged WHERE ${condition} RETURNING job AS id, attempt`,
    values,
  );
  for (const attempt of withdrawn) await tx.recordChange('next-tag-set', stageKey(attempt), null);
}

/** After the switch, so that no shard lets go of the version in between. */
export function unstage(tx: ConfigTransaction, { id }: Attempt): Promise<void> {
  return withdrawWhere(tx, 'job = $1', [id]);
}

export async function withdrawDeadStages(db: Database): Promise<void> {
  const dead = await db.query(`SELECT FROM staged_tag_sets AS staged WHERE ${IS_DEAD}`);
  if (dead.length > 0) await changeConfig(db, (tx) => withdrawWhere(tx, IS_DEAD, []));
}
