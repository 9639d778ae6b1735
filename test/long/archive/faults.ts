import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { eventsWholeFromMs } from '../../../archiver/archive/gaps.ts';
import { applyRetention } from '../../../archiver/archive/upkeep.ts';
import { runBacktest } from '../../../archiver/backtest.ts';
import { countMatches } from '../../../archiver/delivered-matches.ts';
import { explain } from '../../../archiver/explain/explain.ts';
import { countInside } from '../../../archiver/occupancy.ts';
import { redeliver } from '../../../archiver/redeliver.ts';
import { findReconciliationFault } from '../../../gateway/operations/monitor/reconciliation-fault.ts';
import { subscriptionBody } from '../../../shared/model/subscription.ts';
import { DirectoryStore } from '../../../shared/storage/directory-store.ts';
import {
  admin,
  ageOut,
  archived,
  db,
  failure,
  iso,
  MINUTE,
  openFeed,
  reconcile,
  stack,
  T0,
  weir,
} from '../../integration/history/setup.ts';
import { eventually } from '../../support/eventually.ts';
import { comparable, ok, whileFrozen } from '../../support/live.ts';

describe('faults', () => {
  test('a subscriber has 5 open questions at most, however fast it asks', async () => {
    await openFeed('eager');
    const shop = await weir.subscriber('eager');
    const ask = () => shop.post('/v1/backtests', { subscription: { scenario: 'eager' } });
    const answers = await whileFrozen(stack.info().pids.archiver, () =>
      Promise.all(Array.from({ length: 12 }, ask)),
    );
    expect(answers.map(({ status }) => status).sort()).toEqual([
      ...Array(5).fill(202),
      ...Array(7).fill(429),
    ]);
  });

  test('a question that no archiver takes fails, and says so', async () => {
    await openFeed('alone');
    const shop = await weir.subscriber('alone');
    await whileFrozen(stack.info().pids.archiver, async () => {
      const { id } = await ok(shop.post('/v1/backtests', { subscription: { scenario: 'alone' } }));
      await db.query(
        "UPDATE inquiries SET created_at = created_at - interval '3 minutes', heartbeat_at = heartbeat_at - interval '3 minutes'",
      );
      await eventually(async () =>
        expect(await ok(shop.get(`/v1/backtests/${id}`))).toMatchObject({
          status: 'failed',
          error: expect.stringContaining('no archiver'),
        }),
      );
    });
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
    const again = { subscriber: 'forged', subscription: 'all', from: iso(T0), to: iso(T0 + 2 * MINUTE) };
    expect(await failure(admin, admin.post('/v1/redeliveries', again))).toContain(
      `lacks matches from before ${iso(T0 + 2 * MINUTE)}`,
    );
    const statuses = async () =>
      (await ok(admin.get('/v1/alerts'))).items
        .filter(({ code, message }) => code === 'reconciliation' && message.includes(id))
        .map(({ status }) => status);
    await eventually(async () => expect(await statuses()).toEqual(['open']));
    const nothing = await reconcile({ subscriber: 'forged', from: iso(T0), to: iso(T0 + MINUTE) });
    expect(nothing).toMatchObject({ agreement: null, subscriptions: [{ agreement: null }] });
    expect((await findReconciliationFault(db)).message).toContain(`${id} agrees on only 50.00%`);
    await reconcile({ subscriber: 'forged', from: iso(T0 + 2 * MINUTE) });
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
      queryMemoryMb: 256,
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
    await ok(shop.put('/v1/fences/f', { cells: ['in'] }));
    const body = subscriptionBody.parse({ scenario: 'behind' });
    for (const ask of [
      () => runBacktest({ subscriber: 'behind', body, hours: 1 }, context),
      () => countMatches({ subscriber: 'behind', fromMs: T0, toMs: T0 + 6 * MINUTE }, context),
      () =>
        countInside(
          { subscriber: 'behind', fence: 'f', scenarios: ['behind-dwell'], startedSources: [] },
          context,
        ),
    ])
      await expect(ask()).rejects.toThrow('too far behind');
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

  test('a log that was trimmed before it was archived leaves a gap in the sources of that time only', async () => {
    const send = await openFeed('trimmed');
    const shop = await weir.subscriber('trimmed');
    await ok(shop.put('/v1/fences/f', { cells: ['in'] }));
    const { admin: kafka } = weir.asWeir();
    await whileFrozen(stack.info().pids.archiver, async () => {
      await send([['ann', 1]]);
      for (const { partition, endOffset } of await kafka.offsetsIfAny('weir.shard-log'))
        await kafka.trim('weir.shard-log', partition, endOffset);
    });
    const count = (source) => shop.get(`/v1/fences/f/occupancy?scenario=${source}-dwell`);
    expect((await count('trimmed')).body.detail).toContain('the archive lacks events of "trimmed"');
    await (await openFeed('untrimmed'))([['ann', 1]]);
    expect(await ok(count('untrimmed'))).toMatchObject({ subjects: 1 });
  });

  test('a subscription older than the archive does not seem to begin with the oldest change that is kept', async () => {
    const send = await openFeed('aged');
    const shop = await weir.subscriber('aged');
    await shop.subscribe({ id: 'once', scenario: 'aged', oncePerSubject: true });
    await send([
      ['ann', 1],
      ['ann', 70],
    ]);
    await shop.subscribe({
      id: 'all',
      scenario: 'aged',
      filter: { event: { n: [{ 'anything-but': [0] }] } },
    });
    // The second only moves the clock, which saves waiting for a stall.
    await send(
      [
        ['ann', 80],
        ['ann', 81, 'in', 0],
      ],
      { waits: false },
    );
    await eventually(async () => expect((await shop.status('all')).counts.delivered).toBe(1));
    await ok(shop.get('/v1/subscriptions/all/explain?subject=ann'));
    await db.query("UPDATE archive_switches SET archived_at = archived_at - interval '8 days'");
    await ageOut('aged', 60);
    await applyRetention({ db, store: new DirectoryStore(stack.env.WEIR_STORAGE) });

    expect(await reconcile({ subscriber: 'aged' })).toMatchObject({
      agreed: 1,
      missing: 0,
      extra: 0,
      skipped: [{ id: 'once' }],
    });
    // The rules of the events before that change are no longer known.
    const [{ serial }] = await db.query("SELECT serial FROM sources WHERE id = 'aged'");
    expect(await eventsWholeFromMs(db, serial)).toBe(T0 + 70 * MINUTE + 1);
  });

  test('retention removes old files, and answers then say where the archive begins', async () => {
    // A merge that is under way writes a file that has not been aged.
    await eventually(async () => {
      await db.query("UPDATE archive_files SET archived_at = archived_at - interval '8 days'");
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
