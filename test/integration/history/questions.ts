import { describe, expect, test } from 'vitest';
import { runWeir } from '../../support/catalogue-cases.ts';
import { eventually } from '../../support/eventually.ts';
import { answered, ok } from '../../support/live.ts';
import { admin, DAY, iso, MINUTE, openFeed, reconcile, stack, T0, weir } from './setup.ts';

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
