import fc from 'fast-check';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { CellTable } from '../../shared/cells/cell-table.ts';
import { lastChangeNumber } from '../../shared/database/change-config.ts';
import { type Database, openDatabase } from '../../shared/database/database.ts';
import { connectionFromProperties, KafkaClient } from '../../shared/kafka/client.ts';
import { consumeTopics } from '../../shared/kafka/consume.ts';
import type { Appender } from '../../shared/kafka/log.ts';
import { COUNT_GROUP_SIZE, encodeStatusRecord } from '../../shared/status/status-record.ts';
import { openStore } from '../../shared/storage/store.ts';
import { TOPICS } from '../../shared/topics.ts';
import { login, stranger } from '../support/api.ts';
import { eventually } from '../support/eventually.ts';
import {
  ADMIN,
  openKafka,
  quietLog,
  readConfigTopic,
  startGateway,
  type TestGateway,
} from '../support/gateway.ts';
import { startServers, type TestServers } from '../support/servers.ts';

const SOURCE = {
  topics: ['signalling'],
  subject: 'msisdn',
  time: 'ts',
  cell: 'cell',
  fields: { rat: 'string', imsi: 'string', bytes: 'number' },
  identifying: ['imsi'],
};
const CELLS = [
  ['a', 120.1, 30.1],
  ['b', 120.101, 30.1],
  ['c', 121, 31],
];
const LAKE = { circle: { lon: 120.1, lat: 30.1, radiusMeters: 500 } };
const JSON_TYPE = { 'content-type': 'application/json' };

let servers: TestServers;
let gateway: TestGateway;
let admin: TestGateway['admin'];
let db: Database;
let kafka: KafkaClient;
let appender: Appender;

async function installCells(file, rows) {
  await openStore(servers.env.WEIR_STORAGE).put(file, CellTable.from(rows).encode());
  await db.query("INSERT INTO stored_versions (key, job, attempt, state) VALUES ($1, 'test', 1, 'live')", [
    file,
  ]);
  await db.query('INSERT INTO cell_table (file) VALUES ($1) ON CONFLICT (only_row) DO UPDATE SET file = $1', [
    file,
  ]);
}

beforeAll(async () => {
  servers = await startServers();
  gateway = await startGateway({ ...servers.env, WEIR_MAX_HELD_MATCHES: '10' });
  admin = gateway.admin;
  db = openDatabase(servers.env.WEIR_POSTGRES_URL);
  kafka = openKafka(servers.env);
  appender = kafka.openAppender();
  await db.query(
    "INSERT INTO stored_versions (key, job, attempt, state) VALUES ('tags/crm', 'test', 1, 'live')",
  );
  await db.query(
    "INSERT INTO tag_sets (id, directory, tags, subjects, job) VALUES ('crm', 'tags/crm', $1, 0, 'test')",
    [
      JSON.stringify([
        { name: 'age', type: 'number' },
        { name: 'segment', type: 'string' },
      ]),
    ],
  );
  await admin.put('/v1/sources/signalling', SOURCE);
  await admin.put('/v1/scenarios/any-event', { source: 'signalling', kind: 'event' });
  await admin.put('/v1/scenarios/area-enter', { source: 'signalling', kind: 'enter' });
});

afterAll(async () => {
  await gateway?.stop();
  await Promise.all([db?.close(), kafka?.close()]);
  await servers?.stop();
});

function expectProblem({ status, body, headers }, expectedStatus, code, ...paths) {
  expect({ status, code: body?.code, paths: body?.errors?.map(({ path }) => path) }).toEqual({
    status: expectedStatus,
    code,
    paths,
  });
  expect(headers.get('content-type')).toMatch(/^application\/problem\+json/);
}
const expectInvalid = (answer, ...paths) => expectProblem(answer, 422, 'invalid-request', ...paths);

/** An entity's newest version, as the matchers will get it. */
async function published(kind, key) {
  const last = await lastChangeNumber(db);
  return eventually(async () => {
    const changes = (await readConfigTopic(kafka)).flatMap((record) => record.change ?? []);
    expect(changes.at(-1).number).toBeGreaterThanOrEqual(last);
    return changes.findLast((change) => change.kind === kind && change.key === key)?.value;
  });
}

