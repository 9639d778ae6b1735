import { expect, test } from 'vitest';
import { type Box, boxHolds } from '../../../shared/geo/box.ts';
import { seeded } from '../../../test/support/seeded.ts';
import { deepestPile } from './deepest-pile.ts';

test('it agrees with trying every position, for boxes that touch, nest or are points', () => {
  const random = seeded(1);
  const steps = Array.from({ length: 20 }, (_, step) => step - 6);
  for (let round = 0; round < 300; round++) {
    const boxes = Array.from({ length: random.below(25) }, (): Box => {
      const [minLon, minLat] = [random.below(12) - 6, random.below(12) - 6];
      return { minLon, minLat, maxLon: minLon + random.below(6), maxLat: minLat + random.below(6) };
    });
    const depths = steps.flatMap((lon) =>
      steps.map((lat) => boxes.filter((box) => boxHolds(box, lon, lat)).length),
    );
    expect(deepestPile(boxes), JSON.stringify(boxes)).toBe(Math.max(...depths));
  }
});
