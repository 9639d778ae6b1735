import kafkajs from 'kafkajs';
import { describe, expect, it, onTestFinished } from 'vitest';
import { TOPICS } from '../../../shared/topics.ts';
import { SHARDS } from '../../chaos/cluster.ts';
import { eventually } from '../../support/eventually.ts';
import { readPartition } from '../../support/gateway.ts';
import { ok } from '../../support/live.ts';
import {
  addFeed,
  cluster,
  connected,
  eventAt,
  kafka,
  listen,
  MAX_HELD,
  matcher,
  numbersOf,
  range,
  START_MS,
  stock,
  untilMatched,
  weir,
} from './setup.ts';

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
