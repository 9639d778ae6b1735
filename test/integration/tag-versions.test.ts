/** Loading as operators do it, on a cluster whose roles share nothing but its servers: the files are in S3. */

import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import dns from 'node:dns';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { Readable } from 'node:stream';
import { gzipSync } from 'node:zlib';
import { CreateMultipartUploadCommand, UploadPartCommand } from '@aws-sdk/client-s3';
import { execa } from 'execa';
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { sweepStorage } from '../../gateway/sync/jobs/sweep-storage.ts';
import { lastChangeNumber } from '../../shared/database/change-config.ts';
import { openDatabase } from '../../shared/database/database.ts';
import { decodeStatusRecord } from '../../shared/status/status-record.ts';
import { openStorage } from '../../shared/storage/open-store.ts';
import { TOPICS } from '../../shared/topics.ts';
import { eventually } from '../support/eventually.ts';
import { ADMIN, readConfigTopic, readPartition, SHARDS, startGateway } from '../support/gateway.ts';
import { connect, ok } from '../support/live.ts';
import { S3_DOMAIN, startS3 } from '../support/s3-server.ts';
import { startServers } from '../support/servers.ts';
import { buildWeir, WEIR_MAIN } from '../support/stack.ts';
import { describeVersionedBuckets } from './storage/versions.ts';

const folder = mkdtempSync(join(tmpdir(), 'weir-versions-'));
const roles = [];
let servers, s3, gateway, weir, admin, store, db, matches;

beforeAll(async () => {
  await buildWeir();
  s3 = await startS3('weir');
  servers = await startServers();
  const env = {
    ...servers.env,
    ...s3.env,
    WEIR_STORAGE: 's3://weir/cluster',
    WEIR_WATCH_ROOT: 's3://weir/inbox',
    WEIR_SCRATCH_DIR: join(folder, 'scratch'),
  };
  gateway = await startGateway(env);
  for (const [index, role] of ['tag-loader', 'matcher', 'matcher'].entries()) {
    const own = { WEIR_STATE_DIR: join(folder, `state-${index}`), WEIR_LOG_LEVEL: 'error' };
    roles.push(spawn(process.execPath, [WEIR_MAIN, role], { env: { ...env, ...own }, stdio: 'inherit' }));
  }
  store = await openStorage(env);
  db = openDatabase(env.WEIR_POSTGRES_URL);
  const kafka = {
    'bootstrap.servers': env.WEIR_KAFKA_BROKERS,
    'security.protocol': env.WEIR_KAFKA_SECURITY_PROTOCOL,
    'sasl.mechanism': env.WEIR_KAFKA_SASL_MECHANISM,
    'sasl.username': env.WEIR_KAFKA_USERNAME,
    'sasl.password': env.WEIR_KAFKA_PASSWORD,
  };
  weir = await connect({ info: () => ({ gatewayUrl: gateway.url, admin: ADMIN, kafka }) });
  admin = weir.admin;
});

afterAll(async () => {
  await Promise.all(roles.map((role) => role.kill('SIGKILL') && once(role, 'exit')));
  await Promise.all([weir?.close(), db?.close(), gateway?.stop()]);
  await Promise.all([servers?.stop(), s3?.stop()]);
  rmSync(folder, { recursive: true });
});

function save(name, content) {
  mkdirSync(dirname(join(folder, name)), { recursive: true });
  writeFileSync(join(folder, name), content);
}

const tagsCommand = (...args) =>
  execa(process.execPath, [WEIR_MAIN, 'tags', ...args, '--url', gateway.url], {
    env: { WEIR_ADMIN_CLIENT_SECRET: ADMIN.clientSecret },
    cwd: folder,
    reject: false,
  });

let probes = 0;

/** The tags that matchers now give subjects 1 to 4, as the subscription `id` sees them. */
async function liveTags(id = 'all', count = 4) {
  const probe = ++probes;
  await weir.produce(
    'calls',
    0,
    ['1', '2', '3', '4'].map((subject) => ({ subject, ts: Date.now(), probe })),
  );
  return eventually(() => {
    const found = matches.filter(({ data }) => data.event.probe === probe && data.subscription === id);
    expect(found).toHaveLength(count);
    return Object.fromEntries(found.map(({ subject, data }) => [subject, data.tags]));
  });
}

const versions = async () =>
  (await ok(admin.get('/v1/tag-sets/crm/versions'))).items.map(
    ({ version, mode, status }) => `${version} ${mode} ${status}`,
  );

