/** Work that began before an erasure may still bring its subjects in, so the erasure lets it end first. */

import { IS_UNFINISHED } from '../../shared/jobs/job.ts';
import { retry, sleep } from '../../shared/runtime/retry.ts';
import { TOPICS } from '../../shared/topics.ts';
import type { LoadContext } from '../load.ts';
import { watchShards } from '../shard-reports.ts';

export const POLL_MS = 250;

/** Waits for the jobs of these kinds that are unfinished now. Later ones do not hold it up. */
export async function awaitUnfinished({ db, signal }: LoadContext, kinds: readonly string[]): Promise<void> {
  const select = `SELECT id FROM jobs WHERE ${IS_UNFINISHED} AND`;
  let rows = await db.query<{ id: string }>(`${select} kind = ANY($1)`, [kinds]);
  while (rows.length > 0) {
    await sleep(POLL_MS, signal);
    signal.throwIfAborted();
    rows = await db.query(`${select} id = ANY($1)`, [rows.map(({ id }) => id)]);
  }
}

/**
 * Until every shard has this config. One that is behind is still delivering the matches of those erased by then.
 * The shards of any one layout will do: heirs begin where their parent stopped, and take what it stopped short of.
 */
export async function awaitShards(context: LoadContext, configNumber: number): Promise<void> {
  const { kafka, log, signal } = context;
  const { earliestOffset: offset } = await retry({ what: "find the shards' reports", signal, log }, () =>
    kafka.admin.partitionOffsets(TOPICS.status, 0),
  );
  /** By the count of their layout. */
  const arrived = new Map<number, Set<number>>();
  await watchShards(context, {
    offset,
    onReport(status, shardCount) {
      if (status.configNumber >= configNumber)
        arrived.set(shardCount, (arrived.get(shardCount) ?? new Set<number>()).add(status.shard));
    },
    wait: (reported, stop) =>
      reported.until(() => [...arrived].some(([shardCount, shards]) => shards.size === shardCount), stop),
  });
}
