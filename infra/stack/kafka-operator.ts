/** What the local stack's user may do in Kafka: anything, short of harming Weir's topics or reading its secrets. */
import { pino } from 'pino';
import type { Acl } from '../../shared/kafka/acl.ts';
import { connectionFromProperties, KafkaClient } from '../../shared/kafka/client.ts';
import { TOPICS } from '../../shared/topics.ts';
import type { Identity } from './identity.ts';
import { bootstrapServer, MECHANISM, OPERATOR, PROTOCOL, SUPER_USER } from './kafka-config.ts';

function rules(
  resourceType: Acl['resourceType'],
  name: string,
  operations: readonly Acl['operation'][],
  pattern: Acl['pattern'] = 'literal',
): Acl[] {
  return operations.map((operation) => ({
    principal: `User:${OPERATOR}`,
    resourceType,
    name,
    pattern,
    operation,
  }));
}

const ALLOWED = [
  ...rules('topic', '*', ['all']),
  ...rules('group', '*', ['all']),
  ...rules('transactionalId', '*', ['all']),
  ...rules('cluster', 'kafka-cluster', ['describe', 'describeConfigs']),
];

const DENIED = [
  // Changing a topic's retention or partitions would lose data as surely as deleting it.
  ...rules('topic', 'weir.', ['write', 'delete', 'create', 'alter', 'alterConfigs'], 'prefixed'),
  // It holds the secrets behind pseudonyms, and sources' passwords.
  ...rules('topic', TOPICS.config, ['read']),
];

export async function authoriseOperator(identity: Identity): Promise<void> {
  const connection = connectionFromProperties({
    'bootstrap.servers': bootstrapServer(identity),
    'security.protocol': PROTOCOL,
    'sasl.mechanism': MECHANISM,
    'sasl.username': SUPER_USER,
    'sasl.password': identity.secrets.kafka,
  });
  const kafka = new KafkaClient(connection, 'weir-up', pino({ enabled: false }));
  try {
    await kafka.admin.deny(DENIED);
    await kafka.admin.allow(ALLOWED);
  } finally {
    await kafka.close();
  }
}