describe('the store', () => {
  test('names its bucket in the host if it is told to, as some clouds require', async () => {
    const { lookup } = dns;
    const hosts = new Set();
    const spy = vi.spyOn(dns, 'lookup').mockImplementation((host, ...rest) => {
      if (host.endsWith(S3_DOMAIN)) hosts.add(host);
      return lookup(hosts.has(host) ? '127.0.0.1' : host, ...rest);
    });
    onTestFinished(() => spy.mockRestore());
    const settings = { ...s3.env, WEIR_STORAGE: 's3://weir/hosted' };
    const WEIR_S3_ENDPOINT = s3.env.WEIR_S3_ENDPOINT.replace('127.0.0.1', S3_DOMAIN);
    const hosted = await openStorage({ ...settings, WEIR_S3_ENDPOINT, WEIR_S3_ADDRESSING: 'virtual-host' });
    await hosted.put('uploads/a', Buffer.from('text'));
    expect(String(await (await openStorage(settings)).read('uploads/a'))).toBe('text');
    expect([String(await hosted.read('uploads/a')), await hosted.list('uploads')]).toMatchObject([
      'text',
      { length: 1 },
    ]);
    await hosted.remove('uploads/a');
    expect([await hosted.list('uploads'), [...hosts]]).toEqual([[], [`weir.${S3_DOMAIN}`]]);
  });

  const keysIn = async (name) => (await store.list(name)).map(({ key }) => key).sort();

  test('keeps, reads, lists and removes files, large ones too', async () => {
    const large = randomBytes(33 * 2 ** 20);
    await store.put('a/b/large', Readable.from([large]));
    await store.put('a/bc', Buffer.from('0123456789'));
    expect((await store.read('a/b/large')).equals(large)).toBe(true);
    expect(await store.size('a/b/large')).toBe(large.length);
    expect(String(await store.read('a/bc', { offset: 7, length: 3 }))).toBe('789');
    await expect(store.read('a/bc', { offset: 7, length: 4 })).rejects.toThrow('ends before byte 11');
    await store.remove('a/b');
    expect(await keysIn('a')).toEqual(['a/bc']);
  });

  test("keeps nothing of a write that fails, and finds what a dead writer's left", async () => {
    async function* failing() {
      yield Buffer.alloc(33 * 2 ** 20);
      throw new Error('cut short');
    }
    await expect(store.put('cut/file', Readable.from(failing()))).rejects.toThrow('cut short');
    expect(await keysIn('cut')).toEqual([]);

    const address = s3.bucket.addressOf('cluster/cut/dead');
    const { UploadId } = await s3.bucket.client.send(new CreateMultipartUploadCommand(address));
    await s3.bucket.client.send(new UploadPartCommand({ ...address, UploadId, PartNumber: 1, Body: 'half' }));
    expect(await keysIn('cut')).toEqual(['cut/dead']);
    await store.remove('cut/dead');
    expect(await keysIn('cut')).toEqual([]);
  });
});

