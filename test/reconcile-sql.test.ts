import { tmpdir } from 'node:os';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { CREATE_DIFFERING, compare, tally } from '../archiver/reconcile/compare.ts';
import { GEOMETRY_MACROS, placesIn } from '../archiver/reconcile/places.ts';
import { SourceTables } from '../archiver/reconcile/source-tables.ts';
import { Versions } from '../archiver/reconcile/versions.ts';
import { Workspace } from '../archiver/workspace.ts';
import { StatusBoard } from '../gateway/sync/status/status-board.ts';
import { DROP_TIMES_KEY, DROPS_KEY, DropCounts } from '../matcher/delivery/drop-counts.ts';
import { compileRegion } from '../shared/geo/region.ts';

const context = {
  queryMemoryMb: 1024,
  scratchFolder: tmpdir(),
  signal: new AbortController().signal,
};
const withTables = (work, layout = { shardCount: 2, firstShardCount: 2 }) =>
  Workspace.use(context, (workspace) =>
    work(new SourceTables({ workspace, versions: new Versions([]), layout, timelines: [] })),
  );

/** Of subscription 1, which made these matches and delivered none. */
const causesOf = (matches, undelivered, layout?, stopped = []) =>
  withTables(async (tables) => {
    await tables.workspace.run(`
      CREATE TABLE events AS SELECT *, NULL::BIGINT AS late_at_ms
        FROM (VALUES ${matches.map(([shard, timeMs]) => `('in-${shard}', ${shard}, ${timeMs}::BIGINT)`)}) AS given (subject, shard, time_ms);
      CREATE TABLE expected AS SELECT subject, time_ms AS fired_ms, NULL::VARCHAR AS fence, NULL::BIGINT AS entered_ms FROM events;
      CREATE TABLE delivered (id VARCHAR, subject VARCHAR, time_ms BIGINT, fence VARCHAR, data JSON);
      CREATE TABLE matches AS FROM events LIMIT 0;
      CREATE TABLE late_events AS FROM events LIMIT 0;
      ${CREATE_DIFFERING}`);
    await tally(1, { fromMs: 5000, toMs: 9000 }, tables);
    const { differences } = await compare(1, { rules: [], undelivered, stopped, unkept: [] }, tables);
    return differences.map(({ subject, time, cause }) => `${subject} ${Date.parse(time)} ${cause}`).sort();
  }, layout);

const dropped = (...timesMs) => timesMs.map((timeMs) => ({ subscriptionSerial: 1, timeMs }));

test('a match that expired, before a restart too, excuses none of another time or shard', async () => {
  const [before, after, stored] = [new DropCounts(), new DropCounts(), new Map()];
  before.add(0, dropped(...Array.from({ length: 100 }, (_, n) => 1000 + n)), 'expired');
  before.add(1, dropped(7000, 9500), 'suppressed');
  before.checkpoint(
    2,
    () => true,
    (key, value) => stored.set(key, value),
  );
  after.restore(stored.get(DROPS_KEY));
  after.restoreTimes(stored.get(DROP_TIMES_KEY));
  expect(after.of(1)).toMatchObject({ expired: 100, suppressed: 2, runs: { length: 8 } });

  const board = new StatusBoard(2);
  board.apply({ type: 'counts', shard: 1, group: 0, rows: [], undelivered: [[1, after.of(1).runs]] });
  expect(
    await causesOf(
      [
        [0, 7000],
        [1, 6000],
        [1, 7000],
        [1, 8000],
      ],
      board.undelivered(1),
    ),
  ).toEqual(['in-0 7000 unknown', 'in-1 6000 unknown', 'in-1 7000 undelivered', 'in-1 8000 unknown']);
});

test('a stretch excuses no more matches than it counts', async () => {
  expect(
    await causesOf(
      [
        [0, 6000],
        [0, 7000],
      ],
      [[0, 6000, 7000, 1]],
    ),
  ).toEqual(['in-0 6000 unknown', 'in-0 7000 undelivered']);
  expect(await causesOf([[0, 6000]], [])).toEqual(['in-0 6000 unknown']);
});

