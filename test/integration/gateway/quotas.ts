import { beforeAll, describe, expect, test } from 'vitest';
import { BUILT_IN_QUOTAS } from '../../../shared/model/quotas.ts';
import { eventually } from '../../support/eventually.ts';
import { ok } from '../../support/live.ts';
import { admin, db, expectProblem, gateway, installCells, published } from './setup.ts';

/** Rows of 50 cells, about a kilometre apart. */
const grid = (rows) =>
  Array.from({ length: 50 * rows }, (_, i) => [`g${i}`, 10 + (i % 50) / 100, 10 + Math.floor(i / 50) / 100]);
const circle = (lon, radiusMeters) => ({ circle: { lon, lat: 10.2, radiusMeters } });
const CITY = circle(10.25, 60_000);
const cellsFrom = (first, length) => ({ cells: Array.from({ length }, (_, i) => `g${first + i}`) });
const times = (length, of) => Array.from({ length }, (_, i) => of(i));

async function owner(id, quotas = {}) {
  const api = await gateway.subscriber(id, undefined, quotas);
  return {
    ...api,
    store: (fences) =>
      Promise.all(Object.entries(fences).map(([name, body]) => ok(api.put(`/v1/fences/${name}`, body)))),
    watch: (name, ...fences) =>
      api.post('/v1/subscriptions', { id: name, scenario: 'area-enter', params: { fences } }),
    used: async (quota) => (await ok(api.get('/v1/usage')))[quota].used,
    limit: (quotas) => ok(admin.patch(`/v1/subscribers/${id}`, { quotas })),
  };
}

function expectPast(answer, quota, limit, used, wanted) {
  expectProblem(answer, 403, 'quota-exceeded');
  expect(answer.body.quota).toBe(quota);
  expect(answer.body.detail).toContain(
    `the quota of ${quota} is ${limit}, and this would take its use from ${used} to ${wanted}: `,
  );
}

