import { expect, test } from 'vitest';
import { CellTable } from '../../../shared/cells/cell-table.ts';
import { NOWHERE, POINT } from '../state/positions.ts';
import { verdictsOn } from './cell-verdicts.ts';
import { Coverage } from './coverage.ts';
import { FenceNumbers } from './fence-numbers.ts';

const IDS = Array.from({ length: 20_000 }, (_, index) => `c${index}`);
const cells = CellTable.from(IDS.map((id, index) => [id, 120 + index / 1000, 30]));

/** Fence n has the nth list of cells. */
function coverageOf(...lists) {
  const numbers = new FenceNumbers();
  const configs = lists.map((listed, index) => ({
    serial: index + 1,
    subscriber: 's',
    id: `f${index}`,
    area: { kind: 'cells', cells: listed, bufferMeters: 0 },
    graceSeconds: 0,
    silenceSeconds: 60,
  }));
  for (const value of configs) numbers.apply({ kind: 'fence', key: value.id, value, number: value.serial });
  return new Coverage(cells, configs, numbers);
}

const within = (coverage, ...fences) => {
  const verdicts = verdictsOn(coverage, new Set(fences));
  return IDS.filter((id) => verdicts.mayBeWithin(cells.indexOf(id)));
};

test('an answer is of its own fences and its own coverage', () => {
  const coverage = coverageOf(['c1', 'c2'], ['c2', 'c3'], ['c4']);
  expect(within(coverage, 0)).toEqual(['c1', 'c2']);
  expect(within(coverage, 1, 2)).toEqual(['c2', 'c3', 'c4']);
  expect(within(coverage, 0)).toEqual(['c1', 'c2']);
  expect(within(coverageOf(['c9']), 0)).toEqual(['c9']);
});

test('a place that is no cell is never ruled out', () => {
  const verdicts = verdictsOn(coverageOf(['c1']), new Set([0]));
  expect([NOWHERE, POINT, cells.size].map((place) => verdicts.mayBeWithin(place))).toEqual([
    true,
    true,
    true,
  ]);
});

test('answers are shared, and the oldest are let go', () => {
  const coverage = coverageOf(...IDS.slice(0, 100).map((id) => [id]));
  const ask = (fence) => verdictsOn(coverage, new Set([fence]));
  const answers = Array.from({ length: 100 }, (_, fence) => ask(fence));
  expect(ask(99)).toBe(answers[99]);
  expect(ask(0)).not.toBe(answers[0]);
});