describe('access', () => {
  test('credentials work in the form and by Basic, encoded or not, and wrong ones do not', async () => {
    const ask = (form, basic) =>
      stranger(gateway.url).post('/v1/token', new URLSearchParams(form).toString(), {
        'content-type': 'application/x-www-form-urlencoded',
        ...(basic && { authorization: `Basic ${btoa(basic)}` }),
      });
    const grant = { grant_type: 'client_credentials' };
    expect((await ask(grant, `admin:${ADMIN.clientSecret}`)).body.token_type).toBe('Bearer');
    expect((await ask(grant, `admin:${encodeURIComponent(ADMIN.clientSecret)}`)).status).toBe(200);
    for (const client_id of ['admin', 'subscriber.walker', 'subscriber.\0', '']) {
      expectProblem(await ask({ ...grant, client_id, client_secret: 'wrong' }), 401, 'invalid-client');
    }
    expectProblem(await ask({ grant_type: 'password' }), 400, 'unsupported-grant-type', 'grant_type');
    expectProblem(
      await admin.get('/v1/sources', undefined, { authorization: 'Bearer x.y.z' }),
      401,
      'unauthenticated',
    );
  });

  test('a subscriber called admin is no admin, and its secrets are not stored', async () => {
    const named = await gateway.subscriber('admin');
    expectProblem(await named.get('/v1/sources'), 403, 'forbidden');
    const stored = JSON.stringify([
      await db.query('SELECT * FROM subscribers'),
      await db.query('SELECT * FROM outbox'),
    ]);
    const shown = JSON.stringify((await admin.get('/v1/subscribers')).body);
    for (const secret of [named.account.clientSecret, named.account.kafkaPassword])
      expect(stored + shown).not.toContain(secret);
    expect(shown).not.toContain((await published('subscriber', 'admin')).secret);
  });
});

describe('bad requests', () => {
  test('name each bad field', async () => {
    const body = {
      ...SOURCE,
      subject: undefined,
      topics: ['weir.config'],
      fields: { a: 'text' },
      identifying: [],
      colour: 1,
    };
    expectInvalid(await admin.put('/v1/sources/bad', body), 'topics[0]', 'subject', 'fields.a', 'colour');
    expectInvalid(await admin.put('/v1/sources/bad', { ...SOURCE, topics: ['..'] }), 'topics[0]');
    expectInvalid(await admin.put('/v1/sources/Bad', SOURCE), 'id');
    expectInvalid(await admin.put(`/v1/sources/${'x'.repeat(200)}`, SOURCE), 'id');
    expectInvalid(await admin.get('/v1/sources?limit=0&sort=id'), 'limit', 'sort');
    expectInvalid(await admin.put('/v1/scenarios/bad', { source: 'signalling', kind: 'linger' }), 'kind');
    expectInvalid(await admin.put('/v1/scenarios/bad', { source: 'none', kind: 'event' }), 'source');
    const subscriber = (grants) => admin.post('/v1/subscribers', { id: 'bad', grants });
    expectInvalid(await subscriber({ scenarios: ['A'] }), 'grants.scenarios[0]');
    expectInvalid(await subscriber({ scope: { province: ['x'] } }), 'grants.scope.province');
    expectInvalid(
      await subscriber({ area: { circle: { lon: 30, lat: 120, radiusMeters: 1 } } }),
      'grants.area.circle',
    );
  });

  test('unreadable bodies are refused with the cause', async () => {
    const put = (text, headers = JSON_TYPE) => admin.put('/v1/sources/bad', text, headers);
    expectProblem(await put('{"topics":'), 400, 'malformed-request', '');
    expectProblem(await put(Buffer.from([0x22, 0xff, 0x22])), 400, 'malformed-request', '');
    expectProblem(await put('{}', { 'content-type': 'text/plain' }), 415, 'unsupported-media-type', '');
    expectProblem(await put(JSON.stringify('x'.repeat(2 ** 20))), 413, 'too-large', '');
    expectInvalid(await put(''), '');
    expectInvalid(await put('{"quietSeconds":1e999}'), 'quietSeconds');
    expect((await put('['.repeat(100_000) + ']'.repeat(100_000))).body.detail).toMatch(/nested over/);
    expectProblem(await admin.get('/v1/nothing'), 404, 'not-found');
    expectProblem(await admin.get('/v1/sources/%zz'), 400, 'malformed-request');
  });

  test("users' text and keys reach the matchers as they were sent, byte order mark or not", async () => {
    const fields = '{"z":"string","__proto__":"number","a.b":"json"}';
    const text = `\ufeff{"topics":["t"],"subject":"s","time":"t","description":"\\u0000\\ud800'","fields":${fields}}`;
    expect((await admin.put('/v1/sources/odd', text, JSON_TYPE)).status).toBe(201);
    for (const body of [(await admin.get('/v1/sources/odd')).body, (await published('source', 'odd')).body]) {
      expect(JSON.stringify(body.fields)).toBe(fields);
      expect(body.description).toBe("\0\ud800'");
    }
  });
});

