import { createHook } from 'node:async_hooks';
import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { connect } from 'node:net';
import { pipeline } from 'node:stream';
import { createServer } from 'node:tls';
import kafkajs from 'kafkajs';
import { pino } from 'pino';
import { afterAll, afterEach, beforeAll, describe, expect, test, vi } from 'vitest';
import {
  type KafkaAdmin,
  KafkaClient,
  type KafkaConnection,
  ownKafkaConnection,
} from '../../shared/kafka/client.ts';
import { securityOptions } from '../../shared/kafka/connection.ts';
import { consumeTopics } from '../../shared/kafka/consume.ts';
import { follow, readToEnd } from '../../shared/kafka/follow.ts';
import {
  type Appender,
  OffsetOutOfRangeError,
  TopicReplacedError,
  UnknownTopicError,
} from '../../shared/kafka/log.ts';
import { BrokerSocket } from '../../shared/kafka/sockets.ts';
import { retry } from '../../shared/runtime/retry.ts';
import { startServers, type TestServers } from '../support/servers.ts';

const log = pino({ level: 'silent' });
const signal = new AbortController().signal;
const range = (count) => Array.from({ length: count }, (_, index) => index);
const records = (...values) => values.map((value) => ({ key: null, value }));
const until = (check) => vi.waitFor(check, { timeout: 40_000, interval: 20 });

let servers: TestServers;
let connection: KafkaConnection;
let kafka: KafkaClient;
let admin: KafkaAdmin;
let appender: Appender;
/** An independent client, to write what ours never would. */
let stock: kafkajs.Kafka;
let names = 0;
const cleanUps = [];

/** Lets a test watch or break one client's requests on their way to the real broker. */
const taps = new Map();
const realSend = BrokerSocket.prototype.exchange;
BrokerSocket.prototype.exchange = function (exchange) {
  const send = () => realSend.call(this, exchange);
  return taps.get(this.clientId)?.(exchange.request, send) ?? send();
};

function newClient(tap?, overrides = {}) {
  const clientId = `client-${names++}`;
  taps.set(clientId, tap);
  const client = new KafkaClient({ ...connection, ...overrides }, clientId, log);
  cleanUps.push(() => client.close());
  return client;
}

function countingClient(apiName) {
  const sent = [];
  const client = newClient((request) => {
    if (request.apiName === apiName) sent.push(request);
  });
  return { client, sent };
}

async function newTopic(partitions = 1, configs = {}) {
  const name = `topic-${names++}`;
  await admin.ensureTopic({ name, partitions, configs });
  return name;
}

async function stockProducer(options) {
  const producer = stock.producer({ createPartitioner: kafkajs.Partitioners.DefaultPartitioner, ...options });
  await producer.connect();
  cleanUps.push(() => producer.disconnect());
  return producer;
}

/** Until the calling test ends. */
async function setBrokerConfig(name, value) {
  const stockAdmin = stock.admin();
  const alter = (configEntries) =>
    stockAdmin.alterConfigs({
      resources: [{ type: kafkajs.ConfigResourceTypes.BROKER, name: '1', configEntries }],
    });
  await stockAdmin.connect();
  await alter([{ name, value }]);
  cleanUps.push(() => alter([]).finally(() => stockAdmin.disconnect()));
}

async function openTransaction(topic, messages, transactionalId = `transaction-${names++}`) {
  const transaction = await (await stockProducer({ transactionalId })).transaction();
  await transaction.send({ topic, messages });
  return transaction;
}

function valuesIn(fetched, pick = (record) => String(record.value())) {
  const values = [];
  fetched.forEach((record) => {
    values.push(pick(record));
  });
  return values;
}

