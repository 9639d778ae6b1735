import { id } from '../../shared/model/primitives.ts';
import { deliveryTopicPrefix } from '../../shared/topics.ts';

const ACCOUNT_PREFIX = 'subscriber.';

/** Its OAuth client id and its Kafka user. The prefix keeps it apart from admins and Kafka's other users. */
export const accountName = (subscriber: string): string => ACCOUNT_PREFIX + subscriber;

export function subscriberOfAccount(account: string): string | undefined {
  if (!account.startsWith(ACCOUNT_PREFIX)) return undefined;
  return id.safeParse(account.slice(ACCOUNT_PREFIX.length)).data;
}

/** Ends in a dot, which no id holds, so one subscriber's prefix never covers another's. */
export const groupPrefix = (subscriber: string): string => deliveryTopicPrefix(subscriber);