test('no value in any member of a valid body makes the gateway fail', async () => {
  const fuzzer = await gateway.subscriber('fuzzer');
  await admin.put('/v1/sources/fuzzed', SOURCE);
  await fuzzer.put('/v1/fences/lake', LAKE);
  const filter = { event: { rat: ['5G'] }, tags: { age: [{ numeric: ['>', 1] }] } };
  const geometry = {
    type: 'Polygon',
    coordinates: [
      [
        [0, 0],
        [1, 0],
        [1, 1],
        [0, 0],
      ],
    ],
  };
  const subscription = {
    id: 's',
    scenario: 'area-enter',
    params: { fences: ['lake'] },
    filter,
    tags: ['age'],
  };
  await fuzzer.post('/v1/subscriptions', subscription);
  await gateway.subscriber('fuzzed');
  const calls = [
    [admin.put, '/v1/sources/fuzzed-too', { ...SOURCE, timeZone: 'UTC', timeFormat: 'iso' }],
    [admin.put, '/v1/scenarios/fuzzed', { source: 'fuzzed', kind: 'change', field: 'rat', filter }],
    [
      admin.patch,
      '/v1/subscribers/fuzzed',
      { grants: { scope: filter, area: { geometry } }, quotas: { fences: 1 } },
    ],
    [fuzzer.put, '/v1/fences/fuzzed', { geometry, bufferMeters: 1 }],
    [fuzzer.post, '/v1/subscriptions', subscription],
    [fuzzer.patch, '/v1/subscriptions/s', { ...subscription, endsAt: '2030-01-01T00:00:00Z', paused: true }],
  ];
  const pathsIn = (value) =>
    typeof value === 'object'
      ? [[], ...Object.keys(value).flatMap((key) => pathsIn(value[key]).map((path) => [key, ...path]))]
      : [[]];
  const replaced = (value, [key, ...rest], by) =>
    key === undefined ? by : Object.assign(structuredClone(value), { [key]: replaced(value[key], rest, by) });
  const targets = calls.flatMap(([send, url, body]) =>
    pathsIn(body).map((path) => ({ send, url, body, path })),
  );
  const values = fc.oneof(
    fc.jsonValue({ maxDepth: 2 }),
    fc.constantFrom(null, '\0', -1, 1e300, [], {}, '__proto__'),
  );
  await fc.assert(
    fc.asyncProperty(fc.constantFrom(...targets), values, async ({ send, url, body, path }, value) => {
      expect((await send(url, JSON.stringify(replaced(body, path, value)), JSON_TYPE)).status).toBeLessThan(
        500,
      );
    }),
    { seed: 1, numRuns: 600 },
  );
});

