import { execFileSync } from 'node:child_process';
import { existsSync, mkdtempSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Redis } from 'ioredis';
import pg from 'pg';
import { pino } from 'pino';
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { readIdentity } from '../../infra/stack/identity.ts';
import { connectionFromProperties, KafkaClient } from '../../shared/kafka/client.ts';
import { startStack, type TestStack } from '../support/stack.ts';

// A 0700 folder, which as root the account that runs PostgreSQL cannot enter.
const directory = mkdtempSync(join(tmpdir(), 'weir-stack-'));
const PATIENCE = { timeout: 90_000, interval: 100 };
const RECORD = { key: 'key', value: 'kept' };
let stack: TestStack;

beforeAll(async () => {
  stack = await startStack({ directory, shards: 2 });
});

afterAll(async () => {
  await stack?.stop();
  rmSync(directory, { recursive: true, force: true });
});

const identity = () => readIdentity(join(directory, 'identity.json'));

function kafka(overrides = {}) {
  const connection = connectionFromProperties({ ...stack.info().kafka, ...overrides });
  const client = new KafkaClient(connection, 'test', pino({ level: 'silent' }));
  onTestFinished(() => client.close());
  return client;
}

async function readValues(topic) {
  const values = [];
  (await kafka().openReader().read(topic, 0, 0)).forEach((record) => {
    values.push(String(record.value()));
  });
  return values;
}

async function sql(text, connectionString = stack.env.WEIR_POSTGRES_URL) {
  const client = new pg.Client({ connectionString }).on('error', () => {});
  await client.connect();
  return (await client.query(text).finally(() => client.end())).rows;
}

async function redis(args, url = stack.env.WEIR_REDIS_URL) {
  const client = new Redis(url, { protocol: 2, enableReadyCheck: false, retryStrategy: () => null }).on(
    'error',
    () => {},
  );
  return client.call(...args).finally(() => client.disconnect());
}

function processes() {
  const table = execFileSync('ps', ['-A', '-ww', '-o', 'pid=,ppid=,stat=,args='], { encoding: 'utf8' });
  return table
    .trim()
    .split('\n')
    .map((line) => line.trim().split(/\s+/))
    .filter(([, , state]) => !state.startsWith('Z'))
    .map(([pid, parent, , ...args]) => ({ pid: Number(pid), parent: Number(parent), args: args.join(' ') }));
}

function descendants(pid, all = processes()) {
  return all
    .filter(({ parent }) => parent === pid)
    .flatMap((child) => [child, ...descendants(child.pid, all)]);
}

function survivors(before) {
  return processes().filter(({ pid }) => before.some((earlier) => earlier.pid === pid));
}

async function expectDataKept() {
  expect(await readValues('events')).toEqual(['kept']);
  expect(await sql('SELECT note FROM kept')).toEqual([{ note: 'kept' }]);
  expect(await redis(['GET', 'kept'])).toBe('kept');
  expect((await fetch(`${stack.info().gatewayUrl}/openapi.json`)).status).toBe(200);
}

test('stack.json names every child, and secrets are neither readable by others nor on a command line', () => {
  const counts = Object.entries(stack.info().pids).map(([name, pids]) => `${name} ${pids.length}`);
  expect(counts).toEqual([
    'kafka 1',
    'postgres 1',
    'redis 1',
    'gateway 1',
    'matcher 2',
    'tag-loader 1',
    'archiver 1',
  ]);
  for (const name of ['stack.json', 'settings.json', 'identity.json', 'kafka/server.properties']) {
    expect(statSync(join(directory, name)).mode & 0o777, name).toBe(0o600);
  }
  const commandLines = JSON.stringify(descendants(stack.pid));
  expect(commandLines).toContain('kafka.Kafka');
  for (const secret of Object.values(identity().secrets)) expect(commandLines).not.toContain(secret);
});

test('Kafka refuses anonymous clients and wrong passwords, on both listeners', async () => {
  const anonymous = { 'security.protocol': 'PLAINTEXT' };
  const wrong = { 'sasl.username': 'weir', 'sasl.password': 'wrong' };
  const controller = {
    'bootstrap.servers': `127.0.0.1:${identity().ports.kafkaController}`,
    'sasl.mechanism': 'PLAIN',
  };

  expect(await kafka().admin.listTopics()).toContain('weir.config');
  for (const listener of [{}, controller]) {
    await expect(kafka({ ...listener, ...wrong }).admin.listTopics()).rejects.toThrow(
      /authentication failed/i,
    );
    await expect(kafka({ ...listener, ...anonymous }).admin.listTopics()).rejects.toThrow(/closed/i);
  }
});

test('PostgreSQL and Redis need their passwords, and are set up for Weir', async () => {
  const wrongPassword = Object.assign(new URL(stack.env.WEIR_POSTGRES_URL), { password: 'wrong' }).href;
  const noPassword = `redis://${new URL(stack.env.WEIR_REDIS_URL).host}`;
  await expect(sql('SELECT 1', wrongPassword)).rejects.toThrow('password');
  await expect(redis(['GET', 'kept'], noPassword)).rejects.toThrow('NOAUTH');
  expect(await sql('SHOW wal_level')).toEqual([{ wal_level: 'logical' }]);
  expect(await redis(['CONFIG', 'GET', 'maxmemory-policy'])).toContain('noeviction');
});

