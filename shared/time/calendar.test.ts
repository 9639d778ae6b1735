import fc from 'fast-check';
import { expect, test } from 'vitest';
import { isoOf } from './calendar.ts';

test('an instant is written as Date writes it', () => {
  const near = fc.integer({ min: -2 * 86_400_000, max: 2 * 86_400_000 });
  const timeMs = fc.oneof(near, fc.double({ min: -8.64e15, max: 8.64e15, noNaN: true }));
  fc.assert(
    fc.property(timeMs, (each) => isoOf(each) === new Date(each).toISOString()),
    { seed: 1, numRuns: 2000 },
  );
  expect(() => isoOf(Number.NaN)).toThrow(RangeError);
});