describe('sources and scenarios', () => {
  test('"latest" is fixed for each topic when it joins the source', async () => {
    const produce = (topic) => appender.append(topic, 0, [{ key: null, value: '{}' }]);
    for (const name of ['first', 'second']) await kafka.admin.ensureTopic({ name, partitions: 2 });
    await produce('first');
    const created = await admin.put('/v1/sources/feed', { ...SOURCE, topics: ['first', 'later'] });
    expect(created).toMatchObject({
      status: 201,
      body: { deadLetterTopic: TOPICS.deadLetters, clock: null },
    });
    expect(created.body.warnings).toEqual([expect.stringContaining('"later" does not exist')]);

    await kafka.admin.ensureTopic({ name: 'later', partitions: 1 });
    for (const topic of ['first', 'later', 'second', 'second']) await produce(topic);
    const edited = { ...SOURCE, topics: ['first', 'later', 'second'] };
    expect((await admin.put('/v1/sources/feed', edited)).status).toBe(200);
    expect((await published('source', 'feed')).startOffsets).toEqual([
      ['first', [1, 0]],
      ['second', [2, 0]],
    ]);
    expectInvalid(await admin.put('/v1/sources/feed', { ...edited, startFrom: 'earliest' }), 'startFrom');
    expect((await admin.delete('/v1/sources/feed')).status).toBe(204);
    expect(await published('source', 'feed')).toBeNull();
    expectProblem(await admin.get('/v1/sources/feed'), 404, 'not-found');
  });

  test('an unchanged PUT records nothing, and a serial changes only with the meaning of the state', async () => {
    const body = { source: 'signalling', kind: 'change', field: 'rat' };
    await admin.put('/v1/scenarios/changed', body);
    const { serial } = await published('scenario', 'changed');
    const before = await lastChangeNumber(db);
    expect((await admin.put('/v1/scenarios/changed', { ...body, fireOnFirst: false })).status).toBe(200);
    expect((await admin.put('/v1/sources/signalling', SOURCE)).status).toBe(200);
    expect(await lastChangeNumber(db)).toBe(before);
    await admin.put('/v1/scenarios/changed', { ...body, filter: { previous: { rat: ['4G'] } } });
    expect((await published('scenario', 'changed')).serial).toBe(serial);
    await admin.put('/v1/scenarios/changed', { ...body, field: 'bytes' });
    expect((await published('scenario', 'changed')).serial).toBeGreaterThan(serial);
  });

  test('what is in use can be neither deleted nor broken', async () => {
    await admin.put('/v1/sources/used', SOURCE);
    await admin.put('/v1/scenarios/used', { source: 'used', kind: 'enter' });
    const user = await gateway.subscriber('user');
    await user.put('/v1/fences/lake', LAKE);
    const filter = { event: { rat: ['5G'] } };
    await user.post('/v1/subscriptions', { id: 's', scenario: 'used', params: { fences: ['lake'] }, filter });
    const before = await lastChangeNumber(db);
    for (const answer of [
      await admin.put('/v1/sources/used', { ...SOURCE, cell: undefined }),
      await admin.put('/v1/sources/used', { ...SOURCE, identifying: ['rat'] }),
      await admin.put('/v1/scenarios/used', { source: 'used', kind: 'dwell' }),
      await admin.delete('/v1/sources/used'),
      await admin.delete('/v1/scenarios/used'),
      await user.delete('/v1/fences/lake'),
      await user.delete('/v1/channels/used'),
    ]) {
      expectProblem(answer, 409, 'in-use');
    }
    expect(await lastChangeNumber(db)).toBe(before);
    for (const path of ['subscriptions/s', 'fences/lake', 'channels/used'])
      expect((await user.delete(`/v1/${path}`)).status).toBe(204);
    for (const path of ['scenarios/used', 'sources/used'])
      expect((await admin.delete(`/v1/${path}`)).status).toBe(204);
    expect(await kafka.admin.listTopics()).not.toContain('weir.out.user.used');
  });

  test('a subscriber sees the scenarios granted, cut to its grants', async () => {
    const where = { event: { imsi: [{ prefix: '460' }] } };
    await admin.put('/v1/scenarios/sim-change', {
      source: 'signalling',
      kind: 'change',
      field: 'imsi',
      where,
    });
    const narrow = await gateway.subscriber('narrow', {
      scenarios: ['area-enter', 'sim-change'],
      tags: ['age'],
    });
    const { items } = (await narrow.get('/v1/scenarios')).body;
    expect(items.map(({ id }) => id)).toEqual(['area-enter', 'sim-change']);
    expect(items[0].paramsSchema.required).toEqual(['fences']);
    expect(items[0].matchSchema.properties.data.properties.tags.properties).toEqual({
      age: { type: 'number' },
    });
    expect(JSON.stringify(items)).not.toMatch(/imsi|segment/);
    expect((await admin.get('/v1/scenarios/sim-change')).body).toMatchObject({ field: 'imsi', where });
    expectProblem(await narrow.get('/v1/scenarios/any-event'), 404, 'not-found');
    const subscribe = (scenario) => narrow.post('/v1/subscriptions', { id: 's', scenario });
    expect((await subscribe('any-event')).body).toEqual((await subscribe('no-such')).body);
    expectInvalid(await subscribe('sim-change'), 'scenario');
    expect((await (await gateway.subscriber('bare', {})).get('/v1/scenarios')).body).toEqual({
      items: [],
      next: null,
    });
  });
});

