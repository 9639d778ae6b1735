import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { migrate } from '../../infra/migrations/migrate.ts';
import { lastChangeNumber } from '../../shared/database/change-config.ts';
import { type Database, openDatabase } from '../../shared/database/database.ts';
import type { KafkaClient } from '../../shared/kafka/client.ts';
import { login } from '../support/api.ts';
import { eventually } from '../support/eventually.ts';
import {
  openKafka,
  readConfigTopic,
  startGateway,
  startProxy,
  type TestGateway,
} from '../support/gateway.ts';
import { startServers, type TestServers } from '../support/servers.ts';

const SOURCE = { topics: ['signalling'], subject: 'msisdn', time: 'ts' };

let servers: TestServers;
let proxies: Record<string, Awaited<ReturnType<typeof startProxy>>>;
let gateway: TestGateway;
let second: TestGateway;
let db: Database;
let kafka: KafkaClient;

/** An empty one, with the tables of 0.1.0. */
async function releasedDatabase(name: string): Promise<{ old: Database; url: string }> {
  await db.query(`CREATE DATABASE ${name}`);
  const url = Object.assign(new URL(servers.env.WEIR_POSTGRES_URL), { pathname: `/${name}` }).href;
  await migrate(url, '0007-console');
  const old = openDatabase(url);
  onTestFinished(() => old.close());
  return { old, url };
}

beforeAll(async () => {
  servers = await startServers();
  const { env } = servers;
  proxies = {
    postgres: await startProxy(env.WEIR_POSTGRES_URL),
    redis: await startProxy(env.WEIR_REDIS_URL),
  };
  // Both at once, on an empty database and an empty Kafka.
  [gateway, second] = await Promise.all([
    startGateway({ ...env, WEIR_POSTGRES_URL: proxies.postgres.url, WEIR_REDIS_URL: proxies.redis.url }),
    startGateway(env),
  ]);
  db = openDatabase(env.WEIR_POSTGRES_URL);
  kafka = openKafka(env);
  await gateway.admin.put('/v1/sources/signalling', SOURCE);
  await gateway.admin.put('/v1/scenarios/any-event', { source: 'signalling', kind: 'event' });
});

afterAll(async () => {
  await Promise.all([gateway?.stop(), second?.stop(), db?.close(), kafka?.close()]);
  for (const proxy of Object.values(proxies ?? {})) proxy.close();
  await servers?.stop();
});

const subscribe = (client, id, channel) =>
  client.post('/v1/subscriptions', { id, scenario: 'any-event', channel });
const statusesOf = async (calls) => (await Promise.all(calls)).map(({ status }) => status).sort();

function expectUnavailable({ status, body, headers }, server) {
  expect([status, body.code, headers.get('retry-after')]).toEqual([503, 'unavailable', '1']);
  expect(body.detail).toContain(server);
}

async function untilAllPublished() {
  const last = await lastChangeNumber(db);
  await eventually(async () => expect(await readConfigTopic(kafka)).toHaveLength(last));
}

