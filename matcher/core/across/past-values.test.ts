import { expect, test } from 'vitest';
import { PastValues } from './past-values.ts';

test('past its limit it drops the oldest, and counts who asks for those', () => {
  const past = new PastValues(0, [], 2048);
  for (let timeMs = 0; timeMs < 3000; timeMs++) past.note(timeMs % 7, timeMs, -timeMs);
  past.keepFrom(0, 3000);
  expect(past.segments).toHaveLength(2);
  expect([past.valueAt(0, 1024), past.missCount]).toEqual([-1029, 0]);
  expect([past.valueAt(0, 1023), past.missCount]).toEqual([null, 1]);
});

test('every sort of value is stored as it was', () => {
  const values = [undefined, 0, 2 ** 40, -1, 0.1, '', '\ud83d', '网'];
  const past = new PastValues(0);
  for (const [timeMs, value] of values.entries()) past.note('ann', timeMs, value);
  const restored = new PastValues(
    0,
    past.segments.map((segment) => [segment.id, segment.encode(() => true)]),
  );
  expect(values.map((_, timeMs) => restored.valueAt('ann', timeMs))).toEqual(values);
});
