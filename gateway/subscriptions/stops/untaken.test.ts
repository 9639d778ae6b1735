import { expect, test } from 'vitest';
import { stretchesBySource, untakenStops } from './untaken.ts';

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

test("a stop on a scenario's new source goes by that source's clock, and is backfilled apart", () => {
  const onSecond = (...args) => ({ ...stop(...args), sourceSerial: 2 });
  const stops = [stop(1, 500, 600), stop(2, 700, 800), onSecond(3, 10, 20), onSecond(4, 30, 40)];
  const untaken = untakenStops({ shard: heir, stops }, [mark(8, 5, 1, 600)]);
  expect(stretchesBySource(untaken)).toEqual([
    { sourceSerial: 1, stretches: [[700, 800]] },
    {
      sourceSerial: 2,
      stretches: [
        [10, 20],
        [30, 40],
      ],
    },
  ]);
  // The ancestor's mark is of the first source.
  expect(untakenStops({ shard: heir, stops }, [mark(2, 1, 1, 600), mark(8, 5, 3, 20)])).toEqual([stops[3]]);
});
