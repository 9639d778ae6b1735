import { describe, expect, test } from 'vitest';
import { archiveGaps } from '../../../infra/migrations/0010-archive-gaps.ts';
import { inTransaction } from '../../../shared/database/database.ts';
import { eventually } from '../../support/eventually.ts';
import { answered, ok } from '../../support/live.ts';
import {
  admin,
  ageOut,
  DAY,
  db,
  failure,
  iso,
  MINUTE,
  openFeed,
  reconcile,
  sourceOf,
  T0,
  weir,
} from './setup.ts';

const time = (minute) => iso(T0 + minute * MINUTE);

describe('an archive with too little, or too much to choose from', () => {
  test.concurrent("a stalled source's live tag is reconciled, explained and backtested as each match saw it", async () => {
    const [use, call] = await Promise.all([openFeed('used'), openFeed('called')]);
    await ok(admin.put('/v1/live-tags/usedMb', { source: 'used', kind: 'sum', field: 'n', days: 2 }));
    const shop = await weir.subscriber('heavy');
    const body = { scenario: 'called', filter: { tags: { usedMb: [{ numeric: ['>=', 100] }] } } };
    const matches = await shop.matches(await shop.subscribe({ id: 's', ...body }));
    await use([
      ['ann', 1, 'in', 60],
      ['bob', 1, 'in', 100],
    ]);
    await call([
      ['ann', 70],
      ['bob', 70],
    ]);
    await eventually(() => expect(matches).toHaveLength(1));
    // It is older than Ann's first call, which has gone on without it.
    await use([['ann', 65, 'in', 50]]);
    await call([['ann', 80]]);
    await eventually(() => expect(matches).toHaveLength(2));

    const explain = async () => (await ok(shop.get('/v1/subscriptions/s/explain?subject=ann'))).firings;
    const [reconciled, firings, backtest] = await Promise.all([
      reconcile({ subscriber: 'heavy' }),
      explain(),
      answered(shop, shop.post('/v1/backtests', { subscription: body })),
    ]);
    expect(reconciled).toMatchObject({ agreed: 2, missing: 0, extra: 0, undecided: 0, skipped: [] });
    expect(firings).toMatchObject([
      { time: iso(T0 + 70 * MINUTE), tags: { usedMb: 60 }, decision: { step: 'filter', value: 60 } },
      { time: iso(T0 + 80 * MINUTE), tags: { usedMb: 110 }, decision: { step: 'delivered' } },
    ]);
    expect(backtest.matches).toBe(2);

    await ageOut('used', 60);
    const [after, doubted] = await Promise.all([reconcile({ subscriber: 'heavy' }), explain()]);
    expect(after).toMatchObject({
      agreement: null,
      skipped: [{ reason: expect.stringContaining("cannot tell a live tag's value at 3 of its firings") }],
    });
    expect(doubted.map(({ tags, unknownTags, decision }) => [tags, unknownTags, decision.step])).toEqual([
      [{}, ['usedMb'], 'archive-incomplete'],
      [{}, ['usedMb'], 'delivered'],
    ]);
  });

  test.concurrent('occupancy counts each person once, by the newest position of all granted sources', async () => {
    const [few, many] = await Promise.all([openFeed('a-few'), openFeed('b-many'), openFeed('c-empty')]);
    const scenarios = ['a-few-dwell', 'b-many-dwell', 'c-empty-dwell'];
    const shop = await weir.subscriber('crowd', { scenarios, subjectIds: 'plain' });
    await ok(shop.put('/v1/fences/f', { cells: ['in'] }));
    await Promise.all([
      few([
        ['both', 1],
        ['left', 1],
        ['only', 1],
      ]),
      many([['both', 2], ['left', 2, 'out'], ...Array.from({ length: 20 }, (_, index) => [`p${index}`, 2])]),
    ]);
    // A busy archive may ask for another try.
    expect(await eventually(() => ok(shop.get('/v1/fences/f/occupancy')))).toMatchObject({
      subjects: 22,
      sources: [{ id: 'a-few' }, { id: 'b-many' }, { id: 'c-empty', at: null }],
    });
    expect(await ok(shop.get('/v1/fences/f/occupancy?scenario=a-few-dwell'))).toMatchObject({ subjects: 3 });
    const across = await ok(admin.get('/v1/map/cells?west=120.5&east=-170'));
    expect(across.items.map(({ id }) => id)).toEqual(['out']);
  });

  test.concurrent('a backtest does not take a source whose first events still wait for a day without any', async () => {
    const send = await openFeed('unborn', { latenessSeconds: 3600 });
    const shop = await weir.subscriber('unborn');
    await send([['ann', 1]], { waits: false });
    await eventually(async () => expect((await ok(admin.get('/v1/sources/unborn'))).clock).not.toBeNull());
    expect(await failure(shop, shop.post('/v1/backtests', { subscription: { scenario: 'unborn' } }))).toBe(
      "the archive has none of this scenario's events yet",
    );
  });

  test.concurrent('what depends on events or matches that have aged out is not answered as if it were whole', async () => {
    const send = await openFeed('aged');
    await ok(
      admin.put('/v1/scenarios/aged-total', { source: 'aged', kind: 'total', field: 'n', period: 'month' }),
    );
    await ok(
      admin.put('/v1/scenarios/aged-high', {
        source: 'aged',
        kind: 'threshold',
        field: 'n',
        direction: 'above',
      }),
    );
    await ok(admin.put('/v1/live-tags/aged', { source: 'aged', kind: 'count', days: 30 }));
    const shop = await weir.subscriber('aged');
    await ok(shop.put('/v1/fences/f', { cells: ['in'] }));
    await ok(shop.put('/v1/fences/brief', { cells: ['in'], silenceSeconds: 1800, graceSeconds: 0 }));
    await shop.subscribe(
      { id: 'total', scenario: 'aged-total', params: { value: 100 } },
      { id: 'high', scenario: 'aged-high', params: { value: 10 } },
      { id: 'once', scenario: 'aged', oncePerSubject: true },
    );
    await send([
      ['ann', 50, 'in', 90],
      ['bob', 50, 'in', 50],
      ['ann', 70, 'in', 20],
      ['bob', 70, 'in', 20],
      ['clock', 100, 'out', 0],
    ]);
    await eventually(async () =>
      expect((await ok(shop.get(`/v1/reports/matches?${DAY}`))).items).toHaveLength(4),
    );
    await ageOut('aged', 60);

    const backtest = (subscription) => shop.post('/v1/backtests', { subscription });
    expect(await failure(shop, backtest({ scenario: 'aged-total', params: { value: 100 } }))).toBe(
      `the archive is whole only from ${time(60)}, and the month's total needs earlier events`,
    );
    expect(await failure(shop, backtest({ scenario: 'aged', filter: { tags: { aged: [2] } } }))).toContain(
      'live tag',
    );
    // Both have been inside since before the archive begins, and so did not reach this dwell within it.
    expect(
      await answered(shop, backtest({ scenario: 'aged-dwell', params: { fences: ['brief'], seconds: 60 } })),
    ).toMatchObject({ from: time(91), matches: 0, archivedFrom: time(60) });
    expect(await answered(shop, backtest({ scenario: 'aged-high', params: { value: 10 } }))).toMatchObject({
      matches: 2,
      uncertain: 2,
    });

    expect(await shop.get('/v1/fences/f/occupancy?scenario=aged-dwell')).toMatchObject({
      status: 422,
      body: { detail: expect.stringContaining('the archive lacks events of "aged"') },
    });
    for (const report of ['matches', 'matches/records']) {
      const from = (minute) =>
        ok(shop.get(`/v1/reports/${report}?subscription=once&from=${time(minute)}&to=${time(200)}`));
      expect([(await from(0)).archivedFrom, (await from(60)).archivedFrom]).toEqual([time(60), undefined]);
    }
    const again = { subscriber: 'aged', subscription: 'once', from: time(0), to: time(200) };
    expect(await failure(admin, admin.post('/v1/redeliveries', again))).toMatch(
      /lacks matches from before .* 1 were delivered again/,
    );

    const step = async (id, subject) =>
      (await ok(shop.get(`/v1/subscriptions/${id}/explain?subject=${subject}`))).decision.step;
    expect(await step('total', 'ann')).toBe('delivered');
    for (const id of ['total', 'high', 'once']) expect(await step(id, 'bob'), id).toBe('archive-incomplete');

    const result = await reconcile({ subscriber: 'aged' });
    expect(result).toMatchObject({ missing: 0, extra: 0, agreement: null });
    expect(result.skipped.map(({ id }) => id).sort()).toEqual(['once', 'total']);
  });

  test.concurrent('edits of a scenario and a source, and expired matches, leave no difference', async () => {
    const send = await openFeed('edited');
    const total = { source: 'edited', kind: 'total', field: 'n', period: 'month' };
    await ok(admin.put('/v1/scenarios/edited-total', total));
    const shop = await weir.subscriber('edited');
    await ok(shop.put('/v1/fences/f', { cells: ['in'] }));
    await shop.subscribe(
      { id: 'total', scenario: 'edited-total', params: { value: 100 } },
      { id: 'stale', scenario: 'edited', maxHoldSeconds: 60 },
    );
    await send([['ann', 1, 'in', 90]]);
    await ok(
      admin.put('/v1/scenarios/edited-total', {
        ...total,
        where: { event: { n: [{ numeric: ['<', 50] }] } },
      }),
    );
    await shop.subscribe({ id: 'after-where', scenario: 'edited-total', params: { value: 1000 } });
    await send([
      ['ann', 2, 'in', 60],
      ['ann', 3, 'in', 20],
      ['bob', 0, 'in', 1],
    ]);
    await eventually(async () => expect((await shop.status('stale')).counts.expired).toBe(4));
    expect(await reconcile({ subscriber: 'edited' })).toMatchObject({
      agreed: 1,
      missing: 0,
      extra: 0,
      excused: 4,
    });
    const decision = async (id) =>
      (await ok(shop.get(`/v1/subscriptions/${id}/explain?subject=ann`))).decision;
    expect(await decision('total')).toMatchObject({
      step: 'delivered',
      message: expect.stringContaining(time(3)),
    });
    expect(await decision('stale')).toMatchObject({ step: 'not-delivered', path: 'maxHoldSeconds' });

    await ok(
      admin.put('/v1/sources/edited?force=true', {
        ...sourceOf('edited'),
        countryCode: '86',
        nationalLength: 11,
      }),
    );
    await shop.subscribe({ id: 'after-prefix', scenario: 'edited' });
    await send([['kim', 5]]);
    expect(await ok(shop.get('/v1/fences/f/occupancy?scenario=edited-dwell'))).toMatchObject({ subjects: 1 });
  });

  test.concurrent('an empty archive seeds no live tag', async () => {
    const send = await openFeed('unseen');
    await ok(admin.put('/v1/live-tags/unseen', { source: 'unseen', kind: 'count', days: 7, since: time(0) }));
    await send([['ann', 1]]);
    const seed = eventually(async () => {
      const answer = await admin.post('/v1/live-tags/unseen/seedings', {});
      expect(answer.status).toBe(202);
      return answer;
    });
    expect(await failure(admin, seed)).toContain('no event of this source');
  });
});

