/**
 * Programs that read a subscription's topic. Each takes its password from the environment, and has a consumer group
 * of its own, as different clients cannot share one.
 */

export interface Delivery {
  topic: string;
  groupPrefix: string;
  /** librdkafka's properties. */
  kafka: Record<string, string>;
}

const PASSWORD = 'WEIR_KAFKA_SUBSCRIBER_PASSWORD';
const text = (value: unknown): string => JSON.stringify(value);
const word = (value: string): string => `'${value.replaceAll("'", "'\\''")}'`;

function propertiesOf({ kafka, groupPrefix }: Delivery, group: string): [string, string][] {
  return Object.entries({
    'sasl.mechanism': 'SCRAM-SHA-512',
    'sasl.username': 'YOUR-USER',
    ...kafka,
    'group.id': groupPrefix + group,
    'auto.offset.reset': 'earliest',
  });
}

function kcat(delivery: Delivery, id: string): string {
  const options = propertiesOf(delivery, id)
    .filter(([name]) => name !== 'group.id')
    .map(([name, value]) => `  -X ${word(`${name}=${value}`)} \\`);
  return [
    '# Needs kcat with librdkafka 2.6.1 or later.',
    'kcat -u \\',
    ...options,
    `  -X "sasl.password=$${PASSWORD}" \\`,
    `  -G ${word(`${delivery.groupPrefix}${id}-kcat`)} ${word(delivery.topic)}`,
  ].join('\n');
}

const java = (
  delivery: Delivery,
  id: string,
): string => `// With org.apache.kafka:kafka-clients on the class path: java Matches.java
import java.time.Duration;
import java.util.*;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.serialization.StringDeserializer;

public class Matches {
  public static void main(String[] args) {
    var settings = new Properties();
${propertiesOf(delivery, `${id}-java`)
  .filter(([name]) => name !== 'sasl.username')
  .map(([name, value]) => `    settings.put(${text(name)}, ${text(value)});`)
  .join('\n')}
    settings.put("sasl.jaas.config", String.format(
        "org.apache.kafka.common.security.scram.ScramLoginModule required username='%s' password='%s';",
        ${text(delivery.kafka['sasl.username'] ?? 'YOUR-USER')}, System.getenv("${PASSWORD}")));
    try (var consumer = new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer())) {
      consumer.subscribe(List.of(${text(delivery.topic)}));
      while (true) {
        for (var record : consumer.poll(Duration.ofSeconds(1))) System.out.println(record.value());
      }
    }
  }
}`;

const python = (delivery: Delivery, id: string): string => `# pip install confluent-kafka
import os
from confluent_kafka import Consumer, KafkaException

consumer = Consumer({
${propertiesOf(delivery, `${id}-python`)
  .map(([name, value]) => `    ${text(name)}: ${text(value)},`)
  .join('\n')}
    "sasl.password": os.environ["${PASSWORD}"],
})
consumer.subscribe([${text(delivery.topic)}])
while True:
    message = consumer.poll(1)
    if message is None:
        continue
    if message.error():
        raise KafkaException(message.error())
    print(message.value().decode(), flush=True)`;

const node = (
  { kafka, topic, groupPrefix }: Delivery,
  id: string,
): string => `// npm install kafkajs, then: node matches.mjs
import { Kafka, logLevel } from "kafkajs";

const kafka = new Kafka({
  brokers: ${text(kafka['bootstrap.servers'].split(','))},
  ssl: ${/SSL/i.test(kafka['security.protocol'])},
  sasl: {
    mechanism: "scram-sha-512",
    username: ${text(kafka['sasl.username'] ?? 'YOUR-USER')},
    password: process.env.${PASSWORD},
  },
  logLevel: logLevel.WARN,
});
const consumer = kafka.consumer({ groupId: ${text(`${groupPrefix}${id}-node`)} });
process.once("SIGINT", () => consumer.disconnect());
await consumer.subscribe({ topics: [${text(topic)}], fromBeginning: true });
await consumer.run({ eachMessage: async ({ message }) => console.log(String(message.value)) });`;

export const CONSUMERS: Record<string, (delivery: Delivery, id: string) => string> = {
  kcat,
  Java: java,
  Python: python,
  Node: node,
};
