import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import { PlannedShard } from '../../test/support/planned-shard.ts';
import { ShardConfigBuilder } from '../core/rules/shard-config-builder.ts';
import { MatchRates } from '../delivery/match-rates.ts';
import { Outboxes } from '../delivery/outboxes.ts';
import { ConfigCosts } from './config-costs.ts';
import { RunningShard } from './running-shard.ts';
import { Stopper } from './stopper.ts';

const START_MS = Date.parse('2026-05-01T00:00:00Z');
const feed = { topics: ['feed'], subject: 'id', time: 'ts', fields: {} };

beforeEach(() => vi.useFakeTimers({ toFake: ['Date'], now: START_MS }));
afterEach(() => vi.useRealTimers());

const pass = (durationMs) => vi.setSystemTime(Date.now() + durationMs);

/** One of 4 shards, in a matcher that has half of them. Its outbox is a list, which sends only when told. */
function start({ count = 1, matchesPerSecond = null, maxHeldMatches = 1000, plan = {} } = {}) {
  const subscriptions = Object.fromEntries(
    Array.from({ length: count }, (_, n) => [`s${n}`, { scenario: 'all' }]),
  );
  const planned = new PlannedShard({
    sources: { feed },
    scenarios: { all: { source: 'feed', kind: 'event' } },
    subscriptions,
    ...plan,
  });
  planned.change('subscriber', 'plan', (old) => ({ ...old, quotas: { matchesPerSecond } }));
  const { book } = planned.shard.config;
  const outbox = {
    queued: [],
    isBlocked: false,
    add: (match, ticket) => outbox.queued.push({ ...match, ticket }),
    addBacklogsTo(totals) {
      for (const { subscriptionSerial: serial, subscriber } of outbox.queued) {
        const queuedCount = (totals.get(serial)?.count ?? 0) + 1;
        totals.set(serial, {
          subscriber,
          count: queuedCount,
          blockedCount: outbox.isBlocked ? queuedCount : 0,
        });
      }
      return totals;
    },
  };
  const [outboxes, others] = [new Outboxes(), { sentCount: 0 }];
  void outboxes.including(outbox, 2, () => new Promise(() => {}));
  const rates = new MatchRates({
    book,
    sentByOthers: () => others.sentCount,
    ownShare: () => outboxes.ownShare,
    minBacklog: 0,
  });
  const stopper = new Stopper(
    { rates, outboxes, maxHeldMatches, log: { debug() {} } },
    outbox,
    4,
    () => planned.shard,
  );
  planned.matches = { push: (match) => stopper.accept(match) };
  return {
    stopper,
    planned,
    outbox,
    others,
    /** Returns the matches that the events made. */
    apply(eventCount, timeMs = Date.now()) {
      const before = outbox.queued.length;
      planned.ingest(Array.from({ length: eventCount }, (_, n) => ({ id: `user-${n}`, timeMs })));
      planned.advanceTo(timeMs + 1);
      return outbox.queued.slice(before);
    },
    /** Returns the causes of the stops that last. */
    review(afterMs, isBehind = false) {
      pass(afterMs);
      stopper.review(isBehind);
      return [...planned.shard.stops.open.values()].map(({ cause }) => cause);
    },
    /** The matcher hears of it, but the shard has yet to reach its marker. */
    publish(kind, key, edit) {
      const value = edit(book.entities[kind].at(key, book.latestNumber));
      book.apply({ number: book.latestNumber + 1, kind, key, value });
    },
    stored() {
      planned.checkpoint();
      planned.restore();
      return [...planned.shard.stops.checkpointed.values()].flat().flatMap(([, stops]) => stops);
    },
  };
}

const waiting = (matches) => matches.filter(({ ticket }) => ticket > 0).length;

describe('the rate', () => {
  test('lets a burst through, then makes matches wait, then stops a flood, which goes on once those have left', () => {
    const { apply, review, outbox, stored } = start({ count: 100, matchesPerSecond: 100 });
    expect(waiting(apply(20))).toBe(0);
    // The 1,001st that waits stops its subscription, and each of the others stops at its next match.
    pass(1);
    expect(waiting(apply(100))).toBe(1100);
    expect(apply(100, Date.now() + 1)).toEqual([]);
    outbox.queued = [];
    expect(review(5000)).toEqual(Array(100).fill('rate'));
    expect(review(7000)).toEqual([]);
    expect(stored()[0]).toMatchObject({ number: 1, cause: 'rate', fromMs: START_MS + 1, toMs: START_MS + 3 });
    expect(apply(1)).toHaveLength(100);
  });

  test('stops a flood of late events within their one pack', () => {
    const { apply, planned } = start({ count: 100, matchesPerSecond: 100 });
    planned.advanceTo(START_MS);
    expect(apply(1000, START_MS - 5000)).toHaveLength(3100);
  });

  test.each([
    ['within it, none waits', 90, false],
    ['far past it, they are stopped', 900, true],
  ])('judges a backlog by its own time: %s', (_, perSecond, isStopped) => {
    const { apply, review } = start({ matchesPerSecond: 100 });
    const made = [];
    for (let second = -200; second < 0; second++, pass(10))
      made.push(...apply(perSecond, START_MS + 1000 * second));
    expect([waiting(made) > 0, review(0)]).toEqual([isStopped, isStopped ? ['rate'] : []]);
  });

  test.each([
    ['all of it while the other matchers use none', 0, false],
    ['only its share while they use theirs', 50, true],
  ])('gives a matcher %s', (_, othersPerSecond, mustWait) => {
    const { apply, others } = start({ matchesPerSecond: 100 });
    const made = [];
    for (let second = 0; second < 60; second++, pass(1000), others.sentCount += othersPerSecond)
      made.push(...apply(90));
    expect(waiting(made) > 0).toBe(mustWait);
  });
});

