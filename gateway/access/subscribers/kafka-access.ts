import { z } from 'zod';
import { ownKafkaConnection, propertiesOf } from '../../../shared/kafka/client.ts';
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
  const connection = ownKafkaConnection({
    ...settings,
    WEIR_KAFKA_BROKERS: settings.WEIR_KAFKA_PUBLIC_BROKERS ?? settings.WEIR_KAFKA_BROKERS,
    WEIR_KAFKA_SASL_MECHANISM: 'SCRAM-SHA-512',
    WEIR_KAFKA_USERNAME: kafkaUser(id, generation),
  });
  const {
    'sasl.mechanism': _mechanism,
    'sasl.username': _username,
    ...withoutAccount
  } = propertiesOf(connection);
  return { kafka: kafkaPrincipal ? withoutAccount : propertiesOf(connection), groupPrefix: groupPrefix(id) };
}
