import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, describe, expect, test } from 'vitest';
import { TopicNeeds } from '../matcher/intake/topic-needs.ts';
import { planChanges } from '../matcher/replay/plan-config.ts';
import { Replay } from '../matcher/replay/replay.ts';
import { checkCutOver } from '../shared/live-tags/cut-over.ts';
import { decodeHistoryShard } from '../shared/live-tags/history-shard.ts';
import { planBody } from '../shared/model/plan.ts';
import { openStore } from '../shared/storage/open-store.ts';
import { toSubjectKey } from '../shared/subject.ts';
import { calendarOf } from '../shared/time/calendar.ts';
import { buildList } from '../tag-loader/audiences/build-list.ts';
import { buildHistory } from '../tag-loader/live-tags/build-history.ts';
import { decoded, shardByHand } from './support/hand-shard.ts';
import { seeded } from './support/seeded.ts';

const folder = mkdtempSync(join(tmpdir(), 'weir-live-tags-'));
const store = openStore(join(folder, 'store'));
afterAll(() => rmSync(folder, { recursive: true }));

const [MINUTE, HOUR, DAY] = [60_000, 3_600_000, 86_400_000];
const ZONE = 'America/New_York';
/** A week before the clocks go forward there. */
const START = Date.parse('2026-03-01T00:00:00-05:00');
const FIELDS = { amount: 'number', rat: 'string', roaming: 'boolean', imsi: 'string', n: 'number' };
const source = (timeZone) => ({
  topics: ['t'],
  subject: 'who',
  time: 'ts',
  fields: FIELDS,
  identifying: ['imsi'],
  timeZone,
});
const TAGS = {
  'calls 1': { source: 'usage', kind: 'count', days: 1 },
  'calls.5G': { source: 'usage', kind: 'count', days: 7, where: { event: { rat: ['5G'] } } },
  spend: { source: 'usage', kind: 'sum', field: 'amount', days: 3 },
  least: { source: 'usage', kind: 'min', field: 'amount', days: 2 },
  most: { source: 'usage', kind: 'max', field: 'amount', days: 90 },
  amount: { source: 'usage', kind: 'last', field: 'amount' },
  roaming: { source: 'usage', kind: 'last', field: 'roaming' },
  网络: { source: 'usage', kind: 'last', field: 'rat' },
  visits: { source: 'other', kind: 'count', days: 2 },
};

const planOf = (liveTags, more = {}) =>
  planBody.parse({
    sources: { usage: source(ZONE), other: source('Asia/Shanghai') },
    liveTags,
    scenarios: {
      usage: { source: 'usage', kind: 'event' },
      other: { source: 'other', kind: 'event' },
      quiet: { source: 'other', kind: 'absence' },
      month: { source: 'other', kind: 'total', field: 'amount', period: 'month' },
    },
    subscriptions: {
      usage: { scenario: 'usage', tags: Object.keys(liveTags) },
      other: { scenario: 'other', tags: Object.keys(liveTags) },
      quiet: { scenario: 'quiet', params: { seconds: 7200 }, tags: Object.keys(liveTags) },
    },
    ...more,
  });

/** In order of time, with bursts, shared instants and long silences. `n` numbers them. */
function randomEvents(random, count) {
  const pick = (...items) => items[random(items.length)];
  let timeMs = START;
  return Array.from({ length: count }, (_, n) => {
    timeMs +=
      random(150) === 0 ? pick(9, 50, 95) * DAY : pick(0, 0, 1, 20_000, 4 * MINUTE, 2 * HOUR, 5 * HOUR);
    const fields = {
      n,
      amount: pick(0.1, 0.2, 7, -3, 0, null, undefined),
      rat: pick('5G', '5G', '4G', '\ud83d', null),
      roaming: pick(true, false, undefined),
    };
    return {
      source: pick('usage', 'usage', 'other'),
      subject: pick('139', '139', '140', 'ab'),
      timeMs,
      fields,
    };
  });
}

const dayFormats = { usage: ZONE, other: 'Asia/Shanghai' };
const days = new Map();
function dayOf(sourceId, timeMs) {
  const key = `${sourceId} ${timeMs}`;
  if (!days.has(key))
    days.set(
      key,
      Date.parse(new Date(timeMs).toLocaleDateString('sv', { timeZone: dayFormats[sourceId] })) / DAY,
    );
  return days.get(key);
}

