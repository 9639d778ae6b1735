import type { ShardId } from '../../shared/layout.ts';
import { shardOf, toSubjectKey } from '../../shared/subject.ts';
import type { Match } from '../core/match.ts';
import type { PutState } from '../core/source-state.ts';
import { DROP_TIMES_KEY, DROPS_KEY, inheritDropTimes } from './drop-counts.ts';
import { decodeParcel, encodeParcel, HELD_PREFIX } from './parcel.ts';

export interface UndeliveredShares {
  bequeath(heir: number, isEldest: boolean, put: PutState): void;
}

/**
 * Divides what a checkpoint knows of undelivered matches among a shard's heirs. A held match goes with its subject,
 * under the same key, which keeps its place in the order of delivery.
 */
export async function shareUndelivered(
  checkpoint: AsyncIterable<[key: string, value: Buffer]>,
  parent: ShardId,
  laterCount: number,
): Promise<UndeliveredShares> {
  const held = new Map<number, [key: string, parcel: Buffer][]>();
  const drops = new Map<string, Buffer>();
  for await (const [key, value] of checkpoint) {
    if (key === DROPS_KEY) drops.set(key, value);
    if (key === DROP_TIMES_KEY) drops.set(key, inheritDropTimes(value, parent));
    if (!key.startsWith(HELD_PREFIX)) continue;
    const byHeir = new Map<number, Match[]>();
    for (const match of decodeParcel(value))
      addTo(byHeir, shardOf(toSubjectKey(match.subject), laterCount), match);
    for (const [heir, matches] of byHeir) addTo(held, heir, [key, encodeParcel(matches)]);
  }
  return {
    bequeath(heir, isEldest, put) {
      for (const [key, parcel] of held.get(heir) ?? []) put(key, parcel);
      // Drops are added up over all shards, so only one heir may have them.
      if (isEldest) for (const [key, value] of drops) put(key, value);
    },
  };
}

function addTo<Item>(lists: Map<number, Item[]>, heir: number, item: Item): void {
  const list = lists.get(heir) ?? [];
  lists.set(heir, list);
  list.push(item);
}
