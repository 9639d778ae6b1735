/** A day that is judged in pieces from its lead-in, against the same day judged at once from the whole archive. */
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { TABLES } from '../archiver/archive/tables.ts';
import { Timeline } from '../archiver/past-config.ts';
import { shardOfSubject } from '../archiver/placement.ts';
import { judgeGroup } from '../archiver/reconcile/judge-group.ts';
import { LIVE_MACROS } from '../archiver/reconcile/live-values.ts';
import { PATTERN_MACROS } from '../archiver/reconcile/pattern-sql.ts';
import { GEOMETRY_MACROS } from '../archiver/reconcile/places.ts';
import { groupByReach, planOf } from '../archiver/reconcile/plan.ts';
import { SourceTables } from '../archiver/reconcile/source-tables.ts';
import { Versions } from '../archiver/reconcile/versions.ts';
import { Workspace } from '../archiver/workspace.ts';
import { scenarioBody } from '../shared/model/scenario.ts';
import { ALL_GRANTS } from '../shared/model/subscriber.ts';
import { subscriptionBody } from '../shared/model/subscription.ts';
import { openStore } from '../shared/storage/open-store.ts';
import { DAY_MS, HOUR_MS, isoOf } from '../shared/time/calendar.ts';
import { seeded } from './support/seeded.ts';
import { CALLS, SOURCES, USAGE } from './support/two-sources.ts';

const { below, chance, pick } = seeded(Number(process.env.SEED ?? 17));
const LAYOUT = { shardCount: 2, firstShardCount: 2 };
const START_MS = Date.parse('2026-05-03T00:00:00Z');
const END_MS = START_MS + 7 * DAY_MS;
const FENCE_EDIT_MS = END_MS - 1.5 * DAY_MS;
const REMADE_MS = END_MS - DAY_MS / 2;
const FILE_HOURS = 12;
const folder = mkdtempSync(join(tmpdir(), 'weir-lead-in-'));
afterAll(() => rmSync(folder, { recursive: true }));

const fences = ['home'];
const ON_5G = { event: { rat: ['5G'] } };
const announced = { includePresent: true, startsAt: isoOf(END_MS - DAY_MS / 2) };
const SCENARIOS = {
  ...Object.fromEntries(['event', 'enter', 'dwell', 'exit', 'absence'].map((kind) => [kind, { kind }])),
  change: { kind: 'change', field: 'roaming', where: ON_5G, fireOnFirst: true },
  threshold: { kind: 'threshold', field: 'mb', direction: 'above' },
  daily: { kind: 'total', field: 'mb', period: 'day' },
  monthly: { kind: 'total', field: 'mb', period: 'month' },
};
const SUBSCRIPTIONS = {
  cooled: { scenario: 'event', cooldownSeconds: 30 * 3600 },
  enter: { scenario: 'enter', params: { fences } },
  present: { scenario: 'enter', params: { fences }, filter: ON_5G, ...announced },
  dwell: { scenario: 'dwell', params: { fences, seconds: 5 * 3600 } },
  exit: { scenario: 'exit', params: { fences }, filter: ON_5G },
  absence: { scenario: 'absence', params: { seconds: 9 * 3600 } },
  change: { scenario: 'change' },
  threshold: { scenario: 'threshold', params: { value: 5 } },
  beyond: { scenario: 'threshold', params: { value: 5 }, ...announced },
  daily: { scenario: 'daily', params: { value: 40 } },
  monthly: { scenario: 'monthly', params: { value: 420 } },
  window: { scenario: 'event', filter: { tags: { used: [{ numeric: ['>', 150] }] } } },
  'own-last': { scenario: 'event', filter: { tags: { called: [9] } } },
  last: { scenario: 'event', filter: { tags: { latest: [9] } } },
  // It is deleted and made again.
  remade: { scenario: 'event', oncePerSubject: true },
};

const changes = [];
const set = (kind, key, value) =>
  changes.push({ number: changes.length + 1, kind, key, value: { serial: 100 + changes.length, ...value } });
set('source', 'calls', { serial: CALLS, body: SOURCES[CALLS] });
set('source', 'usage', { serial: USAGE, body: SOURCES[USAGE] });
set('live-tag', 'used', { type: 'number', body: { source: 'usage', kind: 'sum', field: 'mb', days: 3 } });
for (const [name, source] of [
  ['called', 'calls'],
  ['latest', 'usage'],
])
  set('live-tag', name, {
    type: 'number',
    body: { source, kind: 'last', field: 'mb', where: { event: { rat: ['5G'], roaming: [true] } } },
  });
set('subscriber', 'acme', { grants: ALL_GRANTS });
const area = { kind: 'circle', lon: 0, lat: 0, radiusMeters: 1000, bufferMeters: 0 };
const home = { serial: 3, area, graceSeconds: 1800, silenceSeconds: 2.5 * 3600 };
set('fence', 'acme/home', home);
for (const [id, body] of Object.entries(SCENARIOS))
  set('scenario', id, { body: scenarioBody.parse({ source: 'calls', ...body }) });
