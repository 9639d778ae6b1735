import { expect, test } from 'vitest';
import { StatusBoard } from './status-board.ts';

const SERIAL = 7;
const status = (reporter, configNumber) => ({
  type: 'shard',
  ...reporter,
  configNumber,
  checkpointedConfigNumber: configNumber,
  sources: [],
});
const counts = (reporter, matched, more = {}) => ({
  type: 'counts',
  ...reporter,
  group: 0,
  rows: [[SERIAL, matched, 0, 0, 0, 0]],
  ...more,
});
const shown = (board) => [
  board.layout.shardCount,
  board.checkpointedConfigNumber,
  board.counts(SERIAL).matched,
];
const heir = (shard) => ({ shard, shardCount: 2 });

test('the parents are shown until every heir has reported, and never again', () => {
  const board = new StatusBoard(1);
  for (const record of [counts({ shard: 0 }, 10), status({ shard: 0 }, 3)]) board.apply(record);
  for (const record of [counts(heir(0), 11), status(heir(0), 5), counts(heir(1), 1)]) board.apply(record);
  expect(shown(board)).toEqual([1, 3, 10]);
  board.apply(status(heir(1), 4));
  expect(shown(board)).toEqual([2, 4, 12]);
  for (const record of [counts({ shard: 0 }, 99), status({ shard: 0 }, 1)]) board.apply(record);
  expect(shown(board)).toEqual([2, 4, 12]);
});

test('undelivered matches keep the shard that made them', () => {
  const board = new StatusBoard(1);
  const inherited = [[SERIAL, [[0, 100, 200, 5, 1]]]];
  const undelivered = [[SERIAL, [[300, 300, 1]]]];
  for (const shard of [0, 1]) board.apply(status(heir(shard), 1));
  board.apply(counts(heir(0), 5, { inherited }));
  board.apply(counts(heir(1), 1, { undelivered }));
  expect(board.undelivered(SERIAL)).toEqual([
    [0, 100, 200, 5, 1],
    [1, 300, 300, 1, 2],
  ]);
});
