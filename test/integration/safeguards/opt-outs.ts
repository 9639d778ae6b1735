import { describe, expect, test } from 'vitest';
import { keepLists } from '../../../gateway/operations/recovery/keep-lists.ts';
import { changeConfig } from '../../../shared/database/change-config.ts';
import { markOutdated } from '../../../shared/tags/outdated.ts';
import { eventually } from '../../support/eventually.ts';
import { ok } from '../../support/live.ts';
import { admin, db, finished, openFeed, PLAIN, phones, subscribe, weir } from './setup.ts';

test('a dead letter and a source test do not show an erased subject that Avro holds as a number', async () => {
  const schema = { type: 'record', name: 'call', fields: [{ name: 'id', type: 'long' }] };
  await openFeed('binary', { format: 'avro', schema });
  // The longs 13900008000 and 13900008001, with no time.
  const records = ['80a98ac867', '82a98ac867'];
  await weir.kafka.openAppender().append(
    'binary',
    0,
    records.map((hex) => ({ key: null, value: Buffer.from(hex, 'hex') })),
  );
  const shown = async (call, member) =>
    (await ok(call))[member].flatMap(({ base64 }) =>
      base64 ? Buffer.from(base64, 'base64').toString('hex') : [],
    );
  const letters = () => shown(admin.get('/v1/sources/binary/dead-letters'), 'items');
  await eventually(async () => expect(await letters()).toEqual(records));
  await finished(admin.post('/v1/erasures', { subjects: phones(8000, 1) }));
  expect(await letters()).toEqual(records.slice(1));
  expect(await shown(admin.post('/v1/source-tests', { id: 'binary' }), 'records')).toEqual(records.slice(1));
});

describe('those who opt out', () => {
  test("leave an audience's size as they leave its members", async () => {
    const people = phones(7000, 14);
    await finished(
      admin.put('/v1/tag-sets/club?key=id', `id,rank\n${people.map((id) => `${id},1`).join('\n')}`),
    );
    const shop = await weir.subscriber('counter', PLAIN);
    const rescue = await weir.subscriber('exempt-counter', { ...PLAIN, optOutExempt: true });
    for (const owner of [shop, rescue]) {
      await finished(owner.put('/v1/audiences/ranked', { filter: { rank: [1] } }));
      await finished(owner.put('/v1/audiences/few', people.slice(0, 3).join('\n')));
    }
    const shows = (owner, sizes) =>
      eventually(async () => {
        for (const [id, size] of Object.entries(sizes)) {
          expect(await ok(owner.get(`/v1/audiences/${id}`))).toMatchObject({ status: 'ready', size });
          expect((await ok(owner.get(`/v1/audiences/${id}/members`))).items).toHaveLength(size);
        }
      });
    await ok(admin.post('/v1/opt-outs', { subjects: people.slice(0, 2) }));
    await shows(shop, { ranked: 12, few: 1 });
    await shows(rescue, { ranked: 14, few: 3 });
    await ok(admin.post('/v1/opt-outs/removals', { subjects: people.slice(0, 1) }));
    await shows(shop, { ranked: 13, few: 2 });
    for (const owner of [shop, rescue]) await ok(owner.delete('/v1/audiences/ranked'));
    await ok(admin.delete('/v1/tag-sets/club'));
  });

  test('are not let in by a subscription that starts after a recovery has lost their list', async () => {
    await openFeed('restored');
    const shop = await subscribe('eager', 'restored');
    const rescue = await weir.subscriber('exempt-eager', { ...PLAIN, optOutExempt: true });
    await ok(shop.patch('/v1/subscriptions/s', { paused: true }));
    const since = {
      isContested: () => false,
      newer: (kind) => kind === 'opt-out-list' && { directory: 'gone' },
    };
    await changeConfig(db, (tx) => keepLists(tx, since, new Map()));

    const another = { id: 'another', scenario: 'restored' };
    const resume = () => shop.patch('/v1/subscriptions/s', { paused: false });
    for (const { status, body } of [await resume(), await shop.post('/v1/subscriptions', another)])
      expect([status, body.detail]).toEqual([409, expect.stringContaining('opt-out list')]);
    await ok(rescue.post('/v1/subscriptions', another));
    await finished(admin.put('/v1/opt-outs/list?force=true', phones(9000, 1).join()));
    await ok(resume());
  });

  test('stay out of a source that brings a new country prefix, which waits for the tables that have it', async () => {
    const [out, other] = ['612345678', '612345679'];
    const prefix = { countryCode: '34', nationalLength: 9 };
    const source = { topics: ['iberia'], subject: 'id', time: 'ts', ...prefix };
    const load = (query) =>
      finished(admin.put(`/v1/tag-sets/iberia?key=id&${query}`, `id,tier\n+34${other},1`));
    await ok(admin.post('/v1/opt-outs', { subjects: [`+34${out}`] }));
    await load('countryCode=none');
    expect((await admin.put('/v1/sources/iberia', source)).body).toMatchObject({
      code: 'drops-state',
      drops: [expect.stringContaining('the tag set "iberia"')],
    });
    await load('countryCode=34&nationalLength=9&force=true');

    const send = await openFeed('iberia', prefix);
    const shop = await subscribe('iberian', 'iberia');
    await send([`+34${out}`, `+34${other}`]);
    await shop.until({ delivered: 1 });
    expect(shop.subjects()).toEqual([other]);
    // Other tests load tables by the one prefix that all sources have.
    await ok(shop.delete('/v1/subscriptions/s'));
    for (const path of ['scenarios/iberia', 'scenarios/iberia-enter', 'sources/iberia', 'tag-sets/iberia'])
      await ok(admin.delete(`/v1/${path}`));
  });
});

test('nothing starts under a scope whose tag a recovery took back, until that is loaded again', async () => {
  await openFeed('consenting');
  const load = () => weir.upload('/v1/tag-sets/agreed?key=id', `id,agreed\n${phones(1, 1)},yes`);
  await load();
  const shop = await weir.subscriber('scoped-eager', { ...PLAIN, scope: { tags: { agreed: ['yes'] } } });
  const start = () => shop.post('/v1/subscriptions', { id: 's', scenario: 'consenting' });
  await markOutdated(db, ['agreed']);
  expect((await start()).status).toBe(409);
  await load();
  expect((await start()).status).toBe(201);
});