test('a reconciliation that could judge nothing has no agreement, and is a fault', async () => {
  const send = await openFeed('idle');
  const shop = await weir.subscriber('idle');
  await shop.subscribe({ id: 's', scenario: 'idle' });
  await send([['ann', 1]]);
  const alerts = async () =>
    (await ok(admin.get('/v1/alerts'))).items.filter(
      ({ code, status }) => code === 'reconciliation' && status === 'open',
    );
  expect(await reconcile({ subscriber: 'idle' })).toMatchObject({ agreement: 1 });
  await eventually(async () => expect(await alerts()).toEqual([]));
  const { id, ...result } = await reconcile({ subscriber: 'idle', from: time(60) });
  expect(result).toMatchObject({ agreement: null, skipped: [{ reason: expect.stringContaining('clock') }] });
  await eventually(async () =>
    expect(await alerts()).toMatchObject([
      { target: 'reconciliation/unjudged', message: expect.stringContaining(`${id} judged no match`) },
    ]),
  );
});

test('a stored reconciliation that judged nothing loses its 100%', async () => {
  const tally = (agreed) => ({ agreed, missing: 0, extra: 0, excused: 0, agreement: 1 });
  const stored = [
    { ...tally(0), subscriptions: [], skipped: [] },
    { ...tally(2), subscriptions: [tally(2), tally(0)], skipped: [] },
  ];
  const results = await inTransaction(db, async (tx) => {
    await tx.query(`CREATE SCHEMA earlier; SET LOCAL search_path = earlier;
      CREATE TABLE archive_gaps (source_serial bigint, before_ms bigint); CREATE TABLE inquiries (kind text, state text, result json)`);
    await tx.query("INSERT INTO inquiries SELECT 'reconciliation', 'succeeded', json_array_elements($1)", [
      JSON.stringify(stored),
    ]);
    await tx.query(archiveGaps);
    return tx.query("SELECT result FROM inquiries ORDER BY result ->> 'agreed'");
  });
  expect(results.map(({ result }) => result)).toEqual([
    { ...stored[0], agreement: null },
    { ...stored[1], subscriptions: [tally(2), { ...tally(0), agreement: null }] },
  ]);
});