/** The definition, over a plain list of the subject's events that the match may know of. */
function referenceTags(tags, seen, timeMs) {
  const result = {};
  for (const [name, { source: id, kind, field, days: length, where }] of Object.entries(tags)) {
    const events = seen.filter(
      (event) =>
        event.source === id &&
        (!where || event.fields.rat === '5G') &&
        (!field || (event.fields[field] ?? null) !== null) &&
        (kind === 'last' ? !event.isStale : dayOf(id, timeMs) - dayOf(id, event.timeMs) < length),
    );
    const values = events.map(({ fields }) => fields[field]);
    if (kind === 'count') result[name] = values.length;
    else if (kind === 'sum')
      result[name] = expect.closeTo(
        values.reduce((a, b) => a + b, 0),
        9,
      );
    else if (values.length > 0) {
      const value = kind === 'last' ? values.at(-1) : Math[kind](...values);
      result[name] = typeof value === 'boolean' ? String(value) : value;
    }
  }
  return result;
}

const startShard = (changes) => shardByHand(changes, store);

/** As if the other source were stalled. */
function apply(shard, event) {
  shard.ingest(event);
  shard.advance(event.source, event.timeMs + 1);
  shard.stopWaiting();
}

describe.each([1, 2, 3, 4])('seed %i', (seed) => {
  test('a replay of several sources gives each match the tags as they stood at its time', async () => {
    const events = randomEvents(seeded(seed).below, 700);
    const replay = await Replay.open(planChanges(planOf(TAGS)), store);
    // One file after the other, each backward in time.
    for (const event of events.toSorted((a, b) => a.source.localeCompare(b.source) || b.timeMs - a.timeMs)) {
      replay.add(event.source, decoded(event));
    }
    const matches = [...replay.run()];
    expect(matches.filter(({ type }) => type === 'weir.quiet').length).toBeGreaterThan(20);
    expect(matches.filter(({ type }) => type !== 'weir.quiet')).toHaveLength(events.length);
    for (const { type, subject, time, data } of matches) {
      const timeMs = Date.parse(time);
      const isSeen = (event) =>
        event.timeMs < timeMs ||
        (event.timeMs === timeMs && type === `weir.${event.source}` && event.fields.n <= data.event.n);
      expect(data.tags).toEqual(
        referenceTags(
          TAGS,
          events.filter((event) => event.subject === subject && isSeen(event)),
          timeMs,
        ),
      );
    }
  });

  test('late and stale events count for aggregates, and stale ones not for last values', async () => {
    const random = seeded(seed).below;
    const events = randomEvents(random, 700).filter((event) => event.source === 'usage');
    const shard = await startShard(planChanges(planOf(TAGS)));
    const seen = [];
    for (const inOrder of events) {
      const lateMs = [0, 0, 0, 1, 2 * MINUTE, 3 * HOUR, 4 * DAY][random(7)];
      const event = { ...inOrder, timeMs: inOrder.timeMs - lateMs };
      const own = seen.filter(({ subject }) => subject === event.subject);
      const behindMs = Math.max(...own.map(({ timeMs }) => timeMs)) - event.timeMs;
      seen.push({ ...event, isStale: behindMs > 0 });
      apply(shard, event);
      if (behindMs > 5 * MINUTE) continue;
      const known = [...own, seen.at(-1)].filter(({ timeMs }) => timeMs <= event.timeMs);
      expect(shard.matches.at(-1).data).toMatchObject({ event: { n: event.fields.n } });
      expect(shard.matches.at(-1).data.tags).toEqual(referenceTags(TAGS, known, event.timeMs));
    }
    expect(seen.filter(({ isStale }) => isStale).length).toBeGreaterThan(50);
  });

  test('restoring equals never having stopped, while tags come and go', async () => {
    const run = async (restoreEvery) => {
      const random = seeded(seed).below;
      const shard = await startShard(planChanges(planOf(TAGS)));
      for (const [i, event] of randomEvents(random, 500).entries()) {
        const moved = {
          ...event,
          subject: random(3) ? event.subject : `9${random(600)}`,
          timeMs: event.timeMs - [0, 0, MINUTE, DAY][random(4)],
        };
        shard.ingest(moved);
        if (random(2)) shard.advance(event.source, event.timeMs - random(2) * MINUTE);
        if (i % 90 === 50) await shard.change('live-tag', 'spend', (old) => ({ ...old, serial: 1000 + i }));
        if (i === 200)
          await shard.change('live-tag', 'extra', () => ({
            serial: 900,
            type: 'number',
            body: TAGS.visits,
            history: null,
          }));
        if (i === 300) await shard.change('live-tag', 'extra', () => null);
        if (i % restoreEvery === 0) shard.restore();
      }
      // No order holds between subjects.
      return shard.matches.toSorted((a, b) => a.subject.localeCompare(b.subject));
    };
    const expected = await run(Infinity);
    expect(expected.length).toBeGreaterThan(450);
    for (const restoreEvery of [1, 7]) expect(await run(restoreEvery)).toEqual(expected);
  });
});

