import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { utimesSync } from 'node:fs';
import { request } from 'node:http';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { Redis } from 'ioredis';
import pg from 'pg';
import { afterAll, afterEach, beforeAll, describe, expect, test } from 'vitest';
import { sweepStorage } from '../../gateway/sync/jobs/sweep-storage.ts';
import { CellTable } from '../../shared/cells/cell-table.ts';
import { lastChangeNumber } from '../../shared/database/change-config.ts';
import { type Database, openDatabase } from '../../shared/database/database.ts';
import type { KafkaClient } from '../../shared/kafka/client.ts';
import type { Appender } from '../../shared/kafka/log.ts';
import { firstLayout } from '../../shared/layout.ts';
import { encodeStatusRecord } from '../../shared/status/status-record.ts';
import { openStore } from '../../shared/storage/open-store.ts';
import { shardHolding } from '../../shared/storage/shard-files.ts';
import type { Store } from '../../shared/storage/store.ts';
import { toSubjectKey } from '../../shared/subject.ts';
import { openTagShard } from '../../shared/tags/open-tag-shard.ts';
import { TOPICS } from '../../shared/topics.ts';
import { eventually } from '../support/eventually.ts';
import {
  ADMIN,
  openKafka,
  readConfigTopic,
  SHARDS,
  startGateway,
  startProxy,
  type TestGateway,
} from '../support/gateway.ts';
import { startServers, type TestServers } from '../support/servers.ts';
import { buildWeir, WEIR_MAIN } from '../support/stack.ts';

let servers: TestServers;
let gateway: TestGateway;
let admin: TestGateway['admin'];
let db: Database;
let store: Store;
let kafka: KafkaClient;
let appender: Appender;
const loaders = new Set();

function startLoader(env = {}) {
  const loader = spawn(process.execPath, [WEIR_MAIN, 'tag-loader'], {
    env: { ...process.env, ...servers.env, WEIR_LOG_LEVEL: 'error', ...env },
  });
  loader.output = '';
  for (const stream of [loader.stdout, loader.stderr]) stream.on('data', (text) => (loader.output += text));
  loaders.add(loader);
  return loader;
}

async function stopLoader(loader, signal) {
  loaders.delete(loader);
  loader.kill(signal);
  return (await once(loader, 'exit'))[0];
}

const stopLoaders = () => Promise.all([...loaders].map((loader) => stopLoader(loader, 'SIGKILL')));

beforeAll(async () => {
  [servers] = await Promise.all([startServers(), buildWeir()]);
  gateway = await startGateway(servers.env);
  admin = gateway.admin;
  db = openDatabase(servers.env.WEIR_POSTGRES_URL);
  store = openStore(servers.env.WEIR_STORAGE);
  kafka = openKafka(servers.env);
  appender = kafka.openAppender();
});

afterAll(async () => {
  await stopLoaders();
  await gateway?.stop();
  await Promise.all([db?.close(), kafka?.close()]);
  await servers?.stop();
});

/** Under the content type that curl sends by default. */
async function upload(path, body) {
  const answer = await admin.put(path, body, { 'content-type': 'application/x-www-form-urlencoded' });
  expect(answer).toMatchObject({ status: 202 });
  return answer.body.job;
}

const jobOf = async (id) => (await admin.get(`/v1/jobs/${id}`)).body;

/** Waits until the loader is done with it. No matcher runs here, so it has not succeeded yet. */
function settled(id) {
  return eventually(async () => {
    const job = await jobOf(id);
    expect(job.result ?? job.error).toBeDefined();
    return job;
  });
}

const load = async (path, body) => settled(await upload(path, body));
const keysIn = async (folder) => (await store.list(folder)).map(({ key }) => key);
const filesOf = async (attempt) => (await keysIn('tag-set')).filter((key) => key.includes(attempt));

/** The values that matchers are sent for an entity, oldest first. */
async function published(kind, key) {
  const last = await lastChangeNumber(db);
  return eventually(async () => {
    const changes = (await readConfigTopic(kafka)).flatMap(({ change }) => change ?? []);
    expect(changes.at(-1).number).toBeGreaterThanOrEqual(last);
    return changes.filter((change) => change.kind === kind && change.key === key).map(({ value }) => value);
  });
}

