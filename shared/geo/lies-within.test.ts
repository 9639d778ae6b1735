import { expect, test } from 'vitest';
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
import { compileRegion, liesWithin } from './region.ts';

const cells = cellTable({ a: [0.5, 0.5], twin: [0.5, 0.5], b: [0.9, 0.5], far: [5, 5] });
const box = (...sides) => polygon(rectangle(...sides));
const buffered = (fence, bufferMeters) => ({ ...fence, bufferMeters });
const unit = box(0, 0, 1, 1);
const holed = polygon(rectangle(0, 0, 1, 1), rectangle(0.4, 0.4, 0.41, 0.41));
const halves = multiPolygon([rectangle(0, 0, 0.5, 1)], [rectangle(0.5, 0, 1, 1)]);
const cracked = multiPolygon([rectangle(0, 0, 0.5, 1)], [rectangle(0.5000001, 0, 1, 1)]);
const frame = multiPolygon(
  ...[
    [0, 0, 1, 0.3],
    [0, 0.6, 1, 1],
    [0, 0, 0.3, 1],
    [0.6, 0, 1, 1],
  ].map((s) => [rectangle(...s)]),
);
const cutAt180 = multiPolygon([rectangle(179, 0, 180, 1)], [rectangle(-180, 0, -179, 1)]);
const tenth = METERS_PER_DEGREE / 10;

test.each([
  ['a shared boundary', box(0, 0, 0.5, 1), unit, true],
  ['the same ground, drawn otherwise', unit, halves, true],
  ['a centimetre over', box(0, 0, 1.0000001, 1), unit, false],
  [
    'a spike',
    polygon([
      [0.1, 0.1],
      [0.9, 0.1],
      [2, 0.3],
      [0.9, 0.1],
      [0.5, 0.9],
    ]),
    unit,
    false,
  ],
  [
    'an edge across a bay',
    polygon([
      [0, 0],
      [1, 0],
      [1, 1],
    ]),
    polygon([
      [0, 0],
      [1, 0],
      [1, 1],
      [0.9, 0.1],
    ]),
    false,
  ],
  ['around a hole', box(0.1, 0.1, 0.9, 0.9), holed, false],
  ['exactly a hole', box(0.4, 0.4, 0.41, 0.41), holed, false],
  ['around a gap among polygons', box(0.1, 0.1, 0.9, 0.9), frame, false],
  ['over a crack', box(0.1, 0.1, 0.8, 0.9), cracked, false],
  ['over the antimeridian', box(179.5, 0, -179.5, 1), cutAt180, true],
  ['half over it', box(179.5, 0, -179.5, 1), box(179, 0, 180, 1), false],
  ['a circle over it', circle(180, 0.5, tenth), cutAt180, true],
  ['a circle half over it', circle(179.95, 0.5, tenth), box(179, 0, 180, 1), false],
  ['a circle over a shared border', circle(0.5, 0.5, tenth), halves, true],
  ['a circle over a crack', circle(0.47, 0.5, tenth), cracked, false],
  ['a circle around a hole', circle(0.45, 0.45, tenth), holed, false],
  ['a circle a metre short', circle(0.5, 0.1, tenth - 1), unit, true],
  ['a circle a metre over', circle(0.5, 0.1, tenth + 1), unit, false],
  ['a circle touching a circle', circle(0, 0.1, tenth), circle(0, 0, 2 * tenth), true],
  ['a buffered circle', buffered(circle(0, 0.1, tenth), 1), circle(0, 0, 2 * tenth), false],
  ['a box in a circle', unit, circle(0.5, 0.5, 78_700), true],
  ['its corners out', unit, circle(0.5, 0.5, 78_600), false],
  ['a buffer that stays in', buffered(box(0.1, 0.1, 0.9, 0.9), tenth - 20), unit, true],
  ['a buffer that reaches out', buffered(unit, 1), unit, false],
  ['equal buffers', buffered(halves, 500), buffered(unit, 500), true],
  ['a greater buffer', buffered(halves, 501), buffered(unit, 500), false],
  ['within the outer buffer', box(0, 0, 1.05, 1), buffered(unit, tenth), true],
  ['a hole closed by a buffer', unit, buffered(holed, 1000), true],
  ['cells in a polygon', { cells: ['a', 'b'] }, unit, true],
  ['a cell outside', { cells: ['a', 'far'] }, unit, false],
  ['an unknown cell', { cells: ['a', 'new'] }, unit, false],
  ['buffered cells', buffered({ cells: ['a', 'b'] }, tenth - 10), unit, true],
  ['buffered cells that reach out', buffered({ cells: ['a', 'b'] }, tenth + 10), unit, false],
  ['some of the cells', { cells: ['a', 'new'] }, { cells: ['new', 'b', 'a'] }, true],
  ['another cell at the spot', { cells: ['twin'] }, { cells: ['a'] }, false],
  ['the same, with a buffer', { cells: ['twin'] }, buffered({ cells: ['a'] }, 1), true],
  ['ground around a granted cell', buffered({ cells: ['a'] }, 1), { cells: ['a'] }, false],
  ['ground in buffered cells', box(0.5, 0.45, 0.9, 0.55), buffered({ cells: ['a', 'b'] }, 2.2 * tenth), true],
  ['ground between them', box(0.5, 0.45, 0.9, 0.55), buffered({ cells: ['a', 'b'] }, 2 * tenth), false],
])('%s', (_, inner, outer, expected) => {
  expect(liesWithin(areaOf(inner), areaOf(outer), cells)).toBe(expected);
});

