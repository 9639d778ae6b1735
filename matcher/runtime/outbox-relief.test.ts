import { afterEach, expect, test, vi } from 'vitest';
import { Condition } from '../../shared/runtime/condition.ts';
import { finish } from '../core/state/steps.ts';
import { OutboxRelief } from './outbox-relief.ts';

afterEach(() => vi.useRealTimers());

test.each([
  ['goes on past a burst within a rate, even if it is behind', { inMatcher: 150_000 }, false],
  ['waits once a backlog has far outrun sending', { inMatcher: 500_000 }, true],
  [
    'goes on even then, if sending waits for Kafka and not the thread',
    { inMatcher: 500_000, busy: 0.1 },
    false,
  ],
  [
    'waits in a backlog for a subscriber that has no rate',
    { inMatcher: 50_000, unlimitedCount: 50_000 },
    true,
  ],
])('the log %s', async (_, { inMatcher, unlimitedCount = 0, busy = 1 }, mustWait) => {
  vi.useFakeTimers();
  const outbox = {
    flowingCount: 50_000,
    unlimitedCount,
    encodedBytes: 0,
    changed: new Condition(),
    dispatch() {},
    shrinkTo: () => [].values(),
  };
  const context = { maxLooseMatches: 20_000, busyShare: () => busy, outboxes: { flowingCount: inMatcher } };
  const done = vi.fn();
  void new OutboxRelief(context, outbox).relieve(true, new AbortController().signal).then(done);
  await vi.advanceTimersByTimeAsync(1000);
  expect(done).toHaveBeenCalledTimes(mustWait ? 0 : 1);
  outbox.flowingCount = outbox.unlimitedCount = 0;
  await vi.advanceTimersByTimeAsync(1000);
  expect(done).toHaveBeenCalledOnce();
});

test('steps that make matches never leave more than a step past the loose ones allowed', () => {
  const outbox = {
    looseCount: 0,
    dispatch() {},
    *shrinkTo(keptCount) {
      for (; this.looseCount > keptCount; yield) this.looseCount--;
    },
  };
  const looseCounts = [];
  function* making() {
    for (let step = 0; step < 6; step++, yield) {
      outbox.looseCount += 4;
      looseCounts.push(outbox.looseCount);
    }
  }
  finish(new OutboxRelief({ maxLooseMatches: 10 }, outbox).shrinking(making()));
  expect(looseCounts).toEqual([4, 8, 12, 9, 13, 9]);
});
