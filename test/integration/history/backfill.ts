import { describe, expect, test } from 'vitest';
import {
  beginBackfills,
  countDelivered,
  finishPiece,
  selectBegun,
  Tally,
} from '../../../archiver/backfill/ledger.ts';
import { hashesLeft } from '../../../shared/backfills/backfill.ts';
import { eventually } from '../../support/eventually.ts';
import { comparable, ok } from '../../support/live.ts';
import { replayedFromMemory } from '../../support/replay-files.ts';
import { admin, ageOut, db, iso, MINUTE, openFeed, reconcile, sourceOf, stack, T0, weir } from './setup.ts';

const SUBJECTS = Array.from({ length: 100 }, (_, index) => `b${index}`);
/** Everyone has an event each minute, and is outside in every fourth. */
const minutes = (from, to) =>
  Array.from({ length: to - from }, (_, index) => from + index).flatMap((minute) =>
    SUBJECTS.map((subject, index) => [subject, minute, (minute + index) % 4 === 0 ? 'out' : 'in', minute]),
  );
const untilItShows = (shop, id, shown) =>
  eventually(async () => expect(await shop.status(id)).toMatchObject(shown));
const untilBackfilled = (shop, id) =>
  eventually(async () => {
    const subscription = await shop.status(id);
    expect(subscription).not.toHaveProperty('backfill');
    return subscription;
  });
const openAlerts = async (api, subscriber, wanted) =>
  (await ok(api.get('/v1/alerts?status=open'))).items.filter(
    ({ code, target }) => code === wanted && target === `subscriber/${subscriber}`,
  );

