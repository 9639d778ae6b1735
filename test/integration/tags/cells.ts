import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { CellTable } from '../../../shared/cells/cell-table.ts';
import { admin, gateway, load, published, startLoader, stopLoaders, store } from './setup.ts';

describe('cell tables', () => {
  beforeAll(() => void startLoader());
  afterAll(stopLoaders);

  test('a cell table is loaded, listed and deleted', async () => {
    const job = await load('/v1/cells?cell=eci&lon=x&lat=y', 'eci;x;y\n07;120,5;30,25\nb;121;31\n');
    expect(job.result).toMatchObject({ cells: 2 });
    const [{ file }] = await published('cells', 'cells');
    expect(CellTable.decode(await store.read(file)).indexOf('b')).toBe(1);
    const first = (await admin.get('/v1/cells?limit=1')).body;
    expect(first.items).toEqual([{ id: '07', lon: 120.5, lat: 30.25 }]);
    expect((await admin.get(`/v1/cells?cursor=${first.next}`)).body).toMatchObject({
      items: [{ id: 'b' }],
      next: null,
    });

    expect((await load('/v1/cells', 'cell,lon,lat\nb,31,121\n')).error).toContain('swapped');
    expect((await admin.get('/v1/cells/b')).body).toEqual({ id: 'b', lon: 121, lat: 31 });
    expect((await admin.delete('/v1/cells')).status).toBe(204);
    expect((await admin.get('/v1/cells/b')).status).toBe(404);
  });

  test('a cell table may neither shrink by over half nor empty a fence in use, unless it is forced', async () => {
    const table = (...lons) => `lac,ci,lon,lat\n${lons.map((lon) => `5,${lon},${lon},40`).join('\n')}`;
    await admin.put('/v1/sources/net', { topics: ['net'], subject: 'id', time: 'ts', cell: ['lac', 'ci'] });
    await admin.put('/v1/scenarios/arrive', { source: 'net', kind: 'enter' });
    await load('/v1/cells', table(1, 2, 3, 4, 5));
    expect((await admin.get('/v1/cells/5-3')).body).toMatchObject({ lon: 3 });
    const town = await gateway.subscriber('town', { scenarios: '*' });
    for (const [id, lon] of Object.entries({ river: 1, unused: 2, sea: 9 })) {
      await town.put(`/v1/fences/${id}`, { circle: { lon, lat: 40, radiusMeters: 100 } });
    }
    const flood = { id: 'flood', scenario: 'arrive', params: { fences: ['river', 'sea'] } };
    expect((await town.post('/v1/subscriptions', flood)).status).toBe(201);

    expect((await load('/v1/cells', table(1, 2))).error).toMatch(/from 5 cells to 2.*force=true/);
    expect((await load('/v1/cells', table(3, 4, 5))).error).toMatch(
      /^the fence "river" of "town", in use.*force=true/,
    );
    expect((await town.get('/v1/fences/river')).body.cellCount).toBe(1);
    expect((await load('/v1/cells', table(1, 4, 5))).result).toEqual({ cells: 3, warnings: [] });
    expect((await load('/v1/cells?force=true', table(5))).result.warnings).toEqual([
      expect.stringContaining('"river"'),
    ]);

    expect((await admin.post('/v1/cells/rollback')).status).toBe(204);
    expect((await admin.post('/v1/cells/rollback')).body).toMatchObject({
      status: 409,
      detail: expect.stringContaining('"river"'),
    });
    expect((await admin.post('/v1/cells/rollback?force=true')).status).toBe(204);
    expect((await town.get('/v1/fences/river')).body.cellCount).toBe(0);
    expect((await load('/v1/cells', table(6))).result.warnings).toEqual([
      expect.stringContaining('such as "5-5"'),
    ]);
  });
});
