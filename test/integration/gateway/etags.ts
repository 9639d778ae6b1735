import { randomUUID } from 'node:crypto';
import { beforeAll, describe, expect, test } from 'vitest';
import { ok } from '../../support/live.ts';
import { BY_OWNER, ROLES_OF_ROUTE } from '../../support/route-rules.ts';
import { admin, db, expectProblem, gateway, LAKE, SOURCE } from './setup.ts';

const ifMatch = (etag) => ({ 'if-match': etag });
const IF_NEW = { 'if-none-match': '*' };
const etagOf = ({ headers }) => headers.get('etag');
const described = (body) => (description) => ({ ...body, description });

/** By path: the body of each of its versions. */
const PUT_ITEMS = {
  '/v1/sources/x': described(SOURCE),
  '/v1/scenarios/x': described({ source: 'signalling', kind: 'event' }),
  '/v1/live-tags/x': described({ source: 'signalling', kind: 'count', days: 1 }),
  '/v1/alert-receivers/x': (secret) => ({
    kind: 'webhook',
    url: `${gateway.url}/nowhere`,
    authorization: secret,
  }),
  '/v1/tag-watches/x': (location) => ({ location, key: 'id' }),
  '/v1/fences/x': described(LAKE),
  '/v1/audiences/x': described({ filter: { age: [30] } }),
};
const UPLOADS = [
  '/v1/cells',
  '/v1/tag-sets/x?key=id',
  '/v1/opt-outs/list',
  '/v1/audiences/listed',
  '/v1/live-tags/past/history',
];
const PAST = { source: 'signalling', kind: 'count', days: 1, since: '2020-01-01T00:00:00Z' };
const TABLE = 'id\n1';

