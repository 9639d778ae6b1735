/** What an operator with servers of its own does: check them, back them up, and recover. */
import { execFileSync } from 'node:child_process';
import { cpSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { Redis } from 'ioredis';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { readIdentity } from '../../infra/stack/identity.ts';
import { POSTGRES } from '../../infra/stack/programs.ts';
import { beside, provide } from '../../infra/stack/provide.ts';
import { openDatabase } from '../../shared/database/database.ts';
import { runWeir } from '../support/catalogue-cases.ts';
import { eventually } from '../support/eventually.ts';
import { connect, ok, withoutRepeats } from '../support/live.ts';
import { rolesOn } from '../support/roles.ts';
import { startServers } from '../support/servers.ts';

let servers, roles, directory, superuser;

const urlOf = (user, database) => {
  const url = Object.assign(new URL(servers.env.WEIR_POSTGRES_URL), { pathname: database });
  return String(user ? Object.assign(url, { username: user, password: user }) : url);
};

beforeAll(async () => {
  servers = await startServers();
  directory = dirname(servers.env.WEIR_STORAGE);
  superuser = openDatabase(servers.env.WEIR_POSTGRES_URL);
  for (const statement of [
    "CREATE ROLE owner LOGIN REPLICATION PASSWORD 'owner'",
    "CREATE ROLE guest LOGIN PASSWORD 'guest'",
    'CREATE DATABASE weir OWNER owner',
  ])
    await superuser.query(statement);
  const env = {
    WEIR_POSTGRES_URL: urlOf('owner', 'weir'),
    WEIR_SHARDS: '2',
    WEIR_CHECKPOINT_INTERVAL_MS: '500',
    WEIR_ARCHIVE_INTERVAL_MS: '300',
  };
  roles = await rolesOn(directory, { ...servers.env, ...env }, [
    'gateway',
    'matcher',
    'tag-loader',
    'archiver',
  ]);
});

afterAll(async () => {
  await roles?.stop();
  await superuser?.close();
  await servers?.stop();
});

describe('weir doctor', () => {
  const linesOf = ({ stdout }, grade) =>
    stdout
      .split('\n')
      .filter((line) => line.startsWith(`  ${grade} `))
      .map((line) => line.slice(11));

  test('passes servers that will do, warns of a single broker, and leaves nothing behind', async () => {
    const result = await runWeir(['doctor'], roles.env);
    expect([result.code, linesOf(result, 'fault')], result.stderr).toEqual([0, []]);
    expect(linesOf(result, 'warning')).toEqual([
      'default.replication.factor is 1',
      'offsets.topic.replication.factor is 1',
      'transaction.state.log.replication.factor is 1',
      'min.insync.replicas is 1',
      'max_slot_wal_keep_size is -1',
    ]);
    expect(await superuser.query('SELECT slot_name FROM pg_replication_slots')).toEqual([]);
  });

  test('names each missing right and wrong setting, and how to mend it', async () => {
    const redis = new Redis(servers.env.WEIR_REDIS_URL);
    await redis.config('SET', 'maxmemory-policy', 'allkeys-lru');
    writeFileSync(join(directory, 'file'), '');
    const { secrets } = readIdentity(join(directory, 'identity.json'));
    const result = await runWeir(['doctor'], {
      ...roles.env,
      WEIR_KAFKA_USERNAME: 'operator',
      WEIR_KAFKA_PASSWORD: secrets.kafkaOperator,
      WEIR_POSTGRES_URL: urlOf('guest', 'weir'),
      WEIR_STORAGE: join(directory, 'file'),
      WEIR_SESSION_TIMEOUT_MS: '500',
    });
    await redis.config('SET', 'maxmemory-policy', 'noeviction').finally(() => redis.disconnect());
    expect(result.code).toBe(1);
    expect(linesOf(result, 'fault').map((line) => line.split(':')[0])).toEqual([
      'group.min.session.timeout.ms is 1000',
      'cannot create a topic',
      'cannot grant and revoke',
      'cannot create tables and a publication',
      'cannot hold a replication slot',
      'cannot write, read, list and remove a file',
      'cannot write in the scratch folder',
    ]);
    expect(linesOf(result, 'warning')).toContain('maxmemory-policy is allkeys-lru');
    expect(result.stdout).toContain('ALTER ROLE guest REPLICATION;');
  });

  test('names a setting that is not valid', async () => {
    const result = await runWeir(['doctor'], { ...roles.env, WEIR_SESSION_TIMEOUT_MS: 'soon' });
    expect([result.code, linesOf(result, 'fault')]).toEqual([1, [expect.stringContaining('broke off')]]);
    expect(result.stdout).toContain('WEIR_SESSION_TIMEOUT_MS');
  });

  test('says which server refuses its password, and never shows one', async () => {
    const wrong = (url) => String(Object.assign(new URL(url), { password: 'hunter2' }));
    const result = await runWeir(['doctor'], {
      ...roles.env,
      WEIR_KAFKA_PASSWORD: 'hunter2',
      WEIR_POSTGRES_URL: wrong(roles.env.WEIR_POSTGRES_URL),
      WEIR_REDIS_URL: wrong(roles.env.WEIR_REDIS_URL),
    });
    expect(linesOf(result, 'fault')).toEqual(
      Array(3).fill(expect.stringMatching(/^cannot sign in: .*(password|credentials)/i)),
    );
    expect(result.stdout + result.stderr).not.toMatch(/hunter2|\n +at /);
  });
});

describe('a backup', () => {
  const T0 = Date.parse('2026-05-01T10:00:00Z');
  let weir, shop, matches, postgres, side;
  const send = (...events) =>
    weir.produce(
      'feed',
      0,
      events.map(([id, minute]) => ({ id, ts: T0 + minute * 60_000, cell: 'in' })),
    );
  const outline = (list) =>
    withoutRepeats(list)
      .map(({ subject, data }) => `${data.subscription} ${subject} ${data.tags.level}`)
      .sort();
  const recover = (...args) => runWeir(['recover', ...args], roles.env);

  beforeAll(async () => {
    postgres = await provide(POSTGRES, { signal: new AbortController().signal, report() {} });
    await roles.start();
    weir = await connect(roles);
    for (const name of ['feed', 'side', 'copy.side'])
      await weir.kafka.admin.ensureTopic({ name, partitions: 1 });
    await weir.upload('/v1/cells', 'cell,lon,lat\nin,120,30');
    await weir.upload('/v1/tag-sets/crm?key=id', 'id,level\nann,1\nbob,1\ncat,1');
    const source = {
      topics: ['feed'],
      subject: 'id',
      time: 'ts',
      timeFormat: 'epoch-ms',
      cell: 'cell',
      latenessSeconds: 0,
    };
    await ok(weir.admin.put('/v1/sources/feed', source));
    side = { ...source, topics: ['side'], cell: undefined, mirror: { topicPrefix: 'copy.' } };
    await ok(weir.admin.put('/v1/sources/side', side));
    for (const kind of ['event', 'dwell'])
      await ok(weir.admin.put(`/v1/scenarios/${kind}`, { source: 'feed', kind }));
    await weir.upload('/v1/opt-outs/list', 'subject\n13800000001');
    for (const id of ['leaver', 'rogue']) await weir.subscriber(id);
    shop = await weir.subscriber('shop');
    await ok(shop.put('/v1/fences/f', { cells: ['in'] }));
    const common = { channel: 'all', tags: ['level'] };
    matches = await shop.matches(
      await shop.subscribe(
        { id: 'stay', scenario: 'dwell', params: { fences: ['f'], seconds: 1800 }, ...common },
        { id: 'each', scenario: 'event', ...common },
      ),
    );
  });

  afterAll(() => weir?.close());

  test('of PostgreSQL and storage is restored under a Kafka that went on, and open visits survive', async () => {
    await send(['ann', 0]);
    await eventually(() => expect(outline(matches)).toEqual(['each ann 1']));
    const [dump, copy] = ['weir.dump', 'storage-copy'].map((name) => join(directory, name));
    execFileSync(beside(postgres, 'pg_dump'), [
      '--format=custom',
      '--file',
      dump,
      roles.env.WEIR_POSTGRES_URL,
    ]);
    await roles.stop(['archiver']);
    cpSync(roles.env.WEIR_STORAGE, copy, { recursive: true });

    await ok(shop.delete('/v1/subscriptions/each'));
    await shop.subscribe({ id: 'newer', scenario: 'event', channel: 'all' });
    await weir.upload('/v1/tag-sets/crm?key=id', 'id,level\nann,2\nbob,2\ncat,2');
    await ok(weir.admin.post('/v1/opt-outs', { subjects: ['bob'] }));
    await weir.upload('/v1/opt-outs/list', 'subject\n13800000001\n13800000002');
    await ok(weir.admin.patch('/v1/subscribers/rogue', { suspended: true }));
    await ok(weir.admin.delete('/v1/subscribers/leaver'));
    const newcomer = await weir.subscriber('newcomer');
    await newcomer.subscribe({ id: 'all', scenario: 'event' });
    await ok(weir.admin.post('/v1/subscribers/shop/secrets'));
    await shop.subscribe({ id: 'other', scenario: 'event', channel: 'other' });
    await ok(shop.delete('/v1/subscriptions/other'));
    await ok(weir.admin.put('/v1/sources/side', { ...side, readFrom: 'mirror' }));
    await weir.produce('copy.side', 0, [{ id: 'ann', ts: T0 }]);
    await weir.untilSettled('side', 1);
    expect((await recover()).stdout).toMatch(/nothing to do/);

    await roles.stop();
    await superuser.query('DROP DATABASE weir WITH (FORCE)');
    await superuser.query('CREATE DATABASE weir OWNER owner');
    execFileSync(beside(postgres, 'pg_restore'), [
      '--no-owner',
      '--exit-on-error',
      '--dbname',
      roles.env.WEIR_POSTGRES_URL,
      dump,
    ]);
    cpSync(copy, roles.env.WEIR_STORAGE, { recursive: true });
    await send(['bob', 10], ['13800000002', 15], ['cat', 20]);

    expect((await runWeir(['doctor'], roles.env)).stdout).toMatch(/fault +lacks change \d+, which Kafka has/);
    const lists = join(roles.env.WEIR_STORAGE, 'opt-out-list');
    renameSync(lists, `${lists}-aside`);
    expect(await recover()).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/LOSE +the newer opt-out list.*restore opt-out-list/s),
      stderr: expect.stringContaining('Storage lacks opt-out-list list, and'),
    });
    renameSync(`${lists}-aside`, lists);
    expect((await recover()).stdout.trim().replace(/ +/g, ' ').split('\n')).toEqual([
      expect.stringContaining('keep the 1 opt-outs'),
      'keep the newer opt-out list, of 2 subjects',
      'suspend subscriber leaver, which was suspended or deleted since',
      'suspend subscriber rogue, which was suspended or deleted since',
      'keep source side on the cluster that it moved to',
      'restore tag-set crm',
      'restore subscriber leaver',
      'restore subscription shop/each',
      'delete subscription shop/newer',
      'delete subscription newcomer/all',
      'delete subscriber newcomer',
      'reserve the id newcomer, and leave its topics to their retention',
      'close the topics of newcomer to User:subscriber.newcomer',
      'close the topics of shop to User:subscriber.shop.1 in 24 hours',
      'keep topic weir.out.shop.other',
      '',
      expect.stringContaining('Nothing was changed'),
    ]);
    expect(await recover('--yes')).toMatchObject({ code: 0, stderr: '' });
    expect((await recover()).stdout).toMatch(/nothing to do/);
    await roles.start(['gateway']);
    await roles.start(['matcher', 'tag-loader', 'archiver']);
    await shop.subscribe({ id: 'after', scenario: 'event', channel: 'all', tags: ['level'] });
    await weir.untilSettled('feed', 4);
    await send(['cat', 35]);
    await eventually(() =>
      expect(outline(matches)).toEqual(expect.arrayContaining(['after cat 1', 'each cat 1', 'stay ann 1'])),
    );
    expect(outline(matches).filter((line) => /bob|newer|2/.test(line))).toEqual([]);
  });

  test('leaves closed what was closed since', async () => {
    const check = await ok(weir.admin.post('/v1/opt-outs/checks', { subject: '13800000002' }));
    expect(check).toMatchObject({ listed: true });
    const isSuspended = async (id) => (await ok(weir.admin.get(`/v1/subscribers/${id}`))).suspended;
    expect(await Promise.all(['leaver', 'rogue', 'shop'].map(isSuspended))).toEqual([true, true, false]);
  });

  test('leaves a source that has moved where it is, and reads on', async () => {
    await weir.produce('copy.side', 0, [{ id: 'ann', ts: T0 + 60_000 }]);
    await weir.untilSettled('side', 2);
    expect(await ok(weir.admin.get('/v1/sources/side'))).toMatchObject({ readFrom: 'mirror' });
  });

  test('leaves no Kafka account or topic that Weir does not look after', async () => {
    const readers = async () =>
      (await weir.kafka.admin.listAcls({ resourceType: 'topic', pattern: 'prefixed' }))
        .filter(({ name }) => name.startsWith('weir.out.'))
        .map(({ principal }) => principal)
        .sort();
    await eventually(async () =>
      expect(await readers()).toEqual(['User:subscriber.shop', 'User:subscriber.shop.1']),
    );
    expect((await weir.admin.post('/v1/subscribers', { id: 'newcomer' })).status).toBe(409);
    await ok(shop.get('/v1/channels/other'));
    await ok(weir.admin.patch('/v1/subscribers/shop', { suspended: true }));
    await eventually(async () => expect(await readers()).toEqual([]));
    await ok(weir.admin.patch('/v1/subscribers/shop', { suspended: false }));
    await eventually(async () => expect(await readers()).toHaveLength(2));
  });

  test("makes Weir's topics again when Kafka has lost them, and the same events give the same ids", async () => {
    const before = withoutRepeats(matches).map(({ id }) => id);
    const rebuild = ['--rebuild-from', '2020-01-01T00:00:00Z', '--yes'];
    await roles.stop(['gateway', 'matcher']);
    expect(await recover(...rebuild)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('Stop every role'),
    });
    await roles.stop();
    await weir.kafka.admin.deleteTopics(
      (await weir.kafka.admin.listTopics()).filter((name) => /^weir\.(?!out)/.test(name)),
    );
    expect((await runWeir(['doctor'], roles.env)).stdout).toMatch(/fault +has rules, and Kafka has none/);
    expect(await recover()).toMatchObject({ code: 1, stderr: expect.stringContaining('--rebuild-from') });
    expect(await recover(...rebuild)).toMatchObject({ code: 0 });
    matches.length = 0;
    await roles.start();
    await send(['ann', 60]);
    await eventually(() => expect(outline(matches)).toContain('stay cat 1'));
    const stayOfAnn = matches.find(({ subject, data }) => subject === 'ann' && data.subscription === 'stay');
    expect(before).toContain(stayOfAnn.id);
    expect(matches.filter(({ subject }) => subject === 'bob')).toEqual([]);
    await shop.subscribe({ id: 'last', scenario: 'event' });
    const step = await eventually(async () => {
      const { decision } = await ok(shop.get('/v1/subscriptions/stay/explain?subject=cat'));
      expect(decision.step).not.toBe('archive-behind');
      return decision.step;
    });
    expect(step).toBe('delivered');
  });

  test('of storage that lacks tables in force has them named, and matching goes on once they are uploaded', async () => {
    await roles.stop();
    for (const folder of ['cells', 'tag-set'])
      rmSync(join(roles.env.WEIR_STORAGE, folder), { recursive: true });
    expect(await recover()).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('Storage lacks cells cells, tag-set crm, and'),
    });

    await roles.start(['gateway', 'tag-loader']);
    const tables = {
      '/v1/cells': 'cell,lon,lat\nin,120,30',
      '/v1/tag-sets/crm?key=id': 'id,level\nann,7\nbob,7\ncat,7',
    };
    for (const [path, table] of Object.entries(tables)) {
      const { job } = await ok(weir.admin.put(path, table));
      await eventually(async () =>
        expect(await ok(weir.admin.get(`/v1/jobs/${job}`))).toHaveProperty('result'),
      );
    }
    await roles.stop();
    expect(await recover('--rebuild-from', '2020-01-01T00:00:00Z', '--yes')).toMatchObject({ code: 0 });
    matches.length = 0;
    await roles.start();
    await eventually(() =>
      expect(outline(matches)).toEqual(expect.arrayContaining(['each ann 7', 'stay cat 7'])),
    );
  });
});
