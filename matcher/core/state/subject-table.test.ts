import fc from 'fast-check';
import { expect, test } from 'vitest';
import { SubjectTable } from './subject-table.ts';

test('equals a Map under adds and removals, and is no longer than its peak', () => {
  const keys = Array.from({ length: 120 }, (_, n) => (n % 3 ? 113800000000 + n : `imsi-${n}`));
  const property = fc.property(
    fc.array(fc.noBias(fc.constantFrom(...keys)), { maxLength: 400, size: 'max' }),
    (toggled) => {
      const table = new SubjectTable();
      const model = new Map();
      let peak = 0;
      for (const key of toggled) {
        if (model.has(key)) {
          table.remove(model.get(key));
          expect(table.has(model.get(key))).toBe(false);
          model.delete(key);
        } else model.set(key, table.add(key));
        peak = Math.max(peak, model.size);
      }
      expect(keys.map((key) => table.find(key))).toEqual(keys.map((key) => model.get(key) ?? -1));
      expect([...model.values()].map((slot) => table.keyAt(slot))).toEqual([...model.keys()]);
      expect([table.size, table.end]).toEqual([model.size, peak]);
    },
  );
  fc.assert(property, { seed: 1 });
});

test('restores subjects to their slots, and fills the gaps first', () => {
  const table = new SubjectTable();
  table.restore('ann', 1);
  table.restore(1571, 3);
  expect([table.find('ann'), table.find(1571), table.has(0), table.has(2)]).toEqual([1, 3, false, false]);
  expect(['a', 'b', 'c'].map((key) => table.add(key)).sort()).toEqual([0, 2, 4]);
});
