import { expect, test } from 'vitest';
import { untakenStops } from './untaken.ts';

const stop = (number, fromMs, toMs) => ({ number, cause: 'held', sourceSerial: 1, fromMs, toMs });
const mark = (shardCount, shard, number, toMs) => ({ subscription: 7, shardCount, shard, number, toMs });
const heir = { index: 5, shardCount: 8, firstShardCount: 2 };

test("an heir's stops are new from its own ancestors' marks on", () => {
  const stops = [stop(1, 10, 20), stop(2, 30, 40), stop(3, 50, null)];
  const others = [mark(2, 0, 3, 90), mark(8, 4, 3, 90)];
  expect(untakenStops({ shard: heir, stops }, others)).toEqual(stops);
  expect(untakenStops({ shard: heir, stops }, [...others, mark(2, 1, 1, 20), mark(8, 5, 0, 0)])).toEqual(
    stops.slice(1),
  );
});

test('of stops that the shard has joined, only the part after the mark is new', () => {
  expect(untakenStops({ shard: heir, stops: [stop(4, 10, 80)] }, [mark(8, 5, 2, 40)])).toEqual([
    stop(4, 40, 80),
  ]);
});
