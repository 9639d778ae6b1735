import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { policyOf } from '../matcher/core/delivery/policy.ts';
import { planChanges } from '../matcher/replay/plan-config.ts';
import { Replay } from '../matcher/replay/replay.ts';
import { planBody } from '../shared/model/plan.ts';
import { decodeEntry } from '../shared/shard-log/entry.ts';
import { openStore } from '../shared/storage/open-store.ts';
import { buildHistory } from '../tag-loader/live-tags/build-history.ts';
import { decoded, shardByHand } from './support/hand-shard.ts';
import { seeded } from './support/seeded.ts';

const [MINUTE, HOUR, DAY] = [60_000, 3_600_000, 86_400_000];
const START = Date.parse('2026-03-01T00:00:00Z');
const SOURCE = { topics: ['t'], subject: 'who', time: 'ts', fields: { n: 'number' } };
const atLeast = (least) => ({ tags: { mb: [{ numeric: ['>=', least] }] } });

const changesOf = (tied = {}, more = {}) =>
  planChanges(
    planBody.parse({
      sources: { usage: { ...SOURCE, latenessSeconds: 60 }, calls: SOURCE },
      liveTags: { mb: { source: 'usage', kind: 'sum', field: 'n', days: 2 } },
      scenarios: { call: { source: 'calls', kind: 'event' } },
      subscriptions: { tied: { scenario: 'call', tags: ['mb'], ...tied } },
      ...more,
    }),
  );

async function start(tied?, more?, store?) {
  const shard = await shardByHand(changesOf(tied, more), store);
  const send =
    (source) =>
    (afterMs, n = 0, subject = '139') => {
      shard.ingest({ source, subject, timeMs: START + afterMs, fields: { n } });
      shard.advance(source, START + afterMs + 1);
    };
  return {
    ...shard,
    use: send('usage'),
    call: send('calls'),
    check: (id, confirms = null) => shard.advance('usage', 0, { stalledAtMs: id, check: { id, confirms } }),
    seen: () => shard.matches.map(({ data }) => data.tags.mb),
    waitingFor: () =>
      shard
        .core()
        .oneTime.waitingFor()
        .map(([id]) => id),
    edit: (body) =>
      shard.change('subscription', 'plan/tied', (old) => ({ ...old, body: { ...old.body, ...body } })),
    acrossKeys: () => [...shard.stored.keys()].filter((key) => key.startsWith('across')),
  };
}

