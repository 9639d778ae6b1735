import kafkajs from 'kafkajs';
import { describe, expect, test, vi } from 'vitest';
import { follow, readToEnd } from '../../../shared/kafka/follow.ts';
import { OffsetOutOfRangeError, TopicReplacedError } from '../../../shared/kafka/log.ts';
import {
  admin,
  appender,
  cleanUps,
  countingClient,
  log,
  newClient,
  newName,
  newTopic,
  range,
  readAll,
  records,
  signal,
  stock,
  until,
  valuesIn,
} from './setup.ts';

async function stockProducer(options) {
  const producer = stock.producer({ createPartitioner: kafkajs.Partitioners.DefaultPartitioner, ...options });
  await producer.connect();
  cleanUps.push(() => producer.disconnect());
  return producer;
}

async function openTransaction(topic, messages, transactionalId = newName('transaction')) {
  const transaction = await (await stockProducer({ transactionalId })).transaction();
  await transaction.send({ topic, messages });
  return transaction;
}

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
