import { z } from 'zod';
import { ownKafkaConnection, propertiesOf } from '../../shared/kafka/client.ts';
import type { GatewaySettings } from '../../shared/settings.ts';
import { accountName, groupPrefix } from './names.ts';

export const kafkaAccessView = z.object({
  kafka: z.record(z.string(), z.string()).describe('librdkafka properties, but for `sasl.password`'),
  groupPrefix: z.string().describe("What a consumer group's id must start with"),
});

/** How a subscriber reaches its topics. */
export function kafkaAccess(settings: GatewaySettings, subscriber: string): z.infer<typeof kafkaAccessView> {
  const connection = ownKafkaConnection({
    ...settings,
    WEIR_KAFKA_BROKERS: settings.WEIR_KAFKA_PUBLIC_BROKERS ?? settings.WEIR_KAFKA_BROKERS,
    WEIR_KAFKA_SASL_MECHANISM: 'SCRAM-SHA-512',
    WEIR_KAFKA_USERNAME: accountName(subscriber),
  });
  return { kafka: propertiesOf(connection), groupPrefix: groupPrefix(subscriber) };
}