describe('a match that is ahead of the source it reads', () => {
  test('waits for its clock, while a subscription that reads nothing else does not', async () => {
    const subscriptions = {
      tied: { scenario: 'call', filter: atLeast(5), tags: ['mb'] },
      plain: { scenario: 'call' },
    };
    const shard = await start({}, { subscriptions });
    shard.call(HOUR);
    expect(shard.matches.map(({ data }) => data.subscription)).toEqual(['plain']);
    expect(shard.waitingFor()).toEqual(['usage']);
    shard.use(HOUR - 2, 5);
    expect(shard.matches).toHaveLength(1);
    shard.use(HOUR, 100);
    expect(shard.matches[1].data).toMatchObject({ subscription: 'tied', tags: { mb: 5 } });
    expect(shard.waitingFor()).toEqual([]);
  });

  test('does not go by a stall from before it fired, but by one that is confirmed after', async () => {
    const shard = await start();
    shard.check(1);
    shard.check(2, 1);
    shard.call(HOUR);
    shard.check(3, 2);
    shard.restore();
    shard.call(2 * HOUR);
    // The same check again must not vouch for the second call.
    shard.check(3, 2);
    expect(shard.seen()).toEqual([]);
    shard.check(4, 3);
    expect(shard.seen()).toEqual([0]);
    shard.use(HOUR + 1, 7);
    shard.check(5, 4);
    expect(shard.seen()).toEqual([0, 7]);
  });

  test('goes on when that source is paused, and waits again once it is resumed', async () => {
    const shard = await start();
    const pause = (paused) =>
      shard.change('source', 'usage', (old) => ({ ...old, body: { ...old.body, paused } }));
    shard.call(HOUR);
    await pause(true);
    shard.call(2 * HOUR);
    await pause(false);
    shard.call(3 * HOUR);
    expect(shard.seen()).toEqual([0, 0]);
  });

  test('is judged by the rule that it fired under, when the book has lost it, and keeps its place', async () => {
    const shard = await start({ filter: atLeast(5) });
    shard.call(HOUR, 1);
    shard.call(2 * HOUR, 2);
    await shard.edit({ filter: undefined, tags: [] });
    shard.call(3 * HOUR, 3);
    shard.book.forgetBefore(shard.book.latestNumber);
    shard.restore();
    shard.use(HOUR, 5);
    shard.use(4 * HOUR);
    expect(shard.matches.map(({ data }) => [data.event.n, data.tags])).toEqual([
      [2, { mb: 5 }],
      [3, {}],
    ]);
    shard.restore();
    expect(shard.acrossKeys()).toEqual([]);
  });

  test.each([
    ['deleted', () => null],
    ['started afresh', (old) => ({ ...old, serial: 99 })],
    ['moved to its own source', (old) => ({ ...old, serial: 99, body: { ...old.body, source: 'calls' } })],
  ])('sees the values that the tag had when it is %s', async (_, edit) => {
    const shard = await start({ filter: { tags: { mb: [{ 'none-of': [7] }] } } });
    shard.use(0, 7, 'seven');
    shard.use(0, 5);
    shard.call(HOUR, 1, 'seven');
    shard.call(HOUR, 2);
    await shard.edit({ filter: undefined, tags: [] });
    shard.call(2 * HOUR, 3);
    await shard.change('live-tag', 'mb', edit);
    expect(shard.matches.map(({ data }) => [data.event.n, data.tags])).toEqual([
      [2, { mb: 5 }],
      [3, {}],
    ]);
  });

  test('keeps the value of a deleted tag while it waits for a third source', async () => {
    const sum = (source) => ({ source, kind: 'sum', field: 'n', days: 2 });
    const shard = await start(
      { tags: ['mb', 'paid'] },
      {
        sources: { usage: SOURCE, calls: SOURCE, bills: SOURCE },
        liveTags: { mb: sum('usage'), paid: sum('bills') },
      },
    );
    shard.use(0, 5);
    shard.call(HOUR);
    shard.checkpoint();
    await shard.edit({ tags: [] });
    await shard.change('live-tag', 'mb', () => null);
    await shard.change('source', 'usage', () => null);
    shard.restore();
    expect(shard.waitingFor()).toEqual(['bills']);
    shard.ingest({ source: 'bills', subject: '139', timeMs: START, fields: { n: 9 } });
    shard.advance('bills', START + HOUR);
    expect(shard.matches.map(({ data }) => data.tags)).toEqual([{ mb: 5, paid: 9 }]);
  });

  test("sees the tag's history, though no rule reads the tag any more", async ({ onTestFinished }) => {
    const folder = mkdtempSync(join(tmpdir(), 'weir-one-time-'));
    onTestFinished(() => rmSync(folder, { recursive: true }));
    const [store, path] = [openStore(join(folder, 'store')), join(folder, 'history.csv')];
    const shard = await start({ filter: atLeast(100) }, {}, store);
    const history = { directory: 'history', untilMs: START };
    const tag = shard.book.entities['live-tag'].at('mb', shard.book.latestNumber).body;
    writeFileSync(path, 'who,day,n\n139,2026-02-28,300\n');
    const columns = { key: 'who', time: 'day', value: 'n' };
    await buildHistory(path, {
      ...history,
      ...columns,
      tag,
      source: { timeFormat: 'epoch-ms' },
      store,
      firstShardCount: 1,
    });
    await shard.change('live-tag', 'mb', (old) => ({ ...old, history }));
    shard.call(HOUR);
    await shard.edit({ filter: undefined, tags: [] });
    shard.book.forgetBefore(shard.book.latestNumber);
    await shard.change('scenario', 'call', (old) => ({ ...old }));
    shard.use(2 * HOUR);
    expect(shard.seen()).toEqual([300]);
  });

  test('meets a cooldown that its own source has long passed', async () => {
    const shard = await start({ cooldownSeconds: 600 });
    shard.call(0);
    shard.use(1);
    shard.call(MINUTE);
    shard.call(20 * MINUTE);
    shard.advance('calls', START + 100 * DAY);
    shard.use(HOUR);
    expect(shard.matches.map(({ timeMs }) => timeMs - START)).toEqual([0, 20 * MINUTE]);
  });

  test("has the other source's lateness too before it expires", async () => {
    const shard = await start({ maxHoldSeconds: 10 });
    shard.call(0);
    shard.use(1);
    expect(shard.matches[0].expiresAtMs).toBe(START + 70_000);
  });

  test('goes with its subscription', async () => {
    const shard = await start();
    shard.call(HOUR);
    await shard.change('subscription', 'plan/tied', () => null);
    shard.use(2 * HOUR);
    shard.restore();
    expect([shard.matches, shard.acrossKeys()]).toEqual([[], []]);
  });

  test('is decided as things stand, oldest first, when there is no room, and that is counted', async () => {
    const shard = await start();
    shard.core().oneTime.maxWaiting = 2;
    for (const afterMs of [1, 2, 3, 4, 5]) shard.call(afterMs);
    expect(shard.matches.map(({ timeMs }) => timeMs - START)).toEqual([1, 2, 3]);
    expect(shard.core().oneTime.takeOverflowCount()).toBe(3);
  });

  test('is decided in steps, and checkpointed once', async () => {
    const shard = await start();
    for (let i = 0; i < 2000; i++) shard.call(i);
    expect(shard.checkpoint().filter((key) => key.includes('across/matches')).length).toBeGreaterThan(5);
    shard.call(2000);
    expect(shard.checkpoint().filter((key) => key.includes('across/matches'))).toHaveLength(1);
    expect(shard.advance('usage', START + HOUR, {}, 1500)).toBe(false);
    expect(shard.matches).toHaveLength(1500);
    expect(shard.waitingFor()).toEqual(['usage']);
    shard.restore();
    expect(shard.advance('usage', START + HOUR, {}, 1500)).toBe(true);
    expect(shard.matches.map(({ timeMs }) => timeMs - START)).toEqual([...Array(2001).keys()]);
  });
});

