/** The archive and all that is answered from it, on the real stack. */
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { DuckDBInstance } from '@duckdb/node-api';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { cellsCsv, inventPeople, tagsCsv } from '../../infra/demo/city.ts';
import { FEED_TOPICS, recordsOfSecond } from '../../infra/demo/feeds.ts';
import { explain } from '../../matcher/history/explain/explain.ts';
import { redeliver } from '../../matcher/history/redeliver.ts';
import { openDatabase } from '../../shared/database/database.ts';
import { DirectoryStore } from '../../shared/storage/directory-store.ts';
import { CATALOGUE, runWeir } from '../support/catalogue-cases.ts';
import { eventually } from '../support/eventually.ts';
import { answered, comparable, connect, ok, whileFrozen } from '../support/live.ts';
import { startStack } from '../support/stack.ts';

const MINUTE = 60_000;
const T0 = Date.parse('2026-05-01T10:00:00Z');
const iso = (timeMs) => new Date(timeMs).toISOString();
const DAY = `from=${iso(T0 - 600 * MINUTE)}&to=${iso(T0 + 600 * MINUTE)}`;
const people = inventPeople().filter((_, index) => index < 600);
let stack, weir, admin, db;

beforeAll(async () => {
  const env = {
    WEIR_ARCHIVE_INTERVAL_MS: '300',
    WEIR_MONITOR_INTERVAL_MS: '500',
    WEIR_CHECKPOINT_INTERVAL_MS: '500',
  };
  stack = await startStack({ matchers: 2, shards: 4, env });
  weir = await connect(stack);
  admin = weir.admin;
  db = openDatabase(stack.env.WEIR_POSTGRES_URL);
  await Promise.all([
    weir.upload('/v1/cells', `${cellsCsv().trimEnd()}\nin,120,30\nout,121,30`),
    weir.upload('/v1/tag-sets/city?key=msisdn', tagsCsv(people)),
    weir.upload(
      '/v1/tag-sets/crm?key=id',
      'id,province,secret\nann,江苏,1\nbob,浙江,2\ncat,江苏,3\ndan,江苏,4\neve,江苏,5',
    ),
  ]);
});

afterAll(async () => {
  await Promise.all([weir?.close(), db?.close()]);
  await stack?.stop();
});

const reconcile = (body) => answered(admin, admin.post('/v1/reconciliations', { hours: 1000, ...body }));

/** A source with the scenarios ID (every event) and ID-dwell. The result sends [subject, minute, cell] and waits. */
async function openFeed(id) {
  await weir.kafka.admin.ensureTopic({ name: id, partitions: 1 });
  const source = {
    topics: [id],
    subject: 'id',
    time: 'ts',
    timeFormat: 'epoch-ms',
    cell: 'cell',
    fields: { n: 'number' },
  };
  await ok(admin.put(`/v1/sources/${id}`, { ...source, latenessSeconds: 0, startFrom: 'earliest' }));
  await ok(admin.put(`/v1/scenarios/${id}`, { source: id, kind: 'event' }));
  await ok(admin.put(`/v1/scenarios/${id}-dwell`, { source: id, kind: 'dwell' }));
  let count = 0;
  return async (events, { waits = true } = {}) => {
    await weir.produce(
      id,
      0,
      events.map(([id, minute, cell = 'in']) => ({
        id,
        ts: T0 + Math.round(minute * MINUTE),
        cell,
        n: ++count,
      })),
    );
    if (waits) await weir.untilSettled(id, count);
  };
}

async function archived(table, source, select) {
  const files = await db.query(
    "SELECT key FROM archive_files JOIN sources ON serial = source_serial WHERE state = 'live' AND table_name = $1 AND id = $2",
    [table, source],
  );
  const paths = files.map(({ key }) => `'${join(stack.env.WEIR_STORAGE, key)}'`);
  const connection = await (await DuckDBInstance.create()).connect();
  const [row] = (
    await connection.runAndReadAll(`SELECT ${select} FROM read_parquet([${paths}])`)
  ).getRowObjectsJson();
  return { ...row, files: files.length };
}

