import { changeConfig } from '../../shared/database/change-config.ts';
import type { Queryable } from '../../shared/database/database.ts';
import type { Services } from '../sync/services.ts';
import { CLOCK_REACHED_END } from './lifecycle.ts';
import { type SubscriptionRow, selectSubscriptions, takeOutOfForce } from './queries.ts';
import { loadMissed } from './stops/missed.ts';

/** Keeps the config lock short when many end at one instant. */
const MAX_BATCH_ROWS = 500;

/** Of the sources `$1` at the clocks `$2`. */
const PAST_THEIR_END = `SELECT due.serial FROM unnest($1::bigint[], $2::float8[]) AS clocks (serial, clock_ms)
  JOIN sources USING (serial)
  JOIN scenarios ON scenarios.source = sources.id
  JOIN subscriptions due ON due.scenario = scenarios.id AND due.ends_at_ms <= floor(clock_ms)::bigint`;

/**
 * Ends the subscriptions whose end every shard has passed, once none of their matches waits for another source.
 * A paused one stays so while it is owed a backfill, which its end would set going.
 */
export async function retireSubscriptions({
  db,
  status,
  signal,
}: Pick<Services, 'signal' | 'db' | 'status'>): Promise<void> {
  if (!status.isLoaded) return;

  const clocks = status.sourceSerials().map((serial) => ({ serial, clockMs: status.source(serial).clockMs }));
  // Read together with the clocks, so that it has every match that fired before them.
  const waiting = [...status.waitingSubscriptions(), ...status.broadcasting()];
  if (clocks.length === 0) return;
  const atClocks = [clocks.map(({ serial }) => serial), clocks.map(({ clockMs }) => clockMs)];
  const paused = await db.query<{ serial: number }>(
    `${PAST_THEIR_END} WHERE due.state = 'paused' AND NOT EXISTS (SELECT FROM backfills WHERE subscription = due.serial)`,
    atClocks,
  );
  let owedNothing = paused.map(({ serial }) => serial);
  if (owedNothing.length > 0) {
    const missedBy = await loadMissed(db, status, owedNothing);
    owedNothing = owedNothing.filter((serial) => missedBy(serial).toCome.length === 0);
  }
  const findEnded = (from: Queryable): Promise<SubscriptionRow[]> =>
    selectSubscriptions(
      from,
      `serial IN (${PAST_THEIR_END}
         WHERE due.state IN ('running', 'paused') AND (due.state = 'running' OR due.serial = ANY($5::bigint[]))
           AND due.serial <> ALL($4::bigint[]) LIMIT $3)`,
      [...atClocks, MAX_BATCH_ROWS, waiting, owedNothing],
    );
  // It looks without the lock, which is nearly always enough, and again under it before acting.
  while (!signal.aborted && (await findEnded(db)).length > 0) {
    await changeConfig(db, async (tx) => {
      for (const row of await findEnded(tx)) await takeOutOfForce(tx, row, 'ended', CLOCK_REACHED_END);
    });
  }
}
