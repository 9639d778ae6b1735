import { describe, expect, test } from 'vitest';
import { eventually } from '../../support/eventually.ts';
import { ok } from '../../support/live.ts';
import { admin, openFeed, phone, phones, setQuotas, subscribe } from './setup.ts';

/** More than four shards make before they find that a topic has no room. */
const PEOPLE = 8000;
const FIRST = 500_000;

describe('broadcasts', () => {
  test('four reach everyone beside a modest subscriber, and one that is over quota waits unmade, and is not missed', async () => {
    const send = await openFeed('holiday');
    const modest = await subscribe('modest', 'holiday', {
      filter: { event: { n: [{ numeric: ['>=', PEOPLE] }] } },
    });
    await send(phones(FIRST, PEOPLE), 1e12);
    await modest.until({ delivered: 1 });

    const everyone = { params: { fences: ['here'] }, includePresent: true };
    const capped = await subscribe('herald-0', 'holiday-enter', {
      ...everyone,
      quotas: { matchesPerDay: 0 },
    });
    const free = await Promise.all([1, 2, 3].map((n) => subscribe(`herald-${n}`, 'holiday-enter', everyone)));
    await send([phone(FIRST)], 1e12 + 1000);
    await modest.until({ delivered: 2 });
    for (const herald of free) {
      await herald.until({ delivered: PEOPLE });
      await eventually(async () =>
        expect(await herald.status('s')).toMatchObject({ status: 'active', broadcasting: false }),
      );
    }

    const { broadcasting, counts } = await capped.status('s');
    expect(broadcasting).toBe(true);
    expect(counts.held).toBeLessThanOrEqual(PEOPLE / 2);
    const started = await admin.post('/v1/reconciliations', { subscriber: 'herald-0' });
    const { result } = await eventually(async () => {
      const inquiry = await ok(admin.get(started.headers.get('location')));
      expect(inquiry.finishedAt).toBeDefined();
      return inquiry;
    }, 120_000);
    expect(result).toMatchObject({ missing: 0, extra: 0, excused: PEOPLE });

    await setQuotas('herald-0', { matchesPerDay: null });
    await capped.until({ delivered: PEOPLE });
    expect(capped.subjects()).toEqual(phones(FIRST, PEOPLE));
  });
});