for (const [id, body] of Object.entries(SUBSCRIPTIONS))
  set('subscription', `acme/${id}`, {
    subscriber: 'acme',
    id,
    body: subscriptionBody.parse(body),
    activation: 1,
  });
const remade = changes.at(-1);
const remake = () => {
  changes.push({ ...remade, number: changes.length + 1, value: null });
  return set('subscription', remade.key, { ...remade.value, serial: 99 });
};
const timelines = Array(LAYOUT.shardCount).fill(
  new Timeline(END_MS, {}, [
    { configNumber: changes.length, clockMs: 0 },
    { configNumber: set('fence', 'acme/home', { ...home, graceSeconds: 3600 }), clockMs: FENCE_EDIT_MS },
    { configNumber: remake(), clockMs: REMADE_MS },
  ]),
);

/** Some subjects stay for days and some come and go, and some are seldom heard of. */
function inventEvents(lateShare = 0.002) {
  return Array.from({ length: 90 }, (_, index) => `s${index}`).flatMap((subject) => {
    const [gapMinutes, moving, rows] = [pick([130, 130, 600, 4000]), pick([0.02, 0.05, 0.3]), []];
    const shard = shardOfSubject(subject, LAYOUT).index;
    for (let [time_ms, lon] = [START_MS, 0]; time_ms < END_MS; time_ms += 60_000 * (10 + below(gapMinutes))) {
      if (chance(moving)) lon = 1 - lon;
      const fields = JSON.stringify({
        mb: pick([1, 3, 9, 'none']),
        rat: pick(['4G', '5G']),
        roaming: chance(0.5),
      });
      const late_at_ms = chance(lateShare) ? time_ms + pick([1000, 3 * HOUR_MS, DAY_MS]) : null;
      rows.push({
        shard,
        subject,
        time_ms,
        lon,
        lat: 0,
        fields,
        topic: 't',
        record_offset: rows.length,
        late_at_ms,
      });
    }
    return rows;
  });
}

const files = [];
const context = {
  queryMemoryMb: 400,
  scratchFolder: folder,
  signal: new AbortController().signal,
  store: openStore(folder),
  // As the ledger answers `filesToRead`.
  db: {
    query: async (_, [table, serial, fromHour, toHour]) =>
      files.filter(
        ({ key, hour }) =>
          key.includes(`/${table}-${serial}-`) && hour + FILE_HOURS > fromHour && hour <= toHour,
      ),
  },
};

beforeAll(() =>
  Workspace.use(context, async (workspace) => {
    const calls = inventEvents();
    const matches = calls
      .filter(() => chance(0.02))
      .map(({ subject, time_ms }, id) => ({
        subscriber: 'acme',
        subscription: 'cooled',
        id,
        subject,
        time_ms,
        data: '{}',
      }));
    await context.store.put('archive/v1/made', Buffer.alloc(0));
    for (const [table, serial, rows] of [
      ['events', CALLS, calls],
      ['events', USAGE, inventEvents(0.2)],
      ['matches', CALLS, matches],
    ]) {
      await workspace.loadRows('rows', TABLES[table].columns, rows);
      for (let hour = START_MS / HOUR_MS; hour < END_MS / HOUR_MS; hour += FILE_HOURS) {
        const key = `archive/v1/${table}-${serial}-${hour}.parquet`;
        await workspace.run(`COPY (FROM rows WHERE time_ms // ${HOUR_MS} - ${hour} BETWEEN 0 AND ${FILE_HOURS - 1})
          TO '${join(folder, key)}'`);
        files.push({ key, hour });
      }
    }
  }),
);

