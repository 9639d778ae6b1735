import { pino } from 'pino';
import { expect } from 'vitest';
import { appendInOrder } from '../../shared/kafka/append-in-order.ts';
import { connectionFromProperties, KafkaClient, ownKafkaConnection } from '../../shared/kafka/client.ts';
import { follow } from '../../shared/kafka/follow.ts';
import { login } from './api.ts';
import { eventually } from './eventually.ts';

const log = pino({ level: 'silent' });

/** The answer's body, once its status is known to be a success. */
export async function ok(call) {
  const { status, body } = await call;
  expect(status, JSON.stringify(body)).toBeLessThan(300);
  return body;
}

/** The result of a backtest, reconciliation or the like, given the call that starts it. */
export async function answered(api, call) {
  const { status, body, headers } = await call;
  expect(status, JSON.stringify(body)).toBe(202);
  const inquiry = await eventually(async () => {
    const found = await ok(api.get(headers.get('location')));
    expect(['succeeded', 'failed']).toContain(found.status);
    return found;
  });
  expect(inquiry.error).toBeUndefined();
  return { id: inquiry.id, ...inquiry.result };
}

/** Runs `work` while these processes of a stack are frozen. */
export async function whileFrozen(pids, work) {
  for (const pid of pids) process.kill(pid, 'SIGSTOP');
  try {
    return await work();
  } finally {
    for (const pid of pids) process.kill(pid, 'SIGCONT');
  }
}

/** A running stack as its users reach it: through the API, and through Kafka with their own accounts. */
export async function connect(stack) {
  const { gatewayUrl, admin: credentials, kafka: properties } = stack.info();
  const closing = new AbortController();
  const clients = [];
  const openKafka = (settings) => {
    clients.push(new KafkaClient(connectionFromProperties(settings), 'test', log));
    return clients.at(-1);
  };
  const admin = await login(gatewayUrl, credentials);
  const kafka = openKafka(properties);
  const appender = kafka.openAppender();

  /** Follows topics from their start. The array that it returns grows as records arrive. */
  async function watch(client, topics, convert) {
    const records = [];
    const reader = client.openReader({ maxWaitMs: 2000 });
    for (const [topic, count] of await client.admin.partitionCounts(topics)) {
      for (let partition = 0; partition < count; partition++) {
        const position = { topic, partition, offset: 0, signal: closing.signal, log };
        // A test may delete the topic under its reader.
        follow(reader, position, (fetched) =>
          fetched.forEach((record) => void records.push(convert(record, partition))),
        ).catch(() => {});
      }
    }
    return records;
  }

  async function untilSucceeded({ job }) {
    const finished = await eventually(async () => {
      const { body } = await admin.get(`/v1/jobs/${job}`);
      expect(['succeeded', 'failed']).toContain(body.status);
      return body;
    });
    expect(finished.status, finished.error).toBe('succeeded');
  }

  return {
    admin,
    kafka,

    /** With Weir's own account, which may do anything. */
    asWeir() {
      clients.push(new KafkaClient(ownKafkaConnection(stack.env), 'test', log));
      return clients.at(-1);
    },

    openKafka,

    /** Objects are sent as JSON; text and bytes as they are. */
    produce(topic, partition, values) {
      const encode = (value) =>
        typeof value === 'string' || value instanceof Uint8Array ? value : JSON.stringify(value);
      const records = values.map((value) => ({ key: null, value: encode(value) }));
      return appendInOrder(appender, { topic, partition, signal: closing.signal, log }, records);
    },

    untilSucceeded,
    upload: async (path, table) => untilSucceeded(await ok(admin.put(path, table))),

    deadLetters: () =>
      watch(kafka, ['weir.dead-letters'], (record) => ({
        value: String(record.value()),
        ...record.headers(),
      })),

    async subscriber(id, grants = { scenarios: '*', tags: '*', subjectIds: 'plain' }, quotas = {}) {
      const account = await ok(admin.post('/v1/subscribers', { id, grants, quotas }));
      const api = await login(gatewayUrl, account);
      const status = (subscription) => ok(api.get(`/v1/subscriptions/${subscription}`));
      return {
        ...api,
        account,
        status,

        /** Resolves with the answers, once all are active. */
        async subscribe(...bodies) {
          const answers = await Promise.all(bodies.map((body) => ok(api.post('/v1/subscriptions', body))));
          for (const body of bodies)
            await eventually(async () => expect((await status(body.id)).status).toBe('active'));
          return answers;
        },

        /** The matches on these subscriptions' topics, read with only what the API returned. */
        matches(answers, convert = (record) => JSON.parse(String(record.value()))) {
          const client = openKafka({ ...answers[0].delivery.kafka, 'sasl.password': account.kafkaPassword });
          return watch(client, [...new Set(answers.map(({ delivery }) => delivery.topic))], convert);
        },
      };
    },

    /** Waits until the source has taken in this many events, and its clock has passed them all. */
    untilSettled: (source, events, timeout) =>
      eventually(async () => {
        expect(await ok(admin.get(`/v1/sources/${source}`))).toMatchObject({
          stalled: true,
          counts: { events },
        });
      }, timeout),

    async close() {
      closing.abort();
      await Promise.all(clients.map((client) => client.close()));
    },
  };
}

function canonical(value) {
  if (typeof value !== 'object' || value === null || Array.isArray(value)) return value;
  return Object.fromEntries(
    Object.keys(value)
      .sort()
      .map((key) => [key, canonical(value[key])]),
  );
}

/** Matches in a form that compares equal whatever their order and ids. */
export function comparable(matches) {
  return matches
    .map(({ subject, time, type, data }) => JSON.stringify(canonical({ subject, time, type, data })))
    .sort();
}

export const withoutRepeats = (matches) => [...new Map(matches.map((match) => [match.id, match])).values()];
