import type { JsonObject } from '../../shared/json.ts';
import { businessReports } from './business-feeds.ts';
import type { Person } from './city.ts';
import { networkReports } from './network-feeds.ts';
import { LAST_DAY, momentOf, STEP_SECONDS } from './routine.ts';

export interface FeedRecord {
  topic: string;
  /** Signalling is keyed by tower, as it often is, and the rest by subject. */
  key: string;
  value: JsonObject;
}

const iso = (timeMs: number): string => new Date(timeMs).toISOString();

/** By topic: each system writes its times in a way of its own. */
const STAMPS: Record<string, (timeMs: number) => JsonObject> = {
  signalling: (timeMs) => ({ ts: timeMs }),
  registrations: (timeMs) => ({ time: iso(timeMs) }),
  calls: (timeMs) => ({ endedAt: iso(timeMs) }),
  orders: (timeMs) => ({ time: iso(timeMs) }),
  usage: (timeMs) => ({ ratedAt: iso(timeMs).slice(0, 19).replace(/\D/g, '') }),
  balances: (timeMs) => ({ ts: Math.floor(timeMs / 1000) }),
  payments: (timeMs) => ({ time: iso(timeMs) }),
  accounts: (timeMs) => ({ time: iso(timeMs) }),
};

export const FEED_TOPICS: readonly string[] = Object.keys(STAMPS);

/** All that happens in one second since the epoch. It depends on no other, so a restart moves nobody. */
export function* recordsOfSecond(people: readonly Person[], second: number): Generator<FeedRecord> {
  for (let index = second % STEP_SECONDS; index < people.length; index += STEP_SECONDS) {
    const person = people[index];
    const moment = momentOf(person, Math.floor(second / STEP_SECONDS));
    if (moment.lifeDay > LAST_DAY) continue;
    const timeMs = second * 1000 + Math.floor((1000 * index) / people.length);
    for (const [topic, fields] of [...networkReports(moment), ...businessReports(moment)]) {
      const value = { msisdn: person.msisdn, ...STAMPS[topic](timeMs), ...fields };
      yield { topic, key: String(fields.cell ?? person.msisdn), value };
    }
  }
}