describe('a stopped subscription', () => {
  test('far over a daily quota it raises an alert, resumes by itself, and ends with the matches of a replay', async () => {
    const send = await openFeed('excess');
    const shop = await weir.subscriber('excess', undefined, { matchesPerDay: 50 });
    const setQuota = (matchesPerDay) =>
      ok(admin.patch('/v1/subscribers/excess', { quotas: { matchesPerDay } }));
    const fence = { cells: ['in'], graceSeconds: 0 };
    await ok(shop.put('/v1/fences/f', fence));
    const subscriptions = {
      all: { scenario: 'excess' },
      cooled: { scenario: 'excess', cooldownSeconds: 150 },
      once: { scenario: 'excess', filter: { event: { n: [{ numeric: ['>', 15] }] } }, oncePerSubject: true },
      stay: { scenario: 'excess-dwell', params: { fences: ['f'], seconds: 120 } },
    };
    const ids = Object.keys(subscriptions);
    const matches = await shop.matches(
      await shop.subscribe(...ids.map((id) => ({ id, ...subscriptions[id] }))),
    );
    await send(minutes(0, 15));
    await untilItShows(shop, 'all', {
      status: 'active',
      stopped: { cause: 'held' },
      backfill: { progress: 0 },
    });
    await send(minutes(15, 30));
    for (const api of [shop, admin])
      await eventually(async () =>
        expect(await openAlerts(api, 'excess', 'subscription-stopped')).toMatchObject([
          { message: expect.stringContaining('" was stopped: it reached the limit of held matches') },
        ]),
      );
    expect((await ok(shop.get('/v1/subscriptions/all/explain?subject=b1'))).decision.step).toBe('stopped');
    const meanwhile = await reconcile({ subscriber: 'excess' });
    expect(meanwhile).toMatchObject({ agreed: 50, missing: 0, extra: 0 });

    // The quota lets out all that is held, and only part of what was missed.
    const countsOf = async (name) =>
      (await Promise.all(ids.map(shop.status))).reduce((sum, { counts }) => sum + counts[name], 0);
    const held = await countsOf('held');
    expect((await shop.status('all')).counts.matched).toBeLessThanOrEqual(minutes(0, 15).length);
    const quota = 50 + held + 700;
    await setQuota(quota);
    await eventually(async () =>
      expect([await countsOf('delivered'), matches.length]).toEqual([quota, quota]),
    );
    await untilItShows(shop, 'all', {
      backfill: { waitsBecause: expect.stringContaining(`quota of ${quota}`) },
    });

    process.kill(stack.info().pids.archiver[0], 'SIGKILL');
    await setQuota(null);
    for (const id of ids) expect(await untilBackfilled(shop, id)).not.toHaveProperty('gaps');
    await send(minutes(30, 33));
    const plan = {
      sources: { excess: sourceOf('excess') },
      scenarios: {
        excess: { source: 'excess', kind: 'event' },
        'excess-dwell': { source: 'excess', kind: 'dwell' },
      },
      fences: { f: fence },
      subscriptions,
    };
    const records = minutes(0, 33).map(([id, minute, cell, n]) => ({
      id,
      ts: T0 + minute * MINUTE,
      cell,
      n,
    }));
    const tables = { cells: 'cell,lon,lat\nin,120,30\nout,121,30', tags: 'msisdn,age\nb1,1' };
    const expected = await replayedFromMemory(plan, { excess: records }, tables);
    await eventually(() => expect(comparable(matches)).toEqual(comparable(expected)));
    await eventually(async () => expect(await countsOf('delivered')).toBe(expected.length));
    expect((await shop.status('cooled')).counts).toEqual({
      matched: 3300,
      delivered: 1100,
      suppressed: 2200,
      expired: 0,
      held: 0,
    });
    expect(await reconcile({ subscriber: 'excess' })).toMatchObject({
      agreed: expected.length,
      missing: 0,
      extra: 0,
      excused: 0,
    });
    await eventually(async () =>
      expect(await openAlerts(shop, 'excess', 'subscription-stopped')).toEqual([]),
    );
  });

  test('what a backfill delivered before a resharding is counted once, whichever heir has its subjects', async () => {
    await openFeed('split');
    const shop = await weir.subscriber('split');
    await shop.subscribe({ id: 'all', scenario: 'split' });
    // So that it gets no turn.
    await ok(admin.patch('/v1/subscriptions/all?subscriber=split', { paused: true }));
    const [{ id, subscription }] = await db.query(
      `INSERT INTO backfills (subscription, shard_count, shard, source_serial, stretches)
       SELECT serial, 1, 0, 0, '[[1, 2]]' FROM subscriptions WHERE subscriber = 'split' RETURNING id, subscription`,
    );
    await beginBackfills(db, [subscription], { shardCount: 1 });
    await countDelivered(db, new Map([[id, 10]]));

    await beginBackfills(db, [subscription], { shardCount: 4 });
    for (const [index, heir] of (await selectBegun(db, [subscription])).entries()) {
      const found = Object.assign(new Tally(), { delivered: index + 1 });
      await finishPiece(db, new Map([[heir, found]]), hashesLeft(heir)[1]);
    }
    expect(await selectBegun(db, [subscription])).toEqual([]);
    expect((await shop.status('all')).counts.delivered).toBe(10);
  });

  test('after a suspension it waits for the end of a pause, gets only what it may have today, and names its gap', async () => {
    const send = await openFeed('barred');
    const shop = await weir.subscriber('barred');
    const bodies = [
      { id: 'all', scenario: 'barred' },
      { id: 'fresh', scenario: 'barred', maxHoldSeconds: 60 },
    ];
    const answers = await shop.subscribe(...bodies);
    const asAdmin = async (id) => ok(admin.get(`/v1/subscriptions/${id}?subscriber=barred`));
    await send([['ann', 1]]);
    await ok(admin.patch('/v1/subscribers/barred', { suspended: true }));
    await eventually(async () =>
      expect(await asAdmin('all')).toMatchObject({
        stopped: { cause: 'suspended' },
        backfill: { progress: 0 },
      }),
    );
    const everyone = (minute) =>
      ['ann', 'left', 'erased', 'outside'].map((id) => [id, minute, 'in', id.length]);
    await send([...everyone(30), ...everyone(90)]);
    await ok(admin.patch('/v1/subscriptions/all?subscriber=barred', { paused: true }));
    await ok(admin.post('/v1/opt-outs', { subjects: ['left'] }));
    await weir.untilSucceeded(await ok(admin.post('/v1/erasures', { subjects: ['erased'] })));
    await ageOut('barred', 60);
    const scope = { event: { n: [{ numeric: ['<', 7] }] } };
    await ok(admin.patch('/v1/subscribers/barred', { suspended: false, grants: { scope } }));

    const gaps = [{ from: iso(T0 + MINUTE + 1), to: iso(T0 + 60 * MINUTE - 1), cause: 'events-gone' }];
    await eventually(async () => {
      expect(await asAdmin('fresh')).toMatchObject({
        gaps,
        counts: { matched: 4, expired: 2, suppressed: 2 },
      });
      expect(await asAdmin('all')).toMatchObject({
        status: 'paused',
        gaps,
        backfill: { waitsBecause: 'it is paused' },
      });
    });
    expect((await asAdmin('all')).counts.matched).toBe(1);
    await ok(admin.patch('/v1/subscriptions/all?subscriber=barred', { paused: false }));
    expect((await untilBackfilled(shop, 'all')).counts).toMatchObject({
      matched: 4,
      delivered: 2,
      suppressed: 2,
    });
    const matches = await shop.matches(answers);
    await eventually(() =>
      expect(matches.map(({ subject, time }) => [subject, time])).toEqual([
        ['ann', iso(T0 + MINUTE)],
        ['ann', iso(T0 + 90 * MINUTE)],
      ]),
    );
    expect(await openAlerts(shop, 'barred', 'subscription-gap')).toMatchObject([
      { message: expect.stringContaining(`"all" may lack matches from ${gaps[0].from} to ${gaps[0].to}`) },
    ]);
    expect(await openAlerts(shop, 'barred', 'subscription-stopped')).toEqual([]);
  });
});
