import { z } from 'zod';
import type { SubscriberConfig } from '../../../shared/config/change.ts';
import { id } from '../../../shared/model/primitives.ts';
import { grantsBody, type Quotas, quotasBody } from '../../../shared/model/subscriber.ts';
import { managedUserOf } from '../../sync/provisioning/names.ts';
import { oidcSubject, printable } from '../accounts/rotation.ts';

const kafkaPrincipal = printable
  .regex(/^\w+:(?!\*$)./, 'must be one principal as Kafka writes it, such as User:billing')
  .refine((principal) => managedUserOf(principal) === undefined, 'is one that Weir makes')
  .describe('An existing Kafka account, to be given its rights instead of one that Weir makes');

export const subscriberBody = z.strictObject({
  id,
  grants: grantsBody.prefault({}),
  quotas: quotasBody.default({}).describe('These override the defaults. `null` is no limit'),
  builtInQuotas: z
    .boolean()
    .default(true)
    .describe('False for a subscriber of 0.1.0: a quota that no admin has set is then no limit'),
  suspended: z
    .boolean()
    .default(false)
    .describe('Closes the API and Kafka to it. Its matches still reach its topics'),
  oidcSubject: oidcSubject.optional(),
  kafkaPrincipal: kafkaPrincipal.optional(),
});
export type SubscriberBody = z.infer<typeof subscriberBody>;

export interface Subscriber extends Omit<SubscriberConfig, 'suspended'>, Omit<SubscriberBody, 'quotas'> {
  overrides: Quotas;
  /** How often its secrets have been rotated. */
  generation: number;
}

export function bodyOf({
  id,
  grants,
  overrides,
  builtInQuotas,
  suspended,
  oidcSubject,
  kafkaPrincipal,
}: Subscriber): SubscriberBody {
  return { id, grants, quotas: overrides, builtInQuotas, suspended, oidcSubject, kafkaPrincipal };
}
