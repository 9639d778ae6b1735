/** Opens a whole cluster as 0.1.0 left it, halfway through a story, and then rotates the sealing key under it. */
import { dirname } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { BUILT_IN_QUOTAS } from '../../shared/model/quotas.ts';
import { TOPICS } from '../../shared/topics.ts';
import { login } from '../support/api.ts';
import { runWeir } from '../support/catalogue-cases.ts';
import { eventually } from '../support/eventually.ts';
import { openKafka, readPartition } from '../support/gateway.ts';
import { connect, ok } from '../support/live.ts';
import { rolesOn } from '../support/roles.ts';
import { startServers } from '../support/servers.ts';
import { dumpPostgres, matchesOf, readJson, restoreSample, sampleFolder } from '../upgrade/sample.ts';
import { ANN, OPTED_OUT, PASSWORDS, ROLES, SETTINGS, secondHalf, send } from '../upgrade/story.ts';

const FOLDER = sampleFolder('0.1.0');
const NEW_KEY = '41c7e90b5d2f8a63b04e17f9c35a6d28e1b7f05c';
const { accounts, matches: expected } = readJson(FOLDER, 'answers.json');
let servers, roles, kafka, weir, secrets, matchesAfterUpgrade;

const as = (subscriber) => login(roles.info().gatewayUrl, accounts[subscriber]);
const readConfig = async () =>
  (await readPartition(kafka, TOPICS.config, 0, (record) => String(record.value()))).join('\n');
const readStored = async () => `${await dumpPostgres(servers.env.WEIR_POSTGRES_URL)}\n${await readConfig()}`;

beforeAll(async () => {
  servers = await startServers();
  kafka = openKafka(servers.env);
  await restoreSample(FOLDER, servers.env, kafka);
  const stored = await readStored();
  const auditKey = /INSERT INTO public.cluster .*'([\da-f-]{72})'/.exec(stored)[1];
  const pseudonymKeys = new Set([...stored.matchAll(/"secret":"([^"]+)"/g)].map(([, key]) => key));
  secrets = [...Object.values(PASSWORDS), auditKey, ...pseudonymKeys];
  expect(secrets.filter((secret) => stored.includes(secret))).toHaveLength(7);

  roles = await rolesOn(dirname(servers.env.WEIR_STORAGE), { ...servers.env, ...SETTINGS }, ROLES);
  await roles.start();
  weir = await connect(roles);
  await secondHalf(weir, roles.info().gatewayUrl, accounts);
  matchesAfterUpgrade = await matchesOf(kafka, ['shop', 'bank']);
});

afterAll(async () => {
  await Promise.all([weir?.close(), kafka?.close(), roles?.stop()]);
  await servers?.stop();
});

test('visits, sums, cooldowns, live tags, opt-outs and held matches go on, under the same ids and pseudonyms', async () => {
  expect(matchesAfterUpgrade).toEqual(expected);
  expect((await ok(weir.admin.get('/v1/alarms'))).items).toEqual([]);
});

test('what was stored is still shown, also where it would be refused today', async () => {
  const shop = await as('shop');
  expect((await ok(shop.get('/v1/fences'))).items.map(({ id, cellCount }) => [id, cellCount])).toEqual([
    ['lake', 1],
    ['wide', 2],
  ]);
  expect(await ok(weir.admin.get('/v1/sources/billing'))).toMatchObject({ timeZone: 'CST' });
  expect(await ok(weir.admin.get('/v1/alert-receivers/pager'))).toMatchObject({
    origin: 'http://127.0.0.1:1',
  });
  expect((await ok(weir.admin.get('/v1/sources/feed/dead-letters'))).items).toMatchObject([
    { text: 'not JSON' },
  ]);
  const searched = await ok(weir.admin.post('/v1/audit/subject-searches', { subject: OPTED_OUT }));
  expect(searched.items.map(({ action }) => action)).toContain('opt-out');
});

test('a subscriber has no new limit, and keeps what it has when an admin gives it some', async () => {
  const shop = await as('shop');
  const limitsOf = (usage) => Object.values(usage).map(({ limit }) => limit);
  const before = await eventually(async () => {
    const usage = await ok(shop.get('/v1/usage'));
    expect(usage.fenceCover.used).toBeGreaterThan(0);
    return usage;
  });
  expect(new Set(limitsOf(before))).toEqual(new Set([null]));
  expect(await ok(weir.admin.get('/v1/subscribers/shop'))).toMatchObject({ builtInQuotas: false });

  await ok(weir.admin.patch('/v1/subscribers/shop', { builtInQuotas: true, quotas: { fenceCover: 0 } }));
  expect(await ok(shop.get('/v1/usage'))).toMatchObject({
    fenceCover: { used: before.fenceCover.used, limit: 0 },
    matchesPerSecond: { limit: BUILT_IN_QUOTAS.matchesPerSecond },
  });
  expect(await ok(shop.patch('/v1/subscriptions/stay', { description: 'kept' }))).toMatchObject({
    status: 'active',
  });
});

test('the archive explains a visit that began before the upgrade', async () => {
  const { id } = expected.find(({ data }) => data.subscription === 'stay' && data.tags.age === 29);
  const explained = await ok(weir.admin.get(`/v1/subscriptions/stay/explain?subscriber=shop&subject=${ANN}`));
  expect(explained.decision).toMatchObject({ step: 'delivered', matchId: id });
});

test("a confined subscriber's filter on the cell is paused", async () => {
  expect(await ok((await as('park')).get('/v1/subscriptions/probe'))).toMatchObject({
    status: 'paused',
    reason: expect.stringContaining('reads a position'),
  });
});

test('neither a dump nor weir.config holds a password or key any more', () =>
  eventually(async () => {
    const stored = await readStored();
    expect(secrets.filter((secret) => stored.includes(secret))).toEqual([]);
  }));

test('another key is refused, until a rotation has brought everything under it', async () => {
  const oldKey = roles.env.WEIR_SEALING_KEY;
  const [oldSeal] = /sealed:1:\w+:/.exec(await readStored());
  await roles.stop();
  roles.env.WEIR_SEALING_KEY = NEW_KEY;
  const refused = await runWeir(['gateway'], roles.env);
  expect([refused.code, refused.stderr]).toEqual([
    1,
    expect.stringContaining('neither WEIR_SEALING_KEY nor'),
  ]);

  roles.env.WEIR_OTHER_SEALING_KEYS = oldKey;
  await roles.start(['gateway']);
  await eventually(async () => expect(await readStored()).not.toContain(oldSeal));
  expect(
    (await runWeir(['doctor'], roles.env)).stdout.match(/holds 0 secrets that are not under/g),
  ).toHaveLength(2);

  delete roles.env.WEIR_OTHER_SEALING_KEYS;
  await roles.start(ROLES.filter((role) => role !== 'gateway'));
  const shop = await as('shop');
  await ok(shop.post('/v1/subscriptions', { id: 'later', scenario: 'seen', channel: 'later' }));
  await eventually(async () => expect((await ok(shop.get('/v1/subscriptions/later'))).status).toBe('active'));
  await send(weir, [ANN, 41, 'lake', 1]);
  const { subject } = expected.find(({ data }) => data.subscription === 'stay' && data.tags.age === 29);
  await eventually(async () =>
    expect(
      (await matchesOf(kafka, ['shop'])).filter(({ data }) => data.subscription === 'later'),
    ).toMatchObject([{ subject }]),
  );
});
