import fc from 'fast-check';
import { expect, test } from 'vitest';
import { MAX_AGE_MS, SubjectRows } from './subject-rows.ts';

const LAST_MS = Date.parse('9999-12-31T23:59:59.999Z');

test('the fields that share a word keep their values, small or large, up to the year 9999', () => {
  const size = fc.constantFrom(0, 1, 254, 255, 256, 100_000);
  const step = fc.record({
    slot: fc.nat(2),
    stepMs: fc.constantFrom(0, 1, 2 ** 31, 2 ** 32, 1e12, LAST_MS),
    rank: size,
    count: size,
    isPlaced: fc.boolean(),
  });
  const property = fc.property(fc.array(step, { maxLength: 30 }), (steps) => {
    const rows = new SubjectRows();
    rows.include(2);
    const model = [0, 1, 2].map(() => ({ newestMs: -1, placedMs: -1, rank: 0, count: 0 }));
    for (const { slot, stepMs, rank, count, isPlaced } of steps) {
      const before = model[slot];
      const newestMs = Math.min(LAST_MS, before.newestMs + stepMs);
      rows.setVisitCount(slot, count);
      rows.setNewest(slot, newestMs, newestMs - before.newestMs, rank);
      if (isPlaced) rows.setPositionAge(slot, 0);
      const placedMs = isPlaced ? newestMs : Math.max(before.placedMs, newestMs - MAX_AGE_MS);
      model[slot] = { newestMs, placedMs, rank, count };
      expect(
        model.map((_, each) => ({
          newestMs: rows.newestMsOf(each),
          placedMs: rows.placedMsOf(each),
          rank: rows.rankOf(each),
          count: rows.visitCountOf(each),
        })),
      ).toEqual(model);
    }
  });
  fc.assert(property, { seed: 1 });
});
