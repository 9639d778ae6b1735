import { afterEach, expect, test, vi } from 'vitest';
import { PlannedShard } from '../../../test/support/planned-shard.ts';
import { FilterIndex } from '../filter-index/filter-index.ts';
import { UnstoppedRules } from './unstopped-rules.ts';

afterEach(() => vi.restoreAllMocks());

test("a stop that begins or ends files no other subscription's filter again", () => {
  const ids = Array.from({ length: 10 }, (_, index) => `s${index}`);
  const run = new PlannedShard({
    sources: { feed: { topics: ['feed'], subject: 'id', time: 'ts', fields: {} } },
    scenarios: { all: { source: 'feed', kind: 'event' } },
    subscriptions: Object.fromEntries(ids.map((id) => [id, { scenario: 'all' }])),
  });
  const { book, number } = run.shard.config;
  const subscriptionOf = (id) => book.entities.subscription.at(`plan/${id}`, number);
  let timeMs = Date.parse('2026-05-01T00:00:00Z');
  const matchedByNextEvent = () => {
    run.ingest([{ id: 'ann', timeMs }]);
    run.advanceTo(++timeMs);
    return run.matches.splice(0).map(({ data }) => data.subscription);
  };
  for (const id of ids.slice(3)) run.shard.stop(subscriptionOf(id), 'rate');
  expect(matchedByNextEvent()).toEqual(['s0', 's1', 's2']);

  const add = vi.spyOn(FilterIndex.prototype, 'add');
  run.shard.stop(subscriptionOf('s1'), 'rate');
  expect(matchedByNextEvent()).toEqual(['s0', 's2']);
  for (const id of ['s1', 's9']) run.shard.stops.end(subscriptionOf(id).serial);
  expect(matchedByNextEvent()).toEqual(['s0', 's1', 's2', 's9']);
  expect(add.mock.calls.map(([rule]) => rule.subscription.id)).toEqual(['s1', 's9']);
});

test('an event meets no deleted subscription, from when its shard has the deletion and not before', () => {
  const ids = Array.from({ length: 40 }, (_, index) => `s${index}`);
  const run = new PlannedShard({
    sources: { feed: { topics: ['feed'], subject: 'id', time: 'ts', fields: {} } },
    scenarios: { all: { source: 'feed', kind: 'event' } },
    subscriptions: Object.fromEntries(ids.map((id) => [id, { scenario: 'all' }])),
  });
  const { book, number } = run.shard.config;
  for (const id of ids.slice(2))
    book.apply({ number: book.latestNumber + 1, kind: 'subscription', key: `plan/${id}`, value: null });
  const [ladder] = book.laddersOf('feed').values();
  const unstopped = new UnstoppedRules(run.shard.stops);
  const countMetAt = (configNumber) => {
    const met = [];
    unstopped.indexOf(ladder.groundRung(), configNumber).match({}, met);
    return met.length;
  };
  expect([number, number + 30, book.latestNumber].map(countMetAt)).toEqual([40, 10, 2]);
  book.forgetBefore(book.latestNumber);
  expect([countMetAt(book.latestNumber), ladder.groundRung().ended.size]).toEqual([2, 0]);
});
