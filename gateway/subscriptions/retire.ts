import { changeConfig } from '../../shared/database/change-config.ts';
import type { Queryable } from '../../shared/database/database.ts';
import type { Services } from '../sync/services.ts';
import { CLOCK_REACHED_END } from './lifecycle.ts';
import { type SubscriptionRow, selectSubscriptions, takeOutOfForce } from './queries.ts';

/** Keeps the config lock short when many end at one instant. */
const MAX_BATCH_ROWS = 500;

type Finder = (db: Queryable) => Promise<SubscriptionRow[]>;

/** Looks without the lock, which is nearly always enough, and again under it before acting. */
async function retireAll(
  { db, signal }: Pick<Services, 'signal' | 'db'>,
  find: Finder,
  state: 'paused' | 'ended',
  reason: string,
): Promise<void> {
  while (!signal.aborted && (await find(db)).length > 0) {
    await changeConfig(db, async (tx) => {
      for (const row of await find(tx)) await takeOutOfForce(tx, row, state, reason);
    });
  }
}

/**
 * Ends the subscriptions whose end every shard has passed, once none of their matches waits for another source or in a broadcast.
 * Pauses those that hold too many matches.
 */
export async function retireSubscriptions(
  services: Pick<Services, 'settings' | 'signal' | 'db' | 'status'>,
): Promise<void> {
  const { status, settings } = services;
  if (!status.isLoaded) return;

  const clocks = status.sourceSerials().map((serial) => ({ serial, clockMs: status.source(serial).clockMs }));
  // Read together with the clocks, so that it has every match that fired before them.
  const waiting = [...status.waitingSubscriptions(), ...status.broadcasting()];
  const findEnded: Finder = (db) =>
    selectSubscriptions(
      db,
      `serial IN (
         SELECT due.serial FROM unnest($1::bigint[], $2::float8[]) AS clocks (serial, clock_ms)
         JOIN sources USING (serial)
         JOIN scenarios ON scenarios.source = sources.id
         JOIN subscriptions due ON due.scenario = scenarios.id AND due.ends_at_ms <= floor(clock_ms)::bigint
         WHERE due.state = 'running' AND due.serial <> ALL($4::bigint[]) LIMIT $3)`,
      [clocks.map(({ serial }) => serial), clocks.map(({ clockMs }) => clockMs), MAX_BATCH_ROWS, waiting],
    );
  if (clocks.length > 0) await retireAll(services, findEnded, 'ended', CLOCK_REACHED_END);

  const limit = settings.WEIR_MAX_HELD_MATCHES;
  const full = status.holdingAtLeast(limit);
  const findFull: Finder = (db) =>
    selectSubscriptions(db, "serial = ANY($1) AND state = 'running' LIMIT $2", [full, MAX_BATCH_ROWS]);
  const reason = `it reached the limit of ${limit} held matches: resume it once they are delivered`;
  if (full.length > 0) await retireAll(services, findFull, 'paused', reason);
}
