import { execFileSync } from 'node:child_process';
import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Redis } from 'ioredis';
import kafkajs from 'kafkajs';
import { afterAll, afterEach, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { choosePorts } from '../../infra/stack/ports.ts';
import { openDatabase } from '../../shared/database/database.ts';
import { ownKafkaConnection, securityOptions } from '../../shared/kafka/connection.ts';
import { intakeGroup, TOPICS } from '../../shared/topics.ts';
import { keepLogs, SHARDS, startCluster } from '../chaos/cluster.ts';
import { Feed } from '../chaos/feed.ts';
import { eventually } from '../support/eventually.ts';
import { openKafka, readPartition } from '../support/gateway.ts';
import { ok, withoutRepeats } from '../support/live.ts';

const MAX_HELD = 500;
const START_MS = Date.parse('2024-03-01T00:00:00Z');

let cluster;
let weir;
let matcher;
/** Both with Weir's own account. The second is an independent client, to do what ours never would. */
let kafka;
let stock;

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

const range = (from, to) => Array.from({ length: to - from }, (_, index) => from + index);
const eventAt = (n) => ({ user: `user-${n % 50}`, ts: START_MS + n * 1000, n });
const numbersOf = (matches) => withoutRepeats(matches).map(({ data }) => data.event.n);
const untilMatched = (matches, numbers) =>
  eventually(() => expect(numbersOf(matches).sort((a, b) => a - b)).toEqual(numbers));
const sourceStatus = (id) => ok(weir.admin.get(`/v1/sources/${id}`));
const alarmsAbout = async (id) =>
  (await ok(weir.admin.get('/v1/alarms'))).items.filter(({ message }) => message.includes(`(source ${id})`));

/** A subscriber with one subscription, `all`, to every event of a source. */
async function listen(id, scenario) {
  const shop = await weir.subscriber(id);
  const answers = await shop.subscribe({ id: 'all', scenario });
  const read = () => shop.matches(answers);
  return { shop, read, topic: answers[0].delivery.topic, matches: await read() };
}

/** A topic, a source, an `event` scenario and a subscriber, all of one name. */
async function addFeed(id, partitions = 1) {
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
function keepSending(topic, from) {
  const feed = new Feed(weir.kafka, { topic, partitions: 1, eventAt: (n) => eventAt(from + n) });
  onTestFinished(() => feed.close());
  feed.flow(50);
  return feed;
}

async function whileMatcherIsStopped(work) {
  await matcher.end('SIGTERM');
  await work().finally(() => matcher.start());
}

async function connected(client) {
  await client.connect();
  onTestFinished(() => client.disconnect());
  return client;
}

describe("a subscriber's topic", () => {
  async function limitMessageBytes(topic, bytes) {
    const configEntries = [{ name: 'max.message.bytes', value: String(bytes) }];
    const resource = { type: kafkajs.ConfigResourceTypes.TOPIC, name: topic };
    const admin = await connected(stock.admin());
    await admin.alterConfigs({ resources: [{ ...resource, configEntries }] });
    await eventually(async () => {
      const { resources } = await admin.describeConfigs({
        resources: [{ ...resource, configNames: ['max.message.bytes'] }],
      });
      expect(resources[0].configEntries[0].configValue).toBe(String(bytes));
    });
  }
  const breakTopic = (topic) => limitMessageBytes(topic, 10);
  const mendTopic = (topic) => limitMessageBytes(topic, 2 ** 25);
  const untilCounts = (shop, counts) =>
    eventually(async () => expect((await shop.status('all')).counts).toMatchObject(counts));

  async function checkpointedLogOffsets() {
    const lastHead = async (shard) =>
      (
        await readPartition(kafka, TOPICS.changelog, shard, (record) =>
          String(record.key()) === 'head' ? JSON.parse(String(record.value())).logOffset : [],
        )
      )
        .flat()
        .at(-1);
    return Promise.all(range(0, SHARDS).map(lastHead));
  }

  it('is made again when it is deleted, and gets the matches of the time between', async () => {
    const { send, topic, matches, read } = await addFeed('deleted');
    await send(0, 100);
    await untilMatched(matches, range(0, 100));

    const thaw = cluster.freeze('gateway');
    onTestFinished(thaw);
    await kafka.admin.deleteTopics([topic]);
    await send(100, 200);
    await eventually(() => expect(matcher.logged(`could not deliver to ${topic}`)).not.toEqual([]));
    thaw();
    await eventually(async () => expect(await kafka.admin.offsets(topic)).toHaveLength(3));
    await untilMatched(await read(), range(100, 200));
  });

  it('has its matches held while it is broken, across a crash, and delays nobody else', async () => {
    const { send, topic, shop, matches } = await addFeed('broken');
    const neighbour = await listen('neighbour', 'broken');
    await breakTopic(topic);
    for (const from of [0, 100]) {
      await send(from, from + 100);
      await untilMatched(neighbour.matches, range(0, from + 100));
    }
    await untilCounts(shop, { matched: 200, held: 200, delivered: 0 });

    // Once every shard has checkpointed its whole log, only the held copies can bring these matches back.
    await eventually(async () => {
      const ends = (await kafka.admin.offsets(TOPICS.shardLog)).map(({ endOffset }) => endOffset);
      expect(await checkpointedLogOffsets()).toEqual(ends);
    });
    await matcher.end('SIGKILL');
    matcher.wipeDisk();
    await matcher.start();
    await send(200, 300);
    await untilMatched(neighbour.matches, range(0, 300));
    await untilCounts(shop, { matched: 300, held: 300, delivered: 0 });
    expect(matches).toEqual([]);

    await mendTopic(topic);
    await untilMatched(matches, range(0, 300));
    await untilCounts(shop, { matched: 300, held: 0, delivered: 300 });
    for (const user of range(0, 50)) {
      const own = (n) => n % 50 === user;
      expect(numbersOf(matches).filter(own)).toEqual(range(0, 300).filter(own));
    }
  });

  it('does not get the held matches that a narrower scope leaves out', async () => {
    const { send, topic, shop, matches } = await addFeed('narrowed');
    await breakTopic(topic);
    await send(0, 100);
    await untilCounts(shop, { held: 100 });
    const scope = { event: { n: [{ numeric: ['<', 40] }] } };
    await ok(weir.admin.patch('/v1/subscribers/narrowed', { grants: { scope } }));
    // Changes reach the shards in order, so once this one has, so has the scope.
    await listen('scope-witness', 'narrowed');
    await mendTopic(topic);
    await untilCounts(shop, { matched: 100, suppressed: 60, held: 0, delivered: 40 });
    await untilMatched(matches, range(0, 40));
  });

  it('has its subscription stopped at the limit of holding, and once it is mended gets every match', async () => {
    const { send, topic, shop, matches } = await addFeed('full');
    await breakTopic(topic);
    await send(0, MAX_HELD - 1);
    await untilCounts(shop, { held: MAX_HELD - 1 });
    expect(await shop.status('all')).not.toHaveProperty('stopped');
    await send(MAX_HELD - 1, MAX_HELD);
    await eventually(async () =>
      expect(await shop.status('all')).toMatchObject({
        status: 'active',
        stopped: { cause: 'held' },
        backfill: { progress: 0 },
      }),
    );
    await send(MAX_HELD, MAX_HELD + 200);
    await weir.untilSettled('full', MAX_HELD + 200);
    await untilCounts(shop, { matched: MAX_HELD, held: MAX_HELD });

    await mendTopic(topic);
    await untilCounts(shop, { matched: MAX_HELD + 200, delivered: MAX_HELD + 200 });
    await send(1000, 1001);
    await untilMatched(matches, [...range(0, MAX_HELD + 200), 1000]);
  });
});

describe('a matcher whose disk fails', () => {
  it.runIf(process.platform === 'linux')(
    'leaves its shards to another and is not ready, at its start or later, and comes back by itself',
    async () => {
      const { send, matches } = await addFeed('disk');
      const { port } = await choosePorts(['port'], {});
      // A file in the folder's place stops even root.
      const disk = join(cluster.directory, `matcher-${cluster.matchers.length + 1}`);
      writeFileSync(disk, '');
      const ailing = await cluster.addMatcher({ WEIR_METRICS_PORT: String(port) });
      onTestFinished(() => ailing.end('SIGTERM'));
      const untilReadyz = (status, text) =>
        eventually(async () => {
          const answer = await fetch(`http://127.0.0.1:${port}/readyz`);
          expect([answer.status, await answer.text()]).toEqual([status, expect.stringMatching(text)]);
        });
      await untilReadyz(503, /WEIR_STATE_DIR.*EEXIST/);
      await send(0, 50);
      await untilMatched(matches, range(0, 50));
      expect(ailing.logged('dropped the shard')).toEqual([]);

      rmSync(disk);
      await untilReadyz(200, /^$/);
      await eventually(() => expect(ailing.logged('restored')).toHaveLength(SHARDS / 2));

      // From here the kernel lets none of its files grow, as on a full disk.
      execFileSync('prlimit', [`--pid=${ailing.pid}`, '--fsize=0:']);
      await send(50, 100);
      await untilReadyz(503, /file too large/i);
      await send(100, 150);
      await untilMatched(matches, range(0, 150));
      expect(ailing.logged('can hold shards again')).toHaveLength(1);
    },
  );
});

describe('a subscriber with many unfiltered subscriptions', () => {
  it('is stopped far past its rate, for a stretch that is on record, while another gets every match', async () => {
    const [COUNT, EVENTS] = [40, 1000];
    const modest = await addFeed('crowded');
    const flood = await weir.subscriber('flood', undefined, { matchesPerSecond: 10 });
    await flood.subscribe(...range(0, COUNT).map((n) => ({ id: `s${n}`, scenario: 'crowded' })));
    // All within one second, or they would count as a backlog of a gentler feed.
    const events = range(0, EVENTS).map((n) => ({ ...eventAt(n), ts: START_MS + n }));
    await weir.produce('crowded', 0, events);
    await untilMatched(modest.matches, range(0, EVENTS));

    await eventually(async () => {
      const reports = await readPartition(kafka, TOPICS.status, 0, (record) => JSON.parse(record.value()));
      const stops = reports.flatMap(({ type, rows }) => (type === 'stops' ? rows : []));
      const forRate = stops.filter(([, [{ cause }]]) => cause === 'rate');
      expect(new Set(forRate.map(([serial]) => serial)).size).toBe(COUNT);
    });
    const { items } = await ok(flood.get('/v1/subscriptions?limit=100'));
    const total = (name) => items.reduce((sum, { counts }) => sum + counts[name], 0);
    expect(total('held')).toBeGreaterThan(5000);
    expect(total('matched')).toBeLessThan((COUNT * EVENTS) / 2);
    await ok(weir.admin.delete('/v1/subscribers/flood'));
  });
});

describe('changes still reach the matchers', () => {
  it('after the replication slot is dropped', async () => {
    const db = openDatabase(cluster.env.WEIR_POSTGRES_URL);
    onTestFinished(() => db.close());
    await eventually(async () => {
      await db.query('SELECT pg_terminate_backend(active_pid) FROM pg_replication_slots');
      expect(
        await db.query('SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots'),
      ).toHaveLength(1);
    });
    const { send, matches } = await addFeed('new-slot');
    await send(0, 10);
    await untilMatched(matches, range(0, 10));
  });

  it('after Redis is flushed with a job waiting in it', async () => {
    const redis = new Redis(cluster.env.WEIR_REDIS_URL);
    onTestFinished(() => redis.disconnect());
    const { send, shop } = await addFeed('flushed');
    const thaw = cluster.freeze('tag-loader');
    onTestFinished(thaw);
    const { job } = await ok(
      weir.admin.put('/v1/tag-sets/people?key=user', 'user,tier\nuser-7,gold\nuser-8,tin'),
    );
    await eventually(async () => expect(await redis.keys(`*${job}*`)).not.toEqual([]));
    await redis.flushall();
    thaw();
    await eventually(async () =>
      expect((await ok(weir.admin.get(`/v1/jobs/${job}`))).status).toBe('succeeded'),
    );

    const gold = { id: 'gold', scenario: 'flushed', channel: 'gold', filter: { tags: { tier: ['gold'] } } };
    const matches = await shop.matches(await shop.subscribe(gold));
    await send(0, 100);
    await untilMatched(matches, [7, 57]);
  });
});

describe('a source', () => {
  it('has partitions that are added to it read from their start, with no event late', async () => {
    const { matches } = await addFeed('growing');
    const feed = keepSending('growing', 0);
    await eventually(() => expect(matches.length).toBeGreaterThan(10));
    await weir.kafka.admin.addPartitions('growing', 4);
    feed.endOffsets.push(0, 0, 0);
    const countBefore = feed.count;
    await eventually(() => expect(matches.length).toBeGreaterThan(countBefore + 100));
    await feed.pause();

    expect(Math.min(...feed.endOffsets)).toBeGreaterThan(0);
    await untilMatched(matches, range(0, feed.count));
    await weir.untilSettled('growing', feed.count);
    expect((await sourceStatus('growing')).counts.late).toBe(0);
  });

  it('raises an alarm for records that were removed before they were read, and goes on', async () => {
    const { send, matches } = await addFeed('trimmed');
    await send(0, 10);
    await untilMatched(matches, range(0, 10));
    await whileMatcherIsStopped(async () => {
      await send(10, 30);
      await kafka.admin.trim('trimmed', 0, 25);
    });
    await untilMatched(matches, [...range(0, 10), ...range(25, 30)]);
    await eventually(async () =>
      expect(await alarmsAbout('trimmed')).toMatchObject([
        { code: 'source-records-lost', message: expect.stringContaining('Offsets 10 to 24') },
      ]),
    );
  });

  it.each([
    ['shorter', 5],
    ['longer', 30],
  ])(
    'raises an alarm for a topic that was made again and is %s, and reads it from its start',
    async (id, count) => {
      const { send, matches } = await addFeed(id);
      await send(0, 20);
      await untilMatched(matches, range(0, 20));
      await whileMatcherIsStopped(async () => {
        await kafka.admin.deleteTopics([id]);
        await kafka.admin.ensureTopic({ name: id, partitions: 1 });
        await send(20, 20 + count);
      });
      await untilMatched(matches, range(0, 20 + count));
      await eventually(async () =>
        expect(await alarmsAbout(id)).toMatchObject([{ code: 'source-partition-reset' }]),
      );
    },
  );

  it('fires its timers although one of its partitions is quiet', async () => {
    const { shop } = await addFeed('half-quiet', 3);
    await ok(weir.admin.put('/v1/scenarios/gone', { source: 'half-quiet', kind: 'absence' }));
    const silences = await shop.matches(
      await shop.subscribe({ id: 'gone', scenario: 'gone', params: { seconds: 60 } }),
    );
    await weir.produce('half-quiet', 1, [{ ...eventAt(0), user: 'ann' }]);
    keepSending('half-quiet', 1);
    await eventually(() =>
      expect(silences).toMatchObject([{ subject: 'ann', time: new Date(START_MS + 60_000).toISOString() }]),
    );
  });

  describe('with a transactional producer', () => {
    async function transactionsOn(topic, partition) {
      const createPartitioner = kafkajs.Partitioners.DefaultPartitioner;
      const producer = await connected(stock.producer({ transactionalId: topic, createPartitioner }));
      return async (from, to) => {
        const transaction = await producer.transaction();
        const messages = range(from, to).map((n) => ({ partition, value: JSON.stringify(eventAt(n)) }));
        await transaction.send({ topic, messages });
        return transaction;
      };
    }

    it('does not take a partition for idle while it has a backlog that cannot be read yet', async () => {
      const { matches } = await addFeed('blocked', 2);
      const begin = await transactionsOn('blocked', 1);
      const open = await begin(0, 10);
      const feed = keepSending('blocked', 10);
      // Five seconds' worth: far longer than it takes to leave out a partition that is really quiet.
      await eventually(async () =>
        expect((await sourceStatus('blocked')).counts.events).toBeGreaterThan(250),
      );
      expect(matches).toEqual([]);

      await open.commit();
      await feed.pause();
      await untilMatched(matches, range(0, 10 + feed.count));
      await weir.untilSettled('blocked', 10 + feed.count);
      expect((await sourceStatus('blocked')).counts.late).toBe(0);
    });

    it('matches no aborted record, and counts no marker as lag', async () => {
      const { matches } = await addFeed('atomic');
      const begin = await transactionsOn('atomic', 0);
      await (await begin(0, 5)).commit();
      await (await begin(5, 10)).abort();
      await (await begin(10, 15)).commit();
      await (await begin(15, 20)).abort();

      await weir.untilSettled('atomic', 10);
      await untilMatched(matches, [...range(0, 5), ...range(10, 15)]);
      // Twenty records, and four markers.
      await eventually(async () => {
        expect((await kafka.admin.partitionOffsets('atomic', 0)).endOffset).toBe(24);
        expect((await kafka.admin.groupOffsets(intakeGroup('atomic'), 'atomic')).get(0)).toBe(24);
      });
    });
  });
});
