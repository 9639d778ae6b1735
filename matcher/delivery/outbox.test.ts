import { afterEach, expect, onTestFinished, test, vi } from 'vitest';
import { finish } from '../core/state/steps.ts';
import { Outbox } from './outbox.ts';
import { decodeParcel, HELD_PREFIX } from './parcel.ts';
import { HANGING_MS, MAX_MATCHES_UNDER_WAY, SendShares } from './send-shares.ts';

afterEach(() => vi.useRealTimers());

const matchOf = (topic, n, subject = `user-${n}`) => ({
  subscriber: topic.split('.')[0],
  subscriptionSerial: 1,
  topic,
  subject,
  timeMs: n,
  data: { subscription: 'all', event: { n }, tags: {} },
});
const addMany = (outbox, topic, count) => {
  for (let n = 0; n < count; n++) outbox.add(matchOf(topic, n));
};

const LIVE_FROM_MS = 10 ** 12;

/** Kafka answers no send until the test does. */
function start() {
  vi.useFakeTimers();
  const [sends, stored, ending] = [[], new Map(), new AbortController()];
  const outbox = new Outbox({
    courier: {
      send: (topic, matches) =>
        new Promise((resolve) => {
          const succeed = () => resolve({ unsent: [], dropped: [] });
          const fail = () => resolve({ unsent: [...matches], dropped: [], error: new Error('refused') });
          sends.push({ topic, matches, succeed, fail });
        }),
    },
    quotas: { roomFor: () => Infinity, take: async (_subscriber, wanted) => wanted, giveBack() {} },
    rates: { hasCome: () => true },
    sendShares: new SendShares(),
    policy: { allows: () => true, revision: () => 0 },
    load: async (key) => stored.get(key),
    isLive: (timeMs) => timeMs >= LIVE_FROM_MS,
    log: { warn() {} },
  });
  void outbox.run(ending.signal);
  onTestFinished(() => ending.abort());
  const pass = async (durationMs = 0) => {
    outbox.dispatch();
    await vi.advanceTimersByTimeAsync(durationMs);
  };
  const checkpoint = async () => {
    const sealed = outbox.seal();
    await Promise.all([outbox.settle(sealed, ending.signal, 10), pass(100)]);
    const put = (key, value) => (value ? stored.set(key, value) : stored.delete(key));
    finish(outbox.hold(sealed, put, () => true))();
    return [...stored].flatMap(([key, value]) => (key.startsWith(HELD_PREFIX) ? decodeParcel(value) : []));
  };
  /** Resolves with all that was sent. */
  const drain = async () => {
    const sent = [];
    for (await pass(1000); sends.length > 0; await pass()) {
      const { matches, succeed } = sends.shift();
      sent.push(...matches);
      succeed();
    }
    return sent;
  };
  return { outbox, sends, pass, checkpoint, drain };
}

test("a flood on many topics keeps to its share, and another subscriber's match goes at once", async () => {
  const { outbox, sends, pass, drain } = start();
  for (let topic = 0; topic < 40; topic++) addMany(outbox, `flood.${topic}`, 1000);
  addMany(outbox, 'modest.all', 1);
  await pass();
  const underWay = (prefix) =>
    sends.filter(({ topic }) => topic.startsWith(prefix)).flatMap(({ matches }) => matches);
  expect([underWay('flood').length, underWay('modest').length]).toEqual([MAX_MATCHES_UNDER_WAY, 1]);
  expect(await drain()).toHaveLength(40_001);
});

test("topics that hang do not keep their subscriber's others waiting", async () => {
  const { outbox, sends, pass } = start();
  for (let topic = 0; topic < 8; topic++) addMany(outbox, `shop.hangs-${topic}`, 500);
  addMany(outbox, 'shop.well', 1);
  await pass(2 * HANGING_MS);
  expect(sends.at(-1).topic).toBe('shop.well');
  expect(outbox.hasRoom('shop.hangs-0')).toBe(false);
});

test('a blocked queue shrinks to a few bytes a match with no checkpoint, and is sent whole and in order', async () => {
  const { outbox, sends, pass, drain } = start();
  addMany(outbox, 'shop.all', 30_000);
  await pass();
  sends.shift().fail();
  await pass();
  finish(outbox.shrinkTo(0));
  expect([outbox.looseCount, outbox.flowingCount]).toEqual([0, 0]);
  expect(outbox.encodedBytes).toBeLessThan(30_000 * 20);
  expect(outbox.undelivered().get(1)).toEqual({ held: 30_000, inFlight: 0, heldRuns: [[0, 29_999, 30_000]] });
  expect(await drain()).toEqual(Array.from({ length: 30_000 }, (_, n) => matchOf('shop.all', n)));
  expect([outbox.looseCount, outbox.encodedBytes]).toEqual([0, 0]);
});

test('an erasure waits for no send, yet is not done before those end, and leaves nothing to send or keep', async () => {
  const { outbox, sends, pass, checkpoint, drain } = start();
  const add = (count) => {
    for (let n = 0; n < count; n++) outbox.add(matchOf('shop.all', n, n % 2 ? 'ann' : 'bob'));
  };
  // On its way, on disk, encoded and loose.
  add(1000);
  await checkpoint();
  add(500);
  finish(outbox.shrinkTo(0));
  add(10);
  outbox.erase(new Set(['ann']), 7);
  outbox.add(matchOf('shop.all', 9999, 'ann'));
  const ofAnn = (matches) => matches.filter(({ subject }) => subject === 'ann').map(({ timeMs }) => timeMs);

  expect(ofAnn(await checkpoint())).toEqual([9999]);
  expect(outbox.erasedThroughConfig).toBe(7);
  sends.shift().fail();
  await pass();
  expect(outbox.erasedThroughConfig).toBe(Infinity);
  const sent = await drain();
  expect([ofAnn(sent), sent.length, outbox.drops.of(1).suppressed]).toEqual([[9999], 756, 755]);
  expect(await checkpoint()).toEqual([]);
});

test('old matches wait for others to go with, but for no longer than allowed, and never beside a live one', async () => {
  const { outbox, sends } = start();
  const sentAfter = async (durationMs, ...matches) => {
    for (const match of matches) outbox.add(match);
    outbox.dispatch(1000);
    await vi.advanceTimersByTimeAsync(durationMs);
    return sends.splice(0).map(({ matches }) => matches.length);
  };
  expect(await sentAfter(600, matchOf('shop.a', 1))).toEqual([]);
  expect(await sentAfter(400, matchOf('shop.a', 2))).toEqual([2]);
  expect(await sentAfter(0, matchOf('shop.b', 3), matchOf('shop.c', LIVE_FROM_MS))).toEqual([1, 1]);
});