describe('ETags', () => {
  let shop;
  const callerOf = (path) => (/fences|audiences|subscriptions|channels/.test(path) ? shop : admin);

  beforeAll(async () => {
    shop = await gateway.subscriber('etags', { scenarios: '*', tags: '*', subjectIds: 'plain' });
  });

  /** Of edits that all began from one reading, exactly one passes. Returns the ETag after it. */
  async function race(api, method, path, bodyOf, conditions) {
    const answers = await Promise.all(
      ['a', 'b', 'c', 'd'].map((each) => api[method](path, bodyOf(each), conditions)),
    );
    const [winner, ...losers] = answers.sort((a, b) => a.status - b.status);
    expect(winner.status, JSON.stringify(winner.body)).toBeLessThan(300);
    for (const loser of losers) expectProblem(loser, 412, 'precondition-failed');
    expect(etagOf(winner)).toMatch(/^"[\w-]+"$/);
    return etagOf(winner);
  }

  test.concurrent.each(Object.keys(PUT_ITEMS))('guard %s from its creation to its namesake', async (path) => {
    const [api, bodyOf] = [callerOf(path), PUT_ITEMS[path]];
    const created = await race(api, 'put', path, () => bodyOf('first'), IF_NEW);
    expect(etagOf(await api.get(path))).toBe(created);
    const edited = await race(api, 'put', path, bodyOf, ifMatch(created));
    expect(etagOf(await api.get(path))).toBe(edited);
    expect((await api.delete(path, undefined, ifMatch(created))).status).toBe(412);
    await ok(api.delete(path, undefined, ifMatch(`"other", ${edited}`)));
    expect((await api.put(path, bodyOf('back'), ifMatch(edited))).status).toBe(412);
    const namesake = etagOf(await api.put(path, bodyOf('first')));
    expect([created, edited]).not.toContain(namesake);
    expect(etagOf(await api.put(path, bodyOf('first'), ifMatch(namesake)))).toBe(namesake);
    await ok(api.delete(path, undefined, ifMatch('*')));
  });

  test('guard what is patched, and the settings that always exist', async () => {
    await ok(shop.post('/v1/subscriptions', { id: 'x', scenario: 'any-event' }));
    await ok(admin.post('/v1/admins', { id: 'x', role: 'reader' }));
    const number = (letter) => 1000 + letter.charCodeAt(0);
    const edits = [
      ['patch', '/v1/subscriptions/x', (description) => ({ description })],
      ['patch', '/v1/admins/x', (oidcSubject) => ({ oidcSubject })],
      ['patch', '/v1/subscribers/etags', (letter) => ({ quotas: { fences: number(letter) } })],
      ['put', '/v1/quota-defaults', (letter) => ({ fences: number(letter) })],
      ['put', '/v1/map', (attribution) => ({ tiles: { url: `${gateway.url}/{z}/{x}/{y}`, attribution } })],
    ];
    await Promise.all(
      edits.map(async ([method, path, bodyOf]) => {
        const api = callerOf(path);
        const edited = await race(api, method, path, bodyOf, ifMatch(etagOf(await api.get(path))));
        expect(etagOf(await api.get(path))).toBe(edited);
      }),
    );
    await Promise.all([ok(admin.put('/v1/quota-defaults', {})), ok(admin.put('/v1/map', { tiles: null }))]);
  });

  test('count an upload from when it is accepted', async () => {
    await ok(admin.put('/v1/live-tags/past', PAST));
    await db.query("UPDATE live_tags SET started_by_ms = 0 WHERE name = 'past'");
    for (const path of UPLOADS) {
      const api = callerOf(path);
      const first = etagOf(await api.put(path, TABLE));
      expect((await api.put(path, TABLE, IF_NEW)).status, path).toBe(412);
      await race(api, 'put', path, () => TABLE, ifMatch(first));
    }
    await db.query("DELETE FROM jobs WHERE state = 'queued'");
    await ok(admin.delete('/v1/live-tags/past'));
  });

  test('follow neither status nor what the caller may not see', async () => {
    await ok(admin.put('/v1/live-tags/quiet', PAST));
    const pending = await admin.get('/v1/live-tags/quiet');
    await db.query("UPDATE live_tags SET started_by_ms = 0 WHERE name = 'quiet'");
    const active = await admin.get('/v1/live-tags/quiet');
    expect([pending.body.status, active.body.status]).toEqual(['pending', 'active']);
    expect(etagOf(active)).toBe(etagOf(pending));
    await ok(admin.delete('/v1/live-tags/quiet'));
    const ungranted = await (await gateway.subscriber('etags-bare', {})).get('/v1/scenarios/any-event');
    expect([ungranted.status, etagOf(ungranted)]).toEqual([404, null]);
  });

  test('are described and judged on every route of every item', async () => {
    const { paths } = await ok(admin.get('/openapi.json'));
    await ok(admin.put('/v1/live-tags/nothing', PAST));
    await db.query("UPDATE live_tags SET started_by_ms = 0 WHERE name = 'nothing'");
    const bodies = {
      ...Object.fromEntries(
        Object.entries(PUT_ITEMS).map(([path, bodyOf]) => [
          `PUT ${path.replace(/x$/, 'nothing')}`,
          bodyOf('a'),
        ]),
      ),
      'PUT /v1/map': { tiles: null },
      'PUT /v1/cluster': { shards: 64 },
    };
    for (const [name, roles] of Object.entries(ROLES_OF_ROUTE)) {
      const [method, path] = name.split(' ');
      const { parameters = [], responses, requestBody } = paths[path][method.toLowerCase()];
      const takesUuid = parameters.some((each) => each.in === 'path' && each.schema.format === 'uuid');
      const [api, url] = [
        roles.includes('admin') && !BY_OWNER.includes(name) ? admin : shop,
        path.replace(/\{\w+\}/, takesUuid ? randomUUID() : 'nothing'),
      ];
      if (method === 'PUT' || method === 'PATCH' || (method === 'GET' && path.endsWith('}'))) {
        expect(Object.values(responses)[0].headers, name).toHaveProperty('ETag');
      }
      // This runs the query behind the ETag.
      if (method === 'GET' && path.endsWith('}')) expect((await api.get(url)).status, name).toBeLessThan(500);
      if (method === 'GET' || method === 'POST') continue;
      expect(
        parameters.map((each) => each.name),
        name,
      ).toEqual(expect.arrayContaining(['If-Match', 'If-None-Match']));
      expect(responses, name).toHaveProperty('412');
      const isUpload = requestBody && !('application/json' in requestBody.content);
      const body = bodies[`${method} ${url}`] ?? (isUpload ? TABLE : requestBody && {});
      const query = isUpload && path.includes('tag-sets') ? '?key=id' : '';
      const answer = await api[method.toLowerCase()](url + query, body, ifMatch('"stale"'));
      expect(answer.status, `${name}: ${answer.body?.detail}`).toBe(412);
    }
    await ok(admin.delete('/v1/live-tags/nothing'));
  });
});