describe('starting', () => {
  test('the setting cannot change the shard count: another is refused, and none takes the one in force', async () => {
    await expect(startGateway({ ...servers.env, WEIR_SHARDS: '5' })).rejects.toThrow(
      /has 2 shards.*weir reshard/,
    );
    await (await startGateway({ ...servers.env, WEIR_SHARDS: undefined })).stop();
    expect(await db.query('SELECT shard_count FROM cluster')).toEqual([{ shard_count: 2 }]);
  });

  test('the released migrations make the tables of the golden sample', async () => {
    const { old } = await releasedDatabase('released');
    const columns = await old.query(
      `SELECT table_name || '.' || column_name || ' ' || udt_name || CASE is_nullable WHEN 'NO' THEN ' not null' ELSE '' END AS line
       FROM information_schema.columns WHERE table_schema = 'public' ORDER BY table_name COLLATE "C", ordinal_position`,
    );
    await expect(columns.map(({ line }) => `${line}\n`).join('')).toMatchFileSnapshot(
      '../golden/sql/schema.txt',
    );
  });

  test('the costs of what 0.1.0 stored are counted, whatever its text holds', async () => {
    const { old, url } = await releasedDatabase('costed');
    const description = 'a nul \0, half a pair \ud800 and no escape \\u0000';
    const filter = { tags: { note: [description] } };
    await old.query("INSERT INTO subscribers VALUES ('shop', 'active', '', '', '{}', '{}')");
    await old.query("INSERT INTO audiences (subscriber, id, serial, body) VALUES ('shop', 'a', 1, $1)", [
      JSON.stringify({ description, filter }),
    ]);
    await old.query("INSERT INTO fences VALUES ('shop', 'f', 2, $1, '{}')", [
      JSON.stringify({ description, graceSeconds: 7 }),
    ]);
    await migrate(url);
    expect(
      await old.query(
        'SELECT built_in_quotas, filter_bytes, grace_seconds FROM subscribers, audiences, fences',
      ),
    ).toEqual([{ built_in_quotas: false, filter_bytes: JSON.stringify(filter).length, grace_seconds: 7 }]);
  });

  test('a source that 0.1.0 stored with a country code keeps its spelling of subjects', async () => {
    const { old, url } = await releasedDatabase('spelled');
    const plain = { subject: 'id', fields: { z: 'number', countryCode: 'string' } };
    const phones = { ...plain, countryCode: '44', nationalLength: 10 };
    for (const [serial, body] of [phones, plain, phones].entries()) {
      const values = [`s${serial}`, serial, JSON.stringify(body)];
      await old.query(
        "INSERT INTO sources (id, serial, body, start_offsets) VALUES ($1, $2, $3, '[]')",
        values,
      );
    }
    await old.query('UPDATE config_counter SET last_change = 5');
    await migrate(url);

    const exact = { ...phones, phoneSpelling: 'exact' };
    const bodies = (await old.query('SELECT body FROM sources ORDER BY id')).map(({ body }) => body);
    expect(bodies).toEqual([exact, plain, exact]);
    expect(Object.keys(bodies[0].fields)).toEqual(['z', 'countryCode']);
    const config = { body: exact, startOffsets: [], moves: 0, resentBeforeOffset: 0 };
    expect(await old.query("SELECT number, key, value FROM outbox WHERE kind = 'source' ORDER BY 1")).toEqual(
      [
        { number: 6, key: 's0', value: { serial: 0, ...config } },
        { number: 7, key: 's2', value: { serial: 2, ...config } },
      ],
    );
    expect(await old.query('SELECT last_change FROM config_counter')).toEqual([{ last_change: 7 }]);
  });

  test('a subscription that ended under 0.1.0 stops using its fences, and a paused one does not', async () => {
    const { old, url } = await releasedDatabase('ended');
    for (const column of ['subscriber', 'scenario', 'topic'])
      await old.query(`ALTER TABLE subscriptions DROP CONSTRAINT subscriptions_${column}_fkey`);
    const body = { scenario: 'stay', params: { fences: ['lake'] } };
    for (const [serial, state] of ['paused', 'ended'].entries()) {
      await old.query(
        `INSERT INTO subscriptions (subscriber, id, serial, scenario, fences, topic, body, state, activation_change, ends_in_future)
         VALUES ('shop', $1::text, $2, 'stay', '{lake}', 'out', $3, $1::text, 1, false)`,
        [state, serial, JSON.stringify(body)],
      );
    }
    await old.query('UPDATE config_counter SET last_change = 5');
    await migrate(url);

    const value = {
      serial: 1,
      subscriber: 'shop',
      id: 'ended',
      body,
      topic: 'out',
      activation: null,
      hasEnded: true,
    };
    expect(await old.query('SELECT number, kind, key, value FROM outbox')).toEqual([
      { number: 6, kind: 'subscription', key: 'shop/ended', value },
    ]);
    expect(await old.query('SELECT last_change FROM config_counter')).toEqual([{ last_change: 6 }]);
  });

  test('the matchers are told of a subscriber that 0.1.0 had suspended', async () => {
    const { old, url } = await releasedDatabase('suspended');
    const config = { secret: 's', grants: { scope: { tags: { suspended: [true] } } }, quotas: {} };
    await old.query(
      `INSERT INTO subscribers VALUES ('barred', 'active', '', '', '{}', '{}', true),
         ('free', 'active', '', '', '{}', '{}', false), ('gone', 'deleted', '', '', '{}', '{}', true)`,
    );
    await old.query(
      `INSERT INTO outbox VALUES (1, 'subscriber', 'barred', '{"secret":"older"}'), (2, 'subscriber', 'barred', $1),
         (3, 'subscriber', 'free', $1), (4, 'subscriber', 'gone', $1), (5, 'subscriber', 'gone', NULL)`,
      [JSON.stringify(config)],
    );
    await old.query('UPDATE config_counter SET last_change = 5');
    await migrate(url);

    expect(await old.query('SELECT number, kind, key, value FROM outbox WHERE number > 5')).toEqual([
      { number: 6, kind: 'subscriber', key: 'barred', value: { ...config, suspended: true } },
    ]);
    expect(await lastChangeNumber(old)).toBe(6);
  });

  test('a database from a newer Weir is refused', async () => {
    await db.query("INSERT INTO migrations VALUES ('9999-future', '2999-01-01T00:00:00.000Z')");
    await expect(migrate(servers.env.WEIR_POSTGRES_URL)).rejects.toThrow(/9999-future.*upgrade Weir/);
    await db.query("DELETE FROM migrations WHERE name = '9999-future'");
  });
});