describe('the simulated city', () => {
  const LAKE = {
    circle: { lon: -29.97923, lat: 30.01439, radiusMeters: 750 },
    graceSeconds: 45,
    silenceSeconds: 100,
  };
  const ring = [
    [-30.01, 29.991],
    [-29.99, 29.991],
    [-29.99, 30.009],
    [-30.01, 30.009],
    [-30.01, 29.991],
  ];
  const fences = ['lake', 'centre'];
  const young = { tags: { age: [{ numeric: ['<', 50] }] } };
  const SUBSCRIPTIONS = {
    enter: { scenario: 'area-enter', params: { fences }, filter: young, cooldownSeconds: 200 },
    dwell: { scenario: 'area-dwell', params: { fences, seconds: 120 }, filter: { event: { rat: ['5G'] } } },
    exit: { scenario: 'area-exit', params: { fences } },
    event: {
      scenario: 'voice-call',
      filter: { event: { seconds: [{ numeric: ['>', 60] }] } },
      oncePerSubject: true,
    },
    change: { scenario: 'network-change', schedule: { from: '23:55', to: '00:10' } },
    first: { scenario: 'roaming-in', format: 'avro' },
    threshold: { scenario: 'low-balance', params: { value: 15 } },
    total: { scenario: 'data-used', params: { value: 200 } },
    own: { scenario: 'allowance-used', params: { value: { tag: 'allowanceMb', times: 0.05 } } },
    absence: { scenario: 'long-silence', params: { seconds: 60 } },
  };
  let city;

  beforeAll(async () => {
    const midnight = Date.parse('2026-05-01T00:00:00Z') / 1000;
    const records = Array.from({ length: 1800 }, (_, index) => [
      ...recordsOfSecond(people, midnight - 900 + index),
    ]).flat();
    const valuesOf = (topic) => records.filter((record) => record.topic === topic).map(({ value }) => value);
    await Promise.all(FEED_TOPICS.map((name) => weir.kafka.admin.ensureTopic({ name, partitions: 1 })));
    const putSources = (paused) =>
      Promise.all(
        Object.entries(CATALOGUE.sources).map(([id, body]) =>
          ok(admin.put(`/v1/sources/${id}`, { ...body, startFrom: 'earliest', paused })),
        ),
      );
    await putSources(true);
    await Promise.all(
      Object.values(SUBSCRIPTIONS).map(({ scenario }) =>
        ok(admin.put(`/v1/scenarios/${scenario}`, CATALOGUE.scenarios[scenario])),
      ),
    );
    city = await weir.subscriber('city', { scenarios: '*', tags: '*' }, { matchesPerDay: 1_000_000 });
    await ok(city.put('/v1/fences/lake', LAKE));
    await ok(
      city.put('/v1/fences/centre', { geometry: { type: 'Polygon', coordinates: [ring] }, graceSeconds: 30 }),
    );
    await city.subscribe(...Object.entries(SUBSCRIPTIONS).map(([id, body]) => ({ id, ...body })));
    await Promise.all(FEED_TOPICS.map((topic) => weir.produce(topic, 0, valuesOf(topic))));
    await putSources(false);
    await Promise.all(FEED_TOPICS.map((topic) => weir.untilSettled(topic, valuesOf(topic).length)));
  });

  const deliveredBy = async (id) => (await city.status(id)).counts.delivered;

  test('reconciles at 100% on every kind', async () => {
    const { subscriptions, skipped } = await reconcile({ subscriber: 'city' });
    expect(skipped).toEqual([]);
    expect(subscriptions.map(({ id }) => id).sort()).toEqual(Object.keys(SUBSCRIPTIONS).sort());
    for (const row of subscriptions) {
      expect(row).toMatchObject({
        id: row.id,
        agreed: await deliveredBy(row.id),
        missing: 0,
        extra: 0,
        excused: 0,
      });
      expect(row.agreed, row.id).toBeGreaterThanOrEqual(10);
    }
  });

  test.each(Object.keys(SUBSCRIPTIONS))('a backtest of "%s" equals the live result', async (id) => {
    const result = await answered(
      city,
      city.post('/v1/backtests', { subscription: SUBSCRIPTIONS[id], hours: 2 }),
    );
    const { items } = await ok(
      city.get(`/v1/reports/matches?subscription=${id}&from=2026-04-30T00:00:00Z&to=2026-05-02T00:00:00Z`),
    );
    const byHour = (rows) =>
      rows.filter(({ matches }) => matches >= 10).map(({ hour, matches }) => [hour, matches]);
    expect(result.matches).toBe(await deliveredBy(id));
    expect(byHour(result.hours)).toEqual(byHour(items));
    expect(result.quotaShare).toBe(result.matchesPerDay / 1_000_000);
  });

  test('a backtest obeys the grants, hides small counts, and is private', async () => {
    const stranger = await weir.subscriber('stranger', { scenarios: ['voice-call'] });
    expect(
      (await stranger.post('/v1/backtests', { subscription: { scenario: 'voice-call', filter: young } }))
        .status,
    ).toBe(422);
    const few = { scenario: 'voice-call', filter: { event: { seconds: [100] } } };
    const { id, matches, subjects } = await answered(
      stranger,
      stranger.post('/v1/backtests', { subscription: few }),
    );
    expect([matches, subjects]).toEqual([null, null]);
    expect((await city.get(`/v1/backtests/${id}`)).status).toBe(404);
    expect((await ok(stranger.get(`/v1/reports/matches?${DAY}`))).items).toEqual([]);
    expect((await stranger.get(`/v1/reports/matches/records?${DAY}&subscriber=city`)).status).toBe(404);
  });

  test('lineage says what breaks, and waste what serves nobody', async () => {
    const without = async (id) =>
      (await ok(admin.get(`/v1/lineage?without=${id}`))).items.map((node) => node.id);
    await weir
      .asWeir()
      .admin.commitGroupOffsets('weir.out.city.app', [
        { topic: 'weir.out.city.area-enter', partition: 0, offset: 0 },
      ]);
    expect(await without('tag:age')).toEqual([
      'subscription:city/enter',
      'channel:weir.out.city.area-enter',
      'group:weir.out.city.app',
    ]);
    expect(await without('topic:calls')).toEqual([
      'source:calls',
      'scenario:voice-call',
      'subscription:city/event',
      'channel:weir.out.city.voice-call',
    ]);
    await city.subscribe({ id: 'never', scenario: 'voice-call' });
    const waste = await ok(admin.get('/v1/reports/waste'));
    expect(waste.neverMatched).toEqual([{ subscriber: 'city', id: 'never' }]);
    expect(waste.unusedSources).toEqual(['accounts', 'orders', 'payments']);
    expect(waste.unusedTags).toContain('segment');
    expect(waste.unusedTags).not.toContain('age');
    expect(waste.unreadTopics).toHaveLength(9);
    const [report] = (await ok(admin.get('/v1/reports/subscribers'))).items;
    expect(report.retainedRecords).toBe(report.delivered);
    expect(report.retainedBytes).toBeGreaterThan(100 * report.delivered);
  });

  test('every role serves its metrics, health and readiness', async () => {
    const texts = {};
    for (const [name, url] of Object.entries(stack.info().metricsUrls)) {
      for (const path of ['healthz', 'readyz']) expect((await fetch(`${url}/${path}`)).status).toBe(200);
      texts[name] = await (await fetch(`${url}/metrics`)).text();
      expect(texts[name]).toMatch(/^process_cpu_seconds_total.*^nodejs_gc_duration_seconds/ms);
    }
    const lines = Object.values(texts).join('\n').split('\n');
    const total = (pattern) =>
      lines
        .filter((line) => pattern.test(line))
        .reduce((sum, line) => sum + Number(line.split(' ').at(-1)), 0);
    const { counts } = await ok(admin.get('/v1/sources/signalling'));
    expect(total(/^weir_source_records_total.*"signalling"/)).toBe(counts.events);
    expect(total(/^weir_shard_events_total.*"signalling".*"all"/)).toBe(counts.events);
    expect(total(/^weir_delivered_matches_total/)).toBe(
      (await ok(admin.get('/v1/reports/subscribers'))).items[0].delivered,
    );
    const stages = ['arrival', 'intake', 'log', 'clock', 'delivery', 'total'].map(
      (stage) => `delay_seconds_count.*"${stage}"`,
    );
    for (const name of [
      ...stages,
      'decode_seconds',
      'packs',
      'tag_lookups.*hit',
      'checkpoint_seconds_count',
      'restore_seconds_count',
      'archived_rows',
      'http_request_seconds_count',
    ]) {
      expect(total(new RegExp(`^weir_${name}`)), name).toBeGreaterThan(0);
    }
    for (const file of ['prometheus-rules.yaml', 'grafana-dashboard.json']) {
      const names = readFileSync(join(import.meta.dirname, '../../infra/deploy', file), 'utf8').match(
        /\b(weir|process|nodejs)_\w+/g,
      );
      expect(
        names.filter(
          (name) => !lines.some((line) => line.startsWith(`# TYPE ${name.replace(/_(bucket|count)$/, '')} `)),
        ),
      ).toEqual([]);
    }
    expect(texts.gateway).toMatch(/^weir_replication_lag_changes/m);
    expect(texts['matcher-1']).toMatch(/^weir_queue_fill_ratio.*outbox/m);
  });

  test('a reconciliation starts by itself each day', async () => {
    const count = async () =>
      (await ok(admin.get('/v1/reconciliations'))).items.filter(({ status }) => status === 'succeeded')
        .length;
    const before = await count();
    await db.query("UPDATE monitor SET reconciled_at = reconciled_at - interval '1 day'");
    await eventually(async () => expect(await count()).toBe(before + 1));
  });
});

