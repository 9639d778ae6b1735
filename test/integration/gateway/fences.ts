import { beforeAll, describe, expect, test, vi } from 'vitest';
import { changeConfigWithAsides } from '../../../gateway/sync/asides.ts';
import { changeConfig } from '../../../shared/database/change-config.ts';
import { polygon, rectangle } from '../../support/areas.ts';
import { eventually } from '../../support/eventually.ts';
import { admin, db, expectInvalid, expectProblem, gateway, installCells, LAKE, published } from './setup.ts';

const CELLS = [
  ['a', 120.1, 30.1],
  ['b', 120.101, 30.1],
  ['c', 121, 31],
];

/** Round the lake. */
function disc(vertices, radiusDegrees) {
  const ring = Array.from({ length: vertices + 1 }, (_, i) => {
    const angle = ((i % vertices) / vertices) * 2 * Math.PI;
    return [120.1 + Math.cos(angle) * radiusDegrees, 30.1 + Math.sin(angle) * radiusDegrees];
  });
  return { geometry: { type: 'Polygon', coordinates: [ring] } };
}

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

  test('one of 100,000 vertices is stored, read, judged and relayed without the event loop parsing it', async () => {
    const owner = await gateway.subscriber('large');
    const text = JSON.stringify(disc(100_000, 0.1));
    // As text, so that whatever parses or writes a megabyte of JSON in this process is the gateway.
    const send = async (method, path, body) => {
      const headers = { authorization: `Bearer ${owner.token}`, 'content-type': 'application/json' };
      const response = await fetch(gateway.url + path, { method, headers, body });
      expect(response.ok).toBe(true);
      return response.text();
    };
    const [parse, stringify] = [vi.spyOn(JSON, 'parse'), vi.spyOn(JSON, 'stringify')];
    const answers = [
      await send('POST', '/v1/fence-tests', text),
      await send('PUT', '/v1/fences/city', text),
      await send('GET', '/v1/fences'),
    ];
    // An edit waits until it has been relayed, for as long as it waits for shards.
    await admin.patch('/v1/subscribers/large', { grants: { minFenceCells: 3 } });
    answers.push(await send('GET', '/v1/fences/city'));
    const texts = [...parse.mock.calls.flat(), ...stringify.mock.results.map(({ value }) => value)];
    vi.restoreAllMocks();
    expect(texts.map((each) => each?.length).filter((length) => length > 2 ** 20)).toEqual([]);

    const [preview, stored, page, forbidden] = answers.map((answer) => JSON.parse(answer));
    const settings = { crs: 'wgs84', bufferMeters: 0, graceSeconds: 120, silenceSeconds: 7200 };
    expect(preview.count).toBe(2);
    expect(answers[1]).toBe(
      JSON.stringify({ id: 'city', ...JSON.parse(text), ...settings, cellCount: 2, warnings: [] }),
    );
    expect(JSON.stringify(page)).toBe(JSON.stringify({ items: [stored], next: null }));
    expect(forbidden.warnings).toEqual([expect.stringContaining('too few cells')]);
    const { area, ...config } = await published('fence', 'large/city');
    expect(area.polygons[0][0].length).toBe(200_000);
    expect(config).toMatchObject({
      subscriber: 'large',
      id: 'city',
      graceSeconds: 120,
      silenceSeconds: 7200,
    });
    expect(await db.query("SELECT after FROM audit WHERE key = 'large/city'")).toEqual([
      { after: { bytes: expect.any(Number), sha256: expect.any(String) } },
    ]);
  });

  test('a large one is written before its turn at the lock, and gives way to what was done meanwhile', async () => {
    const owner = await gateway.subscriber('drafter');
    const serialOf = async () => (await published('fence', 'drafter/city')).serial;
    const putDuring = async (vertices, meanwhile = 'SELECT') => {
      const { answer } = await changeConfig(db, async (tx) => {
        const answer = owner.put('/v1/fences/city', disc(vertices, 0.1));
        await eventually(async () =>
          expect(
            await db.query(
              `SELECT FROM pg_locks WHERE relation = 'outbox'::regclass AND mode = 'RowExclusiveLock'
               AND cardinality(pg_blocking_pids(pid)) > 0`,
            ),
          ).toHaveLength(1),
        );
        await tx.query(meanwhile);
        return { answer };
      });
      return answer;
    };
    await owner.put('/v1/fences/city', LAKE);
    const first = await serialOf();
    expect((await putDuring(10_000)).status).toBe(200);
    expect(await serialOf()).toBe(first);

    expect((await putDuring(10_001, "DELETE FROM fences WHERE subscriber = 'drafter'")).status).toBe(201);
    expect(await serialOf()).toBeGreaterThan(first);

    const lowerQuota = `UPDATE subscribers SET quotas = '{"fenceVertices": 1}' WHERE id = 'drafter'`;
    expect((await putDuring(10_002, lowerQuota)).body.quota).toBe('fenceVertices');
    expect((await published('fence', 'drafter/city')).area.polygons[0][0]).toHaveLength(20_002);
    expect((await owner.get('/v1/fences/city')).body.geometry).toEqual(disc(10_001, 0.1).geometry);
    expect(
      await db.query(
        "SELECT FROM outbox WHERE number < 0 UNION ALL SELECT FROM fences WHERE subscriber = ''",
      ),
    ).toEqual([]);
  });

  test("a deleted subscriber's are each deleted in the config, and in the audit log", async () => {
    const owner = await gateway.subscriber('collector');
    const keys = ['a', 'b', 'c'].map((id) => `collector/${id}`);
    for (const [index, id] of ['a', 'b', 'c'].entries())
      await owner.put(`/v1/fences/${id}`, { ...LAKE, graceSeconds: index });
    await admin.delete('/v1/subscribers/collector');
    for (const key of keys) expect(await published('fence', key)).toBeNull();
    expect(
      await db.query(
        `SELECT key, actor, (before ->> 'graceSeconds')::int AS grace FROM audit
         WHERE kind = 'fence' AND action = 'delete' AND subscriber = 'collector' ORDER BY key`,
      ),
    ).toEqual(keys.map((key, grace) => ({ key, actor: 'admin', grace })));
  });

  test('a large granted area is shown, and judged by, as it changes', async () => {
    const owner = await gateway.subscriber('province', { area: disc(5000, 0.1) });
    expect((await owner.put('/v1/fences/lake', LAKE)).status).toBe(201);
    await admin.patch('/v1/subscribers/province', { grants: { area: disc(5000, 0.001) } });
    expect((await owner.get('/v1/me')).body.grants).toMatchObject({ fields: '*', area: disc(5000, 0.001) });
    expect((await owner.get('/v1/fences/lake')).body.warnings).toEqual([
      expect.stringContaining('granted area'),
    ]);
    expectInvalid(await owner.put('/v1/fences/lake', LAKE), 'circle');
  });

  test('are counted again after a new cell table, whether or not anyone reads them', async () => {
    const owner = await gateway.subscriber('counted');
    for (const id of ['read', 'unread']) await owner.put(`/v1/fences/${id}`, LAKE);
    await installCells('cells/more', [...CELLS, ['d', 120.1, 30.101]]);
    expect((await owner.get('/v1/fences/read')).body.cellCount).toBe(3);
    await eventually(async () =>
      expect(
        await db.query(
          "SELECT cell_count, vertex_count FROM fences WHERE subscriber = 'counted' AND id = 'unread'",
        ),
      ).toEqual([{ cell_count: 3, vertex_count: 1 }]),
    );
    await installCells('cells/first-again', CELLS);
  });

  test('a change that needs slow work gives up the lock meanwhile, and then sees what others did', async () => {
    let finish: (result: string) => void;
    const compute = vi.fn(() => new Promise((resolve) => (finish = resolve)));
    const change = changeConfigWithAsides(db, async (tx, aside) => [
      await tx.query("SELECT id FROM subscribers WHERE id = 'meanwhile'"),
      await aside('key', compute),
    ]);
    await eventually(async () => expect(compute).toHaveBeenCalled());
    await gateway.subscriber('meanwhile');
    finish('result');
    expect(await change).toEqual([[{ id: 'meanwhile' }], 'result']);
    expect(compute).toHaveBeenCalledTimes(1);
  });

  test('a page of subscriptions with long filters ends early, and the next goes on from it', async () => {
    const owner = await gateway.subscriber('wordy');
    const filter = { event: { rat: ['x'.repeat(400_000)] } };
    for (const id of 'abcd') await owner.post('/v1/subscriptions', { id, scenario: 'any-event', filter });
    const first = (await owner.get('/v1/subscriptions')).body;
    const second = (await owner.get(`/v1/subscriptions?cursor=${first.next}`)).body;
    expect([first, second].map(({ items }) => items.map(({ id }) => id).join(''))).toEqual(['abc', 'd']);
    expect(second.next).toBeNull();
  });

  test('an ambiguous shape is refused, and one that is stored still serves', async () => {
    // The short way, this runs east from 100 and holds the lake.
    const wide = polygon(rectangle(-100, 0, 100, 60));
    const owner = await gateway.subscriber('wide');
    const regrant = (grants) => admin.patch('/v1/subscribers/wide', { grants });
    expectInvalid(await owner.put('/v1/fences/wide', wide), 'geometry.coordinates[0]');
    expectInvalid(await regrant({ area: wide }), 'grants.area.geometry.coordinates[0]');

    const { grants } = (await admin.get('/v1/subscribers/wide')).body;
    await db.query("UPDATE subscribers SET grants = $1 WHERE id = 'wide'", [
      JSON.stringify({ ...grants, area: { ...wide, crs: 'wgs84', bufferMeters: 0 } }),
    ]);
    expect((await regrant({ minFenceCells: 1 })).status).toBe(200);
    expect((await owner.put('/v1/fences/lake', LAKE)).status).toBe(201);
    expect((await owner.get('/v1/map/cells')).status).toBe(200);

    const area = { kind: 'polygons', polygons: [[[-100, 0, 100, 0, 100, 60, -100, 60]]], bufferMeters: 0 };
    await db.query("UPDATE fences SET area = $1, counted_by = NULL WHERE subscriber = 'wide'", [
      JSON.stringify(area),
    ]);
    expect((await owner.get('/v1/fences/lake')).body).toMatchObject({
      cellCount: 3,
      warnings: [expect.stringContaining('ambiguous')],
    });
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