describe('two gateways', () => {
  test('keep a quota between them', async () => {
    const here = await gateway.subscriber('counted', { scenarios: '*' }, { subscriptions: 3 });
    const clients = [here, await login(second.url, here.account)];
    const calls = Array.from({ length: 12 }, (_, i) => subscribe(clients[i % 2], `s${i}`, `channel-${i}`));
    expect(await statusesOf(calls)).toEqual([...Array(3).fill(201), ...Array(9).fill(403)]);
    expect(
      (await kafka.admin.listTopics()).filter((topic) => topic.startsWith('weir.out.counted.')),
    ).toHaveLength(3);
  });

  test('give an id to one caller only, and share a rate limit', async () => {
    const body = { id: 'raced', quotas: { requestsPerMinute: 3 } };
    const calls = [gateway, second].map(({ admin }) => admin.post('/v1/subscribers', body));
    expect(await statusesOf(calls)).toEqual([201, 409]);
    const account = (await Promise.all(calls)).find(({ status }) => status === 201).body;
    const clients = [await login(gateway.url, account), await login(second.url, account)];
    const statuses = [];
    for (const client of [...clients, ...clients]) statuses.push((await client.get('/v1/fences')).status);
    expect(statuses).toEqual([200, 200, 200, 429]);
  });
});

describe('provisioning heals', () => {
  test('a deleted topic, removed ACLs, and a topic that was never made', async () => {
    const { topic } = (await subscribe(await gateway.subscriber('healed'), 's')).body.delivery;
    await db.query("INSERT INTO delivery_topics VALUES ('weir.out.healed.half-made', 'healed', 'creating')");
    await eventually(async () =>
      expect(await kafka.admin.listTopics()).toContain('weir.out.healed.half-made'),
    );
    await kafka.admin.deleteTopics([topic]);
    await eventually(async () => expect(await kafka.admin.listTopics()).toContain(topic));
    await kafka.admin.removeAcls('User:subscriber.healed');
    await eventually(async () =>
      expect(await kafka.admin.listAcls('User:subscriber.healed')).toHaveLength(2),
    );
  });
});

describe('outages', () => {
  test('without Redis, each gateway limits requests by itself, until they can share the count again', async () => {
    const limited = await gateway.subscriber('limited', {}, { requestsPerMinute: 2 });
    const read = async () => (await limited.get('/v1/fences')).status;
    proxies.redis.freeze();
    expect(await read()).toBe(200);
    proxies.redis.cut();
    expect([await read(), await read()]).toEqual([200, 429]);
    await eventually(async () => expect((await limited.get('/readyz')).body).toEqual({ status: 'degraded' }));
    proxies.redis.restore();
    await eventually(async () => expect(await read()).toBe(200));
  });

  test('without PostgreSQL, it answers 503 and then recovers', async () => {
    const shop = await gateway.subscriber('patient');
    proxies.postgres.cut();
    for (const answer of [
      await shop.get('/readyz'),
      await subscribe(shop, 's'),
      await gateway.admin.put('/v1/sources/x', SOURCE),
    ]) {
      expectUnavailable(answer, 'PostgreSQL');
    }
    expect((await shop.get('/healthz')).status).toBe(200);
    proxies.postgres.restore();
    expect((await subscribe(shop, 's')).status).toBe(201);
    await untilAllPublished();
  });

  test('without Kafka, what needs it is refused whole, and the rest is carried out later', async () => {
    const [shop, leaver] = [await gateway.subscriber('waiting'), await gateway.subscriber('leaver')];
    const { topic } = (await subscribe(leaver, 's')).body.delivery;
    const { admin } = gateway;
    const restarted = servers.restart('kafka');
    await eventually(async () => expectUnavailable(await admin.get('/readyz'), 'Kafka'));
    const [deleted, scenario, ...refused] = await Promise.all([
      admin.delete('/v1/subscribers/leaver'),
      admin.put('/v1/scenarios/meanwhile', { source: 'signalling', kind: 'absence' }),
      subscribe(shop, 's'),
      admin.post('/v1/subscribers', { id: 'late' }),
      admin.put('/v1/sources/late', SOURCE),
    ]);
    for (const answer of refused) expectUnavailable(answer, 'Kafka');
    expect([deleted.status, scenario.status, (await leaver.get('/v1/fences')).status]).toEqual([
      202, 201, 401,
    ]);

    await restarted;
    await eventually(async () => expect((await admin.get('/readyz')).status).toBe(200));
    expect((await shop.get('/v1/subscriptions')).body.items).toEqual([]);
    await gateway.subscriber('late');
    await eventually(async () => expect(await kafka.admin.listTopics()).not.toContain(topic));
    expect(await kafka.admin.listAcls('User:subscriber.leaver')).toEqual([]);
    await untilAllPublished();
  });
});
