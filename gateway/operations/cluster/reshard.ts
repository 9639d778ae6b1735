/**
 * Takes a resharding through its steps. Every gateway does this, and each step can be done twice:
 *
 *     queued ─▶ running: new topics, and the lanes' marks ─▶ applied: the split, as one config change
 *                                                          ─▶ the earlier layout ends, once nothing needs it
 *
 * Until the split nothing has changed, and deleting the job cancels it. After it the matchers do the work.
 */

import { type Actor, actAs } from '../../../shared/audit/actor.ts';
import { LAYOUT_KEY } from '../../../shared/config/change.ts';
import { type ConfigTransaction, changeConfig } from '../../../shared/database/change-config.ts';
import { isBehindKafka, readLayout, writeLayout } from '../../../shared/database/cluster.ts';
import type { Queryable } from '../../../shared/database/database.ts';
import { IS_UNFINISHED } from '../../../shared/jobs/job.ts';
import { isRefusal } from '../../../shared/kafka/errors.ts';
import {
  type ClusterLayout,
  type Growth,
  type Layout,
  type LayoutConfig,
  layoutOf,
  layoutSetBy,
} from '../../../shared/layout.ts';
import { topicsOf } from '../../../shared/topics.ts';
import type { Services } from '../../sync/services.ts';
import { copyMarks, createTopics, deleteEarlierTopics, isArchived } from './layout-topics.ts';

type Servers = Pick<Services, 'db' | 'kafka' | 'log' | 'signal' | 'status'>;

/** Marks that were read long before the split would have intake read much again. */
const COPY_TIMEOUT_MS = 30_000;

export interface ReshardJob {
  id: string;
  params: { shards: number };
  actor: Actor | null;
}

/** There is one at most. */
export async function findUnfinished(db: Queryable): Promise<ReshardJob | undefined> {
  const [job] = await db.query<ReshardJob>(
    `SELECT id, params, actor FROM jobs WHERE kind = 'reshard' AND ${IS_UNFINISHED}`,
  );
  return job;
}

async function updateJob(
  db: Queryable,
  id: string,
  assignments: string,
  ...values: unknown[]
): Promise<void> {
  await db.query(`UPDATE jobs SET ${assignments} WHERE id = $1 AND ${IS_UNFINISHED}`, [id, ...values]);
}

/** It succeeds once every shard has the change, which only the new shards can take. */
export function finishJob(
  tx: Queryable,
  { id, shards }: { id: string; shards: number },
  changeNumber: number,
): Promise<void> {
  const assignments = "state = 'applied', progress = 1, change_number = $2, result = $3, finished_at = now()";
  return updateJob(tx, id, assignments, changeNumber, JSON.stringify({ shards, warnings: [] }));
}

async function recordLayout(tx: ConfigTransaction, config: LayoutConfig): Promise<number> {
  const number = await tx.recordChange('layout', LAYOUT_KEY, config);
  await writeLayout(tx, layoutSetBy(number, config));
  return number;
}

async function split(servers: Servers, from: Layout, job: ReshardJob): Promise<void> {
  const { db, log } = servers;
  const to = layoutOf(from, job.params.shards);
  const isUnsplit = async (on: Queryable = db): Promise<boolean> =>
    (await readLayout(on)).shardCount === from.shardCount;

  await updateJob(
    db,
    job.id,
    "state = 'running', attempt = attempt + 1, started_at = coalesce(started_at, now())",
  );
  try {
    await createTopics(servers, from, to);
  } catch (error) {
    if (!isRefusal(error)) throw error;
    const cause = JSON.stringify(`Kafka refused the new shards' topics: ${error.message}`);
    await updateJob(db, job.id, "state = 'failed', error = $2, finished_at = now()", cause);
    return;
  }
  await copyMarks(servers, { from, to, isUnsplit }, AbortSignal.timeout(COPY_TIMEOUT_MS));
  await changeConfig(db, async (tx) => {
    if (!(await isUnsplit(tx)) || (await findUnfinished(tx))?.id !== job.id) return;
    const number = await recordLayout(tx, { ...to, fromShardCount: from.shardCount });
    await finishJob(tx, { id: job.id, shards: to.shardCount }, number);
    log.info({ from: from.shardCount, to: to.shardCount }, 'the shards are being split');
  });
}

/** Every heir has reported, so its parent has bequeathed; and the archiver has read the parents' logs to the split. */
async function hasEnded(servers: Servers, layout: Layout, { fromShardCount }: Growth): Promise<boolean> {
  if (servers.status.layout.shardCount !== layout.shardCount) return false;
  const positions = await servers.db.query('SELECT FROM archive_positions WHERE topic = $1', [
    topicsOf(layout).shardLog,
  ]);
  return (
    positions.length === layout.shardCount || !(await isArchived(servers, layoutOf(layout, fromShardCount)))
  );
}

/** Under the config lock. It does nothing if the cluster has gone on from `layout`. */
export async function endGrowth(tx: ConfigTransaction, { growth, ...layout }: ClusterLayout): Promise<void> {
  if (growth && (await readLayout(tx)).growth?.splitNumber === growth.splitNumber)
    await recordLayout(tx, layout);
}

/** Returns the step to take again and again. */
export function resharder(servers: Servers): () => Promise<void> {
  const { db, status } = servers;
  let tidiedCount = 0;
  return async () => {
    const [layout, job] = await Promise.all([readLayout(db), findUnfinished(db)]);
    if (!layout.growth && !job && tidiedCount === layout.shardCount) return;
    // An older copy of the database may know nothing of the layout that the shards have.
    if (!status.isLoaded || (await isBehindKafka(db, status.configNumber))) return;
    if (layout.growth) {
      if (await hasEnded(servers, layout, layout.growth))
        await changeConfig(db, (tx) => endGrowth(tx, layout));
    } else if (job && job.params.shards <= layout.shardCount) {
      // A database that was restored from a backup may hold a job that has since been done.
      await finishJob(db, { id: job.id, shards: layout.shardCount }, 0);
    } else if (job) {
      await actAs(job.actor, () => split(servers, layout, job));
    } else {
      await deleteEarlierTopics(servers, layout);
      tidiedCount = layout.shardCount;
    }
  };
}
