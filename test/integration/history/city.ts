import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { FEED_TOPICS, recordsOfSecond } from '../../../infra/demo/feeds.ts';
import { CATALOGUE } from '../../support/catalogue-cases.ts';
import { eventually } from '../../support/eventually.ts';
import { answered, ok } from '../../support/live.ts';
import { admin, DAY, db, people, reconcile, stack, weir } from './setup.ts';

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
      const names = readFileSync(join(import.meta.dirname, '../../../infra/deploy', file), 'utf8').match(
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
