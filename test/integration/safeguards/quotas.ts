import { describe, expect, test } from 'vitest';
import { eventually } from '../../support/eventually.ts';
import { ok, withoutRepeats } from '../../support/live.ts';
import { admin, openFeed, PLAIN, phone, phones, setQuotas, stack, subscribe, weir } from './setup.ts';

describe('quotas', () => {
  test('defaults hold where they are not overridden, and both sides see usage against each', async () => {
    const [plain, special] = [
      await weir.subscriber('usual'),
      await weir.subscriber('special', PLAIN, { fences: null }),
    ];
    await ok(admin.put('/v1/quota-defaults', { fences: 1, timeZone: 'Asia/Shanghai' }));
    const putFences = (api) =>
      Promise.all(
        ['a', 'b', 'c'].map(async (id) => (await api.put(`/v1/fences/${id}`, { cells: ['in'] })).status),
      );
    expect((await putFences(plain)).sort()).toEqual([201, 403, 403]);
    expect(await putFences(special)).toEqual([201, 201, 201]);
    const usage = await ok(plain.get('/v1/usage'));
    expect(usage).toMatchObject({
      fences: { used: 1, limit: 1 },
      requestsPerMinute: { used: 4, limit: 30_000 },
    });
    expect(usage.matchesPerDay.resetsAt).toMatch(/T16:00:00.000Z$/);
    expect(await ok(admin.get('/v1/subscribers/usual/usage'))).toEqual(usage);

    await setQuotas('usual', { fences: null });
    await setQuotas('special', { fences: 'default' });
    const limits = [plain, special].map(async (api) => (await ok(api.get('/v1/usage'))).fences.limit);
    expect(await Promise.all(limits)).toEqual([null, 1]);
    await ok(admin.put('/v1/quota-defaults', {}));
  });

  test('matches past the daily one are held, across a crash, and go out in order when it is raised or the day turns', async () => {
    const send = await openFeed('busy');
    // These two zones are never on the same day.
    const shop = await subscribe('capped', 'busy', {
      quotas: { matchesPerDay: 25, timeZone: 'Pacific/Pago_Pago' },
    });
    const other = await subscribe('uncapped', 'busy');
    await send(Array.from({ length: 10 }, () => phones(0, 10)).flat());
    await shop.until({ delivered: 25, held: 75 });
    await other.until({ delivered: 100 });
    await eventually(async () =>
      expect((await ok(shop.get('/v1/usage'))).matchesPerDay).toMatchObject({ used: 25, limit: 25 }),
    );
    await setQuotas('capped', { matchesPerDay: 40 });
    await shop.until({ delivered: 40, held: 60 });
    await setQuotas('capped', { timeZone: 'Pacific/Kiritimati' });
    await shop.until({ delivered: 80, held: 20 });

    for (const pid of stack.info().pids.matcher) process.kill(pid, 'SIGKILL');
    await setQuotas('capped', { matchesPerDay: null });
    await shop.until({ delivered: 100 });
    for (const subject of phones(0, 10)) {
      const numbers = withoutRepeats(shop.received).flatMap((match) =>
        match.subject === subject ? match.data.event.n : [],
      );
      expect(numbers).toEqual(numbers.toSorted((a, b) => a - b));
    }
    await eventually(() => expect(stack.info().pids.matcher).toHaveLength(2));
  });

  test('a held match expires after its lifetime, and is never delivered', async () => {
    const send = await openFeed('offers');
    const shop = await subscribe('stale', 'offers', { quotas: { matchesPerDay: 0 }, maxHoldSeconds: 60 });
    await send(phones(0, 20), Date.now() - 55_000);
    await shop.until({ expired: 20 });
    await setQuotas('stale', { matchesPerDay: null });
    await send([phone(99)], Date.now());
    await shop.until({ expired: 20, delivered: 1 });
  });

  test("a lifetime counts from the match's own time and the lateness, so an old event gives no offer", async () => {
    const send = await openFeed('backlog', { latenessSeconds: 600 });
    const shop = await subscribe('prompt', 'backlog', { maxHoldSeconds: 60 });
    await send([phone(1)], Date.now() - 3 * 86_400_000);
    await send([phone(2)], Date.now() - 700_000);
    await send([phone(3)], Date.now() - 601_000);
    await send([], Date.now());
    await shop.until({ expired: 2, delivered: 1 });
    expect(shop.subjects()).toEqual([phone(3)]);
  });

  test('a narrower area applies to held matches', async () => {
    const send = await openFeed('area');
    const shop = await subscribe('fenced', 'area-enter', {
      quotas: { matchesPerDay: 0 },
      params: { fences: ['here'] },
    });
    await send(phones(0, 5));
    await shop.until({ held: 5 });
    await ok(
      admin.patch('/v1/subscribers/fenced', {
        grants: { area: { cells: ['in', 'out'] } },
        quotas: { matchesPerDay: 2 },
      }),
    );
    await shop.until({ delivered: 2, held: 3 });
    await ok(
      admin.patch('/v1/subscribers/fenced', {
        grants: { area: { cells: ['out'] } },
        quotas: { matchesPerDay: null },
      }),
    );
    await shop.until({ delivered: 2, suppressed: 3 });
  });
});
