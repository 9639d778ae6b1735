import { readFileSync } from 'node:fs';
import inPolygon from 'point-in-polygon-hao';
import { describe, expect, test } from 'vitest';
import { RegionIndex } from '../../matcher/core/rules/region-index.ts';
import {
  areaOf,
  cellTable,
  circle,
  METERS_PER_DEGREE,
  multiPolygon,
  polygon,
  rectangle,
} from '../../test/support/areas.ts';
import { seeded } from '../../test/support/seeded.ts';
import { hasTestData, testData } from '../../test/support/shared-data.ts';
import { compileRegion, countCells } from './region.ts';

/** Asks through the index, so that a region's boxes are tested with it. */
function testerOf(fence) {
  const index = new RegionIndex([['fence', compileRegion(areaOf(fence), cellTable())]]);
  return (lon, lat) => index.containing(lon, lat, -1).length === 1;
}

const wrap = (lon) => (Math.abs(lon) > 180 ? lon - 360 * Math.sign(lon) : lon);
const degrees = (meters) => meters / METERS_PER_DEGREE;
const donut = [rectangle(0, 0, 10, 10), rectangle(4, 4, 6, 6)];
const reversed = (ring) => ring.toReversed();

test.each([
  [
    'boundaries are inside',
    polygon(...donut),
    [
      [0, 0],
      [10, 5],
      [4, 5],
      [6, 6],
    ],
    [
      [5, 5],
      [-5e-324, 5],
      [10.000000000000002, 5],
    ],
  ],
  [
    'a clockwise ring is not the rest of the planet',
    polygon(reversed(donut[0])),
    [[5, 5]],
    [
      [20, 5],
      [-100, -50],
    ],
  ],
  ['a clockwise hole is not filled', polygon(donut[0], reversed(donut[1])), [[1, 1]], [[5, 5]]],
  [
    'holes may overlap',
    polygon(...donut, rectangle(5, 5, 7, 7)),
    [[1, 1]],
    [
      [5.5, 5.5],
      [6.5, 6.5],
    ],
  ],
  [
    'polygons may overlap',
    multiPolygon(donut, [rectangle(3, 3, 5, 12)]),
    [
      [3.5, 8],
      [4.5, 5],
      [4, 11],
    ],
    [[5.5, 5]],
  ],
  [
    'a bow tie',
    polygon([
      [0, 0],
      [2, 2],
      [2, 0],
      [0, 2],
    ]),
    [
      [0.2, 1],
      [1.8, 1],
      [1, 1],
    ],
    [[1, 0.2]],
  ],
  [
    'a slanted edge is exact',
    polygon([
      [0, 0],
      [24, 24],
      [24, 0],
    ]),
    [[0.1, 0.1]],
    [[0.1, 0.10000000000000002]],
  ],
  [
    'the short way',
    polygon(rectangle(170.1, 0, -170.1, 9)),
    [
      [180, 5],
      [-180, 5],
      [-170.1, 5],
      [170.1, 9],
    ],
    [
      [0, 5],
      [-170, 5],
    ],
  ],
  ['±180 is one meridian', polygon(rectangle(170, 0, 180, 9)), [[-180, 5]], [[-179.999, 5]]],
  [
    'a band round the globe',
    polygon(rectangle(-180, 0, 180, 9), rectangle(179, 4, -179, 6)),
    [
      [0, 5],
      [180, 1],
    ],
    [
      [179.5, 5],
      [-179.5, 5],
      [180, 5],
    ],
  ],
  [
    'a ring round the north pole',
    polygon([
      [0, 70],
      [120, 80],
      [-120, 70],
    ]),
    [
      [0, 89],
      [120, 85],
      [180, 76],
      [-60, 70],
    ],
    [
      [120, 79],
      [0, -80],
    ],
  ],
  [
    'a ring round the south pole',
    polygon([
      [0, -70],
      [120, -80],
      [-120, -70],
    ]),
    [
      [0, -90],
      [-179, -85],
    ],
    [
      [0, -69],
      [0, 80],
    ],
  ],
  ['a rim is inside', circle(120, 30, 1000), [[120, 30 + degrees(1000)]], [[120, 30 + degrees(1000.001)]]],
  [
    'a circle over the antimeridian',
    circle(180, 0, 1000),
    [[-180 + degrees(999), 0]],
    [[-180 + degrees(1001), 0]],
  ],
  [
    'a circle over a pole',
    circle(0, 89.5, 100_000),
    [
      [180, 89.7],
      [90, 89.5],
    ],
    [[180, 89.5]],
  ],
  [
    'a buffered circle',
    { ...circle(0, 0, 100), bufferMeters: 50 },
    [[degrees(150), 0]],
    [[degrees(150.01), 0]],
  ],
  [
    'a buffer reaches into holes',
    { ...polygon(...donut), bufferMeters: 500 },
    [
      [5, 4 + degrees(500)],
      [5, -degrees(500)],
    ],
    [
      [5, 4 + degrees(501)],
      [-degrees(400), -degrees(400)],
    ],
  ],
])('%s', (_, fence, inside, outside) => {
  const contains = testerOf(fence);
  expect(inside.filter((position) => !contains(...position))).toEqual([]);
  expect(outside.filter((position) => contains(...position))).toEqual([]);
});