test('on unions of lattice boxes, it is true exactly when no square strays', () => {
  const random = seeded(1).fraction;
  const boxes = (count, largest) =>
    areaOf(
      multiPolygon(
        ...Array.from({ length: count }, () => {
          const [x, y, width, height] = [4, 4, largest, largest].map((limit) => Math.floor(random() * limit));
          return [rectangle(x, y, x + width + 1, y + height + 1)];
        }),
      ),
    );
  const squares = Array.from({ length: 81 }, (_, i) => [(i % 9) + 0.5, Math.floor(i / 9) + 0.5, -1]);
  let within = 0;
  for (let round = 0; round < 300; round++) {
    const areas = [boxes(2, 2), boxes(6, 4)];
    const [inner, outer] = areas.map((area) => compileRegion(area, cells));
    const expected = squares.every((square) => !inner.contains(...square) || outer.contains(...square));
    expect(liesWithin(...areas, cells)).toBe(expected);
    within += Number(expected);
  }
  expect(within).toBeGreaterThan(30);
  expect(within).toBeLessThan(270);
});

test('is never true of random areas when a position strays', () => {
  const random = seeded(2).fraction;
  const randomArea = (size) => {
    const [lon, lat] = [random(), random()];
    const ring = Array.from({ length: 6 }, () => [
      lon + size * (2 * random() - 1),
      lat + size * (2 * random() - 1),
    ]);
    const fence = random() < 0.3 ? circle(lon, lat, size * 6 * tenth) : polygon(ring);
    return areaOf(buffered(fence, random() < 0.5 ? 0 : random() * size * 3 * tenth));
  };
  let within = 0;
  for (let round = 0; round < 400; round++) {
    const areas = [randomArea(0.2), randomArea(1.5)];
    if (!liesWithin(...areas, cells)) continue;
    within++;
    const [inner, outer] = areas.map((area) => compileRegion(area, cells));
    const [{ minLon, minLat, maxLon, maxLat }] = inner.boxes;
    const positions = Array.from({ length: 3000 }, () => [
      minLon + random() * (maxLon - minLon),
      minLat + random() * (maxLat - minLat),
      -1,
    ]);
    expect(positions.filter((p) => inner.contains(...p) && !outer.contains(...p))).toEqual([]);
  }
  expect(within).toBeGreaterThan(50);
});
