import { beforeAll, describe, expect, test } from 'vitest';
import { CellTable } from '../../../shared/cells/cell-table.ts';
import { openStore } from '../../../shared/storage/open-store.ts';
import { polygon, rectangle } from '../../support/areas.ts';
import { eventually } from '../../support/eventually.ts';
import { admin, db, expectInvalid, expectProblem, gateway, LAKE, published, servers } from './setup.ts';

const CELLS = [
  ['a', 120.1, 30.1],
  ['b', 120.101, 30.1],
  ['c', 121, 31],
];

async function installCells(file, rows) {
  await openStore(servers.env.WEIR_STORAGE).put(file, CellTable.from(rows).encode());
  await db.query("INSERT INTO stored_versions (key, job, attempt, state) VALUES ($1, 'test', 1, 'live')", [
    file,
  ]);
  await db.query('INSERT INTO cell_table (file) VALUES ($1) ON CONFLICT (only_row) DO UPDATE SET file = $1', [
    file,
  ]);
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
    await db.query("UPDATE fences SET area = $1 WHERE subscriber = 'wide'", [JSON.stringify(area)]);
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