const usage = (timeMs, fields = {}, subject = '139') => ({ source: 'usage', subject, timeMs, fields });

test('an edit of where or days keeps the days so far, through a restore', async () => {
  const shard = await startShard(planChanges(planOf({ spend: TAGS.spend })));
  const spend = async (day, rat, edit) => {
    await shard.change('live-tag', 'spend', (old) => ({ ...old, body: { ...old.body, ...edit } }));
    const timeMs = START + day * DAY;
    shard.ingest({ source: 'usage', subject: '139', timeMs, fields: { amount: 10 ** day, rat } });
    shard.advance('usage', timeMs + 1);
    if (day === 2) shard.restore();
    return shard.matches.at(-1).data.tags.spend;
  };
  expect(await spend(0, '4G', {})).toBe(1);
  expect(await spend(1, '4G', { where: { event: { rat: ['5G'] } } })).toBe(1);
  expect(await spend(2, '5G', {})).toBe(101);
  expect(await spend(3, '5G', { days: 5 })).toBe(1101);
  expect(await spend(4, '5G', { days: 2 })).toBe(11_000);
});

test("a source whose clock is behind does not see another's future", async () => {
  const shard = await startShard(planChanges(planOf(TAGS)));
  for (const minute of [0, 1, 2, 3]) apply(shard, usage(START + minute * MINUTE, { amount: minute }));
  apply(shard, { source: 'other', subject: '139', timeMs: START + 2 * MINUTE });
  expect(shard.matches.at(-1).data.tags).toMatchObject({ 'calls 1': 2, spend: 1, amount: 1 });
});

test('filters, audiences and own values read live tags', async () => {
  const shard = await startShard(
    planChanges(
      planOf(TAGS, {
        audiences: { busy: { filter: { 'calls 1': [{ numeric: ['>=', 2] }] } } },
        subscriptions: {
          second: { scenario: 'usage', filter: { tags: { 'calls 1': [2] } } },
          calm: { scenario: 'usage', excludeAudience: 'busy' },
          double: { scenario: 'month', params: { value: { tag: 'spend', times: 2 } } },
        },
      }),
    ),
  );
  for (const n of [1, 2, 3]) apply(shard, usage(START + n, { n, amount: 5 }));
  for (const n of [4, 5])
    apply(shard, { source: 'other', subject: '139', timeMs: START + n, fields: { n, amount: 20 } });
  expect(shard.matches.map(({ data }) => `${data.subscription} ${data.event.n}`)).toEqual([
    'calm 1',
    'second 2',
    'double 5',
  ]);
});

