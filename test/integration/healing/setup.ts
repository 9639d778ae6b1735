import kafkajs from 'kafkajs';
import { afterAll, afterEach, beforeAll, expect, onTestFinished } from 'vitest';
import { ownKafkaConnection, securityOptions } from '../../../shared/kafka/connection.ts';
import { keepLogs, startCluster } from '../../chaos/cluster.ts';
import { Feed } from '../../chaos/feed.ts';
import { eventually } from '../../support/eventually.ts';
import { openKafka } from '../../support/gateway.ts';
import { ok, withoutRepeats } from '../../support/live.ts';

export const MAX_HELD = 500;
export const START_MS = Date.parse('2024-03-01T00:00:00Z');

export let cluster;
export let weir;
export let matcher;
/** Both with Weir's own account. The second is an independent client, to do what ours never would. */
export let kafka;
export let stock;

beforeAll(async () => {
  cluster = await startCluster({
    WEIR_SESSION_TIMEOUT_MS: 3000,
    WEIR_CHECKPOINT_INTERVAL_MS: 500,
    WEIR_MAX_HELD_MATCHES: MAX_HELD,
  });
  weir = cluster.weir;
  matcher = await cluster.addMatcher();
  kafka = openKafka(cluster.env);
  const connection = ownKafkaConnection(cluster.env);
  stock = new kafkajs.Kafka({
    brokers: connection.brokers,
    ...securityOptions(connection),
    connectionTimeout: 10_000,
    logLevel: kafkajs.logLevel.NOTHING,
  });
});

afterEach(({ task }) => {
  if (task.result?.state === 'fail') keepLogs(cluster.directory);
});

afterAll(async () => {
  await kafka?.close();
  await cluster?.stop();
});

export const range = (from, to) => Array.from({ length: to - from }, (_, index) => from + index);
export const eventAt = (n) => ({ user: `user-${n % 50}`, ts: START_MS + n * 1000, n });
export const numbersOf = (matches) => withoutRepeats(matches).map(({ data }) => data.event.n);
export const untilMatched = (matches, numbers) =>
  eventually(() => expect(numbersOf(matches).sort((a, b) => a - b)).toEqual(numbers));
export const sourceStatus = (id) => ok(weir.admin.get(`/v1/sources/${id}`));
export const alarmsAbout = async (id) =>
  (await ok(weir.admin.get('/v1/alarms'))).items.filter(({ message }) => message.includes(`(source ${id})`));

/** A subscriber with one subscription, `all`, to every event of a source. */
export async function listen(id, scenario) {
  const shop = await weir.subscriber(id);
  const answers = await shop.subscribe({ id: 'all', scenario });
  const read = () => shop.matches(answers);
  return { shop, read, topic: answers[0].delivery.topic, matches: await read() };
}

/** A topic, a source, an `event` scenario and a subscriber, all of one name. */
export async function addFeed(id, partitions = 1) {
  await weir.kafka.admin.ensureTopic({ name: id, partitions });
  const source = {
    topics: [id],
    subject: 'user',
    time: 'ts',
    timeFormat: 'epoch-ms',
    fields: { n: 'number' },
  };
  await ok(weir.admin.put(`/v1/sources/${id}`, { ...source, latenessSeconds: 0 }));
  await ok(weir.admin.put(`/v1/scenarios/${id}`, { source: id, kind: 'event' }));
  const send = (from, to, partition = 0) => weir.produce(id, partition, range(from, to).map(eventAt));
  return { ...(await listen(id, id)), send };
}

/** Events from number `from` on, to partition 0, until the test ends. */
export function keepSending(topic, from) {
  const feed = new Feed(weir.kafka, { topic, partitions: 1, eventAt: (n) => eventAt(from + n) });
  onTestFinished(() => feed.close());
  feed.flow(50);
  return feed;
}

export async function whileMatcherIsStopped(work) {
  await matcher.end('SIGTERM');
  await work().finally(() => matcher.start());
}

export async function connected(client) {
  await client.connect();
  onTestFinished(() => client.disconnect());
  return client;
}
