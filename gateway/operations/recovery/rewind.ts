/**
 * After PostgreSQL has gone back to an older copy while Kafka kept all. The shards cannot go back, so the outbox takes
 * over the changes that they have had, and new changes then lead from there to what the database says:
 *
 *     1 … fork-1 │ fork … last, as published │ what differs, as the database has it
 */

import type { Change, ConfigKind } from '../../../shared/config/change.ts';
import { layoutAfter } from '../../../shared/config/change.ts';
import { latestOf } from '../../../shared/config/latest.ts';
import type { PublishedConfig } from '../../../shared/config/published-config.ts';
import type { ConfigTransaction } from '../../../shared/database/change-config.ts';
import { readLayout, writeLayout } from '../../../shared/database/cluster.ts';
import { firstLayout } from '../../../shared/layout.ts';
import { reseal, seal, unseal } from '../../../shared/sealing/seal.ts';
import { convertSecrets } from '../../../shared/sealing/secrets.ts';
import { isSameJson } from '../../http/merge-patch.ts';

/** Serials of what was made and deleted since the copy have left no trace, so far more than those are skipped. */
const SKIPPED_SERIALS = 1_000_000;

/** Each refers only to kinds before it. */
const KINDS_IN_ORDER: readonly ConfigKind[] = [
  'safeguard',
  'cells',
  'tag-set',
  'next-tag-set',
  'opt-out',
  'opt-out-list',
  'erasure',
  'source',
  'live-tag',
  'scenario',
  'subscriber',
  'fence',
  'audience',
  'subscription',
];

export interface Rewinding {
  /** Each with a null value if the database does not have it. */
  steps: Change[];
  /** They stand, whatever the copy says. */
  newerOptOuts: string[];
}

const nameOf = ({ kind, key }: Change): string => `${kind}/${key}`;

/** A shard may stop at any step. So what is paused goes first, before the rules that it ran under go back. */
function rankOf({ kind, value }: Change): number {
  return kind === 'subscription' && value?.activation === null ? -1 : KINDS_IN_ORDER.indexOf(kind);
}

/** `stored` already holds all that is to stand, but for opt-outs, safeguards that only Kafka has, and the layout. */
export function planRewinding(
  stored: readonly Change[],
  published: readonly Change[],
  fork: number,
): Rewinding {
  const [wanted, present] = [stored, published].map(
    (changes) =>
      new Map(
        latestOf(changes.filter(({ kind }) => kind !== 'layout')).map((change) => [
          nameOf(change),
          convertSecrets(change, unseal),
        ]),
      ),
  );
  const newer = [...present.values()].filter((change) => !wanted.has(nameOf(change)));
  const deletions = newer
    .filter(({ kind }) => kind !== 'opt-out' && kind !== 'safeguard')
    .map((change) => ({ ...change, value: null }));
  const differing = [...wanted.values()].filter(
    (change) =>
      !(change.kind === 'safeguard' && change.number < fork) &&
      !isSameJson(change.value, present.get(nameOf(change))?.value),
  );
  const isSubscription = ({ kind }: Change): boolean => kind === 'subscription';
  return {
    steps: [
      ...deletions.filter(isSubscription),
      ...differing.sort((a, b) => rankOf(a) - rankOf(b)),
      ...deletions.filter((change) => !isSubscription(change)).sort((a, b) => rankOf(b) - rankOf(a)),
    ].map((change) => convertSecrets(change, seal)),
    newerOptOuts: newer.filter(({ kind }) => kind === 'opt-out').map(({ key }) => key),
  };
}

export async function rewind(
  tx: ConfigTransaction,
  { changes, lastNumber }: PublishedConfig,
  fork: number,
  { steps, newerOptOuts }: Rewinding,
): Promise<void> {
  await tx.query('DELETE FROM outbox WHERE number >= $1', [fork]);
  let lastSerial = 0;
  for (const { number, kind, key, value } of changes.filter(({ number }) => number >= fork)) {
    const { serial = 0, activation = 0 } = (value ?? {}) as { serial?: number; activation?: number | null };
    lastSerial = Math.max(lastSerial, serial, activation ?? 0);
    await tx.query('INSERT INTO outbox (number, kind, key, value) VALUES ($1, $2, $3, $4)', [
      number,
      kind,
      key,
      value && JSON.stringify(convertSecrets({ kind, value } as Change, reseal).value),
    ]);
  }
  await tx.query('UPDATE config_counter SET last_change = $1, last_serial = greatest(last_serial, $2) + $3', [
    lastNumber,
    lastSerial,
    SKIPPED_SERIALS,
  ]);
  await tx.query('INSERT INTO opt_outs SELECT unnest($1::text[]) ON CONFLICT DO NOTHING', [newerOptOuts]);
  // Shards are never joined again.
  await writeLayout(tx, layoutAfter(changes) ?? firstLayout((await readLayout(tx)).firstShardCount));
  // The topic has forgotten more since the copy.
  const published = new Set(changes.map(({ number }) => number));
  const older = await tx.query<{ number: number }>('SELECT number FROM outbox WHERE forgotten_at IS NULL');
  await tx.query('UPDATE outbox SET forgotten_at = now() WHERE number = ANY($1)', [
    older.map(({ number }) => number).filter((number) => !published.has(number)),
  ]);
  for (const { kind, key, value } of steps) await tx.recordChange(kind, key, value);
  await tx.query(
    'UPDATE subscriptions SET activation_change = last_change FROM config_counter WHERE activation_change >= $1',
    [fork],
  );
}