async function tagIn(set, subject, name) {
  const key = toSubjectKey(subject);
  const shard = await openTagShard(store, set.directory, shardHolding(key, firstLayout(SHARDS)));
  await shard.keepColumns([name]);
  return shard.column(name).valueAt(shard.rowOf(key));
}

/** The tag of subject 1 in each version of a set, which is named after its one tag. */
async function history(name) {
  return Promise.all((await published('tag-set', name)).map((set) => tagIn(set, '1', name)));
}

const uploadValue = (name, value) => upload(`/v1/tag-sets/${name}?key=id`, `id,${name}\n1,${value}\n`);

function report(shard, configNumber) {
  const record = { type: 'shard', shard, configNumber, checkpointedConfigNumber: 0, sources: [] };
  return appender.append(TOPICS.status, 0, [encodeStatusRecord(record)]);
}

describe('loading', () => {
  beforeAll(() => void startLoader());
  afterAll(stopLoaders);

  test('a tag set reaches its shards, and succeeds only once every shard has it', async () => {
    const table = 'MSISDN,age,segment,zip\n13900000001,37,gold,310000\n0571,,浙江,\n';
    const job = await load('/v1/tag-sets/crm?key=msisdn&text=zip', gzipSync(table));
    expect(job).toMatchObject({ status: 'running', progress: 1, result: { subjects: 2, tags: 3 } });
    const [set] = await published('tag-set', 'crm');
    expect(await tagIn(set, '13900000001', 'age')).toBe(37);
    expect(await tagIn(set, '13900000001', 'zip')).toBe('310000');
    expect(await tagIn(set, '0571', 'segment')).toBe('浙江');

    const change = await lastChangeNumber(db);
    await report(0, change);
    await report(1, change - 1);
    expect((await jobOf(job.id)).status).toBe('running');
    await report(1, change);
    await eventually(async () => expect((await jobOf(job.id)).status).toBe('succeeded'));
    expect((await admin.get('/v1/tag-sets')).body.items).toMatchObject([
      { id: 'crm', subjects: 2, job: job.id },
    ]);
    await eventually(async () => expect(await keysIn('uploads')).toEqual([]));
  });

  test('a subscriber sees the tags that it is granted, and nothing else of this', async () => {
    const shop = await gateway.subscriber('shop', { tags: ['segment', 'later'] });
    expect((await shop.get('/v1/tags')).body).toEqual({
      items: [{ name: 'segment', type: 'string' }],
      next: null,
    });
    expect((await shop.get('/v1/jobs')).body.items).toEqual([]);
    for (const path of ['/v1/tag-sets', '/v1/cells']) expect((await shop.get(path)).status).toBe(403);
    const first = (await admin.get('/v1/tags?limit=2')).body;
    const second = (await admin.get(`/v1/tags?cursor=${first.next}`)).body;
    expect([...first.items, ...second.items].map(({ name }) => name)).toEqual(['age', 'segment', 'zip']);
  });

  test('a cell table is loaded, listed and deleted', async () => {
    const job = await load('/v1/cells?cell=eci&lon=x&lat=y', 'eci;x;y\n07;120,5;30,25\nb;121;31\n');
    expect(job.result).toMatchObject({ cells: 2 });
    const [{ file }] = await published('cells', 'cells');
    expect(CellTable.decode(await store.read(file)).indexOf('b')).toBe(1);
    const first = (await admin.get('/v1/cells?limit=1')).body;
    expect(first.items).toEqual([{ id: '07', lon: 120.5, lat: 30.25 }]);
    expect((await admin.get(`/v1/cells?cursor=${first.next}`)).body).toMatchObject({
      items: [{ id: 'b' }],
      next: null,
    });

    expect((await load('/v1/cells', 'cell,lon,lat\nb,31,121\n')).error).toContain('swapped');
    expect((await admin.get('/v1/cells/b')).body).toEqual({ id: 'b', lon: 121, lat: 31 });
    expect((await admin.delete('/v1/cells')).status).toBe(204);
    expect((await admin.get('/v1/cells/b')).status).toBe(404);
  });

  test('a cell table may neither shrink by over half nor empty a fence in use, unless it is forced', async () => {
    const table = (...lons) => `lac,ci,lon,lat\n${lons.map((lon) => `5,${lon},${lon},40`).join('\n')}`;
    await admin.put('/v1/sources/net', { topics: ['net'], subject: 'id', time: 'ts', cell: ['lac', 'ci'] });
    await admin.put('/v1/scenarios/arrive', { source: 'net', kind: 'enter' });
    await load('/v1/cells', table(1, 2, 3, 4, 5));
    expect((await admin.get('/v1/cells/5-3')).body).toMatchObject({ lon: 3 });
    const town = await gateway.subscriber('town', { scenarios: '*' });
    for (const [id, lon] of Object.entries({ river: 1, unused: 2, sea: 9 })) {
      await town.put(`/v1/fences/${id}`, { circle: { lon, lat: 40, radiusMeters: 100 } });
    }
    const flood = { id: 'flood', scenario: 'arrive', params: { fences: ['river', 'sea'] } };
    expect((await town.post('/v1/subscriptions', flood)).status).toBe(201);

    expect((await load('/v1/cells', table(1, 2))).error).toMatch(/from 5 cells to 2.*force=true/);
    expect((await load('/v1/cells', table(3, 4, 5))).error).toMatch(
      /^the fence "river" of "town", in use.*force=true/,
    );
    expect((await town.get('/v1/fences/river')).body.cellCount).toBe(1);
    expect((await load('/v1/cells', table(1, 4, 5))).result).toEqual({ cells: 3, warnings: [] });
    expect((await load('/v1/cells?force=true', table(5))).result.warnings).toEqual([
      expect.stringContaining('"river"'),
    ]);

    expect((await admin.post('/v1/cells/rollback')).status).toBe(204);
    expect((await admin.post('/v1/cells/rollback')).body).toMatchObject({
      status: 409,
      detail: expect.stringContaining('"river"'),
    });
    expect((await admin.post('/v1/cells/rollback?force=true')).status).toBe(204);
    expect((await town.get('/v1/fences/river')).body.cellCount).toBe(0);
    expect((await load('/v1/cells', table(6))).result.warnings).toEqual([
      expect.stringContaining('such as "5-5"'),
    ]);
  });

  test('a table with no rows, or a column cut short, is not loaded unseen', async () => {
    const path = '/v1/tag-sets/scores?key=id';
    const patch = async (query, table) =>
      settled((await admin.patch(`${path}${query}`, table, { 'content-type': 'text/csv' })).body.job);
    expect((await load(path, 'id,score\n')).error).toContain('no rows');
    await load(path, 'id,score,vip\n1,1,y\n2,2,\n03,3,');
    expect((await load(path, 'id,score,vip\n1,1,y\n2,2,\n3,3,')).error).toContain('"03" would become "3"');
    expect((await patch('&mode=delete', 'id\n3')).result.warnings).toEqual([
      expect.stringContaining('none of'),
    ]);
    expect((await patch('&mode=update', 'id,score\n')).result.warnings).toEqual([
      expect.stringContaining('no rows'),
    ]);
    expect((await patch('&mode=columns', 'id,score\n1,9')).error).toContain(
      '"score" would shrink from 3 values to 1',
    );
    expect((await patch('&mode=columns', 'id,vip\n2,y')).error).toBeUndefined();
    expect((await patch('&mode=columns&force=true', 'id,score\n1,9')).error).toBeUndefined();
    expect((await admin.delete('/v1/tag-sets/scores')).status).toBe(204);
  });

  test('a refused table leaves the old version in force, and no file behind', async () => {
    await load('/v1/tag-sets/plans?key=id', 'id,plan\n1,a\n2,a\n3,a\n');
    const files = await keysIn('tag-set');
    for (const [table, cause] of [
      ['id,plan\n1,b\n2\n', 'line 3 has 1 field'],
      ['id,plan\n1,b\n2,b\n2,c\n', 'line 4 repeats the subject "2"'],
      ['id,plan,age\n1,b,1\n2,b,2\n', 'the tag "age" belongs to the set "crm"'],
      ['id,plan\n1,b\n', 'would shrink from 3 subjects to 1'],
    ]) {
      const job = await load('/v1/tag-sets/plans?key=id', table);
      expect(job).toMatchObject({ status: 'failed', error: expect.stringContaining(cause) });
    }
    expect(await published('tag-set', 'plans')).toHaveLength(1);
    await eventually(async () =>
      expect([await keysIn('tag-set'), await keysIn('uploads')]).toEqual([files, []]),
    );
    expect((await load('/v1/tag-sets/plans?key=id&force=true', 'id,plan\n1,b\n')).result.subjects).toBe(1);
  });

  test('a tag in use cannot vanish or change its type', async () => {
    const names = ['filtered', 'shown', 'limit', 'scenario', 'scope', 'unused'];
    const reload = (columns, valueOfTag = () => 1) =>
      load('/v1/tag-sets/used?key=id', `id,${columns}\n1,${columns.map(valueOfTag)}\n`);
    await reload(names);
    const source = { topics: ['usage'], subject: 'id', time: 'ts', fields: { bytes: 'number' } };
    await admin.put('/v1/sources/usage', source);
    const scenario = { source: 'usage', kind: 'total', field: 'bytes', period: 'day' };
    await admin.put('/v1/scenarios/cap', { ...scenario, filter: { 'tags.scenario': [1] } });
    const bank = await gateway.subscriber('bank', {
      scenarios: '*',
      tags: '*',
      scope: { tags: { scope: [1] } },
    });
    const subscription = await bank.post('/v1/subscriptions', {
      id: 'near-cap',
      scenario: 'cap',
      params: { value: { tag: 'limit' } },
      filter: { $or: [{ tags: { filtered: [1] } }, { event: { bytes: [1] } }] },
      tags: ['shown'],
    });
    expect(subscription.status).toBe(201);

    for (const name of names.slice(0, -1)) {
      const { error } = await reload(names.filter((other) => other !== name));
      expect(error).toMatch(new RegExp(`the tag "${name}" is used by .* has no such column`));
    }
    const retyped = await reload(names, (name) => (name === 'limit' ? 'high' : 1));
    expect(retyped.error).toContain('the subscription "near-cap" of "bank", and would become text');
    expect((await reload(names, (name) => (name === 'filtered' ? 'NULL' : 1))).error).toMatch(
      /the tag "filtered" is used by .* would lose every value.*force=true/,
    );
    const emptied = await load('/v1/tag-sets/used?key=id&force=true', `id,${names.slice(0, -1)}\n1,,,,,`);
    expect(emptied.result).toMatchObject({ tags: 5 });
    expect((await admin.delete('/v1/tag-sets/used')).body).toMatchObject({ status: 409, code: 'in-use' });
    expect((await admin.delete('/v1/tag-sets/plans')).status).toBe(204);
    expect((await admin.get('/v1/tag-sets/plans')).status).toBe(404);
    expect((await published('tag-set', 'plans')).at(-1)).toBeNull();
  });

  test('a staged version is withdrawn when its job is cancelled, and never put in force', async () => {
    const before = await published('tag-set', 'used');
    const job = await upload(
      '/v1/tag-sets/used?key=id',
      'id,filtered,shown,limit,scenario,scope\n1,2,2,2,2,2',
    );
    await eventually(async () => expect(await published('next-tag-set', `${job}-1`)).toHaveLength(1));
    expect((await admin.delete(`/v1/jobs/${job}`)).status).toBe(204);
    await eventually(async () => expect((await published('next-tag-set', `${job}-1`)).at(-1)).toBeNull());
    expect(await published('tag-set', 'used')).toEqual(before);
    await eventually(async () => expect(await filesOf(`${job}-1`)).toEqual([]));
  });

  test('a file is taken under any content type, as OpenAPI says', async () => {
    for (const type of ['application/json', 'text/csv; charset=utf-8', undefined]) {
      const file = Buffer.from('{"id":1,"typed":1}\n{"id":2}\n');
      const answer = await admin.put('/v1/tag-sets/typed?key=id', file, type && { 'content-type': type });
      expect((await settled(answer.body.job)).result).toMatchObject({ subjects: 2 });
    }
    const { paths } = (await admin.get('/openapi.json')).body;
    expect(paths['/v1/cells'].put.requestBody.content).toHaveProperty('application/octet-stream');
  });

  test('a bad request is refused at once, naming the field', async () => {
    for (const [path, body, field] of [
      ['/v1/tag-sets/a', 'id,a', 'key'],
      ['/v1/tag-sets/a?key=id&encoding=klingon', 'id,a', 'encoding'],
      ['/v1/tag-sets/a?key=id&text=a&number=a', 'id,a', 'number'],
      ['/v1/cells?lon=x&lon=y', 'cell,lon,lat', 'lon'],
      ['/v1/cells?crs=utm', 'cell,lon,lat', 'crs'],
      ['/v1/cells', '', ''],
    ]) {
      expect((await admin.put(path, body)).body).toMatchObject({ status: 422, errors: [{ path: field }] });
    }
    expect((await admin.get('/v1/jobs?cursor=x')).status).toBe(422);
    expect((await admin.get('/v1/jobs/none')).status).toBe(404);
  });

  test('an upload that is too large or cut short makes no job', async () => {
    const form = {
      grant_type: 'client_credentials',
      client_id: ADMIN.clientId,
      client_secret: ADMIN.clientSecret,
    };
    const token = await fetch(`${gateway.url}/v1/token`, { method: 'POST', body: new URLSearchParams(form) });
    const authorization = `Bearer ${(await token.json()).access_token}`;
    function begin(bytes) {
      const headers = { authorization, 'content-length': bytes };
      const started = request(`${gateway.url}/v1/cells`, { method: 'PUT', headers }).on('error', () => {});
      started.write('cell,lon,lat\n1,2,3\n');
      return started;
    }
    const jobs = (await admin.get('/v1/jobs')).body;
    expect((await once(begin(2 ** 32), 'response'))[0].statusCode).toBe(413);

    const cut = begin(1000);
    await eventually(async () => expect(await keysIn('uploads')).toHaveLength(1));
    cut.destroy();
    await eventually(async () => expect(await keysIn('uploads')).toEqual([]));
    expect((await admin.get('/v1/jobs')).body).toEqual(jobs);
  });
});

