import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { InputError } from '../../shared/input-error.ts';
import { connectionFromProperties } from '../../shared/kafka/connection.ts';
import { consumeTopics } from '../../shared/kafka/consume.ts';
import { AVRO_CONTENT_TYPE, avroMatchToJson } from '../../shared/model/match-avro.ts';
import { subscriberAccess } from './access.ts';
import type { AccessOptions } from './access-options.ts';

export interface ConsumeOptions extends AccessOptions {
  fromBeginning?: boolean;
  count?: number;
}

/** The part of a subscription's answer that its reader needs. */
export interface Subscribed {
  status: string;
  reason?: string;
  delivery: { topic: string; kafka: Record<string, string>; groupPrefix: string };
}

/** Prints a subscription's matches as JSON Lines, until there are `count` of them. */
export async function printMatches(id: string, options: ConsumeOptions): Promise<void> {
  const { api, kafkaPassword } = subscriberAccess(options);
  if (!kafkaPassword) {
    throw new InputError("Set WEIR_KAFKA_SUBSCRIBER_PASSWORD to the subscriber's kafkaPassword.");
  }
  const path = `/v1/subscriptions/${encodeURIComponent(id)}`;
  const { status, reason, delivery } = await api.call<Subscribed>('GET', path);
  if (reason !== undefined) console.error(`"${id}" is ${status}: ${reason}`);

  const connection = connectionFromProperties({ ...delivery.kafka, 'sasl.password': kafkaPassword });
  const enough = new AbortController();
  const reading = {
    topics: [delivery.topic],
    // A group of its own, so that it takes no partition from the subscriber's real consumers.
    groupId: `${delivery.groupPrefix}consume-${randomUUID()}`,
    fromBeginning: options.fromBeginning ?? false,
    signal: enough.signal,
  };
  let printedCount = 0;
  try {
    await consumeTopics(connection, reading, async ({ value, headers }) => {
      const isAvro = value !== null && headers['content-type'] === AVRO_CONTENT_TYPE;
      const text = isAvro ? avroMatchToJson(value) : String(value);
      if (enough.signal.aborted || JSON.parse(text).source !== `/subscriptions/${id}`) return;
      if (++printedCount === options.count) enough.abort();
      if (!process.stdout.write(`${text}\n`)) await once(process.stdout, 'drain');
    });
  } catch (error) {
    const where = `${delivery.topic} at ${connection.brokers.join()}`;
    throw new InputError(`Cannot read ${where}: ${(error as Error).message}`);
  }
}
