/** One story in two halves. A release tells the first and is stopped; whoever opens what it stored tells the second. */
import { expect } from 'vitest';
import { login } from '../support/api.ts';
import { eventually } from '../support/eventually.ts';
import { ok } from '../support/live.ts';

export const ROLES = ['gateway', 'matcher', 'tag-loader', 'archiver'];
export const SETTINGS = {
  WEIR_SHARDS: '2',
  WEIR_DELIVERY_PARTITIONS: '1',
  WEIR_ARCHIVE_DAYS: '3650',
  WEIR_ARCHIVE_INTERVAL_MS: '300',
  WEIR_CHECKPOINT_INTERVAL_MS: '300',
  WEIR_RECONCILE_SAMPLE: '0',
};
export const PASSWORDS = { registry: 'registry-hunter2', hook: 'hook-hunter3', bearer: 'bearer-hunter4' };
export const [ANN, BOB, OPTED_OUT] = ['13900000001', '13900000002', '13900000003'];
/** Its feed writes a trunk prefix, which the release kept as part of the subject. */
export const TRUNK = '013900000004';

const at = (minute) => Date.parse('2026-05-01T10:00:00Z') + minute * 60_000;
const event = (msisdn, minute, cell, mb) => ({ msisdn, ts: at(minute), cell, mb });

export const send = (weir, ...events) =>
  weir.produce(
    'feed',
    0,
    events.map((each) => event(...each)),
  );

export async function firstHalf(weir) {
  const { admin } = weir;
  await weir.kafka.admin.ensureTopic({ name: 'feed', partitions: 1 });
  const layout = { subject: 'msisdn', time: 'ts', timeFormat: 'epoch-ms' };
  await ok(
    admin.put('/v1/sources/feed', {
      ...layout,
      topics: ['feed'],
      cell: 'cell',
      fields: { cell: 'string', mb: 'number' },
      countryCode: '86',
      nationalLength: 11,
      latenessSeconds: 0,
    }),
  );
  await ok(
    admin.put('/v1/sources/billing', {
      ...layout,
      topics: ['billing'],
      timeZone: 'CST',
      format: 'avro',
      schemaRegistry: { url: 'http://127.0.0.1:1', username: 'weir', password: PASSWORDS.registry },
      paused: true,
    }),
  );
  await ok(
    admin.put('/v1/alert-receivers/pager', {
      kind: 'webhook',
      url: `http://127.0.0.1:1/${PASSWORDS.hook}`,
      authorization: `Bearer ${PASSWORDS.bearer}`,
    }),
  );
  await weir.upload('/v1/cells', 'cell,lon,lat\nlake,120,30\nhome,121,30');
  await weir.upload('/v1/tag-sets/crm?key=msisdn', `msisdn,age\n${ANN},29\n${BOB},41\n${TRUNK},55`);
  await ok(admin.put('/v1/live-tags/mb7d', { source: 'feed', kind: 'sum', field: 'mb', days: 7 }));
  for (const [id, body] of Object.entries({
    stay: { kind: 'dwell' },
    used: { kind: 'total', field: 'mb', period: 'month' },
    seen: { kind: 'event' },
  }))
    await ok(admin.put(`/v1/scenarios/${id}`, { source: 'feed', ...body }));
  await ok(admin.post('/v1/opt-outs', { subjects: [OPTED_OUT] }));

  const all = { scenarios: '*', tags: '*' };
  const shop = await weir.subscriber('shop', all);
  await ok(shop.put('/v1/fences/lake', { circle: { lon: 120, lat: 30, radiusMeters: 500 } }));
  // Later versions refuse this ring as ambiguous.
  const wide = [
    [
      [-100, 0],
      [100, 0],
      [100, 50],
      [-100, 50],
      [-100, 0],
    ],
  ];
  await ok(shop.put('/v1/fences/wide', { geometry: { type: 'Polygon', coordinates: wide } }));
  await shop.subscribe(
    { id: 'stay', scenario: 'stay', params: { fences: ['lake'], seconds: 1800 }, tags: ['age', 'mb7d'] },
    {
      id: 'wide',
      scenario: 'stay',
      params: { fences: ['wide'], seconds: 1800 },
      filter: { tags: { age: [41] } },
    },
    { id: 'used', scenario: 'used', params: { value: 100 } },
    { id: 'once', scenario: 'seen', oncePerSubject: true },
  );
  const bank = await weir.subscriber('bank', { ...all, subjectIds: 'plain' }, { matchesPerDay: 0 });
  await bank.subscribe({ id: 'held', scenario: 'seen', filter: { tags: { age: [29] } } });
  const park = await weir.subscriber('park', { ...all, area: { cells: ['lake'] } });
  await park.subscribe({ id: 'probe', scenario: 'seen', filter: { event: { cell: ['home'] } } });

  await send(
    weir,
    [ANN, 0, 'lake', 90],
    [BOB, 1, 'home', 10],
    [OPTED_OUT, 2, 'lake', 90],
    [TRUNK, 3, 'lake', 60],
  );
  await weir.produce('feed', 0, ['not JSON']);
  await weir.untilSettled('feed', 4);
  await eventually(async () => {
    expect((await bank.status('held')).counts.held).toBe(1);
    expect(
      (await ok(shop.get('/v1/reports/matches?from=2026-05-01T00:00:00Z&to=2026-05-02T00:00:00Z'))).items,
    ).toMatchObject([{ matches: 3 }]);
  });
  return { shop: shop.account, bank: bank.account, park: park.account };
}

export async function secondHalf(weir, gatewayUrl, accounts) {
  const [shop, bank] = await Promise.all(
    [accounts.shop, accounts.bank].map((each) => login(gatewayUrl, each)),
  );
  await ok(weir.admin.patch('/v1/subscribers/bank', { quotas: { matchesPerDay: null } }));
  await send(
    weir,
    [ANN, 20, 'lake', 20],
    [OPTED_OUT, 21, 'lake', 20],
    [TRUNK, 22, 'lake', 50],
    [BOB, 40, 'home', 1],
  );
  await weir.untilSettled('feed', 8);
  await eventually(async () => {
    for (const [api, delivered] of [
      [shop, 8],
      [bank, 2],
    ]) {
      const { items } = await ok(api.get('/v1/subscriptions'));
      expect(items.reduce((sum, { counts }) => sum + counts.delivered, 0)).toBe(delivered);
    }
  });
}