describe('the held limit', () => {
  test("stops a subscription at the matcher's share, until it holds nothing, and never for a healthy topic", () => {
    const { apply, review, outbox } = start({ maxHeldMatches: 20 });
    apply(100);
    expect(review(500)).toEqual([]);
    [outbox.queued.length, outbox.isBlocked] = [9, true];
    expect(review(500)).toEqual([]);
    apply(1);
    expect(review(500)).toEqual(['held']);
    expect(apply(1)).toEqual([]);
    outbox.queued.length = 1;
    expect(review(5000)).toEqual(['held']);
    outbox.queued.length = 0;
    expect(review(500)).toEqual([]);
  });

  test('bounds a subscriber as a whole', () => {
    const { apply, review, outbox } = start({ count: 10, maxHeldMatches: 20 });
    outbox.isBlocked = true;
    apply(1);
    expect(review(500)).toEqual([]);
    apply(1);
    expect(review(500)).toEqual(Array(10).fill('held'));
  });
});

describe('a change whose marker is still to come', () => {
  test.each([
    ['paused', (old) => ({ ...old, activation: null })],
    ['deleted', () => null],
  ])('stops a %s subscription only in a shard that stays behind', (cause, edit) => {
    const { apply, review, publish } = start({ count: 2 });
    publish('subscription', 'plan/s0', edit);
    expect(review(0, true)).toEqual([]);
    expect(review(3000, false)).toEqual([]);
    expect(review(0, true)).toEqual([cause]);
    expect(apply(1).map(({ data }) => data.subscription)).toEqual(['s1']);
  });

  test('a pause that is lifted leaves a record of the stretch, and matches go on', () => {
    const { apply, review, publish, stored } = start();
    apply(1);
    publish('subscription', 'plan/s0', (old) => ({ ...old, activation: null }));
    review(0, true);
    review(2000, true);
    apply(1);
    publish('subscription', 'plan/s0', (old) => ({ ...old, activation: 99 }));
    expect(review(500, true)).toEqual([]);
    expect(stored()).toMatchObject([{ cause: 'paused', fromMs: START_MS + 1, toMs: START_MS + 2001 }]);
    expect(apply(1)).toHaveLength(1);
  });

  test("visits that are dropped ahead of an admin's pause are covered at once, and up to its marker", () => {
    const fence = { circle: { lon: 0, lat: 0, radiusMeters: 1000 } };
    const enter = (id) => ({ scenario: 'enter', params: { fences: [id] } });
    const plan = {
      sources: { feed: { ...feed, lon: 'lon', lat: 'lat' } },
      scenarios: { enter: { source: 'feed', kind: 'enter' } },
      fences: { own: fence, shared: fence },
      subscriptions: { alone: enter('own'), fellow: enter('shared'), other: enter('shared') },
    };
    const { apply, review, publish, planned, stored } = start({ plan });
    const { shard } = planned;
    const setPaused = (id, isPaused) =>
      publish('subscription', `plan/${id}`, (old) => ({
        ...old,
        activation: isPaused ? null : 99,
        pausedByAdmin: isPaused,
      }));
    apply(1);
    for (const id of ['alone', 'fellow']) setPaused(id, true);
    expect(review(0)).toEqual([]);
    shard.configure(new ShardConfigBuilder(shard.config.book).lookAhead(shard.config));
    expect(review(0)).toEqual(['paused']);
    const { serial } = shard.config.book.entities.subscription.at('plan/alone', shard.config.number);
    expect([...shard.stops.open.keys()]).toEqual([serial]);

    setPaused('alone', false);
    expect(review(500)).toEqual(['paused']);
    apply(1);
    planned.change('subscriber', 'plan', (old) => old);
    expect(review(500)).toEqual([]);
    expect(stored()).toMatchObject([{ cause: 'paused', fromMs: START_MS + 1, toMs: START_MS + 501 }]);
  });

  test('a running shard begins that stop before a checkpoint can follow the loss of the visits', async () => {
    const plan = {
      sources: { feed: { ...feed, lon: 'lon', lat: 'lat' } },
      scenarios: { enter: { source: 'feed', kind: 'enter' } },
      fences: { own: { circle: { lon: 0, lat: 0, radiusMeters: 1000 } } },
      subscriptions: { alone: { scenario: 'enter', params: { fences: ['own'] } } },
    };
    const { publish, planned, stopper, outbox } = start({ plan });
    vi.useRealTimers();
    const { shard } = planned;
    publish('subscription', 'plan/alone', (old) => ({ ...old, activation: null, pausedByAdmin: true }));
    const running = new RunningShard(
      { configCosts: new ConfigCosts() },
      { shard, stopper, outbox, head: {} },
    );
    let causes;
    vi.spyOn(running.checkpointer, 'holdOff').mockImplementation(async (change) => {
      await change();
      causes = [...shard.stops.open.values()].map(({ cause }) => cause);
    });
    const config = new ShardConfigBuilder(shard.config.book).lookAhead(shard.config);
    await running.takeConfig(config, new AbortController().signal);
    expect(causes).toEqual(['paused']);
  });

  test('a suspension stops all at once, and lasts through a restore until it is lifted', () => {
    const { apply, review, publish, stored } = start({ count: 2 });
    publish('subscriber', 'plan', (old) => ({ ...old, suspended: true }));
    expect(review(0)).toEqual(['suspended', 'suspended']);
    stored();
    expect(apply(1)).toEqual([]);
    publish('subscriber', 'plan', ({ suspended, ...old }) => old);
    expect(review(500)).toEqual([]);
    expect(apply(1)).toHaveLength(2);
  });
});