/** Returns the verdicts by subscription, and how many events were loaded for each. */
function judge(
  ids,
  { isWhole = false, pieceMb = 400, erasedSubjects = undefined, hours = 24, wanted = {} } = {},
) {
  return Workspace.use({ ...context, erasedSubjects }, async (workspace) => {
    await workspace.run(PATTERN_MACROS + GEOMETRY_MACROS + LIVE_MACROS);
    const stood = { sourceSerial: USAGE, underConfig: 0, lateEventsSeen: 'none' };
    const clocksMs = { [USAGE]: END_MS - 1.2 * DAY_MS, [CALLS]: END_MS - 0.8 * DAY_MS };
    const feedOf = (serial) => ({
      serial,
      source: SOURCES[serial],
      events: serial === CALLS ? 'events' : 'usage',
      archivedFromMs: START_MS,
      timelines,
      standstills: serial === CALLS ? [] : [[{ ...stood, clocksMs }], []],
      renamedBy: [],
    });
    const tables = new SourceTables({
      ...{ workspace, versions: new Versions(changes), layout: LAYOUT, timelines },
      ...{ source: SOURCES[CALLS], sourceSerial: CALLS },
      loadFeed: async (_, serial) => ({ ...feedOf(serial), wholeFromMsFor: () => undefined }),
    });
    const own = { ...context, queryMemoryMb: pieceMb };
    const archived = { context: own, tables, fromMs: START_MS, toMs: END_MS, subjectsFromMs: 0 };
    const [job, gaps] = [
      { params: { hours, clocksMs: {} }, shardStates: [] },
      { eventsFromMs: START_MS - 40 * DAY_MS },
    ];
    const plans = [];
    for (const id of ids)
      plans.push(await planOf({ subscriber: 'acme', id, ...wanted }, 'calls', { job, gaps, archived }));
    for (const { leadIn } of isWhole ? plans : []) {
      const feeds = leadIn.feeds.map(({ feed }) => ({ feed, fromMs: 0 }));
      Object.assign(leadIn, { eventsFromMs: 0, matchesFromMs: 0, feeds });
      Object.assign(leadIn, { readers: [], announcers: [], lastValues: [], longVisits: [] });
    }
    const [verdicts, loaded] = [{}, {}];
    for (const group of groupByReach(plans, archived)) {
      tables.forgetMade();
      await judgeGroup(group, gaps, archived, ({ wanted }, verdict) =>
        Object.assign(verdicts, { [wanted.id]: verdict }),
      );
      const [{ count }] = await workspace.rows('SELECT count(*) AS count FROM events');
      for (const { wanted } of group) loaded[wanted.id] = count;
    }
    return { verdicts, loaded };
  });
}

const IDS = Object.keys(SUBSCRIPTIONS);
let whole;
beforeAll(async () => {
  whole = await judge(IDS, { isWhole: true });
}, 120_000);

test.each(IDS)('"%s" has the same verdict from its own lead-in', async (id) => {
  const { verdicts, loaded } = await judge([id]);
  expect(whole.verdicts[id].missing).toBeGreaterThan(5);
  expect(verdicts[id]).toEqual(whole.verdicts[id]);
  expect(loaded[id] / whole.loaded[id]).toBeLessThanOrEqual(id === 'monthly' ? 1 : 0.4);
});

test('the verdicts are the same in pieces, and a long memory costs the others nothing', async () => {
  const ids = ['cooled', 'exit', 'change', 'beyond', 'monthly', 'window', 'last', 'own-last'];
  const { verdicts, loaded } = await judge(ids, { pieceMb: 3 });
  expect(verdicts).toEqual(Object.fromEntries(ids.map((id) => [id, whole.verdicts[id]])));
  expect(loaded.exit).toBeLessThan(0.5 * loaded.monthly);
  const causes = Object.values(verdicts).flatMap(({ differences }) => differences.map(({ cause }) => cause));
  expect(new Set(causes)).toEqual(new Set(['unknown', 'late-event', 'change-in-visit']));
});

test('a subscription that was made again starts afresh, and what its namesake was owed is excused', () => {
  const { differences, missing, excused } = whole.verdicts.remade;
  const [before, after] = [true, false].map((isBefore) =>
    differences.filter(({ time }) => Date.parse(time) < REMADE_MS === isBefore),
  );
  expect(new Set(before.map(({ cause }) => cause))).toEqual(new Set(['deleted']));
  expect({ missing, excused }).toEqual({ missing: after.length, excused: before.length });
  expect(after.filter(({ subject }) => before.some((each) => each.subject === subject))).not.toEqual([]);
});

test('a match from before the interval that was never delivered has still begun its cooldown', async () => {
  const ofLastDay = ({ verdicts }) =>
    verdicts.cooled.differences.filter(({ time }) => Date.parse(time) >= END_MS - DAY_MS);
  const wanted = {
    stopped: [{ shardCount: 1, shard: 0, fromMs: END_MS - 2 * DAY_MS, toMs: END_MS - 1.5 * DAY_MS }],
    undeliveredRuns: [[0, END_MS - 3 * DAY_MS, END_MS - 2.5 * DAY_MS, 1]],
  };
  const { differences } = (await judge(['cooled'], { wanted })).verdicts.cooled;
  expect(differences).toEqual(ofLastDay(await judge(['cooled'], { hours: 72 })));
  expect(differences).not.toEqual(ofLastDay(whole));
});

test('a subject whose erasure begins between two loads is no difference', async () => {
  const { differences } = whole.verdicts.cooled;
  const [{ subject }] = differences;
  let loadCount = 0;
  const { verdicts } = await judge(['cooled'], {
    erasedSubjects: async () => (loadCount++ > 0 ? [subject] : []),
  });
  expect(verdicts.cooled.differences).toEqual(differences.filter((each) => each.subject !== subject));
});