describe.concurrent('on feeds of their own', () => {
  test('explain names the step that decided, with the values compared', async () => {
    const send = await openFeed('lake');
    const shop = await weir.subscriber('shop', {
      scenarios: '*',
      tags: ['province'],
      subjectIds: 'plain',
      scope: { tags: { secret: [{ 'none-of': [5] }] } },
    });
    await ok(shop.put('/v1/fences/shore', { cells: ['in'], graceSeconds: 60 }));
    const filter = { tags: { province: [{ 'anything-but': '浙江' }] } };
    const body = {
      id: 'stay',
      scenario: 'lake-dwell',
      params: { fences: ['shore'], seconds: 1800 },
      filter,
      cooldownSeconds: 86_400,
    };
    const matches = await shop.matches(await shop.subscribe(body));
    await send([
      ['ann', 0],
      ['bob', 0],
      ['eve', 0],
      ['dan', 0, 'out'],
      ['ann', 35, 'out'],
      ['ann', 40],
      ['cat', 68],
      ['clock', 80, 'out'],
    ]);
    await eventually(() => expect(matches).toHaveLength(1));
    const asAdmin = (subject, more = '') =>
      ok(admin.get(`/v1/subscriptions/stay/explain?subscriber=shop&subject=${subject}${more}`));
    const asShop = (subject) => ok(shop.get(`/v1/subscriptions/stay/explain?subject=${subject}`));

    expect(await asAdmin('cat')).toMatchObject({
      decision: { step: 'source-stalled', message: expect.stringContaining('12 of 30 minutes') },
      lastEvent: { cell: 'in' },
      visits: [{ fence: 'shore', enteredAt: iso(T0 + 68 * MINUTE) }],
      timers: [{ kind: 'dwell', dueAt: iso(T0 + 98 * MINUTE) }, { kind: 'exit' }],
      tags: { province: '江苏' },
      tagVersions: expect.arrayContaining([{ set: 'crm', version: 1 }]),
    });
    expect((await asAdmin('bob')).decision).toMatchObject({
      step: 'filter',
      path: 'tags.province',
      value: '浙江',
    });
    expect((await asAdmin('dan')).decision.step).toBe('outside-fence');
    expect((await asAdmin('eve')).decision.step).toBe('scope');
    expect((await asAdmin('ann')).firings.map(({ decision }) => decision)).toMatchObject([
      { step: 'delivered', matchId: matches[0].id },
      { step: 'cooldown' },
    ]);
    expect((await asAdmin('ann', `&at=${iso(T0 + 10 * MINUTE)}`)).decision).toMatchObject({
      step: 'dwell-not-reached',
      value: 600,
      wanted: 1800,
    });

    expect(await asShop('eve')).toEqual(await asShop('nobody'));
    expect(JSON.stringify(await asShop('cat'))).not.toMatch(/secret|"cell"/);
    await ok(admin.post('/v1/opt-outs', { subjects: ['cat'] }));
    expect((await asAdmin('cat')).decision.step).toBe('opted-out');
    expect((await asShop('cat')).decision.step).toBe('unknown-subject');

    await ok(admin.patch('/v1/subscribers/shop', { quotas: { matchesPerDay: 1 } }));
    await send([
      ['dan', 81],
      ['clock', 120, 'out'],
    ]);
    await eventually(async () => expect((await shop.status('stay')).counts.held).toBe(1));
    const { stdout } = await runWeir(
      ['explain', 'stay', 'dan', '--subscriber', 'shop', '--dir', stack.directory],
      {},
    );
    expect(stdout).toMatch(/^held: .*quota of 1 a day\n.*Visits +shore since/s);
    expect(await reconcile({ subscriber: 'shop' })).toMatchObject({ agreed: 1, excused: 1, agreement: 1 });

    expect((await ok(admin.post('/v1/audit/subject-searches', { subject: 'bob' }))).items).toMatchObject([
      { action: 'look-up', actor: 'admin' },
    ]);
    await ok(admin.patch('/v1/subscribers/shop', { grants: { subjectIds: 'pseudonym' } }));
    expect((await shop.get('/v1/subscriptions/stay/explain?subject=ann')).status).toBe(403);
  });

  test('a report leads to its records, and an interval is delivered again with the same ids', async () => {
    const send = await openFeed('again');
    const shop = await weir.subscriber('again', { scenarios: '*' });
    const matches = await shop.matches(await shop.subscribe({ id: 'all', scenario: 'again' }));
    await send([
      ['ann', 1],
      ['ann', 2],
      ['bob', 61],
      ['dan', 62],
    ]);
    await eventually(async () =>
      expect((await ok(shop.get(`/v1/reports/matches?${DAY}`))).items).toMatchObject([
        { hour: iso(T0), matches: 2, subjects: 1 },
        { hour: iso(T0 + 60 * MINUTE), matches: 2, subjects: 2 },
      ]),
    );
    const inOrder = matches.toSorted((a, b) => a.time.localeCompare(b.time));
    const first = await ok(shop.get(`/v1/reports/matches/records?${DAY}&limit=3`));
    const second = await ok(shop.get(`/v1/reports/matches/records?${DAY}&cursor=${first.next}`));
    expect([...first.items, ...second.items].map(({ match }) => match)).toEqual(inOrder);

    const interval = {
      subscriber: 'again',
      subscription: 'all',
      from: iso(T0 + 2 * MINUTE),
      to: iso(T0 + 62 * MINUTE),
    };
    expect(await answered(admin, admin.post('/v1/redeliveries', interval))).toMatchObject({
      delivered: 2,
      withheld: 0,
    });
    await eventually(() => expect(matches).toHaveLength(6));
    expect(matches.slice(4).sort((a, b) => a.time.localeCompare(b.time))).toEqual(inOrder.slice(1, 3));
    expect(await reconcile({ subscriber: 'again' })).toMatchObject({ agreed: 4, extra: 0 });
  });

  test('a scope on a hidden field neither hides old matches nor lets them through when it changes', async () => {
    const send = await openFeed('scoped');
    const shop = await weir.subscriber('scoped', {
      scenarios: '*',
      fields: [],
      scope: { event: { n: [1] } },
    });
    await shop.subscribe({ id: 'all', scenario: 'scoped' });
    await send([
      ['ann', 1],
      ['bob', 2],
    ]);
    const again = () =>
      answered(
        admin,
        admin.post('/v1/redeliveries', {
          subscriber: 'scoped',
          subscription: 'all',
          from: iso(T0),
          to: iso(T0 + 60 * MINUTE),
        }),
      );
    await eventually(async () => expect((await shop.status('all')).counts.delivered).toBe(1));
    await ok(admin.patch('/v1/subscribers/scoped', { quotas: { matchesPerDay: 1000 } }));
    expect(await again()).toMatchObject({ delivered: 1, withheld: 0 });
    await ok(
      admin.patch('/v1/subscribers/scoped', { grants: { scope: { event: { n: [{ 'none-of': [1] }] } } } }),
    );
    expect(await again()).toMatchObject({ delivered: 0, withheld: 1 });
  });

  test('explain tells a subscriber nothing through a revoked tag, or an earlier subscription of the same id', async () => {
    const send = await openFeed('past');
    await ok(
      admin.put('/v1/scenarios/past-total', { source: 'past', kind: 'total', field: 'n', period: 'day' }),
    );
    const shop = await weir.subscriber('past');
    const once = { id: 'once', scenario: 'past', oncePerSubject: true };
    await shop.subscribe(
      { id: 's', scenario: 'past-total', params: { value: { tag: 'secret', times: 100 } } },
      once,
    );
    await send([
      ['dan', 1],
      ['clock', 5],
    ]);
    const explain = async (id, more = '') =>
      (await ok(shop.get(`/v1/subscriptions/${id}/explain?subject=dan${more}`))).decision;
    const earlier = `&at=${iso(T0 + 2 * MINUTE)}`;
    expect(await explain('s', earlier)).toMatchObject({ wanted: 400 });
    await ok(shop.patch('/v1/subscriptions/s', { params: { value: 999 } }));
    await ok(admin.patch('/v1/subscribers/past', { grants: { tags: ['province'] } }));
    await ok(shop.delete('/v1/subscriptions/once'));
    await shop.subscribe(once);
    await send([
      ['dan', 6],
      ['clock', 9],
    ]);
    expect(await explain('s')).toMatchObject({ wanted: 999 });
    expect(await explain('s', earlier)).toEqual({ step: 'not-in-force', message: expect.any(String) });
    await eventually(async () => expect(await explain('once')).toMatchObject({ step: 'delivered' }));
  });

  test('occupancy passes over unknown cells, and is refused where a scope could fail open', async () => {
    const send = await openFeed('inside');
    const shop = await weir.subscriber('inside');
    await ok(shop.put('/v1/fences/f', { cells: ['in'] }));
    await send([
      ['ann', 1],
      ['bob', 1],
      ['dan', 1],
      ['ann', 2, 'nowhere'],
      ['bob', 2, 'out'],
      ['clock', 3, 'out'],
    ]);
    const count = () => shop.get('/v1/fences/f/occupancy?scenario=inside-dwell');
    expect(await ok(count())).toMatchObject({ subjects: 2 });
    await ok(
      admin.patch('/v1/subscribers/inside', {
        grants: { scope: { event: { absent: [{ 'none-of': [1] }] } } },
      }),
    );
    expect((await count()).status).toBe(422);
  });

  test('reconciliation follows a rule, a fence and tags through their versions', async () => {
    const send = await openFeed('edits');
    await weir.upload('/v1/tag-sets/edits?key=id', 'id,level\na,1\nb,2');
    const shop = await weir.subscriber('edits');
    await ok(shop.put('/v1/fences/f', { cells: ['in'], graceSeconds: 0 }));
    await shop.subscribe({
      id: 's',
      scenario: 'edits-dwell',
      params: { fences: ['f'], seconds: 60 },
      filter: { tags: { level: [1] } },
    });
    const stay = (minute, cell) =>
      send([
        ['a', minute, cell],
        ['b', minute, cell],
        ['a', minute + 5, 'nowhere'],
        ['a', minute + 6, cell === 'in' ? 'out' : 'in'],
        ['b', minute + 6, cell === 'in' ? 'out' : 'in'],
        ['clock', minute + 6.5, 'nowhere'],
      ]);
    await stay(0, 'in');
    await weir.upload('/v1/tag-sets/edits?key=id', 'id,level\na,2\nb,1');
    await stay(10, 'in');
    await ok(shop.patch('/v1/subscriptions/s', { filter: { tags: { level: [1, 2] } } }));
    await ok(shop.put('/v1/fences/f', { cells: ['out'], graceSeconds: 0 }));
    await stay(20, 'out');
    await eventually(async () => expect((await shop.status('s')).counts.delivered).toBe(4));
    expect(await reconcile({ subscriber: 'edits' })).toMatchObject({ agreed: 4, missing: 0, extra: 0 });
  });

  test('a live tag starts from the archive', async () => {
    const send = await openFeed('seed');
    await send([
      ['ann', -2000],
      ['ann', -1500],
      ['bob', -700],
    ]);
    await ok(admin.put('/v1/live-tags/seen', { source: 'seed', kind: 'count', days: 7, since: iso(T0) }));
    const shop = await weir.subscriber('seed');
    const matches = await shop.matches(await shop.subscribe({ id: 's', scenario: 'seed', tags: ['seen'] }));
    await send([
      ['ann', -5],
      ['ann', 1],
    ]);
    await weir.untilSucceeded(await answered(admin, admin.post('/v1/live-tags/seen/seedings', {})));
    await send([['ann', 2]]);
    await eventually(() => expect(matches.at(-1).data.tags).toEqual({ seen: 5 }));
  });
});

