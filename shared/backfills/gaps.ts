/** A subscription's gap is a stretch in which it was stopped, and of which the archive cannot make every match again. */
import { isDeepStrictEqual } from 'node:util';
import type { Queryable } from '../database/database.ts';
import { type Backfill, writeStretches } from './backfill.ts';
import { compactStretches, cutAt, type Stretch } from './stretches.ts';

export const GAP_REASONS = {
  'no-archive': 'no archiver had ever run, so no events were kept',
  'events-gone': 'the archive no longer has the events of that time',
  'earlier-events-gone':
    'matches of that time depend on earlier events or matches, which the archive no longer has',
};
export type GapCause = keyof typeof GAP_REASONS;

export interface Gaps {
  /** Its serial. */
  subscription: number;
  cause: GapCause;
  stretches: readonly Stretch[];
}

const keyOf = ({ subscription, cause }: Gaps): string => `${subscription} ${cause}`;

/** Within `changeBackfills`. What is known already is no news, and raises no alert again. */
export async function noteGaps(tx: Queryable, found: readonly Gaps[]): Promise<void> {
  const known = await tx.query<Gaps>(
    'SELECT subscription, cause, stretches FROM subscription_gaps WHERE subscription = ANY($1)',
    [found.map(({ subscription }) => subscription)],
  );
  const byKey = new Map(known.map((gaps) => [keyOf(gaps), gaps]));
  const changed = new Map<string, Gaps>();
  for (const gaps of found) {
    const before = byKey.get(keyOf(gaps))?.stretches ?? [];
    const joined = { ...gaps, stretches: compactStretches([...before, ...gaps.stretches]) };
    if (isDeepStrictEqual(joined.stretches, before)) continue;
    byKey.set(keyOf(gaps), joined);
    changed.set(keyOf(gaps), joined);
  }
  await tx.query(
    `INSERT INTO subscription_gaps (subscription, cause, stretches)
     SELECT * FROM jsonb_to_recordset($1) AS new (subscription bigint, cause text, stretches jsonb)
     WHERE subscription IN (SELECT serial FROM subscriptions)
     ON CONFLICT (subscription, cause) DO UPDATE SET stretches = excluded.stretches, noted_at = now()`,
    [JSON.stringify([...changed.values()])],
  );
}

/** Within `changeBackfills`: what each backfill has before its time is given up, and becomes a gap. */
export async function giveUpBefore<Item extends Backfill>(
  tx: Queryable,
  cause: GapCause,
  backfills: readonly Item[],
  beforeMsOf: (backfill: Item) => number,
): Promise<void> {
  const cuts = backfills.flatMap((backfill) => {
    const [lost, stretches] = cutAt(backfill.stretches, beforeMsOf(backfill));
    return lost.length > 0 ? { ...backfill, lost, stretches } : [];
  });
  if (cuts.length === 0) return;
  await noteGaps(
    tx,
    cuts.map(({ subscription, lost }) => ({ subscription, cause, stretches: lost })),
  );
  await writeStretches(tx, cuts);
}
