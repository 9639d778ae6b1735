/** The opt-out list and the audiences say who is kept out, so their newer versions stand, if storage has them. */
import { selectAudiences, writeAudience } from '../../shared/audiences/rows.ts';
import { OPT_OUT_LIST_KEY, ownedKey } from '../../shared/config/change.ts';
import type { ConfigTransaction } from '../../shared/database/change-config.ts';
import { writeOptOutList } from '../../shared/privacy/opt-out-list.ts';
import type { Store } from '../../shared/storage/store.ts';
import { openTagShard } from '../../shared/tags/open-tag-shard.ts';
import { isWhole } from './missing-files.ts';
import type { SinceBackup } from './since.ts';

/** By directory, for the lists that storage has whole. */
export type ListSizes = ReadonlyMap<string, number>;

export interface KeptLists {
  plan: string[];
  /** The keys of the audiences whose newer versions are lost. */
  lostAudiences: Set<string>;
  isOptOutListLost: boolean;
}

/** It reads storage, which is too slow for the transaction. */
export async function measureNewerLists(
  store: Store,
  shardCount: number,
  since: SinceBackup,
): Promise<ListSizes> {
  const sizes = new Map<string, number>();
  for (const { value } of [...since.newerOfKind('opt-out-list'), ...since.newerOfKind('audience')]) {
    if (!value || !('directory' in value) || !(await isWhole(store, value.directory, shardCount))) continue;
    let size = 0;
    for (let shard = 0; shard < shardCount; shard++)
      size += (await openTagShard(store, { directory: value.directory, tags: [] }, shard)).index.size;
    sizes.set(value.directory, size);
  }
  return sizes;
}

/** Its job is unknown, or was still running at the backup. Only a draft needs to name one. */
async function adopt(tx: ConfigTransaction, directory: string): Promise<void> {
  await tx.query(
    `INSERT INTO stored_versions (key, job, attempt, state) VALUES ($1, '', 0, 'live')
     ON CONFLICT (key) DO UPDATE SET state = 'live', retired_by = NULL, retired_at = NULL`,
    [directory],
  );
}

export async function keepLists(
  tx: ConfigTransaction,
  since: SinceBackup,
  sizes: ListSizes,
): Promise<KeptLists> {
  const kept: KeptLists = { plan: [], lostAudiences: new Set(), isOptOutListLost: false };
  // A list that was uploaded to the restored database is the newest of all.
  const optOuts = since.isContested('opt-out-list', OPT_OUT_LIST_KEY)
    ? undefined
    : since.newer('opt-out-list', OPT_OUT_LIST_KEY);
  const subjects = optOuts && sizes.get(optOuts.directory);
  if (optOuts && subjects !== undefined) {
    await adopt(tx, optOuts.directory);
    await writeOptOutList(tx, { ...optOuts, subjects });
    kept.plan.push(`keep    the newer opt-out list, of ${subjects} subjects`);
  } else if (optOuts) {
    kept.isOptOutListLost = true;
    kept.plan.push('LOSE    the newer opt-out list, which is not in storage');
  }
  for (const old of await selectAudiences(tx, 'true ORDER BY subscriber, id')) {
    const { subscriber, id } = old;
    const key = ownedKey(subscriber, id);
    const newer = since.isContested('audience', key) ? undefined : since.newer('audience', key);
    if (!newer) continue;
    if ('filter' in newer) {
      const body = { description: old.body?.description, filter: newer.filter };
      await writeAudience(tx, subscriber, id, { body, directory: null, listed: null });
    } else {
      const { directory } = newer;
      const listed = sizes.get(directory);
      if (listed === undefined) {
        kept.lostAudiences.add(key);
        kept.plan.push(`LOSE    the newer audience ${key}, which is not in storage`);
        continue;
      }
      await adopt(tx, directory);
      await writeAudience(tx, subscriber, id, { body: null, directory, listed });
    }
    kept.plan.push(`keep    the newer audience ${key}`);
  }
  return kept;
}