test('visits follow live tags, and lists as they are replaced', async () => {
  const enter = { scenario: 'enter', params: { fences: ['f'] } };
  const plan = planOf(
    { calls: TAGS['calls 1'] },
    {
      sources: { usage: { ...source(ZONE), lon: 'lon', lat: 'lat' } },
      scenarios: { enter: { source: 'usage', kind: 'enter' } },
      fences: { f: { circle: { lon: 0, lat: 0, radiusMeters: 100 }, graceSeconds: 1 } },
      audiences: { a: { filter: { calls: [0] } } },
      subscriptions: {
        in: { ...enter, audience: 'a' },
        out: { ...enter, excludeAudience: 'a' },
        again: { ...enter, filter: { tags: { calls: [3] } } },
      },
    },
  );
  const shard = await startShard(planChanges(plan));
  for (const [round, listed] of ['1', '2'].entries()) {
    const directory = `list-${listed}`;
    const batches = () => [{ keys: [toSubjectKey(listed)], progress: 1 }];
    await buildList({ batches }, { store, directory, firstShardCount: 1 });
    await shard.change('audience', 'plan/a', ({ serial }) => ({ serial, directory }));
    for (const lon of [0, 1]) {
      for (const subject of ['1', '2'])
        apply(shard, usage(START + round * HOUR + lon * MINUTE, { lon }, subject));
    }
  }
  expect(shard.matches.map(({ subject, data }) => `${data.subscription} ${subject}`)).toEqual([
    ...['in 1', 'out 2'],
    ...['out 1', 'again 1', 'in 2', 'again 2'],
  ]);
});

test('a busy subject takes little room, and none once its window has passed', async () => {
  const shard = await startShard(planChanges(planOf({ spend: TAGS.spend })));
  for (let i = 0; i < 3000; i++) apply(shard, usage(START + i * (i < 2000 ? 1000 : HOUR), { amount: 1 }));
  const blocks = () =>
    [...shard.stored].filter(([key]) => key.includes('block')).map(([, bytes]) => bytes.length);
  shard.restore();
  expect(blocks()).toHaveLength(1);
  // 50 of these bytes name the block's parts.
  expect(blocks()[0]).toBeLessThan(50 + 60);
  shard.advance('usage', START + 200 * DAY);
  shard.restore();
  expect(blocks()).toEqual([]);
});

test("a live tag keeps its source's topics read, with no subscription", async () => {
  const partitioned = {
    ...source(ZONE),
    topics: ['a', 'b'],
    partitionedBy: { field: 'rat', values: { a: '4G', b: '5G' } },
  };
  const plan = planBody.parse({ sources: { usage: partitioned }, liveTags: { calls: TAGS['calls.5G'] } });
  const { book } = await startShard(planChanges(plan));
  expect([...new TopicNeeds('usage', plan.sources.usage).unneeded(book)]).toEqual(['a']);
});

test.each([
  [{ kind: 'last', field: 'imsi' }, 'identifies its subject'],
  [{ kind: 'sum', field: 'rat', days: 1 }, 'needs a number'],
  [{ kind: 'last', field: 'none' }, 'is not in the fields'],
  [{ kind: 'count', days: 1, where: { tags: { spend: [1] } } }, 'unknown'],
])('refuses %j', (tag, cause) => {
  expect(() => planChanges(planOf({ tag: { source: 'usage', ...tag } }))).toThrow(cause);
});

