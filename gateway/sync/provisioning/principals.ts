/** Who should be able to read each subscriber's topics, and who no longer. */
import type { Queryable } from '../../../shared/database/database.ts';
import type { Acl } from '../../../shared/kafka/client.ts';
import { deliveryTopicPrefix } from '../../../shared/topics.ts';
import { groupPrefix, type KafkaIdentity, principalOf } from './names.ts';

export interface Principals {
  subscriber: string;
  state: 'active' | 'deleting';
  allowed: string[];
  /** Those of a suspended subscriber: they lose their rights, and keep their accounts. */
  barred: string[];
  /** These lose both, and are then forgotten. */
  retired: string[];
}

/** Reading implies describing. Nothing lets a subscriber write. */
export function aclsOf(subscriber: string, principals: readonly string[]): Acl[] {
  return principals.flatMap((principal): Acl[] => {
    const read = { principal, pattern: 'prefixed', operation: 'read' } as const;
    return [
      { ...read, resourceType: 'topic', name: deliveryTopicPrefix(subscriber) },
      { ...read, resourceType: 'group', name: groupPrefix(subscriber) },
    ];
  });
}

type Row = KafkaIdentity &
  Pick<Principals, 'state' | 'retired'> & { suspended: boolean; overlapping: string[] };

/** Of every subscriber that is not wholly deleted, or only of one. */
export async function selectPrincipals(db: Queryable, only?: string): Promise<Principals[]> {
  const rows = await db.query<Row>(
    `SELECT id, state, suspended, generation, kafka_principal AS "kafkaPrincipal",
            ARRAY(SELECT principal FROM retiring_principals WHERE subscriber = id AND until > now()) AS overlapping,
            ARRAY(SELECT principal FROM retiring_principals WHERE subscriber = id AND until <= now()) AS retired
     FROM subscribers WHERE state <> 'deleted' AND ($1::text IS NULL OR id = $1)`,
    [only],
  );
  return rows.map((row) => {
    const { id: subscriber, state, suspended, overlapping, retired } = row;
    if (state === 'deleting')
      return { subscriber, state, allowed: [], barred: [], retired: [...retired, ...overlapping] };
    const current = [principalOf(row), ...overlapping];
    return {
      subscriber,
      state,
      allowed: suspended ? [] : current,
      barred: suspended ? current : [],
      retired,
    };
  });
}
