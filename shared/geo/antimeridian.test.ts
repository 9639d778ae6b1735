import { expect, test } from 'vitest';
import { areaOf, cellTable, multiPolygon, polygon, rectangle } from '../../test/support/areas.ts';
import { storedArea } from './area.ts';
import { compileRegion } from './region.ts';

const positions = (text) => text.split('  ').map((position) => position.split(' ').map(Number));
const ring = (text) => polygon(positions(text));

function expectToHold(area, inside, outside) {
  const region = compileRegion(area, cellTable());
  const held = positions(`${inside}  ${outside}`).filter(([lon, lat]) => region.contains(lon, lat, -1));
  expect(held).toEqual(positions(inside));
}

test.each([
  [
    'a side written 180, then -180',
    '175 -20  180 -20  -180 -15  175 -15',
    '178 -18  180 -17',
    '150 -34  20 -34  0 -89',
  ],
  ['the same from the east', '-175 50  -180 50  180 55  -175 55', '-178 52', '178 52  0 52  0 89'],
  [
    'a corner written both ways',
    '170 0  180 0  -180 0  -170 0  -170 9  170 9',
    '175 5  -175 5',
    '0 5  0 89  0 -5',
  ],
  [
    'both sides crossing so',
    '170 0  180 0  -180 0  -170 0  -170 9  -180 9  180 9  170 9',
    '175 5  -175 5',
    '0 5',
  ],
  ['an east side written -180', '170 0  -180 0  -180 9  170 9', '175 5', '0 5  -175 5'],
  ['a crossing of 58°', '172 51  -130 51  -130 72  172 72', '-150 61  175 55', '0 60'],
  ['a band with one side drawn out', '-180 0  0 5  180 0  180 20  -180 20', '0 10  179 1', '0 1  0 30'],
  ['a band with sloping sides', '-180 0  180 5  180 20  -180 25', '0 10', '0 1  0 30'],
  ['a cap drawn to its pole', '-180 -70  0 -60  180 -70  180 -90  -180 -90', '0 -89  90 -70', '0 -50'],
  ['a wedge drawn to its pole', '-100 70  0 70  100 70  100 90  -100 90', '0 80', '170 80  0 60'],
  ['a square round a pole', '-135 80  -45 80  45 80  135 80', '0 85  180 85', '0 70'],
])('%s has one meaning', (_, text, inside, outside) => expectToHold(areaOf(ring(text)), inside, outside));

test.each([
  ['a box 190° wide', polygon(rectangle(-30, 30, 160, 70))],
  ['a box 240° wide', polygon(rectangle(120, -40, -120, 40))],
  ['a box from -180 to 20', polygon(rectangle(-180, 0, 20, 40))],
  ['nearly the whole world', polygon(rectangle(-179.9, -85, 179.9, 85))],
  ['a wide triangle', ring('-100 10  0 50  100 10')],
  ['a wide box with one side drawn out', ring('-170 -10  -60 -10  60 -10  170 -10  170 40  -170 40')],
  ['a circle of latitude', ring('-180 80  -90 80  0 80  90 80  180 80')],
  ['a coast that ends where it began', ring('-180 -80  -90 -70  0 -85  90 -70  180 -80')],
  ['a diamond, or a band with notches', ring('170 5  180 0  -180 0  -170 5  -180 10  180 10')],
  ['a hemisphere with a side written both ways', ring('0 0  180 0  -180 40  0 40')],
])('%s is refused, with how to write either meaning', (_, fence) => {
  expect(() => areaOf(fence)).toThrow(
    expect.objectContaining({
      message: expect.stringMatching(/ambiguous.*add positions.*cut the shape at ±180/),
      path: ['geometry', 'coordinates', 0],
    }),
  );
});

test('both pieces of advice work', () => {
  expect(() => areaOf(polygon(rectangle(-30, 30, 180, 70)))).toThrow('here [40, 30] and [110, 30]');
  expectToHold(
    areaOf(ring('-30 30  40 30  110 30  180 30  180 70  110 70  40 70  -30 70')),
    '2 49',
    '-74 41',
  );
  expectToHold(areaOf(multiPolygon([rectangle(-180, 30, -30, 70)])), '-74 41', '2 49');
});

test('what is stored goes on matching', () => {
  const stored = (...numbers) => ({ kind: 'polygons', polygons: [[numbers]], bufferMeters: 0 });
  expectToHold(stored(-30, 30, 160, 30, 160, 70, -30, 70), '-74 41', '2 49');
  expectToHold(stored(175, -20, 180, -20, -180, -15, 175, -15), '178 -18', '150 -34');
  const grant = { ...polygon(rectangle(-30, 30, 160, 70)), crs: 'wgs84', bufferMeters: 0 };
  expectToHold(storedArea(grant), '-74 41', '2 49');
});

test('a tall sliver over the antimeridian may be a band round the map, and is refused', () => {
  expect(() => areaOf(ring('-179.9 -25  179.9 -25  179.9 25  -179.9 25'))).toThrow('ambiguous');
  expectToHold(areaOf(ring('179.9 -17  -179.9 -17  -179.9 -12  179.9 -12')), '180 -15', '0 -15');
});