test('the operator manages source topics, groups and transactions', async () => {
  const client = kafka();
  await client.admin.ensureTopic({ name: 'scratch', partitions: 1 });
  await client.admin.addPartitions('scratch', 2);
  await (await client.openFencedWriter('loader', 'scratch', 0)).commit([RECORD]);
  await vi.waitFor(async () => expect(await readValues('scratch')).toEqual(['kept']), PATIENCE);
  await client.admin.commitGroupOffsets('reader', [{ topic: 'scratch', partition: 0, offset: 1 }]);
  expect(await client.admin.groupOffsets('reader', 'scratch')).toEqual(new Map([[0, 1]]));
  expect(await client.admin.listAcls('User:operator')).not.toEqual([]);
  await client.admin.deleteTopics(['scratch']);

  await expect(client.openAppender().append('scratch', 0, [RECORD])).rejects.toThrow('scratch');
  expect(await client.admin.listTopics()).not.toContain('scratch');
});

test("the operator can read Weir's topics, but not its secrets, nor change them or grant itself more", async () => {
  const client = kafka();
  const denied = 'AUTHORIZATION_FAILED';
  await expect(client.openReader().read('weir.dead-letters', 0, 0)).resolves.toHaveProperty('nextOffset');
  await expect(client.openReader().read('weir.config', 0, 0)).rejects.toThrow(denied);
  await expect(client.openAppender().append('weir.config', 0, [RECORD])).rejects.toThrow(denied);
  await expect(client.admin.deleteTopics(['weir.config'])).rejects.toThrow(denied);
  await expect(client.admin.addPartitions('weir.config', 9)).rejects.toThrow(denied);
  await expect(client.admin.ensureTopic({ name: 'weir.out.a.b', partitions: 1 })).rejects.toThrow(denied);
  await expect(client.admin.removeAcls('User:operator')).rejects.toThrow(denied);
  await expect(client.admin.setScramPassword('weir', 'mine')).rejects.toThrow(denied);
});

test('a second stack in the same directory is refused, and the first is untouched', async () => {
  const before = stack.info();
  await expect(startStack({ directory })).rejects.toThrow('already running');
  expect(stack.info()).toEqual(before);
});

test('every killed child is started again with its data, and stack.json follows', async () => {
  const client = kafka();
  await client.admin.ensureTopic({ name: 'events', partitions: 1 });
  await client.openAppender().append('events', 0, [RECORD]);
  await sql("CREATE TABLE kept AS SELECT 'kept' AS note");
  await redis(['SET', 'kept', 'kept']);
  // A backend that is computing does not notice its server's death, and would block the next one.
  const busy = sql("DO $$ BEGIN WHILE clock_timestamp() < now() + '2 min' LOOP END LOOP; END $$").catch(
    () => 'ended',
  );
  await vi.waitFor(async () => {
    expect(await sql("SELECT FROM pg_stat_activity WHERE query LIKE 'DO $$ BEGIN WHILE%'")).toHaveLength(1);
  }, PATIENCE);

  const killed = Object.values(stack.info().pids).flat();
  for (const pid of killed) process.kill(pid, 'SIGKILL');

  await vi.waitFor(async () => {
    const pids = Object.values(stack.info().pids).flat();
    expect(pids.filter((pid) => !killed.includes(pid))).toHaveLength(killed.length);
    expect(descendants(stack.pid).map(({ pid }) => pid)).toEqual(expect.arrayContaining(pids));
    await expectDataKept();
  }, PATIENCE);
  expect(await busy).toBe('ended');
});

test('SIGINT leaves no process, and the next start has the same data and addresses', async () => {
  const before = { info: stack.info(), processes: descendants(stack.pid) };
  expect(await stack.stop('SIGINT')).toBe(0);
  expect(survivors(before.processes)).toEqual([]);
  expect(existsSync(join(directory, 'stack.json'))).toBe(false);

  stack = await startStack({ directory });
  expect(stack.info()).toEqual({ ...before.info, pids: expect.anything() });
  await expectDataKept();
});

test('kill -9 of the stack itself leaves no process, and the next start has the same data', async () => {
  const before = descendants(stack.pid);
  await stack.stop('SIGKILL');
  await vi.waitFor(() => expect(survivors(before)).toEqual([]), PATIENCE);

  stack = await startStack({ directory });
  await expectDataKept();
});

test('a child that cannot start is reported with the end of its log', async () => {
  await stack.stop();
  await expect(startStack({ directory, env: { WEIR_PACK_WINDOW_MS: 'soon' } })).rejects.toThrow(
    /matcher-\d could not start.*WEIR_PACK_WINDOW_MS/s,
  );
  expect(existsSync(join(directory, 'postgres/data/postmaster.pid'))).toBe(false);
});
