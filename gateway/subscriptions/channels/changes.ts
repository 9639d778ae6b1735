import { auditState } from '../../../shared/audit/audit.ts';
import type { ConfigTransaction } from '../../../shared/database/change-config.ts';
import { deliveryTopic } from '../../../shared/topics.ts';
import { requireRoom } from '../../access/quotas/room.ts';
import type { Subscriber } from '../../access/subscribers/queries.ts';
import { notFound, Problem } from '../../http/problem.ts';

/** Records that the subscriber has this topic, within its quota. Returns whether Kafka has had it created. */
export async function claimTopic(
  tx: ConfigTransaction,
  subscriber: Subscriber,
  topic: string,
): Promise<boolean> {
  const [row] = await tx.query<{ state: string }>('SELECT state FROM delivery_topics WHERE name = $1', [
    topic,
  ]);
  if (row?.state === 'deleting') throw new Problem('conflict', `the topic ${topic} is still being deleted`);
  if (row) return row.state === 'ready';
  await requireRoom(tx, subscriber, 'topics');
  await tx.query("INSERT INTO delivery_topics (name, subscriber, state) VALUES ($1, $2, 'creating')", [
    topic,
    subscriber.id,
  ]);
  await auditState(tx, { kind: 'channel', key: topic, subscriber: subscriber.id }, { topic });
  return false;
}

export async function deleteChannel(
  tx: ConfigTransaction,
  subscriber: string,
  channel: string,
): Promise<void> {
  const topic = deliveryTopic(subscriber, channel);
  const [user] = await tx.query<{ id: string }>('SELECT id FROM subscriptions WHERE topic = $1 LIMIT 1', [
    topic,
  ]);
  if (user) throw new Problem('in-use', `the subscription "${user.id}" delivers to this channel`);
  const marked = await tx.query(
    "UPDATE delivery_topics SET state = 'deleting' WHERE name = $1 RETURNING name",
    [topic],
  );
  if (marked.length === 0) throw notFound('channel', channel);
  await auditState(tx, { kind: 'channel', key: topic, subscriber }, null);
}