describe('history', () => {
  const calendar = calendarOf(ZONE);
  const iso = (timeMs) => new Date(timeMs).toISOString();
  let versions = 0;
  async function build(tag, untilMs, table, more = {}) {
    const [path, directory] = [join(folder, 'history.csv'), `history-${versions++}`];
    writeFileSync(path, table);
    const options = {
      tag,
      untilMs,
      source: { timeFormat: 'epoch-ms', timeZone: ZONE },
      key: 'subject',
      time: 'day',
    };
    return {
      directory,
      ...(await buildHistory(path, { ...options, store, directory, firstShardCount: 1, ...more })),
    };
  }

  // The second is the midnight after the clocks went forward.
  describe.each([
    ['since', Date.parse('2026-03-08T13:00:00-04:00')],
    ['a midnight', Date.parse('2026-03-09T00:00:00-04:00')],
  ])('cut at %s', (cut, untilMs) => {
    test.each(['count', 'sum', 'min', 'max'])('a %s has no gap, and nothing twice', async (kind) => {
      const tag = {
        source: 'usage',
        kind,
        days: 4,
        ...(kind !== 'count' && { field: 'amount' }),
        ...(cut === 'since' && { since: iso(untilMs) }),
      };
      const offsetsMs = [
        -9 * DAY,
        -3 * DAY,
        -DAY,
        -20 * HOUR,
        -HOUR,
        -1,
        0,
        0,
        1,
        HOUR,
        DAY,
        2 * DAY,
        3 * DAY,
        4 * DAY,
        5 * DAY,
      ];
      // Powers of two, so that a sum shows exactly which events it holds.
      const events = offsetsMs.map((ms, i) =>
        usage(untilMs + ms, { amount: (kind === 'max' ? -1 : 1) * 2 ** i }),
      );
      const shard = await startShard(planChanges(planOf({ tag })).filter(({ kind }) => kind !== 'live-tag'));
      for (const event of events.slice(0, 3)) apply(shard, event);
      await shard.change('live-tag', 'tag', () => ({
        serial: 500,
        type: 'number',
        body: tag,
        history: null,
      }));
      for (const event of events.slice(3, 5)) apply(shard, event);
      checkCutOver(tag, calendar, { untilMs, startedByMs: events[2].timeMs + 1, nowMs: untilMs });
      apply(shard, events[6]);
      // Late, and in the table too. So is every later event, which the table's exporter did not cut off.
      apply(shard, events[5]);
      const rows = events.map(
        ({ timeMs, fields }) => `139,${timeMs},${kind === 'count' ? 1 : fields.amount}`,
      );
      const { directory, warnings } = await build(tag, untilMs, ['subject,day,value', ...rows].join('\n'));
      expect(warnings).toEqual([
        expect.stringMatching(/stream covers.*: 9$/),
        expect.stringMatching(/older.*: 1$/),
      ]);
      await shard.change('live-tag', 'tag', (old) => ({ ...old, history: { directory, untilMs } }));

      for (let i = 7; i < events.length; i++) {
        shard.restore();
        apply(shard, events[i]);
        expect(shard.matches.at(-1).data.tags).toEqual(
          referenceTags({ tag }, events.slice(0, i + 1), events[i].timeMs),
        );
      }
    });
  });

  const tag = { source: 'usage', kind: 'count', days: 30 };
  const midnightMs = START + 2 * DAY;

  test.each([
    [{ untilMs: midnightMs, startedByMs: midnightMs + 1 }, 'would leave a gap'],
    [{ untilMs: midnightMs + 1, startedByMs: 0 }, 'or a midnight'],
    [{ untilMs: midnightMs + DAY, startedByMs: 0, nowMs: midnightMs }, 'still to come'],
    [{ since: iso(START + HOUR), untilMs: START + HOUR, startedByMs: START + HOUR + 1 }, 'would leave a gap'],
    [{ since: iso(START + HOUR), untilMs: START, startedByMs: 0 }, 'would leave a gap'],
  ])('refuses the cut-over %j', ({ since, ...times }, cause) => {
    expect(() => checkCutOver({ ...tag, since }, calendar, { nowMs: Infinity, ...times })).toThrow(cause);
  });

  test.each([
    ['subject,day,value\n1,2026-03-03,5', 'the stream takes over within it'],
    ['subject,day,calls\n1,2026-03-01,5', 'value=COLUMN'],
    ['subject,day,value\n1,2026-02-30,5', 'not in the calendar'],
    ['subject,day,value\n1,2026-03-01,1.5', 'is not a count'],
    ['subject,day,value\n1,2026-03-01,many', 'line 2'],
    ['subject,day,value\n1,2020-03-01,1', 'no row with a value lies in the 30 days'],
  ])('refuses %j', async (table, cause) => {
    await expect(build(tag, midnightMs + HOUR, table)).rejects.toThrow(cause);
  });

  test('its files are as the golden sample, and a newer version is refused', async () => {
    const table =
      'subject,day,value\n139,2026-03-01,2\nab,20260302,4\n139,2026/3/2,1\n139,2026-03-02T04:59:59Z,3';
    const built = await store.read(`${(await build(tag, midnightMs, table)).directory}/shard-0`);
    const golden = readFileSync(join(import.meta.dirname, 'golden/live-history/v1'));
    expect(built).toEqual(golden);
    const { index, starts, days, values } = decodeHistoryShard(golden);
    expect([index.rowOf('ab'), [...starts], [...days], [...values]]).toEqual([
      1,
      [0, 2, 3],
      [20513, 20514, 20514],
      [5, 1, 4],
    ]);
    golden.writeUInt32LE(2, 4);
    expect(() => decodeHistoryShard(golden)).toThrow('upgrade Weir');
  });
});