async function readAll(topic, { partition = 0, offset = 0, pick = undefined, ...limits } = {}) {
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

describe('admin', () => {
  test('topics are made, grown and deleted, each as often as asked', async () => {
    const spec = { name: 'lifecycle', partitions: 2 };
    await Promise.all([admin.ensureTopic(spec), admin.ensureTopic(spec)]);
    await appender.append('lifecycle', 1, records('a'));
    await admin.addPartitions('lifecycle', 3);
    await admin.addPartitions('lifecycle', 3);
    await appender.append('lifecycle', 2, records('b', 'c'));
    expect(await admin.partitionCounts(['lifecycle', 'missing'])).toEqual(new Map([['lifecycle', 3]]));
    expect((await admin.offsets('lifecycle')).map(({ endOffset }) => endOffset)).toEqual([0, 1, 2]);
    expect(await admin.listTopics()).toContain('lifecycle');
    await admin.deleteTopics(['lifecycle', 'missing']);
    expect(await admin.listTopics()).not.toContain('lifecycle');
    await expect(admin.offsets('lifecycle')).rejects.toThrow(UnknownTopicError);
    await expect(admin.ensureTopic({ ...spec, configs: { 'no.such': '1' } })).rejects.toThrow('no.such');
  });

  test('offsets are committed for a group with no members', async () => {
    const topic = await newTopic(3);
    expect(await admin.groupOffsets('lag', topic)).toEqual(new Map());
    await admin.commitGroupOffsets('lag', [
      { topic, partition: 0, offset: 0 },
      { topic, partition: 2, offset: 2 ** 40 },
    ]);
    expect(Object.fromEntries(await admin.groupOffsets('lag', topic))).toEqual({ 0: 0, 2: 2 ** 40 });
  });

  test('an account reads what its ACLs allow, until they or its password are taken away', async () => {
    const [mine, theirs] = await Promise.all([newTopic(), newTopic()]);
    await appender.append(mine, 0, [{ key: 'k', value: 'hello', headers: { h: 'é' } }]);
    await admin.setScramPassword('ada', 'first');
    const read = { principal: 'User:ada', operation: 'read' };
    const acls = [
      { ...read, resourceType: 'topic', name: mine, pattern: 'literal' },
      { ...read, resourceType: 'group', name: 'ada-', pattern: 'prefixed' },
    ];
    await admin.allow(acls);
    expect(new Set(await admin.listAcls('User:ada'))).toEqual(new Set(acls));

    const ada = { username: 'ada', password: 'first' };
    const readAs = (account, topic) => newClient(undefined, account).openReader().read(topic, 0, 0);
    await expect(readAs(ada, theirs)).rejects.toThrow('TOPIC_AUTHORIZATION_FAILED');
    const stop = new AbortController();
    const options = { topics: [mine], groupId: 'ada-1', fromBeginning: true, signal: stop.signal };
    await consumeTopics({ ...connection, ...ada }, options, (record) => stop.abort(record));
    expect(stop.signal.reason).toMatchObject({ offset: 0, value: Buffer.from('hello'), headers: { h: 'é' } });
    expect(await admin.groupOffsets('ada-1', mine)).toEqual(new Map([[0, 1]]));

    await expect(admin.removeAcls({})).rejects.toThrow('name a principal');
    await admin.removeAcls({ principal: 'User:ada', resourceType: 'topic' });
    expect(await admin.listAcls('User:ada')).toEqual([acls[1]]);
    await expect(readAs(ada, mine)).rejects.toThrow('TOPIC_AUTHORIZATION_FAILED');

    const second = { ...ada, password: 'second' };
    await admin.setScramPassword('ada', 'second');
    await until(() => expect(readAs(ada, mine)).rejects.toThrow('authentication failed'));
    await expect(readAs(second, mine)).rejects.toThrow('TOPIC_AUTHORIZATION_FAILED');
    await admin.deleteScramUser('ada');
    await admin.deleteScramUser('ada');
    await until(() => expect(readAs(second, mine)).rejects.toThrow('authentication failed'));
  });
});

test('TLS trusts the given authority, and no other', async () => {
  const request =
    'req -x509 -newkey rsa:2048 -nodes -keyout - -subj /CN=weir -addext subjectAltName=IP:127.0.0.1';
  const pem = execFileSync('openssl', request.split(' '), { encoding: 'utf8', stdio: 'pipe' });
  const [host, port] = connection.brokers[0].split(':');
  const proxy = createServer({ key: pem, cert: pem }, (socket) =>
    pipeline(socket, connect(Number(port), host), socket, () => {}),
  );
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  cleanUps.push(() => proxy.close());
  const secure = { brokers: [`127.0.0.1:${proxy.address().port}`], securityProtocol: 'SASL_SSL' };
  const topic = await newTopic();
  const caPem = pem.slice(pem.indexOf('-----BEGIN CERTIFICATE'));
  expect(await newClient(undefined, { ...secure, caPem }).admin.listTopics()).toContain(topic);
  await expect(newClient(undefined, secure).admin.listTopics()).rejects.toThrow(/self.signed/);
});

describe('appender', () => {
  test('kafkajs fault: thousands of appends over many partitions take one request, and keep their order', async () => {
    const topics = await Promise.all([newTopic(50), newTopic(50)]);
    const { client, sent } = countingClient('Produce');
    const batching = client.openAppender();
    await Promise.all(range(5000).map((n) => batching.append(topics[n % 2], (n >> 1) % 50, records(`${n}`))));
    expect(sent).toHaveLength(1);
    expect(await readAll(topics[1], { partition: 3 })).toEqual(range(50).map((n) => `${n * 100 + 7}`));
  });

  test('an oversized call fails alone', async () => {
    const topic = await newTopic(1, { 'max.message.bytes': '1000000' });
    const sizes = [10, 2_000_000, 600_000, 600_001, 20];
    const outcomes = await Promise.allSettled(
      sizes.map((size) => appender.append(topic, 0, records(Buffer.alloc(size)))),
    );
    expect(outcomes.map(({ reason }) => reason?.code)).toEqual([
      undefined,
      10,
      undefined,
      undefined,
      undefined,
    ]);
    expect(await readAll(topic, { pick: (record) => record.value().length })).toEqual([
      10, 600_000, 600_001, 20,
    ]);
  });

  test('kafkajs fault: the send after one that failed but was stored is not lost', async () => {
    const topic = await newTopic();
    let answersToLose = 1;
    const unlucky = newClient(async ({ apiName }, send) => {
      const answer = await send();
      if (apiName === 'Produce' && answersToLose-- > 0) throw new Error('answer lost');
      return answer;
    }).openAppender();
    await expect(unlucky.append(topic, 0, records('first'))).rejects.toThrow('answer lost');
    await unlucky.append(topic, 0, records('second'));
    expect(await readAll(topic)).toEqual(['first', 'second']);
  });

  test('kafkajs fault: a deleted topic breaks no other, and works again once it is back', async () => {
    const [gone, kept] = await Promise.all([newTopic(), newTopic()]);
    const client = newClient();
    const writer = client.openAppender();
    const reader = client.openReader({ maxWaitMs: 20 });
    await Promise.all([gone, kept].map((topic) => writer.append(topic, 0, records('before'))));
    await admin.deleteTopics([gone]);
    const outcomes = await Promise.allSettled(
      [gone, kept, 'not a name'].flatMap((topic) => [
        writer.append(topic, 0, records('after')),
        reader.read(topic, 0, 0),
      ]),
    );
    expect(outcomes.map(({ reason }) => reason?.constructor.name ?? 'ok').join()).toBe(
      'UnknownTopicError,UnknownTopicError,ok,ok,KafkaError,KafkaError',
    );
    await expect(writer.append(kept, 9, records('x'))).rejects.toThrow(UnknownTopicError);
    await admin.ensureTopic({ name: gone, partitions: 1 });
    await writer.append(gone, 0, records('back'));
    expect([await readAll(kept), await readAll(gone)]).toEqual([['before', 'after'], ['back']]);
  });
});

describe('reader', () => {
  test('kafkajs fault: overlapping aborted transactions stay hidden', async () => {
    const topic = await newTopic();
    const first = await openTransaction(topic, [{ value: 'aborted 1' }]);
    const second = await openTransaction(topic, [{ value: 'aborted 2' }]);
    const third = await openTransaction(topic, [{ value: 'committed' }]);
    await second.send({ topic, messages: [{ value: 'aborted 3' }] });
    // The broker lists them in the order of their aborts, which here is not that of their starts.
    await second.abort();
    await first.send({ topic, messages: [{ value: 'aborted 4' }] });
    await appender.append(topic, 0, records('plain'));
    await first.abort();
    await third.commit();
    expect(await readAll(topic)).toEqual(['committed', 'plain']);
    expect(await readAll(topic, { maxPartitionBytes: 1 })).toEqual(['committed', 'plain']);
  });

  test('kafkajs fault: a key of four zero bytes is not taken for an abort marker', async () => {
    const topic = await newTopic();
    const key = Buffer.alloc(4);
    await (await openTransaction(topic, [{ value: 'x' }, { key, value: 'y' }, { value: 'z' }])).abort();
    await (await openTransaction(topic, [{ key, value: 'committed' }])).commit();
    expect(await readAll(topic)).toEqual(['committed']);
  });

  test('kafkajs fault: a fetch that holds only an empty compacted batch moves on', async () => {
    const topic = await newTopic(1, {
      'cleanup.policy': 'compact',
      'min.cleanable.dirty.ratio': '0',
      'segment.ms': '1',
    });
    // The cleaner keeps the header of an idempotent producer's last batch.
    await (await stockProducer({ idempotent: true })).send({ topic, messages: [{ key: 'k', value: 'old' }] });
    await appender.append(topic, 0, [{ key: 'k', value: 'new' }]);
    const brokers = stock.admin();
    await brokers.connect();
    cleanUps.push(() => brokers.disconnect());
    const name = String((await brokers.describeCluster()).brokers[0].nodeId);
    const configEntries = [{ name: 'log.cleaner.backoff.ms', value: '300' }];
    await brokers.alterConfigs({
      resources: [{ type: kafkajs.ConfigResourceTypes.BROKER, name, configEntries }],
    });

    const reader = newClient().openReader({ maxPartitionBytes: 1 });
    await until(async () => {
      await appender.append(topic, 0, [{ key: 'roll', value: '' }]);
      const fetched = await reader.read(topic, 0, 0);
      expect([valuesIn(fetched), fetched.nextOffset]).toEqual([[], 1]);
    });
    expect(valuesIn(await reader.read(topic, 0, 1))).toEqual(['new']);
  });

  test.each(['gzip', 'snappy', 'lz4', 'zstd'])('reads what the broker compressed with %s', async (codec) => {
    const topic = await newTopic(1, { 'compression.type': codec });
    const values = range(4000).map((n) => `{"n":${n},"pad":"${'x'.repeat(n % 200)}"}`);
    await appender.append(topic, 0, records(...values));
    await appender.append(topic, 0, records('lone'));
    let storedBytes = 0;
    const reader = newClient(async ({ apiName }, send) => {
      const answer = await send();
      if (apiName === 'Fetch') storedBytes = [...answer.values()][0].batches.length;
      return answer;
    }).openReader();
    expect(valuesIn(await reader.read(topic, 0, 5))).toEqual([...values.slice(5), 'lone']);
    expect(storedBytes).toBeLessThan(values.join('').length / 3);
  });

  test("append time replaces the producer's", async () => {
    const topics = await Promise.all([
      newTopic(),
      newTopic(1, { 'message.timestamp.type': 'LogAppendTime' }),
    ]);
    const producer = await stockProducer({});
    const startMs = Date.now();
    const messages = ['1000', '5000'].map((timestamp) => ({ value: '', timestamp }));
    for (const topic of topics) await producer.send({ topic, messages });
    const [created, appended] = await Promise.all(
      topics.map((topic) => readAll(topic, { pick: (it) => it.timestampMs })),
    );
    expect(created).toEqual([1000, 5000]);
    expect(appended[0]).toBeGreaterThanOrEqual(startMs);
    expect(appended[1]).toBe(appended[0]);
  });

  test('it is caught up only when nothing lies beyond, not even an open transaction', async () => {
    const topic = await newTopic();
    const reader = newClient().openReader({ maxWaitMs: 100, maxPartitionBytes: 100 });
    await appender.append(topic, 0, records('a'));
    await appender.append(topic, 0, records('b'));
    expect(await reader.read(topic, 0, 0)).toMatchObject({ nextOffset: 1, caughtUp: false });
    expect(await reader.read(topic, 0, 1)).toMatchObject({ nextOffset: 2, caughtUp: true });
    const askedMs = Date.now();
    const idle = await reader.read(topic, 0, 2);
    expect(idle).toMatchObject({ nextOffset: 2, caughtUp: true });
    expect(idle.requestedAtMs).toBeGreaterThanOrEqual(askedMs);
    expect(idle.requestedAtMs).toBeLessThan(Date.now() - 50);
    const transaction = await openTransaction(topic, [{ value: 'open' }]);
    expect(await reader.read(topic, 0, 2)).toMatchObject({ nextOffset: 2, caughtUp: false });
    expect(await admin.partitionOffsets(topic, 0)).toMatchObject({ endOffset: 3 });
    await transaction.abort();
    expect(await readToEnd(reader, { topic, partition: 0, offset: 2, signal, log }, () => {})).toBe(4);
  });

  test('an offset out of range is an error, never a jump', async () => {
    const topic = await newTopic();
    await appender.append(topic, 0, records('a', 'b', 'c'));
    await admin.trim(topic, 0, 2);
    await admin.trim(topic, 0, 1);
    await admin.trim(topic, 0, -1);
    for (const offset of [1, 4]) {
      const error = await readAll(topic, { offset }).catch((it) => it);
      expect(error).toBeInstanceOf(OffsetOutOfRangeError);
      expect(error).toMatchObject({ earliestOffset: 2, endOffset: 3 });
    }
    expect(await readAll(topic, { offset: 2 })).toEqual(['c']);
  });

  test('an offset of a deleted topic is refused by its successor, and an out-of-date client refuses no other', async () => {
    const topic = await newTopic();
    await appender.append(topic, 0, records('old'));
    const outOfDate = newClient().openReader();
    const { topicId: oldId } = await outOfDate.read(topic, 0, 0);
    await admin.deleteTopics([topic]);
    await admin.ensureTopic({ name: topic, partitions: 1 });
    await appender.append(topic, 0, records('a', 'b'));

    const reader = newClient().openReader();
    await expect(reader.read(topic, 0, 1, oldId)).rejects.toThrow(TopicReplacedError);
    const { topicId } = await reader.read(topic, 0, 0);
    expect(valuesIn(await outOfDate.read(topic, 0, 1, topicId))).toEqual(['b']);
  });

  test('a broker that knows no topic ids is still read', async () => {
    const topic = await newTopic();
    await appender.append(topic, 0, records('a'));
    const client = newClient((request, send) => {
      if (request.apiName !== 'ApiVersions') return;
      const lower = (entry) => (entry.apiKey === 3 ? { ...entry, maxVersion: 9 } : entry);
      return send().then((answer) => ({ ...answer, apiVersions: answer.apiVersions.map(lower) }));
    });
    const fetched = await client.openReader().read(topic, 0, 0, 'an id from elsewhere');
    expect([valuesIn(fetched), fetched.topicId]).toEqual([['a'], undefined]);
  });

  test('reads share a fetch, and one partition is read at two offsets at once', async () => {
    const topics = await Promise.all([newTopic(3), newTopic(3)]);
    const places = range(6).map((n) => [topics[n % 2], n >> 1]);
    await Promise.all(places.map((place, n) => appender.append(...place, records('a', `${n}`))));
    const { client, sent } = countingClient('Fetch');
    const reader = client.openReader();
    const all = await Promise.all([
      ...places.map((place) => reader.read(...place, 1)),
      reader.read(...places[0], 0),
    ]);
    expect(all.map((fetched) => valuesIn(fetched).join())).toEqual(['0', '1', '2', '3', '4', '5', 'a,0']);
    expect(sent).toHaveLength(2);
  });

  test('a batch above the size limit is not starved by a busy partition', async () => {
    const topic = await newTopic(2);
    for (const n of range(20)) await appender.append(topic, 0, records(`${n}`));
    await appender.append(topic, 1, records('x'.repeat(5000)));
    const reader = newClient().openReader({ maxPartitionBytes: 100 });
    const order = [];
    const readPartition = (partition) =>
      readToEnd(reader, { topic, partition, offset: 0, signal, log }, (fetched) => {
        order.push(...valuesIn(fetched, () => partition));
      });
    await Promise.all([0, 1].map(readPartition));
    expect(order).toHaveLength(21);
    expect(order.indexOf(1)).toBeLessThan(3);
  });

  test("a busy partition's next read does not wait behind a quiet one's long poll", async () => {
    const topic = await newTopic(2);
    for (const n of range(10)) await appender.append(topic, 0, records(`${n}`));
    // One long poll would outlast the test. The clock stands still, so that a stall cannot start one.
    const clock = vi.spyOn(performance, 'now').mockReturnValue(1);
    cleanUps.push(() => clock.mockRestore());
    const reader = newClient().openReader({ maxWaitMs: 600_000, maxPartitionBytes: 1 });
    const stop = new AbortController();
    const seen = [];
    const followPartition = (partition) =>
      follow(reader, { topic, partition, offset: 0, signal: stop.signal, log }, async (fetched) => {
        seen.push(...valuesIn(fetched));
        if (seen.length === 10) stop.abort();
        if (partition === 0) await new Promise((resolve) => setTimeout(resolve, 3));
      });
    await Promise.all([1, 0].map(followPartition));
    expect(seen).toEqual(range(10).map(String));
  });

  test('closing rejects a read in the middle of its poll', async () => {
    const { client, sent } = countingClient('Fetch');
    const reader = client.openReader({ maxWaitMs: 600_000 });
    const read = reader.read(await newTopic(), 0, 0);
    await until(() => expect(sent).toHaveLength(1));
    await Promise.all([expect(read).rejects.toThrow('closed'), reader.close()]);
  });
});

describe('fenced writer', () => {
  test('a new writer fences the old, which stays dead and fences nobody', async () => {
    const topic = await newTopic();
    const old = await newClient().openFencedWriter('fence', topic, 0);
    expect(await old.commit(records('a', 'b'))).toEqual({ nextOffset: 2 });
    expect(await old.commit(records('c'))).toEqual({ nextOffset: 4 });
    const owner = await newClient().openFencedWriter('fence', topic, 0);
    for (const value of ['zombie', 'again']) {
      await expect(old.commit(records(value))).rejects.toThrow('INVALID_PRODUCER_EPOCH');
    }
    expect(await owner.commit([])).toEqual({ nextOffset: 5 });
    await owner.commit(records('d'));
    expect(await readAll(topic)).toEqual(['a', 'b', 'c', 'd']);
  });

  test('a commit that fails halfway leaves nothing, and the next writer opens on a finished log', async () => {
    const topic = await newTopic();
    let produces = 0;
    const client = newClient(({ apiName }) =>
      apiName === 'Produce' && ++produces === 2 ? Promise.reject(new Error('cut off')) : undefined,
    );
    const writer = await client.openFencedWriter('halfway', topic, 0);
    await expect(writer.commit(records(Buffer.alloc(600_000), Buffer.alloc(600_000)))).rejects.toThrow(
      'cut off',
    );
    await expect(writer.commit(records('later'))).rejects.toThrow('cut off');
    await client.openFencedWriter('halfway', topic, 0);
    const fetched = await client.openReader().read(topic, 0, 0);
    expect([valuesIn(fetched), fetched.nextOffset, fetched.caughtUp]).toEqual([[], 2, true]);
  });

  test('broker fault: a commit whose marker is dropped is not acknowledged, and the next writer aborts it', async () => {
    const topic = await newTopic();
    // The state that the fault leaves: the partition has a transaction open, and its coordinator has none.
    await setBrokerConfig('transaction.partition.verification.enable', 'false');
    let isCoordinatorSkipped = false;
    const answers = {
      AddPartitionsToTxn: { errors: [{ partitionErrors: [{ errorCode: 0 }] }] },
      EndTxn: { errorCode: 0 },
    };
    const client = newClient(({ apiName }) =>
      isCoordinatorSkipped && apiName in answers ? Promise.resolve(answers[apiName]) : undefined,
    );
    const writer = await until(async () => {
      isCoordinatorSkipped = false;
      const opened = await client.openFencedWriter('unmarked', topic, 0);
      isCoordinatorSkipped = true;
      await expect(opened.commit(records('unmarked'))).rejects.toThrow('has not reached');
      return opened;
    });
    await writer.close();
    expect((await kafka.openReader({ maxWaitMs: 20 }).read(topic, 0, 0)).caughtUp).toBe(false);

    const next = await newClient().openFencedWriter('unmarked', topic, 0);
    expect(await readAll(topic)).toEqual([]);
    await next.commit(records('marked'));
    expect(await readAll(topic)).toEqual(['marked']);
  });

  test('100 MB, with one record of 16 MB, go in one transaction', async () => {
    const topic = await newTopic(1, { 'max.message.bytes': String(17 * 2 ** 20) });
    const block = randomBytes(10_000);
    const values = range(8400).map((n) => (n === 100 ? randomBytes(16 * 2 ** 20) : block));
    const writer = await newClient().openFencedWriter('large', topic, 0);
    expect(await writer.commit(records(...values))).toEqual({ nextOffset: 8400 });
    const same = await readAll(topic, { pick: (record) => record.value().equals(values[record.offset]) });
    expect(same).toEqual(values.map(() => true));
  });
});

describe('group', () => {
  function join(groupId, { tap = undefined, resources = { shards: 6 }, onRevoked = async () => {} } = {}) {
    const held = new Set();
    const revoked = [];
    const member = newClient(tap).joinGroup({
      groupId,
      sessionTimeoutMs: 3000,
      resources: () => resources,
      onAssigned: ({ resource, partition }) => held.add(`${resource} ${partition}`),
      async onRevoked({ resource, partition }, how) {
        revoked.push(how);
        await onRevoked();
        held.delete(`${resource} ${partition}`);
      },
    });
    return { member, held, revoked };
  }
  const unitOf = (name) => ({ resource: name.split(' ')[0], partition: Number(name.split(' ')[1]) });
  const untilHolding = (members, counts) =>
    until(() => expect(members.map(({ held }) => held.size)).toEqual(counts));

  test('only the units that move are revoked, and they move only once let go', async () => {
    let letGo = () => {};
    const released = new Promise((resolve) => {
      letGo = resolve;
    });
    cleanUps.push(letGo);
    const a = join('handover', { onRevoked: () => released });
    await untilHolding([a], [6]);
    const resources = { shards: 6 };
    const b = join('handover', { resources });
    await until(() => expect(a.revoked).toHaveLength(3));

    // A slow handover holds up no other change.
    resources.source = 2;
    b.member.rejoin();
    await untilHolding([a, b], [6, 2]);
    expect([...b.held]).toEqual(['source 0', 'source 1']);
    expect(await Promise.all([...a.held].map((name) => a.member.confirm(unitOf(name))))).not.toContain(false);

    letGo();
    await untilHolding([a, b], [3, 5]);
    expect(new Set([...a.held, ...b.held]).size).toBe(8);
    expect([a.revoked, b.revoked]).toEqual([['handover', 'handover', 'handover'], []]);
    expect(await a.member.confirm(unitOf([...b.held].at(-1)))).toBe(false);

    await b.member.leave();
    expect(b.revoked).toEqual(range(5).map(() => 'handover'));
    await untilHolding([a, b], [6, 0]);
    expect(a.revoked).toHaveLength(3);
  });

  test('a member that falls silent is replaced, learns that it has lost, and joins again', async () => {
    let cutOff = false;
    const a = join('silent', { tap: () => (cutOff ? Promise.reject(new Error('cut off')) : undefined) });
    const b = join('silent');
    await untilHolding([a, b], [3, 3]);
    const unit = unitOf([...a.held][0]);
    a.revoked.length = 0;
    cutOff = true;
    await expect(a.member.confirm(unit)).rejects.toThrow('cut off');
    await untilHolding([a, b], [3, 6]);
    cutOff = false;
    expect(await a.member.confirm(unit)).toBe(false);
    await until(() => expect(a.revoked).toEqual(['lost', 'lost', 'lost']));
    await untilHolding([a, b], [3, 3]);
  });

  test('a member that cannot reach the coordinator for many sessions gives up its units', async () => {
    let cutOff = false;
    const a = join('alone', { tap: () => (cutOff ? Promise.reject(new Error('cut off')) : undefined) });
    await untilHolding([a], [6]);
    cutOff = true;
    await expect(a.member.confirm(unitOf('shards 0'))).rejects.toThrow('cut off');
    const now = performance.now.bind(performance);
    const clock = vi.spyOn(performance, 'now').mockImplementation(() => now() + 60_000);
    await untilHolding([a], [0]).finally(() => clock.mockRestore());
    expect(a.revoked).toEqual(range(6).map(() => 'lost'));
    cutOff = false;
    await untilHolding([a], [6]);
  });

  test('after the broker is killed, everything works again and nothing acknowledged is lost', async () => {
    const topic = await newTopic();
    const a = join('restart');
    const stop = new AbortController();
    const seen = [];
    const options = { topic, partition: 0, offset: 0, signal: stop.signal, log };
    const following = follow(newClient().openReader(), options, (fetched) => {
      seen.push(...valuesIn(fetched));
    });
    await appender.append(topic, 0, records('before'));
    await untilHolding([a], [6]);

    await servers.restart('kafka');
    const eventually = (attempt) => retry({ what: 'recover', signal, log }, attempt);
    await eventually(() => appender.append(topic, 0, records('after')));
    const writer = await eventually(() => kafka.openFencedWriter('restart', topic, 0));
    await writer.commit(records('fenced'));
    await until(() => expect(seen).toEqual(['before', 'after', 'fenced']));
    await until(async () => expect(await a.member.confirm(unitOf('shards 0'))).toBe(true));
    stop.abort();
    await following;
  });
});

describe('resources', () => {
  test('kafkajs fault: an idle connection sets no timers', async () => {
    await newClient().admin.listTopics();
    let timers = 0;
    const hook = createHook({
      init(_id, type) {
        if (type === 'Timeout') timers++;
      },
    });
    await new Promise((resolve) => {
      setTimeout(resolve, 200);
      hook.enable();
    });
    hook.disable();
    // The test runner may set one of its own.
    expect(timers).toBeLessThan(3);
  });

  test('closing leaves no socket or timer', async () => {
    const topic = await newTopic();
    const open = () => process.getActiveResourcesInfo().filter((type) => /TCP|Timeout/.test(type)).length;
    const before = open();
    const client = newClient();
    await client.openAppender().append(topic, 0, records('a'));
    await client.openFencedWriter('closing', topic, 0);
    const read = client.openReader({ maxWaitMs: 600_000 }).read(topic, 0, 1);
    client.joinGroup({ groupId: 'closing', sessionTimeoutMs: 3000, resources: () => ({}) });
    await client.admin.offsets(topic);
    expect(open()).toBeGreaterThan(before + 3);
    await Promise.all([expect(read).rejects.toThrow('closed'), client.close()]);
    await new Promise((resolve) => setTimeout(resolve, 200));
    expect(open()).toBeLessThanOrEqual(before);
    await expect(client.admin.listTopics()).rejects.toThrow('closed');
  });
});
