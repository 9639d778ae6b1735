import { afterEach, expect, test, vi } from 'vitest';
import { describeCosts } from '../../gateway/operations/costs/costs.ts';
import { parseFilter } from '../../shared/filter/parse-pattern.ts';
import { planBody } from '../../shared/model/plan.ts';
import { shardByHand } from '../../test/support/hand-shard.ts';
import { billedAccount, fenceAccount, SHARED } from '../core/billing.ts';
import { FilterIndex } from '../core/filter-index/filter-index.ts';
import { finish } from '../core/state/steps.ts';
import { planChanges } from '../replay/plan-config.ts';
import { CostMeter } from './cost-meter.ts';

const START_MS = 1e12;
const around = (lon) => ({ circle: { lon, lat: 0, radiusMeters: 1000 } });
const enter = (fences, more = {}) => ({ scenario: 'enter', params: { fences }, ...more });

afterEach(() => void vi.useRealTimers());

/** A quarter of the people are in the fence `east`, and the rest in `west`. The report is of two seconds. */
async function reportOn(subscriptions, peopleCount, cpuOf = () => []) {
  vi.useFakeTimers({ now: START_MS });
  const plan = {
    sources: { feed: { topics: ['t'], subject: 'id', time: 'ts', lon: 'lon', lat: 'lat' } },
    scenarios: { enter: { source: 'feed', kind: 'enter' }, any: { source: 'feed', kind: 'event' } },
    fences: { east: around(11), west: around(10) },
    subscriptions,
  };
  const { book, core, ingest, advance, matches } = await shardByHand(planChanges(planBody.parse(plan)));
  const serialOf = (kind, id) =>
    [...book.entities[kind].allAt(book.latestNumber).values()].find((each) => each.id === id).serial;
  const cpu = cpuOf(
    (id) => serialOf('subscription', id),
    (id) => fenceAccount(book.fenceNumbers.of(serialOf('fence', id))),
  );
  const meter = new CostMeter(book, () => ({
    cpuMsByAccount: new Map(cpu),
    cpuMs: 2000,
    busyShare: 1,
    memoryBytes: 0,
  }));
  for (let n = 0; n < peopleCount; n++)
    ingest({ source: 'feed', subject: `p${n}`, timeMs: START_MS, fields: { lon: n % 4 === 0 ? 11 : 10 } });
  advance('feed', START_MS + 1);
  expect(billedAccount()).toBe(SHARED);
  for (const { subscriptionSerial } of matches) meter.countMatch(subscriptionSerial);
  vi.setSystemTime(START_MS + 2000);
  const id = { index: 0, shardCount: 1, firstShardCount: 1 };
  const outbox = { undelivered: () => new Map([[serialOf('subscription', 'a'), { held: 7 }]]) };
  void meter.whileMetering({ id, shard: core(), outbox }, () => new Promise(() => {}));
  return finish(meter.report());
}

test("a fence's CPU and visits are shared by the subscriptions that name it", async () => {
  const subscriptions = { a: enter(['east', 'west'], { oncePerSubject: true }), b: enter(['east']) };
  const cpuOf = (subscription, fence) => [
    [fence('east'), 400],
    [fence('west'), 600],
    [subscription('b'), 100],
    [999_999, 50],
  ];
  expect(describeCosts([await reportOn(subscriptions, 40, cpuOf)]).subscribers).toMatchObject([
    {
      ...{ cores: 0.55, cpuShare: 0.55, matchRate: 25, visits: 40, cooldowns: 40, held: 7 },
      subscriptions: [
        { id: 'a', cores: 0.4, matchRate: 20, visits: 35, cooldowns: 40, held: 7 },
        { id: 'b', cores: 0.15, matchRate: 5, visits: 5, cooldowns: 0, held: 0 },
      ],
    },
  ]);
});

test('the state of many people is estimated from a sample', async () => {
  const report = await reportOn({ a: enter(['east']), b: enter(['west']) }, 6000);
  const [west, east] = describeCosts([report]).subscribers[0].subscriptions;
  expect([west.id, Math.round(west.visits / 500), east.id, Math.round(east.visits / 500)]).toEqual([
    'b',
    9,
    'a',
    3,
  ]);
});

test('a report names only the costliest of many subscriptions, and counts them all', async () => {
  const many = Object.fromEntries(Array.from({ length: 1000 }, (_, n) => [`s${n}`, { scenario: 'any' }]));
  const report = await reportOn({ a: enter(['east']), ...many }, 2, (subscription) => [
    [subscription('s777'), 10],
  ]);
  expect(JSON.stringify(report).length).toBeLessThan(1000);
  const [{ matchRate, subscriptions }] = describeCosts([report]).subscribers;
  expect([Math.floor(matchRate), subscriptions[0].id]).toEqual([1001, 's777']);
});

test('a filter that fails is billed to its own rule', () => {
  const index = new FilterIndex((rule) => rule.account);
  index.add({ account: 7 }, parseFilter({ a: ['x'] }));
  index.add({ account: 8 }, parseFilter({ b: ['x'] }));
  const [billed, passed] = [{}, []];
  const noting = (field) => ({ enumerable: true, get: () => (billed[field] = billedAccount()) });
  index.match(Object.defineProperties({}, { a: noting('a'), b: noting('b') }), passed);
  expect([billed, passed, billedAccount()]).toEqual([{ a: 7, b: 8 }, [], SHARED]);
});
