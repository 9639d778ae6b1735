import kafkajs from 'kafkajs';
import { pino } from 'pino';
import { afterAll, afterEach, beforeAll, vi } from 'vitest';
import {
  type KafkaAdmin,
  KafkaClient,
  type KafkaConnection,
  ownKafkaConnection,
} from '../../../shared/kafka/client.ts';
import { securityOptions } from '../../../shared/kafka/connection.ts';
import { readToEnd } from '../../../shared/kafka/follow.ts';
import type { Appender } from '../../../shared/kafka/log.ts';
import { BrokerSocket } from '../../../shared/kafka/sockets.ts';
import { startServers, type TestServers } from '../../support/servers.ts';

export const log = pino({ level: 'silent' });
export const signal = new AbortController().signal;
export const range = (count) => Array.from({ length: count }, (_, index) => index);
export const records = (...values) => values.map((value) => ({ key: null, value }));
export const until = (check) => vi.waitFor(check, { timeout: 40_000, interval: 20 });

export let servers: TestServers;
export let connection: KafkaConnection;
export let kafka: KafkaClient;
export let admin: KafkaAdmin;
export let appender: Appender;
/** An independent client, to write what ours never would. */
export let stock: kafkajs.Kafka;
let nameCount = 0;
export const newName = (kind) => `${kind}-${nameCount++}`;
export const cleanUps = [];

/** Lets a test watch or break one client's requests on their way to the real broker. */
const taps = new Map();
const realSend = BrokerSocket.prototype.exchange;
BrokerSocket.prototype.exchange = function (exchange) {
  const send = () => realSend.call(this, exchange);
  return taps.get(this.clientId)?.(exchange.request, send) ?? send();
};

export function newClient(tap?, overrides = {}) {
  const clientId = newName('client');
  taps.set(clientId, tap);
  const client = new KafkaClient({ ...connection, ...overrides }, clientId, log);
  cleanUps.push(() => client.close());
  return client;
}

export function countingClient(apiName) {
  const sent = [];
  const client = newClient((request) => {
    if (request.apiName === apiName) sent.push(request);
  });
  return { client, sent };
}

export async function newTopic(partitions = 1, configs = {}) {
  const name = newName('topic');
  await admin.ensureTopic({ name, partitions, configs });
  return name;
}

export function valuesIn(fetched, pick = (record) => String(record.value())) {
  const values = [];
  fetched.forEach((record) => {
    values.push(pick(record));
  });
  return values;
}

export async function readAll(topic, { partition = 0, offset = 0, pick = undefined, ...limits } = {}) {
  const reader = kafka.openReader({ maxWaitMs: 20, ...limits });
  const chunks = [];
  await readToEnd(reader, { topic, partition, offset, signal, log }, (fetched) => {
    chunks.push(valuesIn(fetched, pick));
  }).finally(() => reader.close());
  return chunks.flat();
}

beforeAll(async () => {
  servers = await startServers({ only: ['kafka'] });
  connection = ownKafkaConnection(servers.env);
  kafka = new KafkaClient(connection, 'test', log);
  admin = kafka.admin;
  appender = kafka.openAppender();
  stock = new kafkajs.Kafka({
    brokers: connection.brokers,
    ...securityOptions(connection),
    connectionTimeout: 10_000,
    retry: { initialRetryTime: 50, retries: 10 },
    logLevel: kafkajs.logLevel.NOTHING,
  });
});

afterEach(() => Promise.all(cleanUps.splice(0).map((cleanUp) => cleanUp())));

afterAll(async () => {
  await kafka?.close();
  await servers?.stop();
});
