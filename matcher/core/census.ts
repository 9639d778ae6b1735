/** Estimates whose state a shard holds, from a sample of its subjects. Counting as it changes would slow every visit. */

import { fenceAccount } from './billing.ts';
import type { SourceShard } from './source-shard.ts';
import { Cooldowns } from './state/cooldowns.ts';
import { VisitTable } from './state/visit-table.ts';

/** With no more subjects than this, and no more visits and cooldowns than that, the census is exact. */
const MAX_SAMPLED_SUBJECTS = 512;
const MAX_SAMPLED_ITEMS = 8192;
/** A prime, so that its multiples reach every slot once, whatever their number. */
const STRIDE = 2_654_435_761;

export type Tally = (account: number, what: 'visits' | 'cooldowns' | 'waiting', amount: number) => void;

/** `offset` chooses the sample. */
export function takeCensus(
  { state: { subjects }, waits: { room } }: SourceShard,
  offset: number,
  tally: Tally,
): void {
  for (const serial of room.serials()) tally(serial, 'waiting', room.sizeOf(serial));

  const { table } = subjects;
  const parts = [...subjects.parts.values()];
  const visits = parts.find((part): part is VisitTable => part instanceof VisitTable && !part.isRebuilding);
  const cooldowns = parts.find((part): part is Cooldowns => part instanceof Cooldowns);
  const [fences, serials]: number[][] = [[], []];
  let sampled = 0;
  while (
    sampled < Math.min(table.end, MAX_SAMPLED_SUBJECTS) &&
    fences.length + serials.length < MAX_SAMPLED_ITEMS
  ) {
    const slot = (offset + STRIDE * sampled++) % table.end;
    if (!table.has(slot)) continue;
    for (let index = 0; visits && index < visits.count(slot); index++)
      fences.push(visits.fence(visits.first(slot) + index));
    for (const serial of cooldowns?.serialsOf(slot) ?? []) serials.push(serial);
  }
  for (const fence of fences) tally(fenceAccount(fence), 'visits', table.end / sampled);
  for (const serial of serials) tally(serial, 'cooldowns', table.end / sampled);
}
