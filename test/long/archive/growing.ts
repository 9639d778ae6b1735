import { describe, expect, onTestFinished, test } from 'vitest';
import {
  admin,
  archived,
  db,
  iso,
  MINUTE,
  openFeed,
  reconcile,
  stack,
  T0,
  weir,
} from '../../integration/history/setup.ts';
import { eventually } from '../../support/eventually.ts';
import { answered, ok, whileFrozen, withoutRepeats } from '../../support/live.ts';
import { rolesOn } from '../../support/roles.ts';

const SUBJECTS = Array.from({ length: 60 }, (_, index) => `g${index}`);
const everyone = (minute, cell) => SUBJECTS.map((subject) => [subject, minute, cell]);
const levels = (levelOf) => `id,grade\n${SUBJECTS.map((id, index) => `${id},${levelOf(index)}`).join('\n')}`;

const shardCount = async () => (await ok(admin.get('/v1/cluster'))).shards;
const grow = async () =>
  weir.untilSucceeded(await ok(admin.put('/v1/cluster', { shards: 2 * (await shardCount()) })));
const untilGrown = () =>
  eventually(async () => expect(await db.query('SELECT growth FROM cluster')).toEqual([{ growth: null }]));

describe('a growing cluster', () => {
  test('the archive has each event once, and answers as before, when its archiver was behind and then crashed', {
    timeout: 400_000,
  }, async () => {
    const second = await rolesOn(stack.directory, {}, ['archiver-2']);
    Object.assign(second.env, stack.env);
    onTestFinished(() => second.stop());
    const send = await openFeed('grown');
    await weir.upload(
      '/v1/tag-sets/grown?key=id',
      levels((index) => index % 2),
    );
    await ok(admin.put('/v1/live-tags/grownCount', { source: 'grown', kind: 'count', days: 2 }));
    const shop = await weir.subscriber('grown');
    await ok(shop.put('/v1/fences/f', { cells: ['in'], graceSeconds: 0 }));
    const stay = {
      scenario: 'grown-dwell',
      params: { fences: ['f'], seconds: 600 },
      filter: { tags: { grade: [1] } },
    };
    const third = { scenario: 'grown', filter: { tags: { grownCount: [3] } } };
    const matches = await shop.matches(
      await shop.subscribe({ id: 'stay', ...stay }, { id: 'third', ...third }),
    );
    // What it misses meanwhile is recorded before the cluster grows, and backfilled after.
    const absent = await weir.subscriber('absent');
    const backfilled = await absent.matches(await absent.subscribe({ id: 'all', scenario: 'grown' }));
    const ofAbsent = '/v1/subscriptions/all?subscriber=absent';
    await ok(admin.patch('/v1/subscribers/absent', { suspended: true }));
    await eventually(async () =>
      expect((await ok(admin.get(ofAbsent))).backfill).toMatchObject({ progress: 0 }),
    );
    await send([...everyone(0, 'in'), ...everyone(15, 'out')]);
    await ok(admin.patch(ofAbsent, { paused: true }));
    await ok(admin.patch('/v1/subscribers/absent', { suspended: false }));
    await eventually(() => expect(matches).toHaveLength(30));
    const past = async () => ({
      explanations: await Promise.all(
        ['g1', 'g2', 'g33'].map((subject) =>
          ok(shop.get(`/v1/subscriptions/stay/explain?subject=${subject}&at=${iso(T0 + 12 * MINUTE)}`)),
        ),
      ),
      tally: (await reconcile({ subscriber: 'grown', to: iso(T0 + 15 * MINUTE) })).subscriptions,
    });
    const before = await past();
    expect(before.explanations.map(({ decision }) => decision.step)).toEqual([
      'delivered',
      'filter',
      'delivered',
    ]);

    // Visits are open across the split, and the archive has neither side of it yet.
    const [archiver] = stack.info().pids.archiver;
    process.kill(archiver, 'SIGSTOP');
    try {
      await send(everyone(20, 'in'));
      await grow();
      await send([['clock', 25, 'out']], { waits: false });
      expect(await db.query('SELECT FROM cluster WHERE growth IS NOT NULL')).toHaveLength(1);
    } finally {
      process.kill(archiver, 'SIGKILL');
    }
    await untilGrown();

    // This one is followed by two archivers that are running, with events on their way.
    await second.start();
    await Promise.all([grow(), send(everyone(35, 'out'))]);
    await untilGrown();
    expect((await ok(admin.get(ofAbsent))).counts.matched).toBe(0);
    await ok(admin.patch(ofAbsent, { paused: false }));
    await weir.upload(
      '/v1/tag-sets/grown?key=id',
      levels((index) => Number(index < 10)),
    );
    await send([...everyone(40, 'in'), ['clock', 55, 'out']]);
    await eventually(() => expect(withoutRepeats(matches)).toHaveLength(30 + 30 + 10 + 60));

    await eventually(async () => {
      expect(await absent.status('all')).not.toHaveProperty('backfill');
      expect((await absent.status('all')).counts.delivered).toBe(120 + 61);
      expect(withoutRepeats(backfilled)).toHaveLength(120 + 61);
    });

    expect(await past()).toEqual(before);
    expect(
      await archived(
        'events',
        'grown',
        'count(*)::INT AS rows, count(DISTINCT record_offset)::INT AS different',
      ),
    ).toMatchObject({ rows: 302, different: 302 });
    expect(await reconcile({ subscriber: 'grown' })).toMatchObject({
      agreed: 130,
      missing: 0,
      extra: 0,
      skipped: [],
    });
    const { firings, archivedFrom } = await ok(shop.get('/v1/subscriptions/stay/explain?subject=g33'));
    expect(archivedFrom).toBeUndefined();
    expect(firings.map(({ tags, decision }) => [tags.grade, decision.step])).toEqual([
      [1, 'delivered'],
      [1, 'delivered'],
      [0, 'filter'],
    ]);
    const backtest = (subscription) => answered(shop, shop.post('/v1/backtests', { subscription }));
    expect(await backtest(stay)).toMatchObject({ matches: 30, subjects: 10 });
    expect(await backtest(third)).toMatchObject({ matches: 60, subjects: 60 });
    expect(await ok(shop.get('/v1/fences/f/occupancy?scenario=grown-dwell'))).toMatchObject({ subjects: 60 });
    const again = { subscriber: 'grown', subscription: 'stay', from: iso(T0), to: iso(T0 + 60 * MINUTE) };
    expect(await answered(admin, admin.post('/v1/redeliveries', again))).toMatchObject({
      delivered: 70,
      withheld: 0,
    });

    await weir.untilSucceeded(await ok(admin.post('/v1/erasures', { subjects: ['g1'] })));
    expect(await archived('events', 'grown', 'count(*)::INT AS rows')).toMatchObject({ rows: 297 });
  });

  test('an archiver that comes back after the earlier logs have gone says what it lacks', async () => {
    const send = await openFeed('missed');
    const shop = await weir.subscriber('missed');
    await shop.subscribe({ id: 'all', scenario: 'missed' });
    await send([['ann', 1]]);
    // An archiver that has just come back may take longer to catch up than explain waits, and explain then says so.
    const explain = async () => {
      for (;;) {
        const explanation = await ok(shop.get('/v1/subscriptions/all/explain?subject=ann'));
        if (explanation.decision.step !== 'archive-behind') return explanation;
      }
    };
    expect((await explain()).archivedFrom).toBeUndefined();
    await whileFrozen(stack.info().pids.archiver, async () => {
      await send([['ann', 2]]);
      await grow();
      // Kafka forgets an archiver only after a week, so the gateway is told for a moment that it has read all.
      const shards = await shardCount();
      const topic = `weir.shard-log-${shards}`;
      await db.query(
        "INSERT INTO archive_positions SELECT $1, generate_series(0, $2::integer - 1), 0, '{}'",
        [topic, shards],
      );
      await untilGrown();
      await db.query('DELETE FROM archive_positions WHERE topic = $1', [topic]);
    });
    expect(Date.parse((await explain()).lastEvent.time)).toBeGreaterThanOrEqual(T0 + MINUTE);
    await send([['ann', 30]]);
    const { archivedFrom, lastEvent } = await explain();
    expect(Date.parse(archivedFrom)).toBeGreaterThan(T0 + 2 * MINUTE);
    expect(lastEvent.time).toBe(iso(T0 + 30 * MINUTE));
  });
});
