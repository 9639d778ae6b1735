import { describe, expect, test } from 'vitest';
import { eventually } from '../../support/eventually.ts';
import { ok } from '../../support/live.ts';
import { admin, iso, MINUTE, openFeed, T0, weir } from './setup.ts';

const time = (minute) => iso(T0 + minute * MINUTE);
const said = (step, text) => ({ step, message: expect.stringContaining(text) });

/** Asks as a subscriber, or as an admin about one. */
const explainer = (api, subscriber) => (id, subject, minute) => {
  const query = new URLSearchParams({
    subject,
    ...(minute && { at: time(minute) }),
    ...(subscriber && { subscriber }),
  });
  return ok(api.get(`/v1/subscriptions/${id}/explain?${query}`));
};

async function setStatus(shop, ids, status) {
  for (const id of ids) await ok(shop.patch(`/v1/subscriptions/${id}`, { status }));
  // Shards take changes in order, so they have the pauses too once they have this.
  await shop.subscribe({ id: `after-${status}`, scenario: (await shop.status(ids[0])).scenario });
}

const untilDelivered = (shop, id, count) =>
  eventually(async () => expect((await shop.status(id)).counts.delivered).toBe(count));

describe('explain', () => {
  test.concurrent('tells what came before the subscription, in its pause, and in force, for every kind', async () => {
    const send = await openFeed('kinds');
    const scenarios = {
      enter: {},
      exit: {},
      change: { field: 'n' },
      threshold: { field: 'n', direction: 'above' },
      total: { field: 'n', period: 'day' },
      absence: {},
    };
    for (const [kind, body] of Object.entries(scenarios))
      await ok(admin.put(`/v1/scenarios/kinds-${kind}`, { source: 'kinds', kind, ...body }));
    const shop = await weir.subscriber('kinds');
    await ok(shop.put('/v1/fences/f', { cells: ['in'], graceSeconds: 0 }));
    await ok(shop.put('/v1/fences/g', { cells: ['out'], graceSeconds: 0 }));
    const paramsOf = {
      event: {},
      enter: { fences: ['f'] },
      dwell: { fences: ['f'], seconds: 60 },
      exit: { fences: ['g'] },
      change: {},
      threshold: { value: 10 },
      total: { value: 10 },
      absence: { seconds: 120 },
    };
    const kinds = Object.keys(paramsOf);
    // Each subject sets off every kind within five minutes.
    const act = (subject, minute) =>
      send([
        [subject, minute, 'out', 1],
        [subject, minute + 1, 'in', 20],
        ['clock', minute + 5, 'nowhere', 0],
      ]);
    await act('early', 0);
    await shop.subscribe(
      ...kinds.map((id) => ({
        id,
        scenario: id === 'event' ? 'kinds' : `kinds-${id}`,
        params: paramsOf[id],
      })),
    );
    await act('ann', 10);
    await setStatus(shop, kinds, 'paused');
    await act('bob', 20);
    const [explain, asAdmin] = [explainer(shop), explainer(admin, 'kinds')];
    for (const kind of ['event', 'exit', 'total']) {
      const paused = await explain(kind, 'ann');
      expect(paused.decision, kind).toMatchObject(said('delivered', 'the subscription is paused'));
      expect(paused.lastEvent, kind).toBeUndefined();
    }
    expect(await asAdmin('enter', 'ann')).toMatchObject({
      decision: { step: 'delivered' },
      lastEvent: { cell: 'in' },
    });
    expect((await explain('dwell', 'ann', 14)).decision.step).toBe('delivered');
    expect(await explain('enter', 'bob')).toEqual(await explain('enter', 'nobody'));

    await setStatus(shop, kinds, 'active');
    await send([
      ['kim', 30, 'out', 1],
      ['kim', 31, 'in', 20],
      ['kim', 32, 'in', 20],
    ]);
    for (const kind of kinds) {
      expect((await explain(kind, 'bob')).decision, kind).toMatchObject(
        said('not-in-force', 'came when the subscription was paused'),
      );
    }
    expect((await asAdmin('threshold', 'early')).decision).toMatchObject(
      said('not-in-force', 'came before the subscription did'),
    );
    // Nothing used the fence before these subscriptions, so no visit is older than they are.
    expect((await asAdmin('enter', 'early')).decision).toMatchObject(
      said('not-in-force', 'already when the fence came into use'),
    );
    for (const kind of ['total', 'threshold']) {
      await untilDelivered(shop, kind, 2);
      expect((await explain(kind, 'kim')).decision, kind).toMatchObject(said('delivered', time(31)));
    }
    expect((await explain('enter', 'bob', 22)).decision).toEqual({
      step: 'not-in-force',
      message: 'the subscription was paused',
    });
  });

  test.concurrent('keeps the matches of an ended subscription, but not past a scope, an opt-out or a lost field', async () => {
    const send = await openFeed('over');
    const shop = await weir.subscriber('over');
    await shop.subscribe(
      { id: 'ends', scenario: 'over', endsAt: time(10) },
      { id: 'reads', scenario: 'over', endsAt: time(10), filter: { event: { n: [1] } } },
    );
    await send([
      ['ann', 1, 'in', 1],
      ['ann', 2, 'in', 2],
      ['bob', 2, 'in', 1],
      ['gone', 2, 'in', 2],
      ['clock', 20],
    ]);
    await untilDelivered(shop, 'ends', 4);
    const explain = explainer(shop);
    await eventually(async () =>
      expect((await explain('ends', 'ann')).decision).toMatchObject(
        said('delivered', 'the subscription has ended'),
      ),
    );
    expect((await explain('reads', 'bob', 3)).decision.step).toBe('delivered');

    const own = (id, subject, more = '') =>
      ok(shop.get(`/v1/subscriptions/${id}/explain?subject=${subject}${more}`));
    await ok(admin.post('/v1/opt-outs', { subjects: ['gone'] }));
    await ok(admin.patch('/v1/subscribers/over', { grants: { fields: [], scope: { event: { n: [2] } } } }));
    for (const at of ['', `&at=${time(3)}`]) {
      expect((await own('ends', 'ann', at)).firings.map((firing) => firing.time)).toEqual([time(2)]);
      for (const hidden of ['bob', 'gone'])
        expect(await own('ends', hidden, at)).toMatchObject({
          firings: [],
          decision: (await own('ends', 'nobody', at)).decision,
        });
      expect(await own('reads', 'ann', at)).toMatchObject({
        decision: said('not-in-force', "today's grants"),
        firings: [],
      });
    }
  });

  test.concurrent('says that an event waits for the clock, unless it is beyond the scope', async () => {
    const send = await openFeed('waits', { latenessSeconds: 3600 });
    const shop = await weir.subscriber('waits', {
      scenarios: '*',
      subjectIds: 'plain',
      scope: { event: { n: [1] } },
    });
    await shop.subscribe({ id: 's', scenario: 'waits' });
    await send(
      [
        ['ann', 0, 'in', 1],
        ['ann', 100, 'in', 1],
        ['bob', 100, 'in', 1],
        ['eve', 100, 'in', 2],
      ],
      { waits: false },
    );
    await untilDelivered(shop, 's', 1);
    const explain = explainer(shop);
    expect((await explain('s', 'bob')).decision).toMatchObject(said('awaiting-clock', time(100)));
    expect((await explain('s', 'bob', 99)).decision.step).toBe('unknown-subject');
    expect(await explain('s', 'ann')).toMatchObject({
      decision: { step: 'delivered' },
      waitingEventAt: time(100),
    });
    const { at: _, ...eve } = await ok(shop.get('/v1/subscriptions/s/explain?subject=eve'));
    expect({ ...(await explain('s', 'nobody')), at: undefined }).toEqual(eve);
  });

  test.concurrent('follows a late event through a cooldown, an edit, a later start and a new fence', async () => {
    const send = await openFeed('options');
    await ok(admin.put('/v1/scenarios/options-enter', { source: 'options', kind: 'enter' }));
    const shop = await weir.subscriber('options');
    await ok(shop.put('/v1/fences/f', { cells: ['in'] }));
    await ok(shop.put('/v1/fences/moved', { cells: ['out'] }));
    const params = { fences: ['f'] };
    await shop.subscribe(
      { id: 'cool', scenario: 'options', cooldownSeconds: 3600 },
      { id: 'edited', scenario: 'options-dwell', params: { ...params, seconds: 3600 } },
      { id: 'moved', scenario: 'options-enter', params: { fences: ['moved'] } },
    );
    await send([
      ['ann', 10],
      ['clock', 20, 'nowhere'],
    ]);
    await ok(shop.patch('/v1/subscriptions/edited', { params: { ...params, seconds: 60 } }));
    await ok(shop.put('/v1/fences/moved', { cells: ['in'] }));
    const later = { scenario: 'options-enter', params, includePresent: true };
    await shop.subscribe(
      { id: 'stalled', ...later, startsAt: time(500) },
      { id: 'future', ...later, startsAt: '2100-01-01T00:00:00Z' },
    );
    await send([['ann', 5]]);
    await untilDelivered(shop, 'stalled', 1);

    const explain = explainer(admin, 'options');
    expect((await explain('cool', 'ann')).firings).toMatchObject([
      { time: time(5), decision: { step: 'cooldown' } },
      { time: time(10), decision: { step: 'delivered' } },
    ]);
    expect((await explain('edited', 'ann')).decision).toMatchObject(said('not-in-force', 'before an edit'));
    expect((await explain('moved', 'ann')).decision).toMatchObject(
      said('not-in-force', 'when the fence came into use, or it or the cell table changed'),
    );
    expect((await explain('stalled', 'ann')).decision).toMatchObject(said('delivered', time(500)));
    expect((await explain('future', 'ann')).decision).toMatchObject(said('outside-times', '2100-01-01'));
  });
});
