import { changeConfig } from '../../shared/database/change-config.ts';
import type { Queryable } from '../../shared/database/database.ts';
import type { Services } from '../sync/services.ts';
import { CLOCK_REACHED_END } from './lifecycle.ts';
import { type SubscriptionRow, selectSubscriptions, takeOutOfForce } from './queries.ts';

/** Keeps the config lock short when many end at one instant. */
const MAX_BATCH_ROWS = 500;

/** Ends the subscriptions whose end every shard has passed, once none of their matches waits for another source. */
export async function retireSubscriptions({
  db,
  status,
  signal,
}: Pick<Services, 'signal' | 'db' | 'status'>): Promise<void> {
  if (!status.isLoaded) return;

  const clocks = status.sourceSerials().map((serial) => ({ serial, clockMs: status.source(serial).clockMs }));
  // Read together with the clocks, so that it has every match that fired before them.
  const waiting = [...status.waitingSubscriptions(), ...status.broadcasting()];
  const findEnded = (from: Queryable): Promise<SubscriptionRow[]> =>
    selectSubscriptions(
      from,
      `serial IN (
         SELECT due.serial FROM unnest($1::bigint[], $2::float8[]) AS clocks (serial, clock_ms)
         JOIN sources USING (serial)
         JOIN scenarios ON scenarios.source = sources.id
         JOIN subscriptions due ON due.scenario = scenarios.id AND due.ends_at_ms <= floor(clock_ms)::bigint
         WHERE due.state = 'running' AND due.serial <> ALL($4::bigint[]) LIMIT $3)`,
      [clocks.map(({ serial }) => serial), clocks.map(({ clockMs }) => clockMs), MAX_BATCH_ROWS, waiting],
    );
  if (clocks.length === 0) return;
  // It looks without the lock, which is nearly always enough, and again under it before acting.
  while (!signal.aborted && (await findEnded(db)).length > 0) {
    await changeConfig(db, async (tx) => {
      for (const row of await findEnded(tx)) await takeOutOfForce(tx, row, 'ended', CLOCK_REACHED_END);
    });
  }
}
