/** The faults of stopped subscriptions. Each is one alert for a subscriber, however many of its subscriptions have it. */

import type { Gaps } from '../../../shared/backfills/gaps.ts';
import type { Queryable } from '../../../shared/database/database.ts';
import { isLimit } from '../../subscriptions/stops/take-over.ts';
import { STOP_REASONS, viewGaps } from '../../subscriptions/stops/view.ts';
import type { Services } from '../../sync/services.ts';
import type { Fault } from '../alerts/alert.ts';

const MAX_NAMED = 3;
/** A gap does not mend, so its alert stays long enough to be seen. */
const GAP_ALERT_HOURS = 24;
/** How version 0.1.0 gave the reason for its pause at the held limit. */
const IS_OLD_PAUSE = `state = 'paused' AND reason::text LIKE '"it reached the limit of % held matches%'`;

interface Finding {
  subscriber: string;
  sentence: string;
  /** The message is that of the greatest so far. By default it is how many there are. */
  extent?: number;
}

function faultsOf(code: Fault['code'], findings: readonly Finding[]): Fault[] {
  return [...new Set(findings.map(({ subscriber }) => subscriber))].map((subscriber) => {
    const own = findings.filter((finding) => finding.subscriber === subscriber);
    const more = own.length > MAX_NAMED ? [`and ${own.length - MAX_NAMED} more`] : [];
    const sentences = own.slice(0, MAX_NAMED).map(({ sentence }) => sentence);
    return {
      code,
      target: `subscriber/${subscriber}`,
      subscriber,
      message: `Of the subscriptions of "${subscriber}", ${[...sentences, ...more].join('; ')}`,
      extent: own[0].extent ?? own.length,
    };
  });
}

/** A stop that has ended counts until its backfill has, and at least while it is newer than `sinceMs`. */
async function findStopped(
  { db, status }: Pick<Services, 'db' | 'status'>,
  sinceMs: number,
): Promise<Finding[]> {
  const lastStops = new Map(
    status.everStopped().map((serial) => {
      const stops = status
        .stops(serial)
        .flatMap((reported) => reported.stops.filter(({ cause }) => isLimit(cause)));
      return [
        serial,
        stops.sort((a, b) => (b.toMs ?? Number.MAX_VALUE) - (a.toMs ?? Number.MAX_VALUE)).at(0),
      ];
    }),
  );
  const rows = await db.query<{ subscriber: string; id: string; serial: number; isOldPause: boolean }>(
    `SELECT subscriber, id, serial, ${IS_OLD_PAUSE} AS "isOldPause" FROM subscriptions
     WHERE serial = ANY($1) OR (${IS_OLD_PAUSE}) OR serial IN (
       SELECT subscription FROM stop_ledger
       WHERE limited_at >= $2 OR (limited_at IS NOT NULL AND subscription IN (SELECT subscription FROM backfills)))
     ORDER BY serial <> ALL($1), serial`,
    [[...lastStops].flatMap(([serial, stop]) => (stop?.toMs === null ? serial : [])), new Date(sinceMs)],
  );
  return rows.map(({ subscriber, id, serial, isOldPause }) => {
    const sentence = isOldPause
      ? `"${id}" was paused at the held limit by version 0.1.0, and matches nothing until its owner resumes it`
      : `"${id}" was stopped: ${STOP_REASONS[lastStops.get(serial)?.cause ?? 'held']}`;
    return { subscriber, sentence };
  });
}

async function findGaps(db: Queryable): Promise<Finding[]> {
  const rows = await db.query<Gaps & { subscriber: string; id: string; noted_at: Date }>(
    `SELECT subscriber, id, g.* FROM subscription_gaps g JOIN subscriptions ON serial = subscription
     WHERE noted_at > now() - make_interval(hours => $1) ORDER BY noted_at DESC, serial`,
    [GAP_ALERT_HOURS],
  );
  return rows.map((row) => {
    const gaps = viewGaps([row]);
    const stretches = gaps.map(({ from, to }) => `from ${from} to ${to}`).join(' and ');
    return {
      subscriber: row.subscriber,
      sentence: `"${row.id}" may lack matches ${stretches}: ${gaps[0].reason}`,
      extent: row.noted_at.getTime(),
    };
  });
}

export async function findStopFaults(
  services: Pick<Services, 'db' | 'status'>,
  sinceMs: number,
): Promise<Fault[]> {
  return [
    ...faultsOf('subscription-stopped', await findStopped(services, sinceMs)),
    ...faultsOf('subscription-gap', await findGaps(services.db)),
  ];
}
