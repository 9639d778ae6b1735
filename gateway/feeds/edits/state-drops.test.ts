import { expect, test } from 'vitest';
import { sourceWith } from '../../../test/support/decoding.ts';
import { dropsOfLiveTagEdit } from './state-drops.ts';

const SOURCE = sourceWith({ cell: 'cell', fields: { cell: 'string', rat: 'string' } });
const counting = (event) => ({ source: 'feed', kind: 'count', days: 7, where: { event } });
const dropsOf = (before, after) =>
  dropsOfLiveTagEdit({ name: 'visits', body: counting(before), history: null }, counting(after), SOURCE);

test('a count of the events at a cell is not kept in a tag that any subscriber may read', () => {
  expect(dropsOf({ cell: ['clinic'] }, { rat: ['2G'] })).toEqual([
    'the values of the live tag "visits" (changing where, which read a position)',
  ]);
  expect(dropsOf({ cell: ['clinic'] }, { cell: ['clinic', 'annex'] })).toEqual([]);
  expect(dropsOf({ rat: ['2G'] }, { cell: ['clinic'] })).toEqual([]);
});
