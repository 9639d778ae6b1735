import { z } from 'zod';
import { type KafkaConnection, propertiesOf, splitBrokers } from '../../../shared/kafka/connection.ts';
import type { GatewaySettings } from '../../../shared/settings.ts';
import { groupPrefix, type KafkaIdentity, kafkaUser } from '../../sync/provisioning/names.ts';

export const kafkaAccessView = z.object({
  kafka: z.record(z.string(), z.string()).describe('librdkafka properties, but for `sasl.password`'),
  groupPrefix: z.string().describe("What a consumer group's id must start with"),
});

/** How a subscriber reaches its topics. One whose account is managed elsewhere knows how to sign in. */
export function kafkaAccess(
  settings: GatewaySettings,
  { id, generation, kafkaPrincipal }: KafkaIdentity,
): z.infer<typeof kafkaAccessView> {
  const connection: KafkaConnection = {
    brokers: splitBrokers(settings.WEIR_KAFKA_PUBLIC_BROKERS ?? settings.WEIR_KAFKA_BROKERS),
    // Weir may sign in by its certificate, but the accounts that it makes have passwords.
    securityProtocol:
      settings.WEIR_KAFKA_CERT_FILE && !kafkaPrincipal ? 'SASL_SSL' : settings.WEIR_KAFKA_SECURITY_PROTOCOL,
    saslMechanism: 'SCRAM-SHA-512',
    username: kafkaUser(id, generation),
  };
  const {
    'sasl.mechanism': _mechanism,
    'sasl.username': _username,
    ...withoutAccount
  } = propertiesOf(connection);
  return { kafka: kafkaPrincipal ? withoutAccount : propertiesOf(connection), groupPrefix: groupPrefix(id) };
}