describe('a match that is behind the source it reads', () => {
  test('sees the tag of its own time, days back, and after the tag has expired', async () => {
    const shard = await start();
    for (let minute = 0; minute < 100; minute++) shard.use(minute * MINUTE, 1);
    shard.use(10 * DAY, 1000);
    shard.advance('usage', START + 200 * DAY);
    shard.restore();
    for (const afterMs of [0, 1, 50 * MINUTE, 2 * DAY - 1, 2 * DAY, 10 * DAY, 11 * DAY, 12 * DAY])
      shard.call(afterMs);
    expect(shard.seen()).toEqual([0, 1, 50, 100, 0, 0, 1000, 0]);
    shard.advance('calls', START + 200 * DAY);
    shard.restore();
    expect(shard.acrossKeys()).toEqual(['across']);
  });

  test('finds a tag empty that has started afresh since', async () => {
    const shard = await start();
    shard.use(HOUR, 1);
    await shard.change('live-tag', 'mb', (old) => ({ ...old, serial: 99 }));
    for (const hours of [2, 3]) shard.use(hours * HOUR, 5);
    shard.call(MINUTE);
    expect(shard.seen()).toEqual([0]);
  });

  test('does not see a late event that came after its time, as it would not have in step', async () => {
    const shard = await start();
    shard.use(HOUR, 1);
    shard.use(0, 10);
    for (const afterMs of [MINUTE, HOUR + 1, HOUR + 2]) shard.call(afterMs);
    shard.stopWaiting();
    expect(shard.seen()).toEqual([0, 1, 11]);
  });
});

describe.each([
  ['an erasure', (shard) => shard.change('erasure', 'e', () => ({ subjects: ['erased-one'] }))],
  ['a split', (shard) => shard.inherit(['139'])],
])('%s', (_, part) => {
  test("takes a subject's waiting matches and past values, and leaves the others'", async () => {
    const shard = await start();
    for (const subject of ['erased-one', '139']) shard.use(HOUR, 3, subject);
    for (const subject of ['erased-one', '139']) shard.use(2 * HOUR, 4, subject);
    const isNamed = () => shard.acrossKeys().filter((key) => shard.stored.get(key).includes('erased-one'));
    for (const subject of ['erased-one', '139']) shard.call(2 * HOUR + MINUTE, 0, subject);
    shard.checkpoint();
    expect(isNamed()).toHaveLength(2);
    await part(shard);
    shard.restore();
    expect(isNamed()).toEqual([]);
    shard.use(2 * HOUR + 2 * MINUTE, 100);
    shard.call(2 * HOUR - 1);
    expect(shard.matches.map(({ subject, data }) => [subject, data.tags.mb])).toEqual([
      ['139', 7],
      ['139', 3],
    ]);
  });
});

test('a held match is judged again only by a scope that has changed, with the values that it saw', async () => {
  const shard = await start({ tags: [] });
  const grant = (scope, quotas = {}) =>
    shard.change('subscriber', 'plan', (old) => ({ ...old, quotas, grants: { ...old.grants, scope } }));
  await grant(atLeast(5));
  shard.call(HOUR);
  shard.use(0, 5);
  for (const source of ['usage', 'calls']) shard.advance(source, START + 100 * DAY);
  const isAllowed = (match = shard.matches[0]) => policyOf(shard.core).allows(match);
  await grant(atLeast(5), { matchesPerDay: 10 });
  expect(isAllowed({ ...shard.matches[0], scopeValues: undefined })).toBe(true);
  await grant(atLeast(4));
  expect(isAllowed()).toBe(true);
  await grant(atLeast(6));
  expect(isAllowed()).toBe(false);
});