describe('a tag set', () => {
  const first = {
    1: { age: 30, likes: ['golf', 'tea'] },
    2: { age: 40, likes: ['tea'] },
    3: { age: 50 },
    4: {},
  };

  test('is loaded from a folder of parts, and its lists are arrays to filters and in matches', async () => {
    save('parts/part-0.csv', 'id,age,likes\n1,30,golf|tea\n');
    save('parts/part-1.csv.gz', gzipSync('id,age,likes\n2,40,tea\n3,50,\n'));
    save('parts/_SUCCESS', '');
    expect(
      await tagsCommand('load', 'crm', 'parts', '--key', 'id', '--list', 'likes', '--separator', '|'),
    ).toMatchObject({
      exitCode: 0,
      stdout: 'Version 1 of crm is in force. Subjects: 3. Tags: 2.',
    });
    expect((await admin.post('/v1/tag-sets/crm/rollback')).body.detail).toBe(
      'this set has no previous version',
    );

    await weir.kafka.admin.ensureTopic({ name: 'calls', partitions: 1 });
    const source = {
      topics: ['calls'],
      subject: 'subject',
      time: 'ts',
      timeFormat: 'epoch-ms',
      latenessSeconds: 0,
    };
    await ok(admin.put('/v1/sources/calls', { ...source, fields: { probe: 'number' } }));
    const { matchSchema } = await ok(admin.put('/v1/scenarios/call', { source: 'calls', kind: 'event' }));
    expect(matchSchema.properties.data.properties.tags.properties.likes).toEqual({
      type: 'array',
      items: { type: 'string' },
    });
    const shop = await weir.subscriber('shop');
    const golfers = { id: 'golfers', scenario: 'call', filter: { tags: { likes: ['golf'] } } };
    expect(
      (await shop.post('/v1/subscriptions', { ...golfers, filter: { tags: { likes: [5] } } })).status,
    ).toBe(422);
    matches = await shop.matches(
      await shop.subscribe({ id: 'all', scenario: 'call', tags: ['age', 'likes'] }, golfers),
    );
    expect(await liveTags()).toEqual(first);
    expect(await liveTags('golfers', 1)).toEqual({ 1: {} });
  });

  test('is switched only after every shard has reported that it holds the new version', async () => {
    await weir.upload('/v1/tag-sets/crm?key=id', '{"id":1,"age":31,"likes":["tea"]}\n{"id":4,"age":9}');
    expect(await liveTags()).toEqual({ 1: { age: 31, likes: ['tea'] }, 2: {}, 3: {}, 4: { age: 9 } });

    const changes = (await readConfigTopic(weir.kafka)).flatMap(({ change }) => change ?? []);
    const [staged, switched, withdrawn] = changes.slice(-3);
    expect([staged, switched, withdrawn]).toMatchObject([
      { kind: 'next-tag-set', value: switched.value },
      { kind: 'tag-set', key: 'crm' },
      { kind: 'next-tag-set', key: staged.key, value: null },
    ]);
    const reports = await readPartition(weir.kafka, TOPICS.status, 0, (record) =>
      decodeStatusRecord(record.value()),
    );
    const beforeSwitch = reports.slice(
      0,
      reports.findIndex(({ configNumber }) => configNumber >= switched.number),
    );
    const ready = beforeSwitch.filter(({ preloads }) =>
      preloads?.some(({ key, isDone }) => key === staged.key && isDone),
    );
    expect(new Set(ready.map(({ shard }) => shard)).size).toBe(SHARDS);
  });

  test('is rolled back', async () => {
    expect((await tagsCommand('rollback', 'crm')).stdout).toContain('Version 1 of crm is in force');
    expect(await liveTags()).toEqual(first);
    expect(await versions()).toEqual(['2 replace previous', '1 replace current']);
    expect((await admin.post('/v1/tag-sets/crm/rollback?to=1')).body).toMatchObject({ code: 'conflict' });
  });

  test('is changed in part', async () => {
    for (const [mode, table] of [
      ['update', 'id,age\n1,32\n4,10\n'],
      ['delete', 'id\n3\n'],
    ]) {
      save('change.csv', table);
      expect((await tagsCommand('load', 'crm', 'change.csv', '--key', 'id', '--mode', mode)).exitCode).toBe(
        0,
      );
    }
    expect(await liveTags()).toEqual({ ...first, 1: { ...first[1], age: 32 }, 3: {}, 4: { age: 10 } });
    expect(await versions()).toEqual([
      '4 delete current',
      '3 update previous',
      '2 replace removed',
      '1 replace removed',
    ]);
  });

  test('keeps the files of two versions, and no more', async () => {
    await db.query("UPDATE stored_versions SET retired_at = retired_at - interval '1 hour'");
    await sweepStorage(db, store, await lastChangeNumber(db));
    expect(await store.list('tag-set')).toHaveLength(2 * SHARDS);
    expect(await db.query('SELECT FROM stored_versions')).toHaveLength(2);
  });

  test.each([
    [['crm', 'change.csv', '--key', 'phone'], 'Nothing changed: there is no column named "phone"'],
    [['other', 'change.csv', '--key', 'id', '--mode', 'update'], 'there is no tag set "other" yet'],
    [['crm', 'change.csv', '--key', 'id', '--encoding', 'klingon'], 'is not a known encoding'],
    [['crm', 'none.csv', '--key', 'id'], 'Cannot read the table'],
  ])('makes the command fail for %j', async (args, cause) => {
    expect(await tagsCommand('load', ...args)).toMatchObject({
      exitCode: 1,
      stderr: expect.stringContaining(cause),
    });
  });
});

describe('a watch', () => {
  const watch = () => ok(admin.get('/v1/tag-watches/crm'));
  const jobCount = async () => (await ok(admin.get('/v1/jobs'))).items.length;

  async function nextLook() {
    const nowMs = Date.now();
    await eventually(async () => expect(Date.parse((await watch()).lookedAt)).toBeGreaterThan(nowMs + 1000));
  }

  test('loads a delivery once, and only when it is complete', async () => {
    const jobs = await jobCount();
    await s3.put('inbox/crm/day 1/part-0.csv', 'id,age\n1,33\n');
    await ok(
      admin.put('/v1/tag-watches/crm', { location: 'crm', key: 'id', mode: 'update', everySeconds: 1 }),
    );
    await eventually(async () => expect((await watch()).waiting).toEqual(['day 1/part-0.csv']));
    expect(await jobCount()).toBe(jobs);

    await s3.put('inbox/crm/day 1/part-1.csv', 'id,age\n2,44\n');
    await s3.put('inbox/crm/day 1/_SUCCESS', '');
    await eventually(async () => {
      const { lastDelivery } = await watch();
      expect(lastDelivery.name).toBe('day 1');
      expect((await ok(admin.get(`/v1/jobs/${lastDelivery.job}`))).status).toBe('succeeded');
    });
    expect(await liveTags()).toMatchObject({ 1: { age: 33 }, 2: { age: 44 } });
    await nextLook();
    expect(await jobCount()).toBe(jobs + 1);
    expect((await admin.delete('/v1/tag-watches/crm')).status).toBe(204);
  });

  test.each(['../cluster', '/cluster', 'crm/../..', ''])('cannot name %j', async (location) => {
    const { body } = await admin.put('/v1/tag-watches/crm', { location, key: 'id' });
    expect(body).toMatchObject({ status: 422, errors: [{ path: 'location' }] });
  });
});

describeVersionedBuckets(() => ({ s3, weir, db, store }));