describe('quotas on cost', () => {
  beforeAll(() => installCells('cells/grid', grid(40)));

  test("built-in defaults give way to an admin's, and those to a subscriber's own", async () => {
    const shop = await owner('layered', { topics: null });
    expect(await ok(admin.get('/v1/quota-defaults'))).toEqual(BUILT_IN_QUOTAS);
    const set = { fenceCover: 7, topics: 3, matchesPerSecond: null };
    expect(await ok(admin.put('/v1/quota-defaults', set))).toEqual({ ...BUILT_IN_QUOTAS, ...set });
    expect(await ok(admin.get('/v1/quota-defaults?only=set'))).toEqual(set);
    expect(await ok(admin.get('/v1/quota-defaults?only=built-in'))).toEqual(BUILT_IN_QUOTAS);
    expect(await ok(shop.get('/v1/usage'))).toMatchObject({
      fences: { limit: BUILT_IN_QUOTAS.fences },
      fenceCover: { limit: 7 },
      topics: { limit: null },
      matchesPerSecond: { limit: null },
    });
    await ok(admin.put('/v1/quota-defaults', {}));
    expect((await published('subscriber', 'layered')).quotas).toEqual({ ...BUILT_IN_QUOTAS, topics: null });
  });

  test('by default, city-wide fences may be stored, and 12 of them used, however many requests race', async () => {
    const shop = await owner('citywide');
    const ids = times(20, (i) => `city-${i}`);
    await shop.store(Object.fromEntries(ids.map((id) => [id, CITY])));
    expect(await shop.used('fenceCover')).toBe(0);
    expectPast(await shop.watch('all', ...ids), 'fenceCover', 12, 0, 20);

    const answers = await Promise.all(ids.map((id) => shop.watch(id, id)));
    const [taken, refused] = [201, 403].map((status) => ids.filter((_, i) => answers[i].status === status));
    expect([taken.length, refused.length]).toEqual([12, 8]);
    expect(await ok(shop.get('/v1/usage'))).toMatchObject({
      fenceCover: { used: 12 },
      subscriptions: { used: 12 },
    });
    await ok(shop.watch('sharing', taken[1]));

    await ok(shop.patch(`/v1/subscriptions/${taken[0]}`, { paused: true }));
    expectPast(await shop.watch('next', refused[0]), 'fenceCover', 12, 12, 13);
    await ok(shop.patch(`/v1/subscriptions/${taken[0]}`, { paused: false }));
    await ok(shop.delete(`/v1/subscriptions/${taken[0]}`));
    await ok(shop.watch('next', refused[0]));
  });

  test('an edit of a fence or of a subscription is judged too, and only if it costs more', async () => {
    const shop = await owner('edited', { fenceCover: 1 });
    await shop.store({ a: cellsFrom(0, 1000), b: cellsFrom(0, 500), c: cellsFrom(0, 600) });
    await ok(shop.watch('s', 'a', 'b'));
    expectPast(await shop.put('/v1/fences/b', CITY), 'fenceCover', 1, 0.75, 1.5);
    expectPast(
      await shop.put('/v1/fences/a', { ...cellsFrom(0, 1000), graceSeconds: 3600 }),
      'fenceCover',
      1,
      0.75,
      1.25,
    );
    const name = (...fences) => shop.patch('/v1/subscriptions/s', { params: { fences } });
    expectPast(await name('a', 'b', 'c'), 'fenceCover', 1, 0.75, 1.05);
    expect((await ok(shop.get('/v1/fences/b'))).cellCount).toBe(500);

    await shop.limit({ fenceCover: 0, fenceOverlap: 0, fenceUses: 0, fenceVertices: 0 });
    await ok(shop.put('/v1/fences/a', cellsFrom(0, 800)));
    await ok(name('c', 'b'));
    await ok(shop.patch('/v1/subscriptions/s', { description: 'the same' }));
    expectPast(await name('a', 'b'), 'fenceCover', 0, 0.55, 0.65);
    expect((await published('subscription', 'edited/s')).body.params.fences).toEqual(['c', 'b']);
  });

  test('a subscription that has ended frees its fences, and needs room to come back', async () => {
    const shop = await owner('ending', { fenceCover: 1 });
    await shop.store({ a: CITY, b: CITY });
    await ok(shop.watch('first', 'a'));
    await db.query("UPDATE subscriptions SET state = 'ended', activation = NULL WHERE subscriber = 'ending'");
    await ok(shop.watch('second', 'b'));
    expectPast(
      await shop.patch('/v1/subscriptions/first', { endsAt: '2099-01-01T00:00:00Z' }),
      'fenceCover',
      1,
      1,
      2,
    );
  });

  test('small fences may not pile up on one spot, though they cover next to nothing', async () => {
    const shop = await owner('piled', { fenceOverlap: 3 });
    await shop.store(Object.fromEntries(times(4, (i) => [`f${i}`, circle(10.1, 100 + i)])));
    await shop.store({ apart: circle(10.3, 100), around: { cells: ['g1000', 'g1049'] } });
    await ok(shop.watch('s', 'f0', 'f1', 'f2', 'apart', 'around'));
    expectPast(await shop.watch('t', 'f3'), 'fenceOverlap', 3, 3, 4);
    expectPast(await shop.put('/v1/fences/apart', { cells: ['g1010'] }), 'fenceOverlap', 3, 3, 4);
    expect([await shop.used('fenceOverlap'), await shop.used('fenceCover')]).toEqual([3, 0.01]);
  });

  test('where there are no cells, fences count by their ground, and those side by side only once', async () => {
    const shop = await owner('unmapped', { fenceCover: 2 });
    await shop.store(
      Object.fromEntries([50, 55, 60, 50.01, 50.02].map((lon, i) => [`f${i}`, circle(lon, 30_000)])),
    );
    await ok(shop.watch('s', 'f0', 'f1', 'f2'));
    expect(await shop.used('fenceCover')).toBe(1);
    await ok(shop.watch('t', 'f3'));
    expectPast(await shop.watch('u', 'f4'), 'fenceCover', 2, 2, 3);
  });

  test('stored vertices and the fences that subscriptions name are summed', async () => {
    const shop = await owner('summed', { fenceVertices: 10, fenceUses: 3 });
    await shop.store({ a: cellsFrom(0, 6), b: CITY });
    expectPast(await shop.put('/v1/fences/c', cellsFrom(0, 4)), 'fenceVertices', 10, 7, 11);
    expectPast(await shop.put('/v1/fences/a', cellsFrom(0, 10)), 'fenceVertices', 10, 7, 11);
    await ok(shop.put('/v1/fences/a', cellsFrom(0, 9)));
    await ok(shop.watch('s', 'a', 'b'));
    expectPast(await shop.watch('t', 'a', 'b'), 'fenceUses', 3, 2, 4);
  });

  test("filters count by their bytes, and an audience's again for each subscription that names it", async () => {
    const shop = await owner('filtering', { filterBytes: 400 });
    const filterOf = (bytes) => ({ tags: { segment: [`\0湖${'x'.repeat(bytes - 34)}`] } });
    expect(Buffer.byteLength(JSON.stringify(filterOf(100)))).toBe(100);
    const subscribe = (id, body) => shop.post('/v1/subscriptions', { id, scenario: 'any-event', ...body });
    await ok(shop.put('/v1/audiences/some', { filter: filterOf(100) }));
    await ok(subscribe('a', { filter: filterOf(100), audience: 'some' }));
    await ok(subscribe('b', { excludeAudience: 'some' }));
    expectPast(await subscribe('c', { audience: 'some' }), 'filterBytes', 400, 400, 500);
    expectPast(
      await shop.patch('/v1/subscriptions/a', { filter: filterOf(101) }),
      'filterBytes',
      400,
      400,
      401,
    );
    expectPast(await shop.put('/v1/audiences/some', { filter: filterOf(101) }), 'filterBytes', 400, 400, 403);

    await shop.limit({ filterBytes: 10 });
    await ok(subscribe('unfiltered', {}));
    await ok(shop.put('/v1/audiences/some', { filter: filterOf(50) }));
    expect(await shop.used('filterBytes')).toBe(250);
  });

  test('tests that the index cannot look up count as often as one event can meet them', async () => {
    const shop = await owner('unindexed', { unindexedTests: 5 });
    const subscribe = (id, body) => shop.post('/v1/subscriptions', { id, scenario: 'any-event', ...body });
    const segment = [{ 'anything-but': 'a' }, { exists: false }];
    await ok(subscribe('indexed', { filter: { tags: { segment: [{ prefix: '{"exists":' }, 'none-of'] } } }));
    expect(await shop.used('unindexedTests')).toBe(0);
    // Nobody is of two ages.
    for (const age of [20, 21, 22])
      await ok(subscribe(`of-${age}`, { filter: { tags: { age: [age], segment } } }));
    expect(await shop.used('unindexedTests')).toBe(2);
    await ok(subscribe('also-20', { filter: { tags: { segment, age: [20] } } }));
    expectPast(await subscribe('any-age', { filter: { tags: { segment } } }), 'unindexedTests', 5, 4, 6);

    const audienceOf = (entries) =>
      shop.put('/v1/audiences/some', { filter: { tags: { segment: entries } } });
    await ok(audienceOf([{ 'none-of': ['a'] }]));
    await ok(subscribe('named', { audience: 'some' }));
    expectPast(await audienceOf(segment), 'unindexedTests', 5, 5, 6);
    const later = { startsAt: '2100-01-01T00:00:00Z', schedule: { from: '08:00', to: '09:00' } };
    expectPast(await subscribe('late', { ...later, excludeAudience: 'some' }), 'unindexedTests', 5, 5, 9);

    await ok(shop.delete('/v1/subscriptions/also-20'));
    await shop.store({ half: cellsFrom(0, 1000) });
    const inHalf = { scenario: 'area-enter', params: { fences: ['half'] }, filter: { tags: { segment } } };
    for (const id of ['a', 'b']) await ok(subscribe(id, inHalf));
    expectPast(await shop.put('/v1/fences/half', cellsFrom(0, 2000)), 'unindexedTests', 5, 5, 7);
  });

  test('a filter of which the index may look up only a part counts once', async () => {
    const shop = await owner('partly-indexed');
    const five = times(5, Number);
    const filters = [
      [{ tags: { age: five, segment: [{ wildcard: '*a*' }, '"$or":'] } }, 0],
      [{ tags: { age: five, segment: five.map(String) } }, 1],
      [{ tags: { segment: [{ wildcard: '*"*a*' }, { wildcard: '*b*c*' }] } }, 1],
      [{ $or: [{ tags: { age: [1] } }, { tags: { segment: ['a'] } }] }, 1],
    ];
    for (const [filter, count] of filters) {
      await ok(shop.post('/v1/subscriptions', { id: 's', scenario: 'any-event', filter }));
      expect(await shop.used('unindexedTests'), JSON.stringify(filter)).toBe(count);
      await ok(shop.delete('/v1/subscriptions/s'));
    }
  });

  test('cooldowns count by how many of them one subject can gather', async () => {
    const shop = await owner('cooling', { cooldownCover: 3 });
    const subscribe = (id, body) => shop.post('/v1/subscriptions', { id, scenario: 'any-event', ...body });
    await ok(subscribe('plain', {}));
    await ok(subscribe('once', { oncePerSubject: true }));
    await ok(subscribe('hourly', { cooldownSeconds: 3600 }));
    expect(await shop.used('cooldownCover')).toBe(2);
    // A hundredth of the cells, at ten places a day.
    await shop.store({ small: cellsFrom(0, 20) });
    const inSmall = { scenario: 'area-enter', params: { fences: ['small'] }, cooldownSeconds: 3600 };
    for (const index of times(10, String)) await ok(subscribe(`near-${index}`, inSmall));
    expectPast(await subscribe('more', inSmall), 'cooldownCover', 3, 3, 4);
    expectPast(await shop.patch('/v1/subscriptions/plain', { cooldownSeconds: 1 }), 'cooldownCover', 3, 3, 4);
    expectPast(await shop.put('/v1/fences/small', cellsFrom(0, 2000)), 'cooldownCover', 3, 3, 12);

    await shop.limit({ cooldownCover: 13 });
    for (const age of times(12, Number))
      await ok(subscribe(`of-${age}`, { filter: { tags: { age: [age] } }, cooldownSeconds: 60 }));
    expect(await shop.used('cooldownCover')).toBe(13);
  });

  test('`includePresent` counts by the cover of its fences, and four on the whole city fit', async () => {
    const shop = await owner('heralding');
    await shop.store({ city: CITY, half: cellsFrom(0, 1000), spot: cellsFrom(0, 1) });
    const announce = (id, fence, includePresent = true) =>
      shop.post('/v1/subscriptions', {
        id,
        scenario: 'area-enter',
        params: { fences: [fence] },
        includePresent,
      });
    for (const id of times(4, String)) await ok(announce(`all-${id}`, 'city'));
    await ok(announce('quiet', 'city', false));
    await ok(announce('a', 'half'));
    await ok(shop.patch('/v1/subscriptions/a', { paused: true }));
    expect(await shop.used('broadcastCover')).toBe(5);
    expectPast(await announce('b', 'half'), 'broadcastCover', 5, 5, 6);
    expectPast(
      await shop.patch('/v1/subscriptions/quiet', { includePresent: true }),
      'broadcastCover',
      5,
      5,
      6,
    );
    expectPast(await shop.put('/v1/fences/half', cellsFrom(0, 2000)), 'broadcastCover', 5, 5, 6);

    // That makes 4.985, and each on the spot adds 0.0055.
    await ok(shop.put('/v1/fences/half', cellsFrom(0, 1920)));
    for (const id of ['near', 'nearer']) await ok(announce(id, 'spot'));
    expectPast(await announce('nearest', 'spot'), 'broadcastCover', 5, 5, 6);
    await ok(shop.patch('/v1/subscriptions/a', { includePresent: false }));
    await ok(announce('nearest', 'spot'));
  });

  test('a new cell table changes the cover, and pauses nothing', async () => {
    const shop = await owner('remapped', { fenceCover: 1 });
    await shop.store({ a: cellsFrom(0, 1000), b: cellsFrom(0, 1000) });
    await ok(shop.watch('s', 'a', 'b'));
    await installCells('cells/half', grid(20));
    await eventually(async () => expect(await shop.used('fenceCover')).toBe(2));
    expect((await ok(shop.get('/v1/subscriptions/s'))).status).not.toBe('paused');
    const { items } = await ok(admin.get('/v1/reports/subscribers'));
    expect(items.find(({ id }) => id === 'remapped').quotas).toContainEqual({
      name: 'fenceCover',
      used: 2,
      limit: 1,
    });
  });
});