describe('faults', () => {
  test('a subscriber has 5 open questions at most, however fast it asks', async () => {
    const shop = await weir.subscriber('eager');
    const ask = () => shop.post('/v1/backtests', { subscription: { scenario: 'voice-call' } });
    const answers = await whileFrozen(stack.info().pids.archiver, () =>
      Promise.all(Array.from({ length: 12 }, ask)),
    );
    expect(answers.map(({ status }) => status).sort()).toEqual([
      ...Array(5).fill(202),
      ...Array(7).fill(429),
    ]);
  });

  test('a match that was removed and one that was added are both reported, and raise an alert', async () => {
    const send = await openFeed('forged');
    const shop = await weir.subscriber('forged');
    const matches = await shop.matches(
      await shop.subscribe({ id: 'all', scenario: 'forged' }),
      (record, partition) => ({ partition, ...JSON.parse(String(record.value())) }),
    );
    const own = weir.asWeir();
    await whileFrozen(stack.info().pids.archiver, async () => {
      await send([
        ['ann', 1],
        ['ann', 2],
        ['ann', 3],
      ]);
      await eventually(() => expect(matches).toHaveLength(3));
      const [{ partition, ...match }] = matches;
      await own.admin.trim('weir.out.forged.forged', partition, 1);
      await own
        .openAppender()
        .append('weir.out.forged.forged', partition, [
          { key: 'zoe', value: JSON.stringify({ ...match, id: 'forged', subject: 'zoe' }) },
        ]);
    });
    const { id, ...result } = await reconcile({ subscriber: 'forged' });
    expect(result).toMatchObject({ agreed: 2, missing: 1, extra: 1, agreement: 0.5 });
    expect((await ok(admin.get(`/v1/reconciliations/${id}/differences`))).items).toMatchObject([
      { kind: 'missing', subject: 'ann', time: iso(T0 + MINUTE), cause: 'unknown' },
      { kind: 'extra', subject: 'zoe', cause: 'unknown' },
    ]);
    const statuses = async () =>
      (await ok(admin.get('/v1/alerts'))).items
        .filter(({ code }) => code === 'reconciliation')
        .map(({ status }) => status);
    await eventually(async () => expect(await statuses()).toEqual(['open']));
    await reconcile({ subscriber: 'again' });
    await eventually(async () => expect(await statuses()).toEqual(['resolved']));
  });

  test('an archive that cannot catch up says so, unless it reaches the time asked about', async () => {
    const send = await openFeed('behind');
    const shop = await weir.subscriber('behind');
    await shop.subscribe({ id: 'all', scenario: 'behind' });
    await send([
      ['ann', 1],
      ['ann', 5],
    ]);
    await ok(shop.get('/v1/subscriptions/all/explain?subject=ann'));
    const context = {
      db,
      store: new DirectoryStore(stack.env.WEIR_STORAGE),
      shardCount: 4,
      settings: { WEIR_ARCHIVE_MEMORY_MB: 256 },
      scratchFolder: join(stack.directory, 'own-scratch'),
      signal: new AbortController().signal,
      catchUp: async () => false,
    };
    const stepAt = async (atMs) =>
      (await explain({ subscriber: 'behind', id: 'all', subject: 'bob', atMs }, context)).decision.step;
    expect(await stepAt(undefined)).toBe('archive-behind');
    expect(await stepAt(T0 + 6 * MINUTE)).toBe('archive-behind');
    expect(await stepAt(T0 + 2 * MINUTE)).toBe('unknown-subject');
    await expect(
      redeliver({ subscriber: 'behind', id: 'all', fromMs: T0, toMs: T0 + 6 * MINUTE }, context),
    ).rejects.toThrow('too far behind');
  });

  test('a difference that a late event made says so', async () => {
    const send = await openFeed('late');
    const shop = await weir.subscriber('late');
    await ok(shop.put('/v1/fences/f', { cells: ['in'], graceSeconds: 0 }));
    await shop.subscribe({ id: 's', scenario: 'late-dwell', params: { fences: ['f'], seconds: 600 } });
    await send([
      ['ann', 0],
      ['clock', 20, 'out'],
    ]);
    await send([['ann', 5, 'out']]);
    const { id } = await reconcile({ subscriber: 'late' });
    expect((await ok(admin.get(`/v1/reconciliations/${id}/differences`))).items).toMatchObject([
      { kind: 'extra', cause: 'late-event' },
    ]);
  });

  test('the archive has no gap and no double after crashes, merges its files, and forgets who is erased', async () => {
    const send = await openFeed('crash');
    const shop = await weir.subscriber('crash');
    const matches = await shop.matches(await shop.subscribe({ id: 'all', scenario: 'crash' }));
    const killed = [];
    for (let round = 0; round < 4; round++) {
      await send(
        Array.from({ length: 5000 }, (_, index) => [`s${index % 100}`, round + index / 5000]),
        { waits: false },
      );
      const pid = await eventually(async () => {
        const { pids, metricsUrls } = stack.info();
        expect(killed).not.toContain(pids.archiver[0]);
        expect((await fetch(`${metricsUrls.archiver}/readyz`)).status).toBe(200);
        return pids.archiver[0];
      });
      if (round === 0)
        await eventually(async () =>
          expect((await archived('events', 'crash', 'count(*)')).files).toBeGreaterThan(0),
        );
      process.kill(pid, 'SIGKILL');
      killed.push(pid);
    }
    const counts = 'count(*)::INT AS rows, count(DISTINCT (partition, record_offset))::INT AS different';
    for (const table of ['events', 'matches']) {
      await eventually(async () =>
        expect(await archived(table, 'crash', counts)).toEqual({ rows: 20_000, different: 20_000, files: 1 }),
      );
    }
    expect(comparable(matches)).toHaveLength(20_000);

    await weir.untilSucceeded(await ok(admin.post('/v1/erasures', { subjects: ['s7'] })));
    for (const table of ['events', 'matches']) {
      expect(
        await archived(
          table,
          'crash',
          "count(*)::INT AS rows, count(*) FILTER (subject = 's7')::INT AS erased",
        ),
      ).toMatchObject({ rows: 19_800, erased: 0 });
    }
  });

  test('retention removes old files, and answers then say where the archive begins', async () => {
    await db.query("UPDATE archive_files SET archived_at = archived_at - interval '8 days'");
    await eventually(async () => {
      await db.query("UPDATE archive_files SET changed_at = changed_at - interval '2 hours'");
      expect(
        readdirSync(join(stack.env.WEIR_STORAGE, 'archive'), { recursive: true }).filter((name) =>
          name.endsWith('.parquet'),
        ),
      ).toEqual([]);
    });
    expect(await ok(admin.get('/v1/subscriptions/all/explain?subscriber=crash&subject=s1'))).toMatchObject({
      decision: { step: 'unknown-subject' },
      archivedFrom: iso(T0 + 60 * MINUTE),
    });
  });
});
