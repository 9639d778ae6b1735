/** Says whose state a shard holds. Its visits are estimated from a sample of its subjects. */

import { fenceAccount } from './billing.ts';
import type { SourceShard } from './source-shard.ts';
import { Cooldowns } from './state/cooldowns.ts';
import { VisitTable } from './state/visit-table.ts';

/** With no more subjects than this, and no more visits than that, the census is exact. */
const MAX_SAMPLED_SUBJECTS = 512;
const MAX_SAMPLED_VISITS = 8192;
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
  for (const [serial, count] of cooldowns?.countsBySerial ?? []) tally(serial, 'cooldowns', count);

  const fences: number[] = [];
  let sampled = 0;
  while (sampled < Math.min(table.end, MAX_SAMPLED_SUBJECTS) && fences.length < MAX_SAMPLED_VISITS) {
    const slot = (offset + STRIDE * sampled++) % table.end;
    if (!table.has(slot)) continue;
    for (let index = 0; visits && index < visits.count(slot); index++)
      fences.push(visits.fence(visits.first(slot) + index));
  }
  for (const fence of fences) tally(fenceAccount(fence), 'visits', table.end / sampled);
}
