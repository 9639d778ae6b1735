/** Every connection encrypted, under a certificate that only NODE_EXTRA_CA_CERTS makes trusted. */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, chownSync, copyFileSync, readFileSync, statSync } from 'node:fs';
import { request } from 'node:https';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { Redis } from 'ioredis';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { choosePorts } from '../../infra/stack/ports.ts';
import { openDatabase } from '../../shared/database/database.ts';
import { eventually } from '../support/eventually.ts';
import { ADMIN } from '../support/gateway.ts';
import { startSecureKafka } from '../support/secure-kafka.ts';
import { buildWeir, WEIR_MAIN } from '../support/stack.ts';

const roles = [];
let secure, db, env, certFile, keyFile;

beforeAll(async () => {
  await buildWeir();
  secure = await startSecureKafka({});
  ({ certFile, keyFile } = secure);
  const plain = secure.servers.env;
  const ports = await choosePorts(['redis', 'gateway'], {});

  const data = join(plain.WEIR_STORAGE, '../postgres/data');
  for (const [from, name] of [
    [certFile, 'server.crt'],
    [keyFile, 'server.key'],
  ]) {
    copyFileSync(from, join(data, name));
    chmodSync(join(data, name), 0o600);
    chownSync(join(data, name), statSync(data).uid, statSync(data).gid);
  }
  db = openDatabase(plain.WEIR_POSTGRES_URL);
  await db.query('ALTER SYSTEM SET ssl = on');
  await db.query('SELECT pg_reload_conf()');
  const redis = new Redis(plain.WEIR_REDIS_URL);
  for (const setting of Object.entries({
    'tls-cert-file': certFile,
    'tls-key-file': keyFile,
    'tls-auth-clients': 'no',
    'tls-port': ports.redis,
  })) {
    await redis.config('SET', ...setting);
  }
  redis.disconnect();

  env = {
    ...plain,
    WEIR_KAFKA_BROKERS: secure.properties['bootstrap.servers'],
    WEIR_KAFKA_SECURITY_PROTOCOL: 'SASL_SSL',
    WEIR_POSTGRES_URL: `${plain.WEIR_POSTGRES_URL}?sslmode=verify-full`,
    WEIR_REDIS_URL: plain.WEIR_REDIS_URL.replace('redis:', 'rediss:').replace(/\d+$/, ports.redis),
    WEIR_TLS_CERT_FILE: certFile,
    WEIR_TLS_KEY_FILE: keyFile,
    WEIR_PORT: String(ports.gateway),
    WEIR_SHARDS: '2',
    WEIR_TOKEN_SECRET: '6f1d0c9b7a2e48f3b5d4c8a1e0f97b23',
    WEIR_ADMIN_CLIENT_SECRET: ADMIN.clientSecret,
    WEIR_STATE_DIR: join(plain.WEIR_STORAGE, '../state'),
  };
});

afterAll(async () => {
  await Promise.all(roles.map((role) => role.kill('SIGKILL') && once(role, 'exit')));
  await db?.close();
  await secure?.stop();
});

/** Returns a function that gives what it has logged. */
function run(role, settings) {
  const child = spawn(process.execPath, [WEIR_MAIN, role], {
    env: { ...env, ...settings },
    stdio: ['ignore', 'ignore', 'pipe'],
  });
  let log = '';
  child.stderr.on('data', (text) => (log += text));
  roles.push(child);
  return () => log;
}

async function call(method, path, headers, body) {
  const sent = request(`https://127.0.0.1:${env.WEIR_PORT}${path}`, {
    method,
    headers,
    ca: readFileSync(certFile),
  }).end(body);
  return json((await once(sent, 'response'))[0]);
}

test('no role talks to a server that it does not trust', async () => {
  const logs = [run('gateway'), run('matcher'), run('tag-loader')];
  for (const log of logs) await eventually(() => expect(log()).toMatch(/self.signed certificate/));
});

test('a table goes from HTTPS through PostgreSQL, Redis and Kafka to the shards', async () => {
  for (const role of ['gateway', 'matcher', 'tag-loader']) run(role, { NODE_EXTRA_CA_CERTS: certFile });
  await eventually(async () => expect(await call('GET', '/readyz')).toEqual({ status: 'ok' }));
  const form = new URLSearchParams({
    grant_type: 'client_credentials',
    client_id: 'admin',
    client_secret: ADMIN.clientSecret,
  });
  const token = await call(
    'POST',
    '/v1/token',
    { 'content-type': 'application/x-www-form-urlencoded' },
    String(form),
  );
  const headers = { authorization: `Bearer ${token.access_token}`, 'content-type': 'text/csv' };
  const { job } = await call('PUT', '/v1/cells', headers, 'cell,lon,lat\na,120,30');
  await eventually(async () =>
    expect((await call('GET', `/v1/jobs/${job}`, headers)).status).toBe('succeeded'),
  );
  const relay = await db.query(
    "SELECT ssl FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE application_name = 'weir relay'",
  );
  expect(relay).toEqual([{ ssl: true }]);
});

test.each([
  [{ WEIR_TOKEN_SECRET: undefined }, 'WEIR_TOKEN_SECRET is not set'],
  [{ WEIR_TOKEN_SECRET: 'ab'.repeat(32) }, 'WEIR_TOKEN_SECRET: is too weak'],
  [
    { WEIR_ADMIN_CLIENT_SECRET: 'please-change-me-before-going-live-1' },
    'WEIR_ADMIN_CLIENT_SECRET: is too weak',
  ],
  [{ WEIR_TOKEN_SECRET: ADMIN.clientSecret }, 'must differ'],
  [{ WEIR_TLS_KEY_FILE: undefined }, 'WEIR_TLS_KEY_FILE is not set'],
  [{ WEIR_OIDC_ISSUER: 'http://login.test', WEIR_OIDC_AUDIENCE: 'weir' }, 'must be https'],
])('a missing or weak setting stops the start: %j', async (settings, message) => {
  const log = run('gateway', settings);
  const [exitCode] = await once(roles.at(-1), 'close');
  expect([exitCode, log()]).toEqual([1, expect.stringContaining(message)]);
});