describe('faults', () => {
  afterEach(stopLoaders);

  /** Starts a loader, and keeps it between writing a job's files and putting them in force. */
  async function holdAtSwitch(id) {
    const lock = new pg.Client(servers.env.WEIR_POSTGRES_URL).on('error', () => {});
    await lock.connect();
    await lock.query('BEGIN; SELECT FROM config_counter FOR UPDATE');
    const loader = startLoader();
    await eventually(async () => expect(await jobOf(id)).toMatchObject({ status: 'running', progress: 1 }));
    return { loader, release: () => lock.end() };
  }

  test('jobs outlive a flushed Redis, and take effect in the order accepted', async () => {
    const jobs = [];
    for (const value of [1, 2, 3, 4]) jobs.push(await uploadValue('ordered', value));
    expect((await admin.delete('/v1/tag-sets/ordered')).body).toMatchObject({
      status: 409,
      code: 'conflict',
    });
    expect((await admin.delete(`/v1/jobs/${jobs[2]}`)).status).toBe(204);
    const redis = new Redis(servers.env.WEIR_REDIS_URL);
    await eventually(async () => expect(await redis.llen('weir:tag-set:wait')).toBeGreaterThanOrEqual(4));
    await redis.flushall().finally(() => redis.disconnect());
    startLoader();
    startLoader();
    await settled(jobs[3]);
    expect(await history('ordered')).toEqual([1, 2, 4]);
    const newest = (await admin.get('/v1/jobs?limit=2')).body;
    expect(newest.items.map(({ id }) => id)).toEqual([jobs[3], jobs[1]]);
    expect((await admin.get(`/v1/jobs?cursor=${newest.next}`)).body.items[0].id).toBe(jobs[0]);
  });

  test("a killed loader's job runs again, before the one behind it", async () => {
    const jobs = [await uploadValue('killed', 1), await uploadValue('killed', 2)];
    const { loader, release } = await holdAtSwitch(jobs[0]);
    await stopLoader(loader, 'SIGKILL');
    await release();
    expect(await history('killed')).toEqual([]);
    startLoader();
    await settled(jobs[1]);
    expect(await history('killed')).toEqual([1, 2]);
    expect((await jobOf(jobs[0])).attempts).toBe(2);
    expect(await filesOf(`${jobs[0]}-1`)).toEqual([]);
  });

  test('a frozen loader that wakes after it was replaced changes nothing', async () => {
    const jobs = [await uploadValue('frozen', 1), await uploadValue('frozen', 2)];
    const { loader, release } = await holdAtSwitch(jobs[0]);
    loader.kill('SIGSTOP');
    await release();
    const other = startLoader();
    await settled(jobs[1]);
    await stopLoader(other, 'SIGTERM');
    loader.kill('SIGCONT');
    // It takes one job at a time, so it has finished with the old one once it has done this.
    await settled(await uploadValue('frozen', 3));
    expect(await history('frozen')).toEqual([1, 2, 3]);
  });

  test('a loader works on through restarts of PostgreSQL and Redis, and stops cleanly', async () => {
    const job = await uploadValue('restarted', 1);
    const { loader, release } = await holdAtSwitch(job);
    await Promise.all([servers.restart('postgres'), servers.restart('redis')]);
    await release();
    expect((await settled(job)).attempts).toBe(1);
    await settled(await uploadValue('restarted', 2));
    expect(await history('restarted')).toEqual([1, 2]);
    expect(await stopLoader(loader, 'SIGTERM')).toBe(0);
  });

  test('both roles start, take a job and stop while Redis is away', async () => {
    const redis = await startProxy(servers.env.WEIR_REDIS_URL);
    redis.cut();
    const env = { ...servers.env, WEIR_REDIS_URL: redis.url };
    const loader = startLoader({ ...env, WEIR_LOG_LEVEL: 'warn' });
    const complaint = eventually(() =>
      expect(loader.output).toContain('could not queue the jobs that are due'),
    );
    const second = await startGateway(env);
    try {
      const answer = await second.admin.put('/v1/tag-sets/away?key=id', 'id,away\n1,1\n');
      expect(answer.status).toBe(202);
      await complaint;
      redis.restore();
      await settled(answer.body.job);
      redis.cut();
      expect(await stopLoader(loader, 'SIGTERM')).toBe(0);
    } finally {
      await second.stop();
      redis.close();
    }
  });

  test('a loader that is told to stop hands its job back', async () => {
    const rows = Array.from({ length: 1_000_000 }, (_, i) => `${i},${i}\n`);
    const job = await upload('/v1/tag-sets/large?key=id', `id,large\n${rows.join('')}`);
    const loader = startLoader();
    await eventually(async () => expect((await jobOf(job)).status).toBe('running'));
    expect(await stopLoader(loader, 'SIGTERM')).toBe(0);
    expect((await jobOf(job)).status).toBe('queued');
    startLoader();
    expect(await settled(job)).toMatchObject({ attempts: 2, result: { subjects: 1_000_000 } });
  });

  test('a job that cannot run fails in the end, and lets the next one through', async () => {
    const jobs = [await uploadValue('lost', 1), await uploadValue('lost', 2)];
    await store.remove(`uploads/${jobs[0]}`);
    startLoader();
    await settled(jobs[1]);
    expect((await jobOf(jobs[0])).error).toMatch(/failed 5 times.*ENOENT/);
    expect(await history('lost')).toEqual([2]);
  });
});

test('the version before the previous one stays until every shard has checkpointed past it', async () => {
  startLoader();
  await settled(await uploadValue('swept', 1));
  await settled(await uploadValue('swept', 2));
  await settled(await uploadValue('swept', 3));
  await stopLoaders();
  const change = await lastChangeNumber(db);
  const [old, previous, current] = await published('tag-set', 'swept');
  const waiting = await uploadValue('swept', 4);
  await store.put('uploads/orphan', Buffer.from('x'));
  for (const key of await keysIn('uploads')) utimesSync(join(servers.env.WEIR_STORAGE, key), 0, 0);
  await store.put('uploads/arriving', Buffer.from('x'));
  await db.query("UPDATE stored_versions SET retired_at = retired_at - interval '1 hour'");

  await sweepStorage(db, store, change - 1);
  expect(await tagIn(old, '1', 'swept')).toBe(1);
  await sweepStorage(db, store, change);
  expect(await keysIn(old.directory)).toEqual([]);
  expect(await tagIn(previous, '1', 'swept')).toBe(2);
  expect(await tagIn(current, '1', 'swept')).toBe(3);
  expect((await keysIn('uploads')).sort()).toEqual(['uploads/arriving', `uploads/${waiting}`].sort());
});
