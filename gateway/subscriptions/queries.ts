import { ownedKey, type SubscriptionConfig } from '../../shared/config/change.ts';
import type { AdminPause } from '../../shared/config/safeguard.ts';
import type { ConfigTransaction } from '../../shared/database/change-config.ts';
import type { Queryable } from '../../shared/database/database.ts';

const SCAN_BATCH_ROWS = 1000;

export interface SubscriptionRow extends Omit<SubscriptionConfig, 'pausedByAdmin' | 'hasEnded'> {
  /** It has an activation exactly while it is running. */
  state: 'running' | 'paused' | 'ended';
  /** Null while it runs, or while nothing but an admin's pause stops it. */
  reason: string | null;
  adminPause: AdminPause | null;
  /** The number of the change that last put it in force. */
  activationChange: number;
  /** Whether `endsAt` was still to come, by the wall clock, when it was set. */
  endsInFuture: boolean;
}

/** `clauses` is SQL that follows WHERE. */
export function selectSubscriptions(
  db: Queryable,
  clauses: string,
  values: readonly unknown[],
): Promise<SubscriptionRow[]> {
  return db.query(
    `SELECT subscriber, id, serial, body, topic, state, reason, activation,
            activation_change AS "activationChange", ends_in_future AS "endsInFuture",
            (SELECT pause FROM admin_pauses
             WHERE admin_pauses.subscriber = subscriptions.subscriber AND admin_pauses.id = subscriptions.id) AS "adminPause"
     FROM subscriptions WHERE ${clauses}`,
    values,
  );
}

export async function findSubscription(
  db: Queryable,
  subscriber: string,
  id: string,
): Promise<SubscriptionRow | undefined> {
  return (await selectSubscriptions(db, 'subscriber = $1 AND id = $2', [subscriber, id]))[0];
}

/** Every subscription that meets a condition on `$1`, read in batches. */
export async function* eachSubscription(
  db: Queryable,
  condition: string,
  value: unknown,
): AsyncIterable<SubscriptionRow> {
  for (let after = 0; ; ) {
    const rows = await selectSubscriptions(db, `${condition} AND serial > $2 ORDER BY serial LIMIT $3`, [
      value,
      after,
      SCAN_BATCH_ROWS,
    ]);
    yield* rows;
    if (rows.length < SCAN_BATCH_ROWS) return;
    after = rows[rows.length - 1].serial;
  }
}

export interface Written {
  row: SubscriptionRow;
  change: number;
}

/** Stores the row and records its change. `activates` says that this is the change that puts it in force. */
export async function writeSubscription(
  tx: ConfigTransaction,
  draft: SubscriptionRow,
  activates = false,
): Promise<Written> {
  const { serial, subscriber, id, body, topic, activation, adminPause } = draft;
  if (adminPause && activation !== null) throw new Error(`${id} must not run while an admin's pause holds`);
  const change = await tx.recordChange('subscription', ownedKey(subscriber, id), {
    serial,
    subscriber,
    id,
    body,
    topic,
    activation,
    hasEnded: draft.state === 'ended',
    ...(adminPause && { pausedByAdmin: true }),
  });
  const row = activates ? { ...draft, activationChange: change } : draft;
  await tx.query(
    `INSERT INTO subscriptions (subscriber, id, serial, scenario, fences, topic, body, state, reason, activation,
                                activation_change, ends_at_ms, ends_in_future)
     VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13)
     ON CONFLICT (subscriber, id) DO UPDATE SET
       fences = $5, topic = $6, body = $7, state = $8, reason = $9, activation = $10,
       activation_change = $11, ends_at_ms = $12, ends_in_future = $13`,
    [
      subscriber,
      id,
      serial,
      body.scenario,
      body.params.fences ?? [],
      topic,
      JSON.stringify(body),
      row.state,
      JSON.stringify(row.reason),
      activation,
      row.activationChange,
      body.endsAt === undefined ? null : Date.parse(body.endsAt),
      row.endsInFuture,
    ],
  );
  return { row, change };
}

export function takeOutOfForce(
  tx: ConfigTransaction,
  row: SubscriptionRow,
  state: 'paused' | 'ended',
  reason: string,
): Promise<Written> {
  return writeSubscription(tx, { ...row, state, reason, activation: null });
}