test('what waits opens from its golden sample, as does a clock with a check', async () => {
  const sample = JSON.parse(readFileSync(join(import.meta.dirname, 'golden/across/v1.json'), 'utf8'));
  const shard = await start();
  shard.use(HOUR, 3);
  shard.use(2 * HOUR, 4);
  shard.advance('calls', START + 2 * HOUR + MINUTE);
  shard.checkpoint();
  for (const key of shard.acrossKeys()) shard.stored.delete(key);
  for (const [key, hex] of Object.entries(sample.state)) shard.stored.set(key, Buffer.from(hex, 'hex'));
  shard.open();
  // The sample has a call at 2:01, and the check that this one confirms.
  shard.core().advance(decodeEntry(Buffer.from(sample.clock, 'hex')));
  shard.call(2 * HOUR);
  expect(shard.seen()).toEqual([7, 3]);
});

test('a shard in which nothing reads across sources stores nothing for it', async () => {
  const shard = await start({ tags: [] });
  shard.use(0, 1);
  shard.call(HOUR);
  shard.check(1);
  shard.restore();
  expect([shard.matches.length, shard.acrossKeys()]).toEqual([1, []]);
});

test.each([
  [undefined, [0]],
  [START + 2 * HOUR, [0, 0]],
])('a replay until %s does not wait for a source with no events', async (untilMs, seen) => {
  const scenarios = { call: { source: 'calls', kind: 'event' }, quiet: { source: 'calls', kind: 'absence' } };
  const subscriptions = {
    call: { scenario: 'call', tags: ['mb'] },
    quiet: { scenario: 'quiet', params: { seconds: 3600 }, tags: ['mb'] },
  };
  const replay = await Replay.open(changesOf({}, { scenarios, subscriptions }));
  replay.add('calls', decoded({ subject: '139', timeMs: START }));
  expect([...replay.run(untilMs)].map(({ data }) => data.tags.mb)).toEqual(seen);
  expect(replay.statusOf('usage').clockMs).toBe(untilMs === undefined ? null : untilMs + 1);
});

test.each([1, 2, 3])(
  'sources that read each other give the same matches to the last digit, seed %i',
  async (seed) => {
    const { below, pick } = seeded(seed);
    const ids = ['a', 'b', 'c'];
    const kinds = { a: { kind: 'sum', days: 3 }, b: { kind: 'last' }, c: { kind: 'min', days: 1 } };
    const each = (make) => Object.fromEntries(ids.map((id) => [id, make(id)]));
    const changes = planChanges(
      planBody.parse({
        sources: each((id) => ({ ...SOURCE, timeZone: id === 'a' ? 'America/New_York' : 'Asia/Kolkata' })),
        liveTags: each((id) => ({ source: id, field: 'n', ...kinds[id] })),
        scenarios: each((id) => ({ source: id, kind: 'event' })),
        subscriptions: each((id) => ({ scenario: id, tags: ids, cooldownSeconds: id === 'c' ? 90 : 0 })),
      }),
    );
    let timeMs = START;
    const events = Array.from({ length: 400 }, () => {
      timeMs += below(60) === 0 ? pick([DAY, 60 * DAY, 9 * DAY]) : pick([0, 1, 1000, MINUTE, 3 * HOUR]);
      return { source: pick(ids), subject: pick(['1', '1', 'x']), timeMs, fields: { n: below(1000) / 7 } };
    });
    const run = async (order, isRestoring) => {
      const shard = await shardByHand(changes);
      for (const event of order) {
        shard.ingest(event);
        shard.advance(event.source, event.timeMs);
        if (order === events) for (const id of ids) shard.advance(id, event.timeMs);
        if (isRestoring) shard.restore();
      }
      for (const id of ids) shard.advance(id, timeMs + 1);
      return shard.matches;
    };
    const byStream = (matches) =>
      ids.flatMap((id) =>
        ['1', 'x'].map((who) =>
          matches.filter(({ scenario, subject }) => scenario === id && subject === who),
        ),
      );
    const inStep = byStream(await run(events, false));
    expect(inStep.flat().length).toBeGreaterThan(300);

    // Runs of one source's events, so that each is now weeks ahead and now weeks behind.
    const left = ids.map((id) => events.filter(({ source }) => source === id));
    const shuffled = [];
    while (shuffled.length < events.length) shuffled.push(...pick(left).splice(0, below(40)));
    expect(byStream(await run(shuffled, true))).toEqual(inStep);
  },
);
