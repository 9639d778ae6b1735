import { expect, test } from 'vitest';
import { eventually } from '../../support/eventually.ts';
import { answered, ok } from '../../support/live.ts';
import { admin, MINUTE, openFeed, reconcile, T0, weir } from './setup.ts';

const minuteOf = (time) => Math.round((Date.parse(time) - T0) / MINUTE);

test.concurrent('matches, explain and reconciliation agree on visits that begin when a fence comes into use', async () => {
  const send = await openFeed('uses');
  await ok(admin.put('/v1/scenarios/uses-exit', { source: 'uses', kind: 'exit' }));
  const shop = await weir.subscriber('uses');
  await ok(shop.put('/v1/fences/f', { cells: ['in'], silenceSeconds: 3600 }));
  const goTo = (minute) => send([['clock', minute, 'nowhere']]);
  const dwell = (seconds) => ({ scenario: 'uses-dwell', params: { fences: ['f'], seconds } });
  const setPaused = async (paused) => {
    await ok(admin.patch('/v1/subscriptions/stay?subscriber=uses', { paused }));
    await eventually(async () =>
      expect((await shop.status('stay')).status).toBe(paused ? 'paused' : 'active'),
    );
  };
  await send([['ann', 0]]);
  await goTo(10);
  const draft = await answered(shop, shop.post('/v1/backtests', { subscription: dwell(300), hours: 1 }));
  expect(draft).toMatchObject({ matches: 1 });

  // The first subscription's use begins the visit, which the second then takes over.
  await shop.subscribe({ id: 'first', ...dwell(3000) });
  await goTo(15);
  const matches = await shop.matches(await shop.subscribe({ id: 'stay', ...dwell(600) }));
  await ok(shop.delete('/v1/subscriptions/first'));
  await goTo(25);
  const explain = () => ok(admin.get('/v1/subscriptions/stay/explain?subscriber=uses&subject=ann'));
  await eventually(async () => expect((await explain()).decision.step).toBe('delivered'));
  expect((await explain()).visits.map(({ enteredAt }) => minuteOf(enteredAt))).toEqual([10]);

  // An admin's pause ends the use, and its visit with no exit.
  await setPaused(true);
  await setPaused(false);
  await shop.subscribe({ id: 'out', scenario: 'uses-exit', params: { fences: ['f'] } });
  await goTo(70);
  await eventually(async () => {
    expect(matches.map(({ time, data }) => [minuteOf(time), data.visit.alreadyInside])).toEqual([
      [20, true],
      [35, true],
    ]);
    expect((await shop.status('out')).counts.delivered).toBe(1);
  });
  for (const [subscription, agreed] of Object.entries({ stay: 2, out: 1 })) {
    const result = await reconcile({ subscriber: 'uses', subscription });
    expect(result).toMatchObject({ agreed, missing: 0, extra: 0, excused: 0 });
  }
});
