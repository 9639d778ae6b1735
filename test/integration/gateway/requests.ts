import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { stranger } from '../../support/api.ts';
import { ADMIN } from '../../support/gateway.ts';
import { admin, db, expectInvalid, expectProblem, gateway, LAKE, published, SOURCE } from './setup.ts';

const JSON_TYPE = { 'content-type': 'application/json' };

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

  test('a body is refused if parsing would drop or change a part of it', async () => {
    const writer = await gateway.subscriber('writer');
    const subscribe = (filter) =>
      writer.post('/v1/subscriptions', `{"scenario":"area-enter","filter":${filter}}`, JSON_TYPE);
    expectInvalid(await subscribe('{"event":{"rat":["4G"],"rat":["5G"]}}'), 'filter.event.rat');
    expectInvalid(await subscribe('{"tags":{"age":[9007199254740993]}}'), 'filter.tags.age[0]');
    expectInvalid(await writer.put('/v1/fences/f', '{"cells":[1,12E3]}', JSON_TYPE), 'cells[1]');
    expectInvalid(await writer.put('/v1/audiences/a', '{"filter":{},"filter":{}}', JSON_TYPE), 'filter');
    const patch = { 'content-type': 'application/merge-patch+json' };
    expectInvalid(await admin.patch('/v1/subscribers/writer', '{"grants":{},"grants":{}}', patch), 'grants');
  });

  test('a repeated parameter is said to be one', async () => {
    const { body } = await admin.get('/v1/sources?cursor=a&cursor=b');
    expect(body.detail).toBe('cursor: is given more than once');
  });

  test('a stored quota that would be refused today does not block a suspension', async () => {
    await gateway.subscriber('old-zone');
    await db.query(`UPDATE subscribers SET quotas = '{"timeZone":"CST"}' WHERE id = 'old-zone'`);
    const { status, body } = await admin.patch('/v1/subscribers/old-zone', { suspended: true });
    expect([status, body.suspended]).toEqual([200, true]);
  });

  test('a mistyped fence or scenario is told of the near one', async () => {
    const typist = await gateway.subscriber('typist');
    await typist.put('/v1/fences/lake', LAKE);
    const refusalOf = async (scenario, fence) =>
      (await typist.post('/v1/subscriptions', { id: 's', scenario, params: { fences: [fence] } })).body
        .detail;
    expect(await refusalOf('area-enter', 'lakes')).toMatch(/"lakes"; did you mean "lake"/);
    expect(await refusalOf('area-entre', 'lake')).toMatch(/"area-entre".*did you mean "area-enter"/);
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

test('a filter can be tried', async () => {
  const ask = async (filter) => (await admin.post('/v1/filter-tests', { filter, document: { a: 1 } })).body;
  expect([await ask({ a: [1] }), await ask({ a: [2] })]).toEqual([
    { answer: 'match' },
    { answer: 'no-match' },
  ]);
  expect(await ask({ a: 1 })).toEqual({ answer: 'invalid', reason: expect.any(String) });
});
