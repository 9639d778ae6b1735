import fc from 'fast-check';
import { expect, test } from 'vitest';
import { PieceTable } from './piece-table.ts';

const textOf = (minLength, maxLength) =>
  fc.string({
    unit: fc.constantFrom('a', 'b', 'b', '\0', '\uffff', '😀'),
    minLength,
    maxLength,
    size: 'max',
  });

test('finds the pieces that a value includes, as they come and go', () => {
  const steps = fc.sample(fc.noBias(fc.tuple(textOf(1, 5), textOf(0, 20))), { seed: 1, numRuns: 4000 });
  const [table, pieces] = [new PieceTable<string>(), new Set<string>()];
  let foundCount = 0;
  for (const [i, [piece, value]] of steps.entries()) {
    // It swells and drains by turns, so that its finders are merged and dropped.
    const [oldest] = pieces;
    if (i % 1000 >= 600 && oldest) {
      table.delete(oldest);
      pieces.delete(oldest);
    } else if (!pieces.has(piece)) {
      table.set(piece, piece);
      pieces.add(piece);
    }
    if (i % 3 !== 0) continue;
    const found = [];
    table.collect(value, found);
    expect([...new Set(found)].sort()).toEqual([...pieces].filter((each) => value.includes(each)).sort());
    foundCount += found.length;
  }
  expect(foundCount).toBeGreaterThan(5000);
});