describe('fences', () => {
  beforeAll(() => installCells('cells/first', CELLS));

  test('are counted, warned about, paged and private', async () => {
    const [owner, other] = [await gateway.subscriber('owner'), await gateway.subscriber('other')];
    expect(await owner.put('/v1/fences/lake', LAKE)).toMatchObject({
      status: 201,
      body: { cellCount: 2, warnings: [] },
    });
    const listed = await owner.put('/v1/fences/listed', { cells: ['c', 'gone'] });
    expect(listed.body).toMatchObject({ cellCount: 1, warnings: [expect.stringContaining('"gone"')] });
    const empty = await owner.put('/v1/fences/empty', { circle: { lon: 0, lat: 0, radiusMeters: 1 } });
    expect(empty.body.warnings).toEqual([expect.stringContaining('holds no cell')]);
    expectInvalid(await owner.put('/v1/fences/bad', { ...LAKE, silenceSeconds: 60 }), 'silenceSeconds');

    const first = (await owner.get('/v1/fences?limit=2')).body;
    const second = (await owner.get(`/v1/fences?limit=2&cursor=${first.next}`)).body;
    expect([first, second].map(({ items }) => items.map(({ id }) => id))).toEqual([
      ['empty', 'lake'],
      ['listed'],
    ]);
    expect(second.next).toBeNull();

    expect((await other.get('/v1/fences')).body).toEqual({ items: [], next: null });
    for (const method of ['get', 'delete'])
      expectProblem(await other[method]('/v1/fences/lake'), 404, 'not-found');
    const borrowed = { id: 's', scenario: 'area-enter', params: { fences: ['lake'] } };
    expectInvalid(await other.post('/v1/subscriptions', borrowed), 'params.fences[0]');
  });

  test('one of 100,000 vertices reaches the config topic', async () => {
    const ring = Array.from({ length: 100_001 }, (_, i) => {
      const angle = ((i % 100_000) / 100_000) * 2 * Math.PI;
      return [120.1 + Math.cos(angle) / 10, 30.1 + Math.sin(angle) / 10];
    });
    const owner = await gateway.subscriber('large');
    const answer = await owner.put('/v1/fences/city', { geometry: { type: 'Polygon', coordinates: [ring] } });
    expect(answer.body.cellCount).toBe(2);
    expect((await published('fence', 'large/city')).area.polygons[0][0].length).toBe(200_000);
  });

  test('must keep to the granted area and size, also when the grants or the cells change', async () => {
    const area = { circle: { lon: 120.1, lat: 30.1, radiusMeters: 5000 } };
    const local = await gateway.subscriber('local', { scenarios: '*', area, minFenceCells: 2 });
    expectInvalid(await local.put('/v1/fences/far', { circle: { ...LAKE.circle, lon: 121 } }), 'circle');
    expectInvalid(await local.put('/v1/fences/home', { cells: ['a'] }), 'cells');
    await local.put('/v1/fences/lake', LAKE);
    await local.post('/v1/subscriptions', { id: 's', scenario: 'area-enter', params: { fences: ['lake'] } });
    const read = async () => (await local.get('/v1/subscriptions/s')).body;
    const resume = () => local.patch('/v1/subscriptions/s', { paused: false });

    await admin.patch('/v1/subscribers/local', { grants: { area: { circle: { radiusMeters: 100 } } } });
    expect(await read()).toMatchObject({ status: 'paused', reason: expect.stringContaining('granted area') });
    expectInvalid(await resume(), 'params.fences[0]');
    await admin.patch('/v1/subscribers/local', { grants: { area: null } });
    expect((await resume()).body.status).toBe('pending');

    await installCells('cells/second', CELLS.slice(1));
    await eventually(async () => expect((await read()).reason).toContain('too few cells'));
  });
});

