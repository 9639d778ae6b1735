import { describe, expect, test } from 'vitest';
import { openDatabase } from '../../shared/database/database.ts';
import { eventually } from '../support/eventually.ts';
import { ok, whileFrozen, withoutRepeats } from '../support/live.ts';

const MINUTE = 60_000;
const START = Date.now() - 10 * 24 * 60 * MINUTE;

/** `addFeed` makes a topic, a source on it with a number `n`, and a scenario of its events, all under one id. */
export function oneTimeTests(running, addFeed) {
  /** A subscription to calls that reads a sum of usage. */
  async function tie(name, { usage = {}, filter } = {}) {
    const { weir } = running();
    const usageSource = await addFeed(`${name}-usage`, usage);
    await addFeed(`${name}-calls`);
    const tag = { source: `${name}-usage`, kind: 'sum', field: 'n', days: 30 };
    await ok(weir.admin.put(`/v1/live-tags/${name}`, tag));
    const client = await weir.subscriber(name);
    const answers = await client.subscribe(
      { id: 'tied', scenario: `${name}-calls`, tags: [name], filter },
      { id: 'plain', scenario: `${name}-calls` },
    );
    const matches = await client.matches(answers);
    const of = (id) => withoutRepeats(matches).filter(({ data }) => data.subscription === id);
    return { client, usageSource, of };
  }

  describe('one time across sources', () => {
    test('calls see the usage from before them, though the matcher was frozen while both were produced', async () => {
      const { stack, weir } = running();
      const { of } = await tie('frozen', { filter: { tags: { frozen: [{ numeric: ['>=', 100] }] } } });
      await weir.produce('frozen-usage', 0, [{ who: '1', ts: START - 1, n: 0 }]);
      await weir.untilSettled('frozen-usage', 1);

      // Each of 100 people uses 1 every 10 minutes for a week, and calls after 100 and after 1,000 of those.
      const [people, rounds] = [100, 1000];
      const everyone = (round, ts) =>
        Array.from({ length: people }, (_, i) => ({
          who: String(1000 + i),
          ts: START + round * 10 * MINUTE + ts,
          n: 1,
        }));
      await whileFrozen(stack.info().pids.matcher, async () => {
        for (let round = 0; round < rounds; round += 100)
          await weir.produce(
            'frozen-usage',
            0,
            Array.from({ length: 100 }, (_, i) => everyone(round + i, 0)).flat(),
          );
        await weir.produce(
          'frozen-calls',
          0,
          [98, 99, 999].flatMap((round) => everyone(round, MINUTE)),
        );
      });

      await eventually(() => expect(of('tied')).toHaveLength(2 * people));
      expect(
        of('tied')
          .map(({ data }) => data.tags.frozen)
          .sort((a, b) => a - b),
      ).toEqual([100, 1000].flatMap((sum) => Array(people).fill(sum)));
    });

    test.concurrent('only the subscription that reads a source waits for it, says so, and goes on when it is paused', async () => {
      const { weir } = running();
      const { client, usageSource, of } = await tie('slow', { usage: { latenessSeconds: 3600 } });
      await weir.produce('slow-usage', 0, [
        { who: '1', ts: START, n: 5 },
        { who: '2', ts: START + 61 * MINUTE, n: 1 },
      ]);
      await weir.produce('slow-calls', 0, [{ who: '1', ts: START + 30 * MINUTE }]);
      await eventually(async () => expect((await client.status('tied')).waitingFor).toEqual(['slow-usage']));
      await eventually(() => expect(of('plain')).toHaveLength(1));
      expect((await client.status('plain')).waitingFor).toEqual([]);
      expect(of('tied')).toEqual([]);

      await ok(weir.admin.put('/v1/sources/slow-usage', { ...usageSource, paused: true }));
      await eventually(() => expect(of('tied')).toMatchObject([{ data: { tags: { slow: 5 } } }]));
      await eventually(async () => expect((await client.status('tied')).waitingFor).toEqual([]));
    });

    test.concurrent('while a match waits, its subscription has not ended and the tag keeps its values', async () => {
      const { weir } = running();
      const { client, usageSource, of } = await tie('kept', { usage: { latenessSeconds: 3600 } });
      const endsAt = new Date(START + 31 * MINUTE).toISOString();
      const ending = { scenario: 'kept-calls', endsAt };
      await client.subscribe({ id: 'ends-tied', ...ending, tags: ['kept'] }, { id: 'ends-plain', ...ending });
      const spare = { source: 'kept-usage', kind: 'count', days: 1 };
      await ok(weir.admin.put('/v1/live-tags/kept-spare', spare));
      await weir.produce('kept-usage', 0, [
        { who: '1', ts: START, n: 5 },
        { who: '2', ts: START + 61 * MINUTE, n: 1 },
      ]);
      await weir.produce(
        'kept-calls',
        0,
        [30, 40].map((minutes) => ({ who: '1', ts: START + minutes * MINUTE })),
      );
      // The API does not tell whether a subscription has been taken out of force.
      const db = openDatabase(running().stack.env.WEIR_POSTGRES_URL);
      const retired = () =>
        db.query("SELECT id FROM subscriptions WHERE subscriber = 'kept' AND state = 'ended'");
      await eventually(async () => expect(await retired()).toEqual([{ id: 'ends-plain' }]), 20_000).finally(
        () => db.close(),
      );
      expect(await client.status('ends-tied')).toMatchObject({
        status: 'active',
        waitingFor: ['kept-usage'],
      });

      for (const { status, body } of [
        await weir.admin.delete('/v1/live-tags/kept-spare'),
        await weir.admin.put('/v1/live-tags/kept?force=true', spare),
        await weir.admin.put('/v1/sources/kept-usage?force=true', { ...usageSource, timeZone: 'Asia/Tokyo' }),
      ]) {
        expect([status, body.code]).toEqual([409, 'in-use']);
        expect(body.detail).toMatch(/"tied" of "kept" wait for the source "kept-usage"/);
      }

      await ok(weir.admin.put('/v1/sources/kept-usage', { ...usageSource, paused: true }));
      await eventually(() => expect(of('tied').map(({ data }) => data.tags.kept)).toEqual([5, 5]));
      await eventually(async () =>
        expect(await client.status('ends-tied')).toMatchObject({ status: 'ended', counts: { matched: 1 } }),
      );
      await eventually(() => ok(weir.admin.delete('/v1/live-tags/kept-spare')));
    });

    test.concurrent('a call does not wait for a quiet source whose events have all been applied', async () => {
      const { weir } = running();
      const { of } = await tie('hushed', { usage: { quietSeconds: 86_400 } });
      await weir.produce('hushed-usage', 0, [{ who: '1', ts: Date.now() - 60 * MINUTE, n: 5 }]);
      await weir.produce('hushed-calls', 0, [{ who: '1', ts: Date.now() }]);
      await eventually(() => expect(of('tied')).toMatchObject([{ data: { tags: { hushed: 5 } } }]), 20_000);
      expect(await ok(weir.admin.get('/v1/sources/hushed-usage'))).toMatchObject({ stalled: false });
    });

    test.concurrent.each([
      ['has never had an event', 'empty', {}],
      ['has no topic yet', 'absent', { topics: ['not-there'] }],
    ])('a lone call matches within seconds when the source that it reads %s', async (_, name, usage) => {
      const { of } = await tie(name, { usage });
      await running().weir.produce(`${name}-calls`, 0, [{ who: '1', ts: Date.now() }]);
      await eventually(() => expect(of('tied')).toMatchObject([{ data: { tags: { [name]: 0 } } }]), 15_000);
    });
  });
}