test('a list of cells holds those cells, and other positions only by its buffer', () => {
  const cells = cellTable({ a: [120, 30], twin: [120, 30], near: [120, 30 + degrees(90)], far: [121, 30] });
  const plain = compileRegion(areaOf({ cells: ['a', 'a', 'unknown'] }), cells);
  expect([0, 1, -1].map((index) => plain.contains(120, 30, index))).toEqual([true, false, false]);
  expect(countCells(plain, cells)).toBe(1);

  const buffered = compileRegion(areaOf({ cells: ['a'], bufferMeters: 100 }), cells);
  expect(countCells(buffered, cells)).toBe(3);
  expect(buffered.contains(120, 30 - degrees(99), -1)).toBe(true);

  const empty = compileRegion(areaOf({ cells: ['unknown'], bufferMeters: 100 }), cells);
  expect(countCells(empty, cells)).toBe(0);
  const index = new RegionIndex(Object.entries({ plain, empty, buffered }));
  expect(index.containing(120, 30, 0)).toEqual(['plain', 'buffered']);
  expect(new RegionIndex([]).containing(120, 30, 0)).toEqual([]);
});

function referenceContains(polygons, position) {
  return polygons.some((rings) => {
    const [shell, ...holes] = rings.map((ring) => inPolygon(position, [[...ring, ring[0]]]));
    return shell !== false && !holes.includes(true);
  });
}

test.each([0, 172])(
  'agrees with a plain reference on tangled polygons over a lattice at longitude %i',
  (west) => {
    const random = seeded(1 + west).fraction;
    const whole = (limit) => Math.floor(random() * limit);
    // No vertex is on the antimeridian, as an edge between two such would go the long way.
    const ring = (size, from, span) =>
      Array.from({ length: size }, () => [west + 0.5 + from + whole(span), from + whole(span)]);
    for (let round = 0; round < 25; round++) {
      const polygons = Array.from({ length: 1 + whole(3) }, () => [
        ring(20 + whole(60), 0, 16),
        ...Array.from({ length: whole(3) }, () => ring(20, 4, 8)),
      ]);
      const contains = testerOf(
        multiPolygon(...polygons.map((rings) => rings.map((r) => r.map(([x, y]) => [wrap(x), y])))),
      );
      const positions = Array.from({ length: 2000 }, () => [west + whole(70) / 4 - 0.5, whole(70) / 4 - 1]);
      expect(
        positions.filter(([x, y]) => contains(wrap(x), y) !== referenceContains(polygons, [x, y])),
      ).toEqual([]);
    }
  },
);

function metersBetween(a, b) {
  const [u, v] = [a, b].map((position) => {
    const [lon, lat] = position.map((value) => (value * Math.PI) / 180);
    return [Math.cos(lat) * Math.cos(lon), Math.cos(lat) * Math.sin(lon), Math.sin(lat)];
  });
  return 2 * 6_371_008.8 * Math.asin(Math.hypot(u[0] - v[0], u[1] - v[1], u[2] - v[2]) / 2);
}

