import { expect, test } from 'vitest';
import { type Box, boxHolds } from '../../../shared/geo/box.ts';
import { seeded } from '../../../test/support/seeded.ts';
import { deepestPile } from './deepest-pile.ts';
import { footprintOf } from './footprint.ts';

/** On the equator, where a tenth of a degree is 11.1 km each way. */
const square = (side: number, minLon = 0, minLat = 0): Box => ({
  minLon,
  minLat,
  maxLon: minLon + side,
  maxLat: minLat + side,
});

test.each([
  ['its part of the table', 0.1, 500, 20_000, 0.025, false],
  ['its part of 1,000 cells, if the table is smaller', 0.001, 2, 2, 0.002, false],
  ['its part of a city, if it holds no cell', 0.1, 0, 20_000, 0.1236, true],
  ['its part of a city, if that is more than a small table shows', 0.1, 2, 2, 0.1236, true],
  ['never more than everyone', 5, 0, 0, 1, true],
])("a fence's share is %s", (_, side, cellCount, tableSize, share, isGuess) => {
  expect(footprintOf([square(side)], cellCount, tableSize)).toMatchObject({
    share: expect.closeTo(share, 3),
    isGuess,
  });
});

test('a few boxes cover all its parts, and count once over any position', () => {
  const random = seeded(1);
  for (const partCount of [1, 5, 17, 256]) {
    const parts = Array.from({ length: partCount }, () =>
      square(random.below(3), random.below(80), random.below(80)),
    );
    const { boxes } = footprintOf(parts, 1, 1);
    const holds = (box: Box, part: Box) =>
      boxHolds(box, part.minLon, part.minLat) && boxHolds(box, part.maxLon, part.maxLat);
    expect(parts.filter((part) => !boxes.some((box) => holds(box, part)))).toEqual([]);
    expect(boxes.length).toBeLessThanOrEqual(16);
    expect(deepestPile(boxes)).toBe(1);
  }
});

test('parts that lie far apart keep their own boxes', () => {
  const boxes = [square(0.1), square(0.1, 3, 3)];
  expect(footprintOf(boxes, 2, 2)).toMatchObject({
    boxes,
    bounds: square(3.1),
  });
});
