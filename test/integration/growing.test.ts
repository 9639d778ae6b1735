import { existsSync, readdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { runWeir } from '../support/catalogue-cases.ts';
import { eventually } from '../support/eventually.ts';
import { connect, ok, withoutRepeats } from '../support/live.ts';
import { rolesOn } from '../support/roles.ts';
import { startServers } from '../support/servers.ts';

const T0 = Date.parse('2026-05-01T10:00:00Z');
const PEOPLE = Array.from({ length: 200 }, (_, n) => String(13_700_000_000 + n));

let servers, roles, weir, directory;

beforeAll(async () => {
  servers = await startServers();
  directory = dirname(servers.env.WEIR_STORAGE);
  const env = { WEIR_SHARDS: '2', WEIR_CHECKPOINT_INTERVAL_MS: '500', WEIR_ARCHIVE_INTERVAL_MS: '300' };
  roles = await rolesOn(directory, { ...servers.env, ...env }, [
    'gateway',
    'matcher',
    'tag-loader',
    'archiver',
  ]);
  await roles.start();
  weir = await connect(roles);
  await weir.upload('/v1/cells', 'cell,lon,lat\nin,120,30\nout,121,31');
  await weir.upload(
    '/v1/tag-sets/crm?key=id',
    ['id,level', ...PEOPLE.map((id, n) => `${id},${n}`)].join('\n'),
  );
});

afterAll(async () => {
  await weir?.close();
  await roles?.stop();
  await servers?.stop();
});

const cluster = () => ok(weir.admin.get('/v1/cluster'));
const grow = (shards) => weir.admin.put('/v1/cluster', { shards });
const jobOf = ({ job }) => ok(weir.admin.get(`/v1/jobs/${job}`));
const atRest = () =>
  eventually(async () => {
    const { shards, growingFrom } = await cluster();
    expect(growingFrom).toBeUndefined();
    return shards;
  });

function reshard(shards) {
  const { gatewayUrl, admin } = roles.info();
  return runWeir(['reshard', '--shards', String(shards), '--url', gatewayUrl], {
    WEIR_ADMIN_CLIENT_ID: admin.clientId,
    WEIR_ADMIN_CLIENT_SECRET: admin.clientSecret,
  });
}

test('open visits, sums, cooldowns, live tags, tags, held matches and counts carry over', async () => {
  const { admin } = weir;
  await weir.kafka.admin.ensureTopic({ name: 'feed', partitions: 1 });
  const source = { topics: ['feed'], subject: 'id', time: 'ts', timeFormat: 'epoch-ms', cell: 'cell' };
  await ok(admin.put('/v1/sources/feed', { ...source, fields: { mb: 'number' }, latenessSeconds: 0 }));
  await ok(admin.put('/v1/live-tags/used', { source: 'feed', kind: 'sum', field: 'mb', days: 2 }));
  for (const kind of ['event', 'dwell'])
    await ok(admin.put(`/v1/scenarios/${kind}`, { source: 'feed', kind }));
  await ok(admin.put('/v1/scenarios/total', { source: 'feed', kind: 'total', field: 'mb', period: 'day' }));
  const shop = await weir.subscriber('shop');
  await ok(shop.put('/v1/fences/f', { cells: ['in'] }));
  const common = { channel: 'all', tags: ['level', 'used'] };
  const matches = await shop.matches(
    await shop.subscribe(
      { id: 'stay', scenario: 'dwell', params: { fences: ['f'], seconds: 1800 }, ...common },
      { id: 'once', scenario: 'event', cooldownSeconds: 86_400, ...common },
      { id: 'heavy', scenario: 'total', params: { value: 25 }, ...common },
    ),
  );
  const rationed = await weir.subscriber('rationed', undefined, { matchesPerDay: 50 });
  const rations = await rationed.matches(await rationed.subscribe({ id: 'each', scenario: 'event' }));
  const send = (minute) =>
    weir.produce(
      'feed',
      0,
      PEOPLE.map((id) => ({ id, ts: T0 + minute * 60_000, cell: 'in', mb: 10 })),
    );
  const countsOf = async (owner, id) => (await owner.status(id)).counts;

  await send(0);
  await eventually(async () => expect(await countsOf(rationed, 'each')).toMatchObject({ held: 150 }));
  const before = await atRest();
  const [{ code, stdout }] = await Promise.all([reshard(4 * before), send(20)]);
  expect({ code, stdout }).toEqual({ code: 0, stdout: `The cluster has ${4 * before} shards.\n` });
  await send(40);
  await weir.untilSettled('feed', 600);

  const outline = ({ subject, time, data }) =>
    `${data.subscription} ${subject} ${(Date.parse(time) - T0) / 60_000} ${data.tags.level} ${data.tags.used}`;
  const expected = PEOPLE.flatMap((id, n) => [
    `once ${id} 0 ${n} 10`,
    `stay ${id} 30 ${n} 20`,
    `heavy ${id} 40 ${n} 30`,
  ]);
  await eventually(() => expect(withoutRepeats(matches).map(outline).sort()).toEqual(expected.sort()));
  await eventually(async () => {
    expect(await countsOf(shop, 'once')).toMatchObject({ matched: 600, delivered: 200, suppressed: 400 });
    expect(await countsOf(rationed, 'each')).toMatchObject({ matched: 600, delivered: 50, held: 550 });
  });

  await ok(admin.patch('/v1/subscribers/rationed', { quotas: { matchesPerDay: 10_000 } }));
  await eventually(() => expect(withoutRepeats(rations)).toHaveLength(600));
  const minutesOf = (id) =>
    rations.filter(({ subject }) => subject === id).map(({ time }) => (Date.parse(time) - T0) / 60_000);
  expect(PEOPLE.map(minutesOf)).toEqual(PEOPLE.map(() => [0, 20, 40]));
});

test("the earlier shards' topics and local copies go once the archive has read them, and not before", async () => {
  const before = await atRest();
  const internal = async () =>
    (await weir.kafka.admin.listTopics()).filter((name) => /shard-log|changelog|progress/.test(name)).sort();
  await eventually(async () => expect(await internal()).toHaveLength(3));
  await roles.stop(['archiver']);
  await weir.untilSucceeded(await ok(grow(2 * before)));
  const next = await ok(grow(4 * before));
  expect(await cluster()).toEqual({ shards: 2 * before, growingFrom: before });
  expect(await internal()).toHaveLength(6);

  expect(await ok(grow(4 * before))).toEqual(next);
  expect(await grow(8 * before)).toMatchObject({
    status: 409,
    body: { detail: expect.stringContaining(next.job) },
  });
  expect(await jobOf(next)).toMatchObject({ kind: 'reshard', status: 'queued' });
  await ok(weir.admin.delete(`/v1/jobs/${next.job}`));

  await roles.start(['archiver']);
  expect(await atRest()).toBe(2 * before);
  const names = ['changelog', 'progress', 'shard-log'].map((name) => `weir.${name}-${2 * before}`);
  await eventually(async () => expect(await internal()).toEqual(names));
  const copies = () => readdirSync(join(directory, 'matcher')).filter((name) => name.startsWith('shard-'));
  await eventually(() => expect(copies().filter((name) => !name.endsWith(`-of-${2 * before}`))).toEqual([]));
  expect(existsSync(join(directory, 'matcher', `shard-0-of-${2 * before}`))).toBe(true);
});

test('a count that is no multiple by a power of two is refused, and the present one changes nothing', async () => {
  const shards = await atRest();
  for (const wanted of [shards / 2, 3 * shards, shards + 1]) {
    expect(await grow(wanted)).toMatchObject({
      status: 422,
      body: {
        errors: [
          { path: 'shards', message: expect.stringContaining(`grow to ${2 * shards}, ${4 * shards}`) },
        ],
      },
    });
  }
  expect((await grow(8192)).status).toBe(422);
  expect(await reshard('many')).toMatchObject({ code: 1, stderr: expect.stringContaining('whole number') });
  expect(await reshard(shards)).toMatchObject({ code: 0 });
  expect(await cluster()).toEqual({ shards });
});

test('with no matcher it waits, and roles start again with the setting that the cluster has outgrown', async () => {
  const before = await atRest();
  await roles.stop(['matcher']);
  const accepted = await ok(grow(2 * before));
  await eventually(async () => expect(await cluster()).toEqual({ shards: 2 * before, growingFrom: before }));
  await roles.stop(['gateway']);
  await roles.start(['gateway']);
  expect(await jobOf(accepted)).toMatchObject({ status: 'running' });
  await roles.start(['matcher']);
  await weir.untilSucceeded(accepted);
  expect(await jobOf(accepted)).toMatchObject({ result: { shards: 2 * before } });
});
