/** What was made in Kafka for subscribers after a backup. Once PostgreSQL knows of it, the provisioner looks after it. */
import type { Change } from '../../../shared/config/change.ts';
import type { Queryable } from '../../../shared/database/database.ts';
import type { Acl } from '../../../shared/kafka/acl.ts';
import { deliveryTopicPrefix } from '../../../shared/topics.ts';
import { selectPrincipals } from '../../sync/provisioning/principals.ts';

/** Time to repeat a rotation of which neither the backup nor the config has a record. */
const OVERLAP_HOURS = 24;

export interface Strays {
  subscribers: string[];
  principals: { subscriber: string; principal: string; overlapHours: number }[];
  topics: { subscriber: string; name: string }[];
}

export async function findStrays(
  db: Queryable,
  { topicNames, acls }: { topicNames: readonly string[]; acls: readonly Acl[] },
  published: readonly Change[],
): Promise<Strays> {
  const known = await selectPrincipals(db);
  const rows = await db.query<{ id: string }>('SELECT id FROM subscribers');
  const topicRows = await db.query<{ name: string }>('SELECT name FROM delivery_topics');
  const subscribers = new Set(published.filter(({ kind }) => kind === 'subscriber').map(({ key }) => key));
  for (const { id } of rows) subscribers.delete(id);
  const knownTopics = new Set(topicRows.map(({ name }) => name));
  const readersOf = (subscriber: string, overlapHours: number): Strays['principals'] =>
    acls
      .filter(({ name }) => name === deliveryTopicPrefix(subscriber))
      .map(({ principal }) => ({ subscriber, principal, overlapHours }));
  return {
    subscribers: [...subscribers],
    principals: [
      ...[...subscribers].flatMap((subscriber) => readersOf(subscriber, 0)),
      ...known.flatMap(({ subscriber, allowed, barred, retired }) =>
        readersOf(subscriber, OVERLAP_HOURS).filter(
          ({ principal }) => ![...allowed, ...barred, ...retired].includes(principal),
        ),
      ),
    ],
    topics: known
      .filter(({ state }) => state === 'active')
      .flatMap(({ subscriber }) =>
        topicNames
          .filter((name) => name.startsWith(deliveryTopicPrefix(subscriber)) && !knownTopics.has(name))
          .map((name) => ({ subscriber, name })),
      ),
  };
}

export function describeStrays({ subscribers, principals, topics }: Strays): string[] {
  return [
    ...subscribers.map((id) => `reserve the id ${id}, and leave its topics to their retention`),
    ...principals.map(
      ({ subscriber, principal, overlapHours }) =>
        `close the topics of ${subscriber} to ${principal}${overlapHours > 0 ? ` in ${overlapHours} hours` : ''}`,
    ),
    ...topics.map(({ name }) => `keep    topic ${name}`),
  ];
}

export async function adoptStrays(tx: Queryable, { subscribers, principals, topics }: Strays): Promise<void> {
  await tx.query(
    `INSERT INTO subscribers (id, state, sealed_secret, client_secret_hash, grants, quotas)
     SELECT unnest($1::text[]), 'deleting', '', '', '{}', '{}'`,
    [subscribers],
  );
  for (const { subscriber, principal, overlapHours } of principals) {
    await tx.query('INSERT INTO retiring_principals VALUES ($1, $2, now() + make_interval(hours => $3))', [
      subscriber,
      principal,
      overlapHours,
    ]);
  }
  for (const { subscriber, name } of topics)
    await tx.query("INSERT INTO delivery_topics VALUES ($1, $2, 'ready')", [name, subscriber]);
}
