import { expect, test } from 'vitest';
import { shardOf, toSubjectKey } from '../../shared/subject.ts';
import { DROP_TIMES_KEY, DROPS_KEY, DropCounts } from './drop-counts.ts';
import { decodeParcel, encodeParcel } from './parcel.ts';
import { shareUndelivered } from './share-undelivered.ts';

const shardOfCount = (shardCount) => ({ index: 0, shardCount, firstShardCount: 1 });

async function bequests(stored, parent, laterCount) {
  const shares = await shareUndelivered(stored, parent, laterCount);
  return Array.from({ length: laterCount / parent.shardCount }, (_, heir) => {
    const state = new Map();
    shares.bequeath(heir, heir === 0, (key, value) => state.set(key, value));
    return state;
  });
}

test('each heir has the held matches of its own subjects, in their order', async () => {
  const matches = Array.from({ length: 60 }, (_, timeMs) => ({ subject: `+86${timeMs % 20}`, timeMs }));
  const stored = [0, 1].map((n) => [`held/${n}`, encodeParcel(matches.slice(30 * n, 30 * n + 30))]);
  const heirs = await bequests(stored, shardOfCount(1), 4);
  expect(heirs.map((state) => [...state.values()].flatMap(decodeParcel))).toEqual(
    [0, 1, 2, 3].map((heir) => matches.filter(({ subject }) => shardOf(toSubjectKey(subject), 4) === heir)),
  );
});

test('dropped matches go to the eldest alone, and keep their shard through a second growth', async () => {
  function dropOneMore(state, timeMs) {
    const drops = new DropCounts();
    if (state.has(DROPS_KEY)) drops.restore(state.get(DROPS_KEY));
    if (state.has(DROP_TIMES_KEY)) drops.restoreTimes(state.get(DROP_TIMES_KEY));
    drops.add(0, [{ subscriptionSerial: 7, timeMs }], 'expired');
    drops.checkpoint(
      1,
      () => true,
      (key, value) => state.set(key, value),
    );
    return drops.of(7);
  }
  const first = new Map();
  dropOneMore(first, 100);
  const [eldest, younger] = await bequests(first, shardOfCount(1), 2);
  expect(younger.size).toBe(0);
  dropOneMore(eldest, 200);
  const [last] = await bequests(eldest, shardOfCount(2), 4);
  expect(dropOneMore(last, 300)).toEqual({
    expired: 3,
    suppressed: 0,
    runs: [[300, 300, 1]],
    inherited: [
      [0, 100, 100, 1, 1],
      [0, 200, 200, 1, 2],
    ],
  });
});