test.each([
  [120, 30, 0.02, 300],
  [180, -17, 0.5, 20_000],
  [179, 70, 0.5, 60_000],
  [0, 84, 4, 300_000],
])('a buffer near %d, %d agrees with distances to points along the edges', (lon, lat, size, bufferMeters) => {
  const random = seeded(bufferMeters).fraction;
  const ring = Array.from({ length: 30 }, (_, i) => {
    const radius = size * (0.5 + random() / 2);
    return [lon + radius * Math.cos((i * Math.PI) / 15), lat + radius * Math.sin((i * Math.PI) / 15)];
  });
  const outline = ring.flatMap((from, i) => {
    const to = ring[(i + 1) % ring.length];
    return Array.from({ length: 50 }, (_, step) =>
      from.map((value, axis) => value + ((to[axis] - value) * step) / 50),
    );
  });
  const contains = testerOf({ ...polygon(ring.map(([x, y]) => [wrap(x), y])), bufferMeters });
  const spread = size + 1.2 * degrees(bufferMeters);
  const seen = { inside: 0, outside: 0 };

  for (let i = 0; i < 600; i++) {
    const x = lon + ((2 * random() - 1) * spread) / Math.cos((lat * Math.PI) / 180);
    const y = Math.min(90, lat + (2 * random() - 1) * spread);
    const meters = Math.min(...outline.map((point) => metersBetween(point, [x, y])));
    if (Math.abs(meters / bufferMeters - 1) < 0.001) continue;
    const expected = meters < bufferMeters || referenceContains([[ring]], [x, y]);
    expect(contains(wrap(x), y), `${x}, ${y}`).toBe(expected);
    seen[expected ? 'inside' : 'outside']++;
  }
  expect(Math.min(seen.inside, seen.outside)).toBeGreaterThan(50);
});

test('counts a million cells in a fence of 100,000 vertices', () => {
  const ring = Array.from({ length: 100_000 }, (_, i) => [
    Math.cos((i * Math.PI) / 50_000),
    Math.sin((i * Math.PI) / 50_000),
  ]);
  const lons = Float64Array.from({ length: 1e6 }, (_, i) => ((i % 1000) - 499.5) / 450);
  const lats = lons.map((_, i) => (Math.floor(i / 1000) - 499.5) / 450);
  const cells = { size: 1e6, lons, lats, indexOf: () => -1 };
  const expected = lons.filter((lon, i) => lon * lon + lats[i] * lats[i] < 1).length;
  expect(countCells(compileRegion(areaOf(polygon(ring)), cells), cells)).toBe(expected);
});

describe.skipIf(!hasTestData)('Natural Earth', () => {
  const read = (name) => JSON.parse(readFileSync(testData('geojson', `${name}.json`), 'utf8'));

  test.each(['ne_110m_admin_0_countries', 'ne_10m_parks_and_protected_lands_area'])(
    'every feature of %s',
    (name) => {
      const random = seeded(3).fraction;
      for (const feature of read(name).features) {
        const { type, coordinates } = feature.geometry;
        const polygons = type === 'Polygon' ? [coordinates] : coordinates;
        const vertices = polygons.flat(2);
        const vertex = () => vertices[Math.floor(random() * vertices.length)];
        const contains = testerOf({ geometry: feature });
        expect(vertices.filter((position) => !contains(...position))).toEqual([]);

        const between = () => [
          vertex()[0] * 0.999 + vertex()[0] * 0.001 - 1e-7,
          (vertex()[1] + vertex()[1]) / 2,
        ];
        const positions = Array.from({ length: 150 }, between).filter(([x]) => Math.abs(x) < 180);
        expect(positions.filter((p) => contains(...p) !== referenceContains(polygons, p))).toEqual([]);
      }
    },
  );

  test('all countries as one fence', () => {
    const isLand = testerOf({ geometry: read('ne_110m_admin_0_countries') });
    const land = [
      [120.15, 30.25],
      [0, -89],
      [180, -85],
      [-178, 67],
      [28.2, -29.5],
    ];
    expect(land.filter((position) => !isLand(...position))).toEqual([]);
    expect(
      [
        [-30, 30],
        [180, 0],
        [0, 89],
      ].filter((position) => isLand(...position)),
    ).toEqual([]);
  });
});