describe('subscribers', () => {
  test('a subscriber reads its own topic with what the API returned, and nothing else', async () => {
    const [mine, lookalike] = [await gateway.subscriber('shop'), await gateway.subscriber('shop-2')];
    const { delivery } = (await mine.post('/v1/subscriptions', { id: 's', scenario: 'any-event' })).body;
    const theirs = (await lookalike.post('/v1/subscriptions', { id: 's', scenario: 'any-event' })).body
      .delivery;
    expect(delivery.topic).toBe('weir.out.shop.any-event');
    expect(await kafka.admin.offsets(delivery.topic)).toHaveLength(3);
    await appender.append(delivery.topic, 0, [{ key: 'k', value: 'a match' }]);

    const connection = connectionFromProperties({
      ...delivery.kafka,
      'sasl.password': mine.account.kafkaPassword,
    });
    const done = new AbortController();
    const options = { topics: [delivery.topic], groupId: `${delivery.groupPrefix}app`, fromBeginning: true };
    await consumeTopics(connection, { ...options, signal: done.signal }, ({ value }) =>
      done.abort(String(value)),
    );
    expect(done.signal.reason).toBe('a match');

    const client = new KafkaClient(connection, 'shop', quietLog);
    expect(await client.admin.listTopics()).toEqual([delivery.topic]);
    for (const topic of [theirs.topic, TOPICS.config]) {
      await expect(client.openReader().read(topic, 0, 0)).rejects.toThrow(/TOPIC_AUTHORIZATION/);
    }
    await expect(
      client.openAppender().append(delivery.topic, 0, [{ key: null, value: 'x' }]),
    ).rejects.toThrow(/AUTHORIZATION/);
    await expect(client.admin.groupOffsets(`${theirs.groupPrefix}app`, delivery.topic)).rejects.toThrow(
      /GROUP_AUTHORIZATION/,
    );
    await client.close();
  });

  test('deleting one removes all that it had, and its id is never reused', async () => {
    const leaver = await gateway.subscriber('leaver');
    await leaver.put('/v1/fences/lake', LAKE);
    await leaver.post('/v1/subscriptions', { id: 's', scenario: 'area-enter', params: { fences: ['lake'] } });
    expectProblem(await admin.post('/v1/subscribers', { id: 'leaver' }), 409, 'conflict', 'id');
    expect((await admin.delete('/v1/subscribers/leaver')).status).toBe(204);

    expectProblem(await leaver.get('/v1/subscriptions'), 401, 'unauthenticated');
    await expect(login(gateway.url, leaver.account)).rejects.toThrow(/401/);
    expect(await published('subscription', 'leaver/s')).toBeNull();
    expect(await published('fence', 'leaver/lake')).toBeNull();
    expect(await published('subscriber', 'leaver')).toBeNull();
    expect(await kafka.admin.listTopics()).not.toContain('weir.out.leaver.area-enter');
    expect(await kafka.admin.listAcls('User:subscriber.leaver')).toEqual([]);
    const { kafka: properties, kafkaPassword } = leaver.account;
    const client = new KafkaClient(
      connectionFromProperties({ ...properties, 'sasl.password': kafkaPassword }),
      'x',
      quietLog,
    );
    await expect(client.admin.listTopics()).rejects.toThrow(/authentication/i);
    await client.close();
    expectProblem(await admin.get('/v1/subscribers/leaver'), 404, 'not-found');
    expectProblem(await admin.post('/v1/subscribers', { id: 'leaver' }), 409, 'conflict', 'id');
  });

  test('a grant that shrinks pauses just the subscriptions that need it', async () => {
    const shrunk = await gateway.subscriber('shrunk');
    await shrunk.post('/v1/subscriptions', { id: 'by-age', scenario: 'any-event', tags: ['age'] });
    await shrunk.post('/v1/subscriptions', {
      id: 'by-segment',
      scenario: 'any-event',
      filter: { tags: { segment: ['x'] } },
    });
    const patched = await admin.patch('/v1/subscribers/shrunk', {
      grants: { tags: ['age'] },
      quotas: { matchesPerDay: 5 },
    });
    expect(patched.body).toMatchObject({
      grants: { scenarios: '*', tags: ['age'] },
      quotas: { matchesPerDay: 5 },
    });
    const { items } = (await shrunk.get('/v1/subscriptions')).body;
    expect(items.map(({ status }) => status)).toEqual(['pending', 'paused']);
    expect(items[1].reason).toContain('filter.tags.segment');
    expect((await published('subscription', 'shrunk/by-segment')).activation).toBeNull();
    expectInvalid(await admin.patch('/v1/subscribers/shrunk', { id: 'grown' }), 'id');
    expectInvalid(await admin.patch('/v1/subscribers/shrunk', { grants: { tag: [] } }), 'grants.tag');
  });

  test('quotas bound fences, topics and the rate of requests', async () => {
    const small = await gateway.subscriber(
      'small',
      { scenarios: '*' },
      { fences: 1, topics: 1, subscriptions: null },
    );
    const subscribe = (id, channel) =>
      small.post('/v1/subscriptions', { id, scenario: 'any-event', channel });
    await small.put('/v1/fences/one', LAKE);
    expect((await small.put('/v1/fences/one', { cells: ['c'] })).status).toBe(200);
    expectProblem(await small.put('/v1/fences/two', LAKE), 403, 'quota-exceeded');
    expect([(await subscribe('a', 'x')).status, (await subscribe('b', 'x')).status]).toEqual([201, 201]);
    expectProblem(await subscribe('c', 'y'), 403, 'quota-exceeded');
    expectProblem(await small.patch('/v1/subscriptions/a', { channel: 'y' }), 403, 'quota-exceeded');
    const channel = { id: 'x', topic: 'weir.out.small.x', subscriptions: 2 };
    expect((await small.get('/v1/channels')).body.items).toEqual([channel]);
    expect((await small.get('/v1/channels/x')).body).toEqual(channel);

    await admin.patch('/v1/subscribers/small', { quotas: { requestsPerMinute: 2 } });
    const answers = [
      await small.get('/v1/fences'),
      await small.get('/v1/fences'),
      await small.get('/v1/fences'),
    ];
    expect(answers.map(({ status }) => status)).toEqual([200, 200, 429]);
    expect(Number(answers[2].headers.get('retry-after'))).toBeGreaterThan(0);
    await admin.patch('/v1/subscribers/small', { quotas: { requestsPerMinute: null } });
    expect((await small.get('/v1/fences')).status).toBe(200);
  });
});

