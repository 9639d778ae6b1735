/** The roles behind PgBouncer and Redis Sentinel. */
import { once } from 'node:events';
import { connect as connectTo, createServer } from 'node:net';
import { dirname } from 'node:path';
import { pipeline } from 'node:stream';
import { Redis } from 'ioredis';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { inTransaction, openRolesDatabase } from '../../shared/database/database.ts';
import { redisOptions } from '../../shared/redis.ts';
import { runWeir } from '../support/catalogue-cases.ts';
import { eventually } from '../support/eventually.ts';
import { startPgBouncer, startSentinel } from '../support/fronts.ts';
import { connect, ok } from '../support/live.ts';
import { rolesOn } from '../support/roles.ts';
import { startServers } from '../support/servers.ts';

let servers, bouncer, sentinel, roles, weir;

beforeAll(async () => {
  servers = await startServers({ only: ['kafka', 'postgres'] });
  [bouncer, sentinel] = await Promise.all([startPgBouncer(servers.env.WEIR_POSTGRES_URL), startSentinel()]);
  const env = {
    ...servers.env,
    ...sentinel.env,
    WEIR_POSTGRES_URL: bouncer.url,
    WEIR_POSTGRES_DIRECT_URL: servers.env.WEIR_POSTGRES_URL,
    WEIR_SHARDS: '2',
    WEIR_ARCHIVE_INTERVAL_MS: '300',
  };
  const names = ['gateway', 'matcher', 'tag-loader', 'archiver'];
  roles = await rolesOn(dirname(servers.env.WEIR_STORAGE), env, names);
  await roles.start();
  weir = await connect(roles);
});

afterAll(async () => {
  await weir?.close();
  await roles?.stop();
  await Promise.all([bouncer?.stop(), sentinel?.stop()]);
  await servers?.stop();
});

test('a subscription by a tag gets its match, which is archived and can be backtested', async () => {
  await weir.kafka.admin.ensureTopic({ name: 'feed', partitions: 1 });
  await weir.upload('/v1/tag-sets/crm?key=id', 'id,level\nann,1\nbob,2');
  await ok(weir.admin.put('/v1/sources/feed', { topics: ['feed'], subject: 'id', time: 'ts', fields: {} }));
  await ok(weir.admin.put('/v1/scenarios/any', { source: 'feed', kind: 'event' }));
  const shop = await weir.subscriber('shop');
  const body = { scenario: 'any', filter: { tags: { level: [2] } } };
  const subscription = await ok(shop.post('/v1/subscriptions', { id: 'two', ...body }));
  await eventually(async () => expect((await ok(shop.get('/v1/subscriptions/two'))).status).toBe('active'));
  const matches = await shop.matches([subscription]);
  await weir.produce(
    'feed',
    0,
    ['ann', 'bob'].map((id) => ({ id, ts: new Date() })),
  );
  await eventually(() => expect(matches.map(({ subject }) => subject)).toEqual(['bob']));

  await eventually(async () => {
    const { headers } = await shop.post('/v1/backtests', { subscription: body, hours: 1 });
    const ended = await eventually(async () => {
      const backtest = await ok(shop.get(headers.get('location')));
      expect(['queued', 'running']).not.toContain(backtest.status);
      return backtest;
    });
    expect(ended).toMatchObject({ status: 'succeeded', result: { matches: 1 } });
  });
});

test('a transaction through the pooler has its time limits, and leaves none behind', async () => {
  const db = openRolesDatabase(roles.env);
  onTestFinished(db.close);
  const sql = "SELECT current_setting('idle_in_transaction_session_timeout') AS limit";
  expect([await inTransaction(db, (tx) => tx.query(sql)), await db.query(sql)]).toEqual([
    [{ limit: '8s' }],
    [{ limit: '0' }],
  ]);
});

test('doctor passes them, and names URLs that lead apart, a missing direct URL and a wrong Sentinel', async () => {
  const faultsWith = async (env) =>
    (await runWeir(['doctor'], { ...roles.env, ...env })).stdout.match(/(?<=^ {2}fault +)\S.*/gm) ?? [];
  expect(await faultsWith({})).toEqual([]);
  expect(await faultsWith({ WEIR_POSTGRES_URL: bouncer.url.replace(/\w+$/, 'template1') })).toEqual([
    'cannot reach the same database through the pooler: it leads to another',
  ]);
  expect(await faultsWith({ WEIR_POSTGRES_DIRECT_URL: undefined })).toContainEqual(
    expect.stringContaining('unsupported startup parameter'),
  );
  expect(await faultsWith({ WEIR_REDIS_SENTINEL_PASSWORD: 'wrong' })).toEqual([
    expect.stringMatching(/^cannot sign in: .*WRONGPASS/),
  ]);
});

test('the roles follow the Sentinel from a primary that has frozen, and closes no connection', async () => {
  process.kill(sentinel.primaryPid, 'SIGSTOP');
  onTestFinished(() => process.kill(sentinel.primaryPid, 'SIGCONT'));
  await eventually(() => weir.upload('/v1/cells', 'cell,lon,lat\na,120,30'));
  const promoted = sentinel.open(sentinel.ports.replica);
  onTestFinished(() => promoted.disconnect());
  expect((await promoted.role())[0]).toBe('master');
  await eventually(async () => expect(await ok(weir.admin.get('/readyz'))).toEqual({ status: 'ok' }));
});

test('with no Sentinel, a connection leaves a primary that has become a replica under its name', async () => {
  const own = await startSentinel();
  onTestFinished(own.stop);
  let port = own.ports.replica;
  const name = createServer((socket) => pipeline(socket, connectTo(port, '127.0.0.1'), socket, () => {}));
  await once(name.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void name.close());
  const url = String(
    Object.assign(new URL(own.env.WEIR_REDIS_URL), { host: `127.0.0.1:${name.address().port}` }),
  );
  const redis = new Redis(url, redisOptions({ WEIR_REDIS_URL: url }));
  onTestFinished(() => redis.disconnect());
  const write = () => redis.eval("return redis.call('INCR', KEYS[1])", 1, 'count');
  await redis.ping();
  port = own.ports.primary;
  await expect(write()).rejects.toThrow('READONLY');
  expect(await eventually(write, 10_000)).toBe(1);
});
