import { describe, expect, test } from 'vitest';
import { eventually } from '../../support/eventually.ts';
import { ok } from '../../support/live.ts';
import { admin, openFeed, PLAIN, phone, subscribe } from './setup.ts';

const FIELDS = { fields: { n: 'number', cell: 'string' } };
const CONFINED = { ...PLAIN, area: { cells: ['out'] } };
const AT_IN = { cell: ['in'] };

describe('a subscriber that is confined to an area', () => {
  test('gets no position through fields, filters, previous values or live tags, unless a grant names it', async () => {
    const send = await openFeed('far', FIELDS);
    await ok(admin.put('/v1/scenarios/far-move', { source: 'far', kind: 'change', field: 'cell' }));
    await ok(admin.put('/v1/live-tags/farCell', { source: 'far', kind: 'last', field: 'cell' }));
    await ok(
      admin.put('/v1/live-tags/farVisits', {
        source: 'far',
        kind: 'count',
        days: 1,
        where: { event: AT_IN },
      }),
    );
    await ok(admin.put('/v1/live-tags/farN', { source: 'far', kind: 'last', field: 'n' }));
    const confined = await subscribe('confined', 'far', { grants: CONFINED, tags: ['farN'] });
    const named = await subscribe('named', 'far', {
      grants: { ...CONFINED, fields: ['n', 'cell'], tags: ['farCell'] },
      tags: ['farCell'],
    });

    for (const probe of [
      { filter: { event: AT_IN } },
      { filter: { tags: { farCell: ['in'] } } },
      { tags: ['farCell'] },
      { tags: ['farVisits'] },
      { scenario: 'far-move' },
    ]) {
      const { status } = await confined.post('/v1/subscriptions', { id: 'probe', scenario: 'far', ...probe });
      expect({ probe, status }).toEqual({ probe, status: 422 });
    }
    expect((await confined.put('/v1/audiences/there', { filter: { farCell: ['in'] } })).status).toBe(422);
    const listed = (await ok(confined.get('/v1/tags'))).items.map(({ name }) => name);
    expect(listed.filter((name) => name.startsWith('far'))).toEqual(['farN']);

    await send([phone(1)]);
    await Promise.all([confined, named].map((each) => each.until({ delivered: 1 })));
    expect(confined.received[0].data).toEqual({ subscription: 's', event: { n: 1 }, tags: { farN: 1 } });
    expect(named.received[0].data).toMatchObject({ event: { cell: 'in' }, tags: { farCell: 'in' } });
  });

  test('loses the positions in its held matches, and its subscription, when it becomes so', async () => {
    const send = await openFeed('held-far', FIELDS);
    await ok(admin.put('/v1/live-tags/heldCell', { source: 'held-far', kind: 'last', field: 'cell' }));
    const shop = await subscribe('narrowed', 'held-far', {
      quotas: { matchesPerDay: 0 },
      tags: ['heldCell'],
    });
    await send([phone(1)]);
    await shop.until({ held: 1 });
    await ok(
      admin.patch('/v1/subscribers/narrowed', {
        grants: { minFenceCells: 5 },
        quotas: { matchesPerDay: null },
      }),
    );
    await shop.until({ delivered: 1 });
    expect(shop.received[0].data).toEqual({ subscription: 's', event: { n: 1 }, tags: {} });
    expect((await shop.status('s')).status).toBe('paused');
  });

  test('is paused when an edit makes a tag that it reads tell a position', async () => {
    await openFeed('edited', FIELDS);
    const tag = { source: 'edited', kind: 'count', days: 1 };
    await ok(admin.put('/v1/live-tags/editedCount', tag));
    const shop = await subscribe('outrun', 'edited', { grants: CONFINED, tags: ['editedCount'] });
    await ok(admin.put('/v1/live-tags/editedCount?force=true', { ...tag, where: { event: AT_IN } }));
    await eventually(async () =>
      expect(await shop.status('s')).toMatchObject({
        status: 'paused',
        reason: expect.stringContaining('reads a position'),
      }),
    );
  });
});
