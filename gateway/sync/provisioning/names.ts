import { deliveryTopicPrefix } from '../../../shared/topics.ts';

const ACCOUNT_PREFIX = 'subscriber.';
const USER = 'User:';

/** Its OAuth client id. The prefix keeps it apart from admins, and from Kafka's other users. */
export const accountName = (subscriber: string): string => ACCOUNT_PREFIX + subscriber;

/** A SCRAM user has one password, so each rotation makes a new user, and the two overlap. */
export const kafkaUser = (subscriber: string, generation: number): string =>
  generation === 0 ? accountName(subscriber) : `${accountName(subscriber)}.${generation}`;

export interface KafkaIdentity {
  id: string;
  generation: number;
  kafkaPrincipal?: string | null;
}

export const principalOf = ({ id, generation, kafkaPrincipal }: KafkaIdentity): string =>
  kafkaPrincipal ?? USER + kafkaUser(id, generation);

/** The SCRAM user behind a principal, if it is one that Weir makes. */
export const managedUserOf = (principal: string): string | undefined =>
  principal.startsWith(USER + ACCOUNT_PREFIX) ? principal.slice(USER.length) : undefined;

/** Ends in a dot, which no id holds, so one subscriber's prefix never covers another's. */
export const groupPrefix = (subscriber: string): string => deliveryTopicPrefix(subscriber);