describe('subscriptions', () => {
  let shop: TestGateway['admin'];
  beforeAll(async () => {
    shop = await gateway.subscriber('mall');
  });
  const subscribe = (id, more) => shop.post('/v1/subscriptions', { id, scenario: 'any-event', ...more });
  const read = async (id) => (await shop.get(`/v1/subscriptions/${id}`)).body;
  const patch = (id, body) => shop.patch(`/v1/subscriptions/${id}`, body);
  const untilItShows = (id, expected) =>
    eventually(async () => expect(await read(id)).toMatchObject(expected));
  const report = (...records) => appender.append(TOPICS.status, 0, records.map(encodeStatusRecord));

  async function reportShard(shard, { configNumber, clockMs = null, stalled = false } = {}) {
    const [{ serial }] = await db.query("SELECT serial FROM sources WHERE id = 'signalling'");
    const sources = [{ serial, clockMs, stalled, events: 5, late: 1, stale: 0, unplaced: 2 }];
    configNumber ??= await lastChangeNumber(db);
    await report({ type: 'shard', shard, configNumber, checkpointedConfigNumber: 0, sources });
  }

  test('creating can be repeated, and ids are private', async () => {
    expect((await subscribe('once')).status).toBe(201);
    expect((await subscribe('once', { tags: [] })).status).toBe(200);
    expectProblem(await subscribe('once', { cooldownSeconds: 1 }), 409, 'conflict', 'id');
    expectInvalid(await subscribe(undefined), 'id');
    const nosy = await gateway.subscriber('nosy');
    for (const path of ['subscriptions/once', 'channels/any-event']) {
      for (const method of ['get', 'delete'])
        expectProblem(await nosy[method](`/v1/${path}`), 404, 'not-found');
    }
    expectProblem(await nosy.patch('/v1/subscriptions/once', { paused: true }), 404, 'not-found');
  });

  test('an edit keeps the activation, and resuming draws a new one', async () => {
    await subscribe('edited', { filter: { event: { rat: ['4G'] } }, cooldownSeconds: 5 });
    const first = await published('subscription', 'mall/edited');
    const edit = { filter: { tags: { age: [30] } }, cooldownSeconds: null, channel: 'moved' };
    expect((await patch('edited', edit)).body).toMatchObject({
      filter: { event: { rat: ['4G'] }, tags: { age: [30] } },
      cooldownSeconds: 0,
    });
    const moved = { serial: first.serial, activation: first.activation, topic: 'weir.out.mall.moved' };
    expect(await kafka.admin.listTopics()).toContain(moved.topic);
    expect(await published('subscription', 'mall/edited')).toMatchObject(moved);
    expectInvalid(await patch('edited', { scenario: 'area-enter' }), 'scenario');
    expectInvalid(await patch('edited', { colour: null }), 'colour');
    expectInvalid(await patch('edited', { paused: true, status: 'active' }), 'status');
    expectInvalid(await patch('edited', { filter: { event: { imsi: ['1'] } } }), 'filter.event.imsi');

    expect((await patch('edited', { status: 'paused' })).body.status).toBe('paused');
    expect((await patch('edited', { cooldownSeconds: 9 })).body.status).toBe('paused');
    expect((await published('subscription', 'mall/edited')).activation).toBeNull();
    expect((await patch('edited', { paused: false })).body.status).toBe('pending');
    expect((await published('subscription', 'mall/edited')).activation).toBeGreaterThan(first.activation);
  });

  test('it is active once every shard has it, and stays so when one falls back', async () => {
    await subscribe('rising');
    await reportShard(0);
    await reportShard(1, { configNumber: 1 });
    await eventually(async () =>
      expect((await admin.get('/v1/sources/signalling')).body.counts.events).toBe(10),
    );
    expect((await read('rising')).status).toBe('pending');
    await reportShard(1);
    await untilItShows('rising', { status: 'active', stalled: false });
    for (const shard of [0, 1]) await reportShard(shard, { configNumber: 1, stalled: true });
    await untilItShows('rising', { status: 'active', stalled: true });
  });

  test('an edit is answered once the shards have it', async () => {
    await subscribe('awaited');
    await patch('awaited', { paused: true });
    const before = await lastChangeNumber(db);
    const resumed = patch('awaited', { paused: false });
    await eventually(async () => expect(await lastChangeNumber(db)).toBe(before + 1));
    await Promise.all([reportShard(0), reportShard(1)]);
    expect((await resumed).body.status).toBe('active');
  });

  test('counts are summed over shards, and too many held matches pause it', async () => {
    await subscribe('holding');
    const { serial } = await published('subscription', 'mall/holding');
    const group = Math.floor(serial / COUNT_GROUP_SIZE);
    const counts = (shard, ...row) => ({ type: 'counts', shard, group, rows: [[serial, ...row, 0]] });
    await report(counts(0, 20, 2, 4), counts(1, 10, 1, 5));
    await untilItShows('holding', {
      status: 'pending',
      counts: { matched: 30, delivered: 18, suppressed: 3, held: 9 },
    });
    await report(counts(1, 11, 1, 6));
    await untilItShows('holding', { status: 'paused', reason: expect.stringContaining('10 held') });
    expectProblem(await patch('holding', { paused: false }), 409, 'conflict');
  });

  test("it ends when every shard's clock reaches endsAt, and a later endsAt brings it back", async () => {
    const endsAt = '2012-01-01T00:00:00.000Z';
    const endsAtMs = Date.parse(endsAt);
    await subscribe('old', { endsAt });
    await reportShard(0, { clockMs: endsAtMs, stalled: true });
    await reportShard(1, { clockMs: endsAtMs - 1, stalled: true });
    await untilItShows('old', { status: 'active', stalled: true });
    await reportShard(1, { clockMs: endsAtMs });
    await eventually(async () => expect((await published('subscription', 'mall/old')).activation).toBeNull());
    expect((await read('old')).status).toBe('ended');
    expect((await admin.get('/v1/sources/signalling')).body.clock).toBe(endsAt);
    expectProblem(await patch('old', { paused: false }), 409, 'conflict');
    expect((await patch('old', { endsAt: '2013-01-01T00:00:00Z' })).body.status).toBe('pending');
  });

  test('on a stalled source it shows as ended by the wall clock, but stays in force', async () => {
    await subscribe('soon', { endsAt: new Date(Date.now() + 1500).toISOString() });
    for (const shard of [0, 1]) await reportShard(shard, { clockMs: 0, stalled: true });
    await untilItShows('soon', { status: 'ended' });
    expect((await published('subscription', 'mall/soon')).activation).not.toBeNull();
  });

  test('alarms are listed', async () => {
    const alarm = (id) => ({ type: 'alarm', id, code: 'shard-log-lost', message: 'lost', raisedAtMs: 0 });
    await report(alarm('b/1'), alarm('a 2'), alarm('b/1'));
    await eventually(async () => expect((await admin.get('/v1/alarms')).body.items).toHaveLength(2));
    const { next } = (await admin.get('/v1/alarms?limit=1')).body;
    expect((await admin.get(`/v1/alarms?cursor=${next}`)).body).toEqual({
      items: [{ id: 'b/1', code: 'shard-log-lost', message: 'lost', raisedAt: '1970-01-01T00:00:00.000Z' }],
      next: null,
    });
  });
});

test('a filter can be tried', async () => {
  const ask = async (filter) => (await admin.post('/v1/filter-tests', { filter, document: { a: 1 } })).body;
  expect([await ask({ a: [1] }), await ask({ a: [2] })]).toEqual([
    { answer: 'match' },
    { answer: 'no-match' },
  ]);
  expect(await ask({ a: 1 })).toEqual({ answer: 'invalid', reason: expect.any(String) });
});
