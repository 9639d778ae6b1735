/** The opt-out list and the audiences say who is kept out, so their newer versions stand, if storage has them. */
import { selectAudiences, writeAudience } from '../../../shared/audiences/rows.ts';
import { OPT_OUT_LIST_KEY, ownedKey } from '../../../shared/config/change.ts';
import type { ConfigTransaction } from '../../../shared/database/change-config.ts';
import { setOptOutListLost, writeOptOutList } from '../../../shared/privacy/opt-out-list.ts';
import { adoptVersion, type TableSizes } from './newer-tables.ts';
import type { SinceBackup } from './since.ts';

export interface KeptLists {
  plan: string[];
  /** The keys of the audiences whose newer versions are lost. */
  lostAudiences: Set<string>;
  isOptOutListLost: boolean;
}

export async function keepLists(
  tx: ConfigTransaction,
  since: SinceBackup,
  sizes: TableSizes,
): Promise<KeptLists> {
  const kept: KeptLists = { plan: [], lostAudiences: new Set(), isOptOutListLost: false };
  // A list that was uploaded to the restored database is the newest of all.
  const optOuts = since.isContested('opt-out-list', OPT_OUT_LIST_KEY)
    ? undefined
    : since.newer('opt-out-list', OPT_OUT_LIST_KEY);
  const subjects = optOuts && sizes.get(optOuts.directory);
  if (optOuts && subjects !== undefined) {
    await adoptVersion(tx, optOuts.directory);
    await writeOptOutList(tx, { ...optOuts, subjects });
    kept.plan.push(`keep    the newer opt-out list, of ${subjects} subjects`);
  } else if (optOuts) {
    kept.isOptOutListLost = true;
    await setOptOutListLost(tx, true);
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
      await adoptVersion(tx, directory);
      await writeAudience(tx, subscriber, id, { body: null, directory, listed });
    }
    kept.plan.push(`keep    the newer audience ${key}`);
  }
  return kept;
}
