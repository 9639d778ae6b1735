import { createHmac } from 'node:crypto';
import type { SubscriberConfig } from '../../shared/config/change.ts';
import type { JsonObject } from '../../shared/json.ts';
import type { Source } from '../../shared/model/source.ts';
import { grantedFields, isGranted } from '../../shared/model/subscriber.ts';
import type { Match } from '../core/match.ts';

export interface CloudEvent {
  specversion: '1.0';
  id: string;
  source: string;
  type: string;
  subject: string;
  time: string;
  datacontenttype: 'application/json';
  data: Match['data'];
}

/** 128 bits, as hex. The purpose keeps a pseudonym and an id from ever being the same hash. */
function keyedHash(secret: string, purpose: string, text: string): string {
  return createHmac('sha256', secret).update(`${purpose}\n${text}`).digest('hex').slice(0, 32);
}

function pick(object: JsonObject, isWanted: (key: string) => boolean): JsonObject {
  const keys = Object.keys(object);
  return keys.every(isWanted)
    ? object
    : Object.fromEntries(keys.filter(isWanted).map((key) => [key, object[key]]));
}

/** A match as its subscriber may see it. Nothing in it derives from a plain id without the subscriber's secret. */
export function toCloudEvent(match: Match, { secret, grants }: SubscriberConfig, source: Source): CloudEvent {
  const { subscriptionSerial, timeMs, cause, subject, data } = match;
  const fields = grantedFields(source, grants);
  const isFieldGranted = (field: string): boolean => fields.includes(field);
  return {
    specversion: '1.0',
    id: keyedHash(secret, 'match', `${subscriptionSerial}\n${timeMs}\n${cause}\n${subject}`),
    source: `/subscriptions/${data.subscription}`,
    type: `weir.${match.scenario}`,
    subject: grants.subjectIds === 'plain' ? subject : keyedHash(secret, 'subject', subject),
    time: new Date(timeMs).toISOString(),
    datacontenttype: 'application/json',
    data: {
      ...data,
      event: pick(data.event, isFieldGranted),
      previous: data.previous && pick(data.previous, isFieldGranted),
      tags: pick(data.tags, (tag) => isGranted(grants.tags, tag)),
    },
  };
}