test('a stretch from before a growth is shared by the heirs of its shard', async () => {
  const matches = [
    [1, 6000],
    [4, 6000],
    [5, 6500],
    [6, 7000],
    [7, 7000],
  ];
  const runs = [
    [1, 6000, 7000, 2],
    [7, 7000, 7000, 1, 8],
  ];
  expect(await causesOf(matches, runs, { shardCount: 8, firstShardCount: 2 })).toEqual([
    'in-1 6000 unknown',
    'in-4 6000 unknown',
    'in-5 6500 undelivered',
    'in-6 7000 undelivered',
    'in-7 7000 undelivered',
  ]);
});

test("a stop excuses the matches of its shard's heirs and its time, and uses up none of a stretch's count", async () => {
  const matches = [
    [0, 7000],
    [2, 6000],
    [2, 7000],
    [3, 8000],
    [3, 8001],
  ];
  const stopped = [{ shardCount: 2, shard: 1, fromMs: 7000, toMs: 8000 }];
  expect(
    await causesOf(matches, [[1, 6000, 7000, 1]], { shardCount: 4, firstShardCount: 2 }, stopped),
  ).toEqual([
    'in-0 7000 unknown',
    'in-2 6000 undelivered',
    'in-2 7000 stopped',
    'in-3 8000 stopped',
    'in-3 8001 unknown',
  ]);
});

test('stored drops keep their form, and those of 0.1.0 have no times', () => {
  const [drops, stored] = [new DropCounts(), {}];
  drops.restore(Buffer.from('[[1,{"suppressed":2,"expired":3}]]'));
  drops.add(0, dropped(50), 'expired');
  drops.checkpoint(
    1,
    () => true,
    (key, value) => Object.assign(stored, { [key]: String(value) }),
  );
  expect(stored).toEqual({
    drops: '[[1,{"suppressed":2,"expired":4}]]',
    'drop-times': '{"v":1,"runs":[[1,[[50,50,1]]]]}',
  });
});

const NORTH_CAP = [-120, 70, 0, 75, 120, 70];
const NAMED_POLYGONS = [
  [[170, 10, 180, 10, -180, 20, 170, 20]],
  [[-170, -40, 180, -40, -180, 40, -170, 40]],
  [[-180, -20, 180, -20, 180, 20, -180, 20]],
  [[-180, -30, 180, -30, 180, 30, -180, 30, -150, 0]],
  [[170, -30, -170, -30, -170, 30, 170, 30]],
  [[-180, 60, -60, 65, 60, 65, 180, 60]],
  [[-180, 60, 0, 65, 180, 60, 180, 90, -180, 90]],
  [NORTH_CAP],
  [[120, -60, 0, -65, -120, -60]],
  [[-120, 40, 0, 45, 120, 40], NORTH_CAP],
];
const anyPosition = fc.tuple(
  fc.constantFrom(-180, 180, -180, 180, -171, -118, -62, 0, 57, 122, 169),
  fc.integer({ min: -85, max: 85 }),
);

test('SQL and the matcher agree on stored shapes at the antimeridian and the poles', () =>
  withTables(async (tables) => {
    const places = Array.from({ length: 36 * 18 }, (_, place) => ({
      place,
      lon: -175.123 + 10 * (place % 36),
      lat: -84.567 + 10 * Math.floor(place / 36),
    }));
    await tables.workspace.run(GEOMETRY_MACROS);
    await tables.workspace.loadRows('places', { place: 'INTEGER', lon: 'DOUBLE', lat: 'DOUBLE' }, places);
    const drawn = fc.sample(fc.array(anyPosition, { minLength: 3, maxLength: 6 }), { seed: 1, numRuns: 40 });
    for (const polygon of [...NAMED_POLYGONS, ...drawn.map((ring) => [ring.flat()])]) {
      const area = { kind: 'polygons', polygons: [polygon], bufferMeters: 0 };
      const region = compileRegion(area, { size: 0, lons: [], lats: [] });
      const rows = await tables.workspace.rows(`FROM (${await placesIn(area, tables)}) ORDER BY place`);
      expect(
        rows.map(({ place }) => place),
        JSON.stringify(polygon),
      ).toEqual(places.filter(({ lon, lat }) => region.contains(lon, lat, -1)).map(({ place }) => place));
    }
  }));
