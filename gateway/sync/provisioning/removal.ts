import { noContent } from '../../http/api.ts';
import type { Services } from '../services.ts';

export const REMOVAL_RESPONSES = {
  202: noContent.meta({
    type: 'null',
    description: 'Deleted; Kafka is unavailable, and follows when it is back',
  }),
  204: noContent,
};

/** Carries a committed deletion through to Kafka. If that fails the deletion stands, and is reconciled later. */
export function removalStatus(
  { provisioner }: Pick<Services, 'provisioner'>,
  subscriber: string,
): Promise<202 | 204> {
  return provisioner.provision(subscriber).then(
    () => 204,
    () => 202,
  );
}
